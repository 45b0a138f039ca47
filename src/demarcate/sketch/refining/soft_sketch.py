"""A sketch with soft edges, as the likelihood of some rows' labels.

A shape holds a row with the probability sigmoid(depth / softness). Nesting and combinations
multiply such probabilities, and painting mixes each label into those beneath it.
"""

import numpy as np

from demarcate.sketch.combinations import And, Combination, Or
from demarcate.sketch.geometry import Array
from demarcate.sketch.refining.edges import depths
from demarcate.sketch.sketch import Sketch

# The chance of a label that no drawing would give. It bounds the pull of a single row.
_STRAY_LABELS = 0.02
_FAR = 1e9


class SoftSketch:
    """The negative log-likelihood of labelled rows, as a function of the shapes' numbers.

    Parameters
    ----------
    sketch : Sketch
        It has an `otherwise`, or else `is_unnested`.
    units : list of ndarray
        For each shape, the length along each of its features in which depths are measured.
    positions : ndarray of shape (rows, features)
    labels, weights : ndarray of shape (rows,)
        The labels are positions in the sketch's, or beyond them.
    """

    def __init__(
        self, sketch: Sketch, units: list[Array], positions: Array, labels: Array, weights: Array
    ) -> None:
        if sketch.otherwise is None:
            # The nearest shape is found in the sketch's own units, so depths must be in proportion.
            extents = sketch.units()
            lengths = [[extents[name] for name in shape.features] for shape in sketch.shapes]
            self._sizes = np.sqrt(np.prod(np.divide(units, lengths), axis=1, keepdims=True))
            units = list(self._sizes * lengths)
        self._sketch, self._units, self._weights = sketch, units, weights
        features = sketch.features
        columns = [positions[:, [*map(features.index, x.features)]] for x in sketch.shapes]
        self._has_gap = [np.isnan(own).any(axis=1) for own in columns]
        self._points = [np.nan_to_num(x / unit) for x, unit in zip(columns, units, strict=True)]
        painted = [*(shape.label for shape in sketch.shapes), sketch.otherwise]
        self._is_right = {
            at: labels == sketch.classes.position(label)
            for at, label in enumerate(painted)
            if label is not None
        }
        self._places = {shape.name: at for at, shape in enumerate(sketch.shapes)}

    def loss(self, numbers: list[Array], softness: float) -> tuple[float, list[Array]]:
        """Return the loss, and its gradient for each shape's numbers."""
        shapes = self._sketch.shapes
        found = {
            at: depths(shape, numbers[at] / self._units[at], self._points[at])
            for at, shape in enumerate(shapes)
            if not isinstance(shape, Combination)
        }
        logits = {
            at: np.where(self._has_gap[at], -_FAR, np.minimum(own.values / softness, _FAR))
            for at, own in found.items()
        }
        own, held = self._memberships(logits)
        beneath, by_logit = self._background(logits)
        contrasts = {}
        for at in (at for at in range(len(shapes)) if at in self._is_right):
            contrasts[at] = self._is_right[at] - beneath
            beneath = beneath + held[at] * contrasts[at]
        likelihoods = _STRAY_LABELS + (1 - 2 * _STRAY_LABELS) * beneath

        # Backward through the painting, and then through the nesting.
        slopes = -self._weights * (1 - 2 * _STRAY_LABELS) / likelihoods
        by_held = np.zeros((len(shapes), len(slopes)))
        for at in reversed(contrasts):
            by_held[at], slopes = slopes * contrasts[at], slopes * (1 - held[at])
        gradients = [np.zeros(x.shape) for x in numbers]
        for at in reversed(self._sketch.order):
            by_own = by_held[at]
            if (parent := self._sketch.parents[at]) is not None:
                by_held[parent] += by_own * own[at]
                by_own = by_own * held[parent]
            if at in found:
                total = by_own * own[at] * (1 - own[at]) + slopes * by_logit.get(at, 0)
                gradients[at] = found[at].pull_back(total / softness) / self._units[at]
            else:
                self._pull_back_combination(at, by_own, held, by_held)
        return float(-self._weights @ np.log(likelihoods)), gradients

    def _memberships(self, logits: dict[int, Array]) -> tuple[dict[int, Array], dict[int, Array]]:
        """Return how far each shape holds each row: on its own, and within its parents."""
        own, held = dict[int, Array](), dict[int, Array]()
        for at in self._sketch.order:
            if at in logits:
                own[at] = 0.5 + 0.5 * np.tanh(logits[at] / 2)
            else:
                product = self._factors(at, held)[2].prod(axis=0)
                own[at] = 1 - product if isinstance(self._sketch.shapes[at], Or) else product
            parent = self._sketch.parents[at]
            held[at] = own[at] if parent is None else own[at] * held[parent]
        return own, held

    def _factors(self, at: int, held: dict[int, Array]) -> tuple[list[int], Array, Array]:
        """Return a combination's operands, their signs, and the factors that they contribute.

        By De Morgan's laws, "not" is an "and" of complements, and "or" is the complement of that.
        """
        shape = self._sketch.shapes[at]
        assert isinstance(shape, Combination)
        operands = [self._places[name] for name in (*shape.of, *shape.negated)]
        signs = np.repeat([1, -1], [len(shape.of), len(shape.negated)])
        signs = signs if isinstance(shape, And) else -signs
        factors = (signs < 0)[:, None] + signs[:, None] * np.array([held[x] for x in operands])
        return operands, signs, np.maximum(factors, 1e-30)

    def _pull_back_combination(
        self, at: int, slopes: Array, held: dict[int, Array], by_held: Array
    ) -> None:
        operands, signs, factors = self._factors(at, held)
        slopes = -slopes if isinstance(self._sketch.shapes[at], Or) else slopes
        product = factors.prod(axis=0)
        for operand, sign, factor in zip(operands, signs, factors, strict=True):
            by_held[operand] += slopes * sign * product / factor

    def _background(self, logits: dict[int, Array]) -> tuple[Array, dict[int, Array]]:
        """Return how right a row is if no shape holds it, and the slope of that in each logit."""
        sketch = self._sketch
        if sketch.otherwise is not None:
            return 1.0 * self._is_right[len(sketch.shapes)], {}
        nearness = self._sizes * list(logits.values())
        chances = np.exp(nearness - nearness.max(axis=0))
        chances /= chances.sum(axis=0)
        is_right = np.array(list(self._is_right.values())) & ~np.array(self._has_gap)
        right = (chances * is_right).sum(axis=0)
        return right, dict(enumerate(self._sizes * chances * (is_right - right)))
