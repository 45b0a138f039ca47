"""How far single precision moves a classifier's probabilities, found by trying it.

A model file holds no rows, so the trial rows come from the model: they are drawn where its data
lay and then moved to where its probabilities are steepest, since rounding matters most there.
"""

from typing import Any, NamedTuple

import numpy as np

from demarcate.classifiers import Classifier
from demarcate.data.steps import FARTHEST, Arcsinh, Scaling
from demarcate.export.scorers import Densities, Layers, scorer_of
from demarcate.models.member import Member, softmax_rows

#: An export stays this close to `predict_proba`.
TOLERANCE = 1e-4
#: Where scaled inputs are clipped in each precision, so that squared distances stay finite.
REACH = {np.float64: FARTHEST, np.float32: 1e9}

_PAIRS = 300
_HALVINGS = 24


class Drift(NamedTuple):
    """The largest change found in a probability: on typical rows, and on a boundary too."""

    typical: float
    worst: float


def rounding_drift(classifier: Classifier, arithmetic: Any) -> Drift:
    """Try rounding rows to float32.

    `arithmetic`, np.float32 or np.float64, is the precision of everything after that.
    """
    classes, total = len(classifier.classes_), np.zeros(2)
    for member in classifier.members_:
        scorer = scorer_of(member, classes)
        typical = _typical_rows(member, scorer)
        rows = np.vstack([typical, _steep_rows(member, typical, classes)])
        with np.errstate(all="ignore"):
            inputs = rows.astype(np.float32).astype(arithmetic)
            for step in member.inputs.steps:
                inputs = _transformed(inputs, step)
            scores = scorer.scores(inputs)
            rounded = softmax_rows(arithmetic(member.gain) * scores)
        errors = np.nan_to_num(np.abs(rounded - member.probabilities(rows, classes)), nan=1.0)
        total += member.share * np.array([errors[: len(typical)].max(), errors.max()])
    return Drift(*total.tolist())


def _transformed(rows: np.ndarray, scaling: Scaling) -> np.ndarray:
    """Apply a step of `Inputs` in the precision of `rows`."""
    real = rows.dtype.type
    scaled = (rows - scaling.center.astype(real)) / scaling.scale.astype(real)
    scaled = np.clip(scaled, -REACH[real], REACH[real])
    return np.arcsinh(scaled) if isinstance(scaling, Arcsinh) else scaled


def _steep_rows(member: Member, typical: np.ndarray, classes: int) -> np.ndarray:
    """Halve segments between typical rows, always keeping the half over which more changes."""
    ends = typical.reshape(2, _PAIRS, -1).copy()
    answers = np.array([member.probabilities(end, classes) for end in ends])
    for _ in range(_HALVINGS):
        middles = ends.mean(axis=0)
        at_middles = member.probabilities(middles, classes)
        flatter = np.abs(answers - at_middles).sum(axis=2).argmin(axis=0), np.arange(_PAIRS)
        ends[flatter], answers[flatter] = middles, at_middles
    return ends[0]


def _typical_rows(member: Member, scorer: Layers | Densities) -> np.ndarray:
    rng = np.random.default_rng(0)
    inputs = rng.standard_normal((2 * _PAIRS, len(member.inputs.features)))
    if isinstance(scorer, Densities):
        sources = rng.integers(len(scorer.means), size=len(inputs))
        for k in np.unique(sources):
            offsets = np.linalg.solve(scorer.whiteners[k], inputs[sources == k].T).T
            inputs[sources == k] = scorer.means[k] + offsets
    elif not member.inputs.steps[-1].center.any():
        # Without scaling, the only trace of where the data lay is where the first layer cuts.
        weights, biases = scorer.layers[0]
        inputs += np.linalg.lstsq(weights.T, -biases)[0]
    for step in reversed(member.inputs.steps):
        inputs = step.inverse(inputs)
    return inputs
