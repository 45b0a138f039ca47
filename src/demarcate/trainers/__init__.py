"""The trainers. The command line, the studio and the tests find any that is exported here."""

from demarcate.settings.configurable import by_name, from_spec
from demarcate.trainers.adam import Adam
from demarcate.trainers.annealing import Annealing
from demarcate.trainers.base import Trainer
from demarcate.trainers.descent import GradientDescent
from demarcate.trainers.em import EM
from demarcate.trainers.lbfgs import LBFGS

__all__ = [
    "EM",
    "LBFGS",
    "Adam",
    "Annealing",
    "GradientDescent",
    "Trainer",
    "available",
    "parse_trainer",
]


def available() -> dict[str, type[Trainer]]:
    """Return the exported trainers by name."""
    return by_name((globals()[name] for name in __all__), Trainer)


def parse_trainer(spec: str) -> Trainer:
    """Make a trainer from text such as ``adam:steps=500,loss=mce,frozen=means+weights``."""
    return from_spec(spec, available(), "trainer")
