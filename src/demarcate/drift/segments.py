"""The explanation that a batch's rows were chosen by one column (covariate shift)."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from demarcate.drift.alignment import Alignment
from demarcate.drift.divergence import DECISIVE, NOTABLE, Divergence, Scores
from demarcate.drift.histograms import Histogram
from demarcate.drift.sizes import FITTED_ROWS


class Segment(NamedTuple):
    """The column by which rows were chosen, and about what fraction of the training rows would be.

    It `is_likeliest` if the other explanations are far less likely. It `is_certain` if some of the
    column's values are missing altogether, too: else a class may just have moved along it.
    """

    column: int
    fraction: float
    is_likeliest: bool
    is_certain: bool


def likeliest_segment(X: np.ndarray, unmoved: Alignment, drift: Alignment) -> Segment | None:
    """Return the likeliest segment, unless it does not fit or BIC rules it out."""
    reference, rows = unmoved.reference, unmoved.effective_rows
    if not reference.histograms:
        return None
    cost = np.log1p(rows) / 2
    segments = [
        rows * x.selection_gain(X, reference.prevalences) - cost * len(x.edges)
        for x in reference.histograms
    ]
    training = replace(unmoved, prevalences=reference.prevalences).log_likelihood
    rival = max(unmoved.log_likelihood, drift.log_likelihood - 2 * cost * drift.free.sum())
    rival -= training + cost * (len(reference.prevalences) - 1)
    best = reference.histograms[int(np.argmax(segments))]
    # "Nothing has changed" is a rival too, with an evidence of zero.
    evidence = float(max(segments) - max(rival, 0))
    if evidence < -DECISIVE or _divergence_from_segment(X, unmoved, best).worst > NOTABLE:
        return None
    fraction = np.exp(-best.selection_gain(X, reference.prevalences))
    is_likeliest = evidence > DECISIVE
    return Segment(
        best.column, float(fraction), is_likeliest, is_likeliest and not best.tally(X).all()
    )


def _divergence_from_segment(X: np.ndarray, unmoved: Alignment, chosen_by: Histogram) -> Divergence:
    """Compare the other columns with draws from the reference that are chosen as the batch was."""
    reference, mixture = unmoved.reference, unmoved.mixture
    is_chooser = reference.columns == chosen_by.column
    if not is_chooser.any():  # The reference takes categories to be independent within a class.
        return replace(unmoved, prevalences=reference.prevalences).divergence
    rng = np.random.default_rng(0)
    draws = mixture.draws(FITTED_ROWS, reference.prevalences, rng)
    bins = chosen_by.bins_of(reference.scaling.inverse(draws)[:, is_chooser.argmax()])
    weights = chosen_by.tally(X)[bins] / np.bincount(bins)[bins] + 1e-12
    draws = draws[rng.choice(len(draws), len(draws), p=weights / weights.sum())]
    log_priors = np.log(unmoved.prevalences)[:, None]
    expected, observed = (
        Scores.of(mixture, Z, mixture.expect(Z, log_priors).responsibilities)
        for Z in (draws, unmoved.sample.Z)
    )
    # Real rows differ from draws by the mixture's flaws, and these draws are no more than them.
    expected = Scores(expected.means + reference.scores.means, expected.rows / 4)
    by_column, is_significant = Divergence.between(expected, observed)
    return Divergence(by_column[~is_chooser], is_significant[~is_chooser])
