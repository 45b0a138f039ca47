"""Rows on which to try single precision. A model file holds no data, so they are simulated."""

import numpy as np

from demarcate.data.corrections import Affine
from demarcate.data.inputs import Inputs
from demarcate.data.steps import GAP, NUMBER, Scaling
from demarcate.models.member import Member
from demarcate.models.mixture import Mixture

_PAIRS = 400
_PAIRS_WITH_GAPS, _GAP_PATTERNS = 100, 20
_HALVINGS = 24


def typical_pairs(member: Member, inputs: Inputs, gaps: bool) -> np.ndarray:
    """Return pairs of rows like those that the member was fitted on, shape (2, pairs, features).

    Both rows of a pair have the same categories and gaps, so every row between them is valid too.
    `inputs` are the classifier's. Without `gaps`, all rows are complete.
    """
    rng = np.random.default_rng(0)
    rows = _decoded(_encoded_rows(member, rng), member.inputs)
    if isinstance(first := member.inputs.steps[0], Affine):
        rows = first.inverse(rows)
    if inputs.limits is not None:
        # Left as they are, values beyond the limits would be gaps, which rounding cannot change.
        low, high = inputs.limits / 2
        central = low + high + (high - low) * rng.uniform(-0.2, 0.2, rows.shape)
        rows = np.where(inputs.implausible(rows), central, rows)
    pairs, categorical = rows.reshape(2, _PAIRS, -1), list(inputs.categories)
    pairs[1][:, categorical] = pairs[0][:, categorical]
    if not gaps:
        return pairs
    patterns = rng.random((_GAP_PATTERNS, rows.shape[1])) < rng.uniform(0, 0.6, (_GAP_PATTERNS, 1))
    pairs[:, :_PAIRS_WITH_GAPS][:, patterns.repeat(_PAIRS_WITH_GAPS // _GAP_PATTERNS, 0)] = np.nan
    return pairs


def steepest_rows(member: Member, pairs: np.ndarray, classes: int) -> np.ndarray:
    """Return a row between each pair, found by bisection, where probabilities change fastest."""
    ends = pairs.copy()
    answers = np.array([member.probabilities(end, classes) for end in ends])
    for _ in range(_HALVINGS):
        middles = ends.mean(axis=0)
        at_middles = member.probabilities(middles, classes)
        flatter = np.abs(answers - at_middles).sum(axis=2).argmin(axis=0), np.arange(_PAIRS)
        ends[flatter], answers[flatter] = middles, at_middles
    return ends[0]


def _encoded_rows(member: Member, rng: np.random.Generator) -> np.ndarray:
    """Draw scaled rows, from a mixture's Gaussians or else a standard normal, and unscale them."""
    width = len(member.inputs.encoding.sources)
    rows = rng.standard_normal((2 * _PAIRS, width))
    scalings = [step for step in member.inputs.steps if isinstance(step, Scaling)]
    model, parameters = member.model, member.parameters
    if isinstance(model, Mixture):
        means, whiteners = model.views(parameters).means, model.whiteners(parameters) / np.sqrt(2)
        sources = rng.integers(len(means), size=len(rows))
        for k in np.unique(sources):
            offsets = np.linalg.solve(whiteners[k, :width, :width], rows[sources == k].T).T
            rows[sources == k] = means[k, :width] + offsets
    elif not any(scaling.center.any() for scaling in scalings):
        # Without scaling, assume that the data lay where the first layer's sums are near zero.
        weights, biases = model.layers(parameters)[0]
        rows += np.linalg.lstsq(weights[:width].T, -biases)[0]
    for scaling in reversed(scalings):
        rows = scaling.inverse(rows)
    return rows


def _decoded(encoded: np.ndarray, inputs: Inputs) -> np.ndarray:
    """Undo the encoding. A categorical column gets the category whose indicator is largest."""
    sources, codes = inputs.encoding.sources, inputs.encoding.codes
    rows = np.zeros((len(encoded), len(inputs.features)))
    rows[:, sources[codes == NUMBER]] = encoded[:, codes == NUMBER]
    for j in np.unique(sources[codes > GAP]):
        own = (sources == j) & (codes > GAP)
        # The first of two categories may have no indicator.
        indicators = np.full((len(rows), codes[own].max() + 1), 0.5)
        indicators[:, codes[own]] = encoded[:, own]
        rows[:, j] = indicators.argmax(axis=1)
    return rows
