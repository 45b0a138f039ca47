"""Shapes in any number of axes: the box and the ellipsoid."""

from dataclasses import dataclass
from functools import cached_property
from typing import Annotated

import numpy as np
from numpy.typing import NDArray
from pydantic import BeforeValidator, Field

from demarcate.errors import quoted
from demarcate.limits import MAX_FEATURES
from demarcate.sketch.geometry import Array
from demarcate.sketch.shapes import Name, Number, Shape


def _none_as_open(ends: object) -> object:
    return () if ends is None else ends


_FEW = Field(max_length=MAX_FEATURES)
Numbers = Annotated[tuple[Number, ...], _FEW]
Ends = Annotated[tuple[Number | None, ...], _FEW, BeforeValidator(_none_as_open)]


@dataclass(frozen=True)
class Box(Shape):
    """The rows with low ≤ x < high on every feature: a range, a rectangle or a quadrant.

    Parameters
    ----------
    label, name, within, locked
        As for `Shape`.
    features : tuple of str
        One or more.
    low, high : tuple of float or None
        An end for each feature. None leaves that end open, and leaving out `low` or `high` leaves
        all those ends open.

    Examples
    --------
    >>> Box("heavy", ["mass"], low=[5]).contains([[4], [5]]).tolist()
    [False, True]
    """

    kind = "box"
    features: Annotated[tuple[Name, ...], Field(min_length=1), _FEW]
    low: Ends = ()
    high: Ends = ()

    @property
    def n_vertices(self) -> int:
        return 2 * len(self.features)

    @property
    def ends(self) -> Array:
        """`low` and `high` as an array of shape (2, features), infinite where they are open."""
        ends = np.array([self.low, self.high], dtype=float)
        return np.where(np.isnan(ends), [[-np.inf], [np.inf]], ends)

    def bounds(self) -> Array:
        """Return `ends`, with each open end replaced by the opposite one, or by 0."""
        ends = np.where(np.isinf(self.ends), self.ends[::-1], self.ends)
        return np.where(np.isinf(ends), 0, ends)

    def _check_geometry(self) -> None:
        opened = (None,) * len(self.features)
        vars(self).update(low=self.low or opened, high=self.high or opened)
        if not len(self.low) == len(self.high) == len(self.features):
            raise self._fault('"low" and "high" need an entry for each feature')
        for name, low, high in zip(self.features, *self.ends, strict=True):
            if low > high:
                raise self._fault(f"its low end on {quoted(name)} is above its high end. Swap them")

    def _contains(self, points: Array) -> NDArray[np.bool_]:
        inside = np.ones(len(points), dtype=bool)
        for values, low, high in zip(points.T, *self.ends, strict=True):
            inside &= values >= low
            if high < np.inf:
                inside &= values < high
        return inside


@dataclass(frozen=True)
class Ellipsoid(Shape):
    """The rows with (x − center)ᵀ covariance⁻¹ (x − center) ≤ distance_square.

    Parameters
    ----------
    label, name, within, locked
        As for `Shape`.
    features : tuple of str
        Two or more.
    center : array-like of shape (features,)
    covariance : array-like of shape (features, features)
        It need only be invertible, since Gating-ML's own reference gates ask no more.
    distance_square : float
        The squared Mahalanobis distance of the surface: 4 for a Gaussian's 2σ contour.
    """

    kind = "ellipsoid"
    features: Annotated[tuple[Name, ...], Field(min_length=2), _FEW]
    center: Numbers
    covariance: Annotated[tuple[Numbers, ...], _FEW]
    distance_square: Annotated[Number, Field(ge=0)] = 1.0

    @property
    def n_vertices(self) -> int:
        return 2 * len(self.features)

    @property
    def semi_axes(self) -> Array:
        """A square matrix A that maps the unit ball to the ellipsoid: x = center + A u."""
        try:
            root = np.linalg.cholesky((self._precision + self._precision.T) / 2)
        except np.linalg.LinAlgError:
            raise self._fault("its covariance is not positive definite. Correct it") from None
        return np.linalg.inv(root.T) * np.sqrt(self.distance_square)

    def bounds(self) -> Array:
        reach = np.sqrt(abs(np.diag(self.covariance)) * self.distance_square)
        return self.center + np.outer([-1, 1], reach)

    @cached_property
    def _precision(self) -> Array:
        return np.linalg.inv(self.covariance).astype(float)

    def _check_geometry(self) -> None:
        rows = [self.center, self.covariance, *self.covariance]
        if any(len(row) != len(self.features) for row in rows):
            raise self._fault('"center" and each row and column of "covariance" need a feature')
        try:
            invertible = bool(np.isfinite(self._precision).all())
        except np.linalg.LinAlgError:
            invertible = False
        if not invertible or min(np.diag(self.covariance)) <= 0:
            raise self._fault("its covariance must be invertible, with a positive diagonal")

    def _contains(self, points: Array) -> NDArray[np.bool_]:
        offsets = points - self.center
        return np.einsum("ij,ij->i", offsets @ self._precision, offsets) <= self.distance_square
