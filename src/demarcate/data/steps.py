"""The steps of `Inputs`. Each turns rows of floats into other rows of floats."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np

from demarcate.data.packed_rows import row_blocks
from demarcate.errors import DemarcateError

# Scaled values are clipped here, so that no squared distance overflows float64.
FARTHEST = 1e100
#: The codes of an `Encoding`'s outputs that are not categories.
NUMBER, GAP = -2, -1


def _columns(X: np.ndarray) -> np.ndarray:
    """Return a float64 copy with each column contiguous, which NumPy works through far faster."""
    return np.array(X.T, dtype=np.float64, order="C")


class Step:
    """A fitted transform. Its fields are arrays, which the model file stores under their names."""

    kind: ClassVar[str]

    def __call__(self, X: np.ndarray) -> np.ndarray:
        """Return the transformed rows."""
        raise NotImplementedError

    def output_width(self, width: int) -> int:
        """Return how many columns it makes of `width`, or refuse if its arrays do not fit that."""
        raise NotImplementedError

    def _check(self, fits: Any, sources: np.ndarray | None = None, width: int = 0) -> None:
        if not fits or (sources is not None and not ((sources >= 0) & (sources < width)).all()):
            raise DemarcateError(f"its {self.kind} step does not fit the columns before it")


@dataclass(frozen=True, eq=False)
class Encoding(Step):
    """Chooses columns, and turns categories and gaps into indicators of 0 or 1.

    Output i comes from column ``sources[i]``. It is that column itself if ``codes[i]`` is `NUMBER`,
    marks its gaps if it is `GAP`, and else marks the category with that code. For a gap, a
    category's indicator is 0 if the column has a `GAP` indicator, and NaN if not.
    """

    kind = "encoding"

    sources: np.ndarray
    codes: np.ndarray

    @classmethod
    def of(cls, columns: Sequence[int]) -> Self:
        """Return the step that only chooses some columns."""
        return cls(np.array(columns), np.full(len(columns), NUMBER))

    def keeps_all(self, width: int) -> bool:
        """Tell whether it leaves rows of this width as they are."""
        return np.array_equal(self.sources, range(width)) and bool((self.codes == NUMBER).all())

    @cached_property
    def passes_gaps(self) -> np.ndarray:
        """A mask of the outputs that are NaN where their source is."""
        return (self.codes == NUMBER) | ~np.isin(self.sources, self.sources[self.codes == GAP])

    def __call__(self, X: np.ndarray) -> np.ndarray:
        """Return the chosen columns and the indicators."""
        if self.keeps_all(X.shape[1]):
            return X
        is_mark = self.codes != NUMBER
        columns, codes = X.T[self.sources], self.codes[is_mark, None]
        values = columns[is_mark]
        gaps = np.isnan(values)
        marks = np.where(codes == GAP, gaps, values == codes)
        columns[is_mark] = np.where(gaps & self.passes_gaps[is_mark, None], values, marks)
        return columns.T

    def names(self, features: Sequence[str], categories: Mapping[int, Sequence[str]]) -> list[str]:
        """Return a name for each output, such as "mass", "colour=red" or "mass is missing"."""
        endings = {NUMBER: "", GAP: " is missing"}
        return [
            features[j] + (endings[code] if code < 0 else f"={categories[j][code]}")
            for j, code in zip(self.sources.tolist(), self.codes.tolist(), strict=True)
        ]

    def output_width(self, width: int) -> int:
        """Return the number of outputs."""
        fits = self.sources.shape == self.codes.shape == (self.codes.size,) and self.codes.size
        self._check(fits and self.codes.min() >= NUMBER, self.sources, width)
        return len(self.codes)


@dataclass(frozen=True, eq=False)
class Scaling(Step):
    """z = (x − center) / scale, column by column."""

    kind = "scaling"

    center: np.ndarray
    scale: np.ndarray

    @classmethod
    def identity(cls, features: int) -> Self:
        """Return the scaling that changes nothing."""
        return cls(np.zeros(features), np.ones(features))

    @classmethod
    def standard(cls, X: np.ndarray) -> Self:
        """Return the scaling to mean 0 and standard deviation 1. Gaps are ignored."""
        origin, blocks = X[0].astype(np.float64)[:, None], row_blocks(len(X))
        for j in np.flatnonzero(np.isnan(origin)):
            origin[j] = np.nan_to_num(X[np.isnan(X[:, j]).argmin(), j])
        # Measuring from the first row avoids cancellation, and dividing by the largest offset
        # avoids overflow in the squares.
        reaches = [np.fmax.reduce(np.abs(_columns(X[block]) - origin), axis=1) for block in blocks]
        reach = np.fmax.reduce(reaches)
        unit = np.where(reach > 0, reach, 1)
        counts, first, second = np.zeros((3, X.shape[1]))
        for block in blocks:
            offsets = (_columns(X[block]) - origin) / unit[:, None]
            gaps = np.isnan(offsets)
            offsets[gaps] = 0
            counts += offsets.shape[1] - np.count_nonzero(gaps, axis=1)
            first += offsets.sum(axis=1)
            second += np.einsum("ir,ir->i", offsets, offsets)
        mean = first / np.maximum(counts, 1)
        deviation = np.sqrt(np.maximum(second / np.maximum(counts, 1) - mean**2, 0)) * unit
        center = origin[:, 0] + mean * unit
        return cls(center, np.where(deviation > 0, deviation, np.where(center, np.abs(center), 1)))

    def __call__(self, X: np.ndarray) -> np.ndarray:
        """Return the rows in standard units, in float64."""
        columns = _columns(X)
        with np.errstate(over="ignore"):
            columns -= self.center[:, None]
            columns /= self.scale[:, None]
        return np.clip(columns, -FARTHEST, FARTHEST, out=columns).T

    def output_width(self, width: int) -> int:
        """Return `width`."""
        self._check(self.center.shape == self.scale.shape == (width,) and (self.scale > 0).all())
        return width

    def inverse(self, Z: np.ndarray) -> np.ndarray:
        """Return the rows that this step turns into Z."""
        return Z * self.scale + self.center


class Arcsinh(Scaling):
    """z = arcsinh((x − center) / scale): linear near the center, and logarithmic far from it."""

    kind = "arcsinh"

    def __call__(self, X: np.ndarray) -> np.ndarray:
        """Return the transformed rows, in float64."""
        return np.arcsinh(super().__call__(X))

    def inverse(self, Z: np.ndarray) -> np.ndarray:
        """Return the rows that this step turns into Z."""
        return super().inverse(np.sinh(Z))


@dataclass(frozen=True, eq=False)
class Imputation(Step):
    """Fills a gap in column j with meansⱼ + Σₖ weightsⱼₖ · (xₛ − meansₛ), where s = sourcesⱼₖ.

    A source that is itself missing adds nothing.
    """

    kind = "imputation"

    means: np.ndarray
    sources: np.ndarray
    weights: np.ndarray

    def __call__(self, X: np.ndarray) -> np.ndarray:
        """Return the rows without gaps."""
        if not (gaps := np.isnan(X)).any():
            return X
        filled, (rows, columns) = X.copy(order="K"), np.nonzero(gaps)
        sources = self.sources[columns]
        offsets = np.nan_to_num(X[rows[:, None], sources] - self.means[sources])
        filled[rows, columns] = self.means[columns] + (offsets * self.weights[columns]).sum(axis=1)
        return filled

    def output_width(self, width: int) -> int:
        """Return `width`."""
        fits = self.sources.ndim == 2 and self.sources.shape == self.weights.shape
        self._check(
            fits and self.means.shape == (width,) == self.sources.shape[:1], self.sources, width
        )
        return width


@dataclass(frozen=True, eq=False)
class Bins(Step):
    """Appends, for each bin, height · clip((x − center) / scale, −1, 1) of its source column.

    These piecewise-linear ramps let a network make sharp steps along one column.
    """

    kind = "bins"

    sources: np.ndarray
    center: np.ndarray
    scale: np.ndarray
    heights: np.ndarray

    def __call__(self, X: np.ndarray) -> np.ndarray:
        """Return the rows with the ramps after their own columns."""
        # In place, since getting fresh memory for so many columns takes longer than filling it.
        columns = np.empty((X.shape[1] + len(self.sources), len(X)), X.dtype)
        own, ramps = np.split(columns, [X.shape[1]])
        own[:] = X.T
        own.take(self.sources, axis=0, out=ramps, mode="clip")  # Other modes go through a copy.
        with np.errstate(over="ignore"):
            center, scale, heights = np.array([self.center, self.scale, self.heights], X.dtype)[
                ..., None
            ]
            ramps -= center
            ramps /= np.maximum(scale, np.finfo(X.dtype).smallest_subnormal)
        np.clip(ramps, -1, 1, out=ramps)
        ramps *= heights
        return columns.T

    def output_width(self, width: int) -> int:
        """Return `width` plus the number of bins."""
        shapes = {part.shape for part in (self.sources, self.center, self.scale, self.heights)}
        self._check(shapes == {(self.scale.size,)} and (self.scale > 0).all(), self.sources, width)
        return width + len(self.sources)


@dataclass(frozen=True, eq=False)
class Waves(Step):
    """Appends the Fourier features amplitude · cos(x · frequencies + phases)."""

    kind = "waves"
    amplitude: ClassVar[float] = 0.25

    frequencies: np.ndarray
    phases: np.ndarray

    def __call__(self, X: np.ndarray) -> np.ndarray:
        """Return the rows with the waves after their own columns."""
        columns = np.empty((X.shape[1] + len(self.phases), len(X)), X.dtype)
        own, waves = np.split(columns, [X.shape[1]])
        own[:] = X.T
        # Not BLAS, whose results can depend on its number of threads.
        np.einsum("iw,ir->wr", self.frequencies.astype(X.dtype), own, out=waves)
        waves += self.phases[:, None].astype(X.dtype)
        np.cos(waves, out=waves)
        waves *= self.amplitude
        return columns.T

    def output_width(self, width: int) -> int:
        """Return `width` plus the number of waves."""
        self._check(self.phases.ndim == 1 and self.frequencies.shape == (width, self.phases.size))
        return width + len(self.phases)
