"""What every trainer shares: its settings, and the progress that it yields."""

import math
from collections.abc import Generator, Sequence
from dataclasses import dataclass, field, fields
from numbers import Integral, Real
from typing import Any, ClassVar, NamedTuple

import numpy as np
from sklearn.base import BaseEstimator

from demarcate import losses
from demarcate.errors import DemarcateError
from demarcate.objective import Objective

# A trainer yields the loss, with any details worth plotting: first at the start, then after each
# step. It returns the reason why it stopped.
Steps = Generator[tuple[float, dict[str, float]], None, str]
# What a trainer needs in order to carry on from where it stopped.
State = dict[str, Any]


class Setting(NamedTuple):
    """A scalar setting: what it allows, and how the command line and the studio describe it."""

    name: str
    kind: type
    default: Any
    choices: tuple[str, ...] = ()
    help: str = ""
    allowed: tuple[float, float] = (0, math.inf)

    def check(self, value: Any, owner: str) -> None:
        """Refuse a value of the wrong kind or out of range. None passes if it is the default."""
        low, high = self.allowed
        if value is None and self.default is None:
            return
        if self.kind is str:
            fits, wanted = value in self.choices, f"one of {', '.join(self.choices)}"
        elif self.kind is bool:
            fits, wanted = isinstance(value, bool | np.bool_), "true or false"
        else:
            number = Integral if self.kind is int else Real
            # A whole number may be too large for a float.
            vast = isinstance(value, int) and value.bit_length() > 1000
            fits = isinstance(value, number) and not vast and low <= float(value) < high
            least = "above 0" if low == POSITIVE else f"of at least {low:g}"
            wanted = f"a {'whole ' * (self.kind is int)}number {least}"
            wanted += f" and below {high:g}" if high < math.inf else ""
        if not fits:
            raise DemarcateError(f"{owner}: {self.name} must be {wanted}, not {value!r}.")


POSITIVE = math.ulp(0)


def setting(
    default: Any,
    help: str,
    kind: type | None = None,
    *,
    choices: Sequence[str] = (),
    low: float = 0,
    below: float = math.inf,
) -> Any:
    """Declare a trainer's setting. Its kind is that of its default unless given."""
    kind = str if choices else kind or type(default)
    return field(
        default=default, metadata={"about": (kind, default, (*choices,), help, (low, below))}
    )


@dataclass(kw_only=True, eq=False, repr=False)
class Trainer(BaseEstimator):
    """A way to lower an objective. It holds settings only, so one can serve many fits.

    Parameters
    ----------
    steps : int
        The most steps to take.
    loss : str, optional
        One of `demarcate.losses.NAMES`. By default the trainer's own, or else the model's.
    slope, final_slope : float
        The steepness of the `mce` loss, which rises to `final_slope` if that is given.
    frozen : sequence of str
        Groups of parameters that this stage leaves alone, such as "means".
    """

    name: ClassVar[str]
    default_loss: ClassVar[str | None] = None
    # Whether steps are taken unchecked, so that a run has to be examined for having run away.
    can_overshoot: ClassVar[bool] = True

    steps: int = setting(1000, "The most steps to take")
    loss: str | None = setting(None, "What to minimise", choices=losses.NAMES)
    slope: float = setting(1.0, "Steepness of the mce loss", low=POSITIVE)
    final_slope: float | None = setting(None, "Steepness of mce at the end", float, low=POSITIVE)
    frozen: Sequence[str] = ()

    @classmethod
    def settings(cls) -> list[Setting]:
        """Describe the scalar settings."""
        return [Setting(f.name, *f.metadata["about"]) for f in fields(cls) if f.metadata]

    def spec(self) -> str:
        """Return the text from which `parse_trainer` makes this trainer again."""
        values = {s.name: getattr(self, s.name) for s in self.settings()}
        changed = {s.name: values[s.name] for s in self.settings() if values[s.name] != s.default}
        if self.frozen:
            changed["frozen"] = "+".join(np.atleast_1d(self.frozen))
        pairs = ",".join(f"{name}={str(value).lower()}" for name, value in changed.items())
        return f"{self.name}:{pairs}" if pairs else self.name

    def check(self, loss: losses.Loss) -> None:
        """Refuse bad settings, or a loss that this trainer cannot lower."""
        for described in self.settings():
            described.check(getattr(self, described.name), type(self).__name__)

    def run(self, objective: Objective, parameters: np.ndarray, state: State) -> Steps:
        """Move `parameters` in place. `state` holds "rng" and what earlier runs left."""
        raise NotImplementedError


@dataclass(kw_only=True, eq=False, repr=False)
class GradientTrainer(Trainer):
    """A trainer that follows the gradient."""

    def check(self, loss: losses.Loss) -> None:
        """Refuse bad settings, or a loss without a gradient."""
        super().check(loss)
        if not loss.has_gradient:
            raise DemarcateError(
                f"{type(self).__name__} follows the gradient, and {loss.name} has none: it is "
                "flat between jumps. Use Annealing, or the smooth loss mce."
            )
