"""Giving a cut no more digits than matter."""

from collections.abc import Iterator
from decimal import ROUND_CEILING, ROUND_FLOOR, Decimal

import numpy as np

from demarcate.simplification.cuts import Cut, Inequality

_MOST_DIGITS = 15
_NEAR_FRACTION = 0.1


def rounded(cut: Cut, columns: np.ndarray, advantages: np.ndarray, price: float) -> Cut:
    """Return the nearby cut that gains most, if each significant digit costs `price`.

    `advantages` are what the rows of `columns` gain if the cut holds them. Of categories, it names
    only those that the rows have.
    """
    if not isinstance(cut, Inequality):
        return cut.narrowed(columns)
    exact = advantages @ cut.holds(columns)
    best, highest = cut, -np.inf
    for slope_digits, turned in _with_round_slopes(cut, columns):
        for digits, offset in _roundings(turned.offset):
            cost = price * (slope_digits + digits)
            if exact - cost <= highest:
                break
            candidate = turned._replace(offset=offset)
            if (worth := advantages @ candidate.holds(columns) - cost) > highest:
                best, highest = candidate, worth
    return best


def _with_round_slopes(cut: Inequality, columns: np.ndarray) -> Iterator[tuple[int, Inequality]]:
    """Yield the line turned about the middle of the rows near it, with its slope's digits."""
    if cut.other is None:
        yield 0, cut
        return
    nearest = np.argsort(abs(cut.heights(columns) - cut.offset))  # NaN sorts last.
    along = columns[cut.other, nearest[: int(_NEAR_FRACTION * len(nearest)) + 1]]
    pivot = float(np.median(np.nan_to_num(along)))
    for digits, slope in _roundings(cut.slope):
        if slope:
            yield digits, cut._replace(slope=slope, offset=cut.offset + (cut.slope - slope) * pivot)


def _roundings(number: float) -> Iterator[tuple[int, float]]:
    """Yield the round numbers on either side, the nearer first, with ever more digits."""
    exact = Decimal(number)
    for digits in range(_MOST_DIGITS + 1):
        step = Decimal(1).scaleb(exact.adjusted() + 1 - digits)
        sides = (exact.quantize(step, way) for way in (ROUND_FLOOR, ROUND_CEILING))
        for side in sorted(sides, key=lambda side: abs(side - exact)):
            yield max(digits, bool(side)), float(side) + 0.0
