"""Each class's prevalence in a batch, from a classifier's answers and its known mistakes."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from demarcate.data.classes import UNLABELLED
from demarcate.drift.estimate import Estimate
from demarcate.drift.histograms import BINS
from demarcate.drift.sizes import PRIOR_ROWS, STEPS
from demarcate.models.member import two_largest

# Without labels, only the classes' shapes say how far they overlap. If those are Gaussian, that is
# worth this many rows. A skewed class can have ten times the mistakes that its Gaussians expect,
# so its rows are worth only as many as would include this many mistakes.
_UNLABELLED_ROWS_IF_GAUSSIAN, _MISTAKES_WITHOUT_LABELS = 40, 0.1
_DRAWS = 500


@dataclass(frozen=True, eq=False)
class ConfusionMatrix:
    """A confusion matrix in which each predicted class is divided into bins of confidence.

    A cell is one bin of one predicted class. Confidence is the log odds of the likeliest class
    against the next.

    Attributes
    ----------
    edges : ndarray of shape (bins − 1,)
    counts : ndarray of shape (classes, cells)
        The rows by true class and cell. Unequal weights, or no labels, make them worth fewer rows.
    expected : ndarray of shape (classes, cells)
        Each class's distribution over the cells, according to the model's probabilities.
    """

    edges: np.ndarray
    counts: np.ndarray
    expected: np.ndarray

    @classmethod
    def of(
        cls,
        probabilities: np.ndarray,
        labels: np.ndarray,
        weights: np.ndarray,
        is_gaussian: bool = False,
    ) -> Self:
        """Tabulate rows. Unlabelled ones count as the model expects, and for less."""
        rows, classes = probabilities.shape
        bins = int(np.clip(np.sqrt(rows / classes) / 3, 1, BINS))
        quantiles = np.sort(_confidence(probabilities))[np.arange(1, bins) * rows // bins]
        edges = np.unique(quantiles.round(3))
        # A class that is never expected is taken to be found wherever it is the answer.
        expected = 1e-9 * np.eye(classes).repeat(len(edges) + 1, axis=1)
        table = cls(edges, np.zeros(expected.shape), expected)
        cells, size = table.cells(probabilities), expected.shape[1]
        for label, own in enumerate(labels == np.arange(classes)[:, None]):
            expected[label] += np.bincount(cells, weights * probabilities[:, label], size)
            worth = weights[own].sum() / max(weights[own] @ weights[own], 1e-300)
            table.counts[label] = (worth * np.bincount(cells[own], weights[own], size)).round(2)
        expected = _normalised(expected)
        unlabelled = probabilities[labels == UNLABELLED].sum(axis=0)
        rates = cls(edges, table.counts, expected).error_rates
        most = np.maximum(_MISTAKES_WITHOUT_LABELS / (rates + 1e-12) - PRIOR_ROWS, 0)
        most = np.maximum(most, _UNLABELLED_ROWS_IF_GAUSSIAN if is_gaussian else 0)
        worth = np.minimum(unlabelled, most)
        return cls(edges, table.counts + (worth[:, None] * expected).round(2), expected.round(6))

    @property
    def error_rates(self) -> np.ndarray:
        """The fraction of each class's rows that get another class."""
        plain = self.without_bins()
        return 1 - _normalised(plain.counts + PRIOR_ROWS * plain.expected).diagonal()

    def without_bins(self) -> "ConfusionMatrix":
        """Return the plain confusion matrix, which a change of confidence does not mislead."""
        classes = len(self.counts)
        counts, expected = (
            x.reshape(classes, classes, -1).sum(axis=2) for x in (self.counts, self.expected)
        )
        return ConfusionMatrix(np.empty(0), counts, expected)

    def cells(self, probabilities: np.ndarray) -> np.ndarray:
        """Return each row's cell."""
        bins = np.searchsorted(self.edges, _confidence(probabilities))
        return probabilities.argmax(axis=1) * (len(self.edges) + 1) + bins

    def estimate(self, tally: np.ndarray, usual: np.ndarray) -> Estimate:
        """Estimate a batch's shares from the number of its rows in each cell.

        The batch's distribution over the cells is the classes' distributions, mixed by their
        shares. Those equations are weighted as maximum likelihood would weigh them, and solved.
        The interval comes from a Bayesian bootstrap of both the batch and the table.

        `usual` are the prevalences in training.
        """
        rng, expected, weights = np.random.default_rng(0), self.expected, self._weights(tally)
        rows = self.counts + PRIOR_ROWS * expected
        # As in a Clopper-Pearson interval, one end allows for a mistake that has not been seen.
        mistakes = _normalised(expected.sum(axis=0) - expected)
        draws = max(min(_DRAWS, 10_000_000 // rows.size), 40)
        tallies = rng.standard_gamma(tally + expected.sum(axis=0) / 2, (draws, len(tally)))
        tables = [
            rng.standard_gamma(own, (draws, *rows.shape)) + 1e-9 * own
            for own in (rows, rows + mistakes)
        ]
        guesses = rng.dirichlet(np.full(len(usual), 0.5), draws)
        found = np.array([_solved(weights, own, tallies, guesses) for own in tables])
        error = found.std(axis=1).mean(axis=0)

        def solution(table: np.ndarray) -> np.ndarray:
            return _solved(weights, table[None], tally[None], usual)[0]

        # The model's probabilities are less noisy than the counts, so they are trusted unless the
        # counts contradict them. Likewise the usual shares, unless the batch contradicts those.
        noise = _solved(weights, tables[0], tally[None], usual).std(axis=0)
        trust = _shrinkage(solution(rows) - solution(expected), noise)
        table = trust * expected + (1 - trust) * _normalised(rows)
        prior = solution(table)
        prior += _shrinkage(prior - usual, error) * (usual - prior)
        joint = (prior + 1e-12)[:, None] * (table + 1e-15)
        share = _normalised(joint / joint.sum(axis=0) @ tally).round(12)
        centred = found - np.median(found[0], axis=0) + share
        ends = np.quantile(np.concatenate([found, centred]), [0.025, 0.975], axis=1).clip(0, 1)
        # Even the rarest class may have had a row or two that were not drawn.
        high = np.maximum(ends[1].max(axis=0), share + 1 / (tally.sum() + 1)).clip(0, 1)
        low = np.minimum(ends[0].min(axis=0), share - 1 / (tally.sum() + 1)).clip(0, 1)
        return Estimate(share, low, high)

    def with_unanswered(self, found: Estimate, tally: np.ndarray, fraction: float) -> Estimate:
        """Allow for a fraction of further rows that may be of any class (Manski, 1989).

        If they are all of one class, then that class is also likelier for the rows in the tally.
        """
        table = _normalised(self.counts + PRIOR_ROWS * self.expected)
        answered = (1 - fraction) * _normalised(tally)
        # A row of prevalences for each class that the further rows may belong to.
        further = fraction * np.eye(len(table))
        prevalences = further + (1 - fraction) * found.share
        for _ in range(STEPS):
            prevalences = further + prevalences * (
                answered / (prevalences @ table + 1e-300) @ table.T
            )
        plain = fraction + (1 - fraction) * found.share
        gained = np.maximum(prevalences.diagonal() - plain, 0)
        high = fraction + (1 - fraction) * found.high + gained
        return Estimate(found.share, (1 - fraction) * found.low, np.clip(high, 0, 1))

    def estimate_of_segment(
        self, tally: np.ndarray, probabilities: np.ndarray, usual: np.ndarray, fraction: float
    ) -> Estimate:
        """Estimate the prevalences among rows that were chosen by their columns.

        Each row's probabilities still hold then, so their mean is right. The interval also spans
        what the training rows of the same cells were, in case they are badly calibrated. Only a
        `fraction` of those rows lay in the segment.
        """
        rows = self.counts + PRIOR_ROWS * self.expected
        by_cell = _normalised((usual[:, None] * _normalised(rows)).T + 1e-300)
        share, observed = probabilities.mean(axis=0), _normalised(tally) @ by_cell
        # The batch's labels vary, and so did those of the training rows in its cells.
        weights = _normalised(tally) ** 2 / (fraction * rows.sum(axis=0) + 1)
        variances = (
            weights @ (by_cell * (1 - by_cell))
            + (share * (1 - share) + 1 / tally.sum()) / tally.sum()
        )
        # As above, a few of them may be mistakes that have not been seen.
        variances += (2 / (fraction * rows.sum() + 1)) ** 2
        first, second = (Estimate.around(x, variances) for x in (share, observed))
        return first.spanning(second)

    def _weights(self, tally: np.ndarray) -> np.ndarray:
        """Return each class's density over the batch's, by cell."""
        equal = np.full(len(self.expected), 1 / len(self.expected))
        return self.expected / (
            likeliest_prevalences(self.expected, tally, equal) @ self.expected + 1e-12
        )


def likeliest_prevalences(
    likelihoods: np.ndarray, weights: np.ndarray, start: np.ndarray
) -> np.ndarray:
    """Run EM on the prevalences alone (Saerens, Latinne and Decaestecker, 2002).

    `likelihoods` has a row for each class, and a column for each of the `weights`. The start also
    counts as one observation, so that no class is lost.
    """
    prevalences = start
    for _ in range(4 * STEPS):
        rows = (
            prevalences * (likelihoods @ (weights / (prevalences @ likelihoods + 1e-300))) + start
        )
        prevalences = rows / rows.sum()
    return prevalences


def _shrinkage(difference: np.ndarray, error: np.ndarray) -> float:
    """Return the part of a difference that its standard errors explain, as James and Stein do."""
    return min(float(error @ error) / max(float(difference @ difference), 1e-300), 1.0)


def _confidence(probabilities: np.ndarray) -> np.ndarray:
    first, second = two_largest(probabilities)
    return np.log((first + 1e-300) / (second + 1e-300))


def _solved(
    weights: np.ndarray, tables: np.ndarray, tallies: np.ndarray, guesses: np.ndarray
) -> np.ndarray:
    """Return the shares for each table and tally, with negative ones raised to zero.

    A slight ridge leaves it to `guesses` to divide classes that the model cannot tell apart at all.
    """
    means, observed = weights @ _normalised(tables).swapaxes(1, 2), _normalised(tallies) @ weights.T
    means, observed = means + 1e-7 * np.eye(len(weights)), observed + 1e-7 * guesses
    shares = np.linalg.solve(means, observed[:, :, None])[:, :, 0]
    return _normalised(np.maximum(shares, 0) + 1e-300).round(12)


def _normalised(mass: np.ndarray) -> np.ndarray:
    return mass / mass.sum(axis=-1, keepdims=True)
