"""The criteria that training can minimise. docs/methods.md gives their equations."""

from dataclasses import dataclass

from demarcate.errors import DemarcateError
from demarcate.kernels.loss import LOSSES

NAMES = LOSSES


@dataclass(frozen=True)
class Loss:
    """A loss by name. `slope` is the steepness of `mce`; the others ignore it."""

    name: str
    slope: float = 1.0

    def __post_init__(self) -> None:
        if self.name not in NAMES:
            raise DemarcateError(f"Unknown loss {self.name!r}. Choose from: {', '.join(NAMES)}.")

    @property
    def code(self) -> int:
        """The number by which the kernels know this loss."""
        return NAMES.index(self.name)

    @property
    def has_gradient(self) -> bool:
        """Whether the loss is smooth in the parameters."""
        return self.name != "error_rate"
