"""The hard2d lab's initial weights and Gaussians, and the files in which users give theirs."""

import json
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import BaseModel, Field, model_validator

from demarcate.datasets import HARD2D_U, HARD2D_V
from demarcate.limits import MAX_LAB_UNITS
from demarcate.starts.gaussians import Gaussians
from demarcate.starts.weights import Weights
from demarcate.storage import PathLike, read_json, validated

#: The study's minimum variance, in the data's units.
VARIANCE_FLOOR = 1e-4

_Number = Annotated[float, Field(gt=-1e12, lt=1e12)]
_Deviation = Annotated[float, Field(ge=VARIANCE_FLOOR**0.5, lt=1e12)]


class _StartFile(BaseModel, extra="forbid"):
    @classmethod
    def read(cls, path: PathLike, kind: str) -> Self:
        """Read and check a user's file."""
        return validated(cls, read_json(path, kind), f"{path} is not a {kind} file")

    def text(self) -> str:
        """Return the file's JSON, with one unit or Gaussian on each line."""
        lists = (
            f' "{key}": [\n  ' + ",\n  ".join(map(json.dumps, items)) + "\n ]"
            for key, items in self.model_dump().items()
        )
        return "{\n" + ",\n".join(lists) + "\n}\n"


class WeightsFile(_StartFile):
    """U has a row (u0, u1, u2) for each hidden unit. V is the output's bias, then its weights."""

    U: list[tuple[_Number, _Number, _Number]] = Field(min_length=1, max_length=MAX_LAB_UNITS)
    V: list[_Number]

    @model_validator(mode="after")
    def _check_lengths(self) -> Self:
        if len(self.V) != len(self.U) + 1:
            raise ValueError(
                f"V needs {len(self.U) + 1} numbers, a bias and then one for each row of U, "
                f"but has {len(self.V)}"
            )
        return self

    def start(self) -> Weights:
        """Return the network's start."""
        U, V = np.array(self.U), np.array(self.V)
        return Weights([U[:, 1:].T, V[1:]], [U[:, 0], V[:1]])


class _Gaussian(BaseModel, extra="forbid"):
    label: Literal[-1, 1]
    mean: tuple[_Number, _Number]
    deviations: tuple[_Deviation, _Deviation]
    weight: float = Field(1.0, gt=0, lt=1e12)


class GaussiansFile(_StartFile):
    """Diagonal Gaussians, each with its class and its relative weight in that class."""

    gaussians: list[_Gaussian] = Field(max_length=MAX_LAB_UNITS)

    @model_validator(mode="after")
    def _check_classes(self) -> Self:
        if len({gaussian.label for gaussian in self.gaussians}) < 2:
            raise ValueError("give at least one Gaussian the label 1, and one the label -1")
        return self

    def start(self) -> Gaussians:
        """Return the mixture's start."""
        means = [gaussian.mean for gaussian in self.gaussians]
        variances = np.square([gaussian.deviations for gaussian in self.gaussians])
        weights = [
            [gaussian.weight if gaussian.label == label else 0.0 for label in (-1, 1)]
            for gaussian in self.gaussians
        ]
        return Gaussians(means, variances, weights)


STUDY_WEIGHTS = WeightsFile(U=HARD2D_U.tolist(), V=HARD2D_V.tolist())
# The study places its Gaussians by eye, and does not say where.
PLACED_GAUSSIANS = GaussiansFile.model_validate(
    {
        "gaussians": [
            {"label": label, "mean": (x1, x2), "deviations": (0.5, 0.12)}
            for label, x1, heights in (
                (1, 0, (-0.75, -0.25, 0.25, 0.75)),
                (-1, 1, (-1, -0.5, 0, 0.5, 1)),
            )
            for x2 in heights
        ]
    }
)
