"""The axes on which two samples are compared, which need not be those that shapes are drawn on.

Matching assumes clusters of like widths, in columns that each say something of their own. Gates
are often drawn in a channel's raw units, on one column twice, or on a product of two others.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from demarcate.data.axes import Axis
from demarcate.data.sampling import sample_rows
from demarcate.data.scales import Scale
from demarcate.sketch.geometry import Array

# An arcsinh has to gain this much log-likelihood a row.
_WORTHWHILE_GAIN = 0.25
# Earlier axes determine an axis if they leave less than this share of its variance: the
# first if there is a reason to expect it, and the second in any case.
_REDUNDANT, _COPY = 0.03, 1e-4
_MOST_ROWS, _LARGEST = 5000, 0.95


@dataclass(frozen=True, eq=False)
class MatchingAxes:
    """A sketch's axes, each on the scale that evens out the widths of its populations.

    Attributes
    ----------
    drawn, axes : list of Axis
        The sketch's own, and the same with an arcsinh in place of some linear scales.
    """

    drawn: Sequence[Axis]
    axes: Sequence[Axis]

    @classmethod
    def fit(cls, drawn: Sequence[Axis], positions: Array, labels: np.ndarray) -> Self:
        """Choose the scales, given rows on the `drawn` axes and their populations."""
        rows, axes = sample_rows(len(labels), _MOST_ROWS), []
        for axis, own in zip(drawn, positions[rows].T, strict=True):
            present = ~np.isnan(own)
            if axis.scale.kind == "linear" and present.any():
                values = axis.scale.inverse(own[present])
                axis = replace(axis, scale=_arcsinh(values, labels[rows][present]) or axis.scale)
            axes.append(axis)
        return cls(drawn, axes)

    def with_gains(self, rows: Array, moves: Array) -> Self:
        """Return the axes for a sample in which `rows` on these axes have made `moves`.

        Each arcsinh's cofactor grows as the largest values have, so that it undoes a plain gain.
        """
        axes = list(self.axes)
        for j, (drawn, axis) in enumerate(zip(self.drawn, self.axes, strict=True)):
            largest = abs(rows[:, j]) >= np.quantile(abs(rows[:, j]), _LARGEST)
            if axis.scale != drawn.scale and moves[largest, j].any():
                growth = np.mean((moves[:, j] * np.sign(rows[:, j]))[largest])
                top = axis.scale.T * np.exp(np.clip(growth, -10, 10))
                axes[j] = replace(axis, scale=replace(axis.scale, T=float(top)))
        return replace(self, axes=axes)

    def forward(self, positions: Array, columns: Sequence[int] | None = None) -> Array:
        """Carry rows from the drawn axes to these: all of them, or those in `columns`."""
        return _rescaled(positions, self.drawn, self.axes, columns)

    def inverse(self, positions: Array, columns: Sequence[int] | None = None) -> Array:
        """Undo `forward`."""
        return _rescaled(positions, self.axes, self.drawn, columns)


def independent_axes(
    axes: Sequence[Axis], rows: Array, labels: np.ndarray
) -> tuple[list[int], Array]:
    """Return the axes that are measurements of their own, and how the others follow them.

    In the square matrix, row j gives the move on axis j from the moves on those that are kept.
    """
    means = pd.DataFrame(rows).groupby(labels).transform("mean").to_numpy()
    total, within = ((x.T @ x) for x in (rows - rows.mean(axis=0), rows - means))
    kept, follows = list[int](), np.zeros_like(total)
    for j, axis in enumerate(axes):
        if _is_clock(axis, rows[:, j]) or not total[j, j]:
            continue
        same = [k for k in kept if axes[k].columns == axis.columns]
        # Two measurements can go together closely and yet drift apart, as a pulse's area and
        # height do. One that takes several others to determine is computed from them.
        left, alone = _left(within, kept, j), min((_left(within, [k], j) for k in kept), default=1)
        is_computed = left < min(_REDUNDANT, alone / 5)
        if is_computed or _left(total, same, j) < _REDUNDANT or _left(total, kept, j) < _COPY:
            follows[j, kept] = _slopes(total, kept, j)
        else:
            kept.append(j)
            follows[j, j] = 1
    return kept, follows


def _slopes(products: Array, others: list[int], j: int) -> Array:
    """Regress column j on some others, given the sums of products of all columns."""
    sizes = np.sqrt(products.diagonal()[others]) + 1e-150
    correlations = products[np.ix_(others, others)] / sizes / sizes[:, None]
    return np.linalg.lstsq(correlations, products[others, j] / sizes)[0] / sizes


def _left(products: Array, others: list[int], j: int) -> float:
    """Return the share of column j's variance that this regression leaves."""
    return float(1 - _slopes(products, others, j) @ products[others, j] / (products[j, j] or 1))


def _is_clock(axis: Axis, values: Array) -> bool:
    """Tell whether an axis is the time of recording, which says nothing about a population."""
    return "time" in axis.column.lower() and bool(np.mean(values[1:] < values[:-1]) < 0.01)


def _arcsinh(values: Array, labels: np.ndarray) -> Scale | None:
    """Return the arcsinh under which populations are most like Gaussians of one width, if any."""
    if not (sizes := abs(values[values != 0])).size:
        return None
    _, labels, counts = np.unique(labels, return_inverse=True, return_counts=True)

    def likelihood(cofactor: float) -> float:
        bent = cofactor * np.arcsinh(values / cofactor)
        spread = np.std(bent - (np.bincount(labels, bent) / counts)[labels])
        return float(-np.log(spread + 1e-300) - np.log(np.hypot(1, values / cofactor)).mean())

    top = float(sizes.max())
    best = max(np.geomspace(np.quantile(sizes, 0.1), top, 12).tolist(), key=likelihood)
    is_worthwhile = likelihood(best) - likelihood(1e3 * top) > _WORTHWHILE_GAIN
    return Scale.arcsinh(best) if is_worthwhile and 1e-80 < best < 1e80 else None


def _rescaled(
    positions: Array, old: Sequence[Axis], new: Sequence[Axis], columns: Sequence[int] | None
) -> Array:
    result = np.array(positions, dtype=float)
    for values, j in zip(result.T, range(len(old)) if columns is None else columns, strict=True):
        if old[j].scale != new[j].scale:
            values[:] = new[j].scale.forward(old[j].scale.inverse(values))
    return result
