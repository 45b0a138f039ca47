"""The scales of an axis: linear, log, arcsinh, logicle and hyperlog, and FlowJo's biex."""

import math
from dataclasses import dataclass
from functools import cached_property
from numbers import Real
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from demarcate.errors import DemarcateError, listed, quoted

#: Each kind's parameters, with defaults that make the first three x, log10(x) and asinh(x).
PARAMETERS: dict[str, dict[str, float]] = {
    "linear": {"T": 1.0, "A": 0.0},
    "log": {"T": 10.0, "M": 1.0},
    "arcsinh": {"T": math.sinh(1), "M": 1 / math.log(10), "A": 0.0},
    "logicle": {"T": 262144.0, "W": 0.5, "M": 4.5, "A": 0.0},
    "hyperlog": {"T": 262144.0, "W": 0.5, "M": 4.5, "A": 0.0},
    "biex": {"T": 262144.0, "W": 0.5, "M": 4.418539922, "A": 0.0},
}
#: Steps of Halley's method. A fixed number, so that a value does not depend on the other rows.
HALLEY_STEPS = 5
_MOST_DECADES = 20
_BLOCK = 8192
_LARGEST = 1e100
_LN10 = math.log(10)
_FLOWJO_CHANNELS = 4096


@dataclass(frozen=True)
class Scale:
    """An increasing function from a column's values to positions on an axis.

    ======== ==========================================================================
    linear   (x + A) / (T + A)
    log      log10(x / T) / M + 1
    arcsinh  (asinh(x sinh(M ln 10) / T) + A ln 10) / ((M + A) ln 10)
    logicle  linear around 0 and logarithmic far from it (Moore and Parks, 2012)
    hyperlog likewise, as the inverse of an exponential plus a line (Bagwell, 2005)
    biex     FlowJo's logicle, with the width basis −10^(2 W) and its 0 on one of 4,096 channels
    ======== ==========================================================================

    Parameters
    ----------
    kind : str
        Without parameters, "linear" is x, "log" is log10(x) and "arcsinh" is asinh(x). The others
        default to T=262144, W=0.5, M=4.5 and A=0, and "biex" to FlowJo's M=4.4185.
    T : float
        The top of the scale: the value at position 1.
    W : float
        The width of the nearly linear part, in decades.
    M : float
        The number of decades.
    A : float
        Additional decades of negative values. For "linear", −A is the value at position 0.

    Examples
    --------
    >>> Scale("log").forward([1, 1000]).tolist()
    [0.0, 3.0]
    """

    kind: str = "linear"
    T: float = None  # type: ignore[assignment]
    W: float = None  # type: ignore[assignment]
    M: float = None  # type: ignore[assignment]
    A: float = None  # type: ignore[assignment]

    def __post_init__(self) -> None:
        if not isinstance(self.kind, str) or self.kind not in PARAMETERS:
            raise DemarcateError(
                f"There is no scale {quoted(str(self.kind))}. Use one of: {listed(PARAMETERS)}."
            )
        defaults = PARAMETERS[self.kind]
        for name in "TWMA":
            value = vars(self)[name]
            if value is None:
                vars(self)[name] = defaults.get(name)
            elif name not in defaults:
                raise self._fault(f"takes only {', '.join(defaults)}, and not {name}")
            elif isinstance(value, Real) and abs(value) <= _LARGEST and value is not True:  # type: ignore[operator]
                vars(self)[name] = float(value)
            else:
                raise self._fault(f"needs a finite number as {name}")
        self._check_ranges()

    @classmethod
    def arcsinh(cls, cofactor: float) -> Self:
        """Return the scale asinh(x / cofactor)."""
        return cls("arcsinh", T=cofactor * math.sinh(1))

    @property
    def parameters(self) -> dict[str, float]:
        """Those of T, W, M and A that this kind has."""
        return {name: getattr(self, name) for name in PARAMETERS[self.kind]}

    def forward(self, values: ArrayLike) -> np.ndarray:
        """Return positions on the axis. NaN stays NaN; "log" gives −inf at 0 and NaN below."""
        x = np.asarray(values, dtype=np.float64)
        with np.errstate(all="ignore"):
            if self.kind == "linear":
                return (x + self.A) / (self.T + self.A)
            if self.kind == "log":
                return (np.log10(x) - math.log10(self.T)) / self.M + 1
            curve = self.curve
            return curve.zero + np.copysign(curve.solve(abs(x) / curve.unit), x) / curve.rate

    def inverse(self, positions: ArrayLike) -> np.ndarray:
        """Return the values at some positions on the axis."""
        y = np.asarray(positions, dtype=np.float64)
        with np.errstate(all="ignore"):
            if self.kind == "linear":
                return y * (self.T + self.A) - self.A
            if self.kind == "log":
                return self.T * 10 ** ((y - 1) * self.M)
            curve = self.curve
            offset = (y - curve.zero) * curve.rate
            return np.copysign(curve.unit * curve.height(abs(offset)), offset)

    @cached_property
    def curve(self) -> "Biexponential":
        """The coefficients of an arcsinh, logicle, hyperlog or biex scale."""
        if self.kind == "biex":
            return self._flowjo_curve()
        decades, width = self.M + self.A, (self.W or 0.0) * _LN10
        if self.kind == "hyperlog":
            decay, slope = 0.0, math.exp(width) / width
        else:
            decay = _logicle_decay(width)
            slope = 1 / decay
        height = Biexponential(0, 1, 1, slope, decay).height(np.float64(self.M * _LN10 - width))
        zero = (self.A + (self.W or 0.0)) / decades
        return Biexponential(zero, decades * _LN10, self.T / float(height), slope, decay)

    def to_dict(self) -> dict[str, Any]:
        """Return the scale as plain data."""
        return {"kind": self.kind, **self.parameters}

    @classmethod
    def from_dict(cls, entry: Any) -> Self:
        """Build a scale from `to_dict`'s result, or from the name of a kind."""
        if isinstance(entry, str):
            return cls(entry)
        if not (isinstance(entry, dict) and "kind" in entry and entry.keys() <= {"kind", *"TWMA"}):
            raise DemarcateError('A scale needs a "kind", and may have T, W, M and A.')
        return cls(**entry)

    def _flowjo_curve(self) -> "Biexponential":
        """Return the curve of which FlowJo keeps a table, with an entry for each channel."""
        below = self.A + self.W
        zero = min(int(_FLOWJO_CHANNELS * below / (self.A + self.M)) / _FLOWJO_CHANNELS, 0.5)
        decades = below / zero if zero else self.M - self.W
        decay = _logicle_decay(self.W * _LN10)
        # The table divides its range by its number of entries, which is one more.
        rate = decades * _LN10 * _FLOWJO_CHANNELS / (_FLOWJO_CHANNELS + 1)
        slope = math.exp((1 + decay) * zero * rate / _FLOWJO_CHANNELS) / decay
        return Biexponential(zero, rate, self.T * math.exp(zero * rate) / 10**decades, slope, decay)

    def _check_ranges(self) -> None:
        if self.T < 1 / _LARGEST:
            raise self._fault("needs T > 0")
        if self.kind == "linear":
            if self.T + self.A < 1 / _LARGEST:
                raise self._fault("needs T + A > 0")
            return
        if not 1e-6 <= self.M <= _MOST_DECADES:
            raise self._fault(f"needs 0 < M ≤ {_MOST_DECADES}")
        width = self.W or 0.0
        if not (1e-6 if self.kind == "hyperlog" else 0) <= width <= self.M / 2:
            raise self._fault(f"needs 0 {'<' if self.kind == 'hyperlog' else '≤'} W ≤ M / 2")
        if self.kind == "biex":
            if not 0 <= self.A <= self.M:
                raise self._fault("needs 0 ≤ A ≤ M")
        elif self.kind != "log" and not -width <= self.A <= self.M - 2 * width + 1e-12:
            raise self._fault("needs 0 ≤ A ≤ M" if self.W is None else "needs −W ≤ A ≤ M − 2 W")

    def _fault(self, problem: str) -> DemarcateError:
        return DemarcateError(f"The {self.kind} scale {problem}.")


@dataclass(frozen=True)
class Biexponential:
    """The form that arcsinh, logicle, hyperlog and biex share, mirrored about the position of 0.

    At t = rate · |position − zero|, the value's size is unit · height(t), where
    height(t) = eᵗ − 1 + slope · (1 − exp(−decay · t)) / decay, or eᵗ − 1 + slope · t without decay.

    flowutils has these scales too, but it returns −1 for NaN and wherever its search fails.
    """

    zero: float
    rate: float
    unit: float
    slope: float
    decay: float

    def height(self, t: Any) -> Any:
        """Return height(t), for t ≥ 0."""
        bent = -np.expm1(-self.decay * t) / self.decay if self.decay else t
        return np.expm1(t) + self.slope * bent

    def solve(self, heights: np.ndarray) -> np.ndarray:
        """Return the t at which `height` takes each of some values, none of them negative."""
        if self.decay == 1:
            return np.arcsinh(heights / 2)
        flat = np.ravel(heights)
        roots = np.empty(len(flat))
        for start in range(0, len(flat), _BLOCK):
            roots[start : start + _BLOCK] = self._halley(flat[start : start + _BLOCK])
        return np.where(np.isinf(heights), np.inf, roots.reshape(np.shape(heights)))

    def _halley(self, heights: np.ndarray) -> np.ndarray:
        # The curve is convex, so its tangent at 0 and its exponential term both bound the root.
        t = np.minimum(np.log1p(heights), heights / (1 + self.slope))
        for _ in range(HALLEY_STEPS):
            rising = np.expm1(t)
            bent = np.expm1(-self.decay * t) / -self.decay if self.decay else t
            falling = self.slope - self.slope * self.decay * bent
            first = rising + 1 + falling
            newton = (rising + self.slope * bent - heights) / first
            t = t - newton / (1 - newton * ((rising + 1 - self.decay * falling) / first) / 2)
        return t


def _logicle_decay(width: float) -> float:
    """Solve 2 ln r + width · (1 + r) = 0, which makes the curvature vanish at the value 0."""
    log = 0.0
    for _ in range(100):
        log -= (2 * log + width * (1 + math.exp(log))) / (2 + width * math.exp(log))
    return math.exp(log)
