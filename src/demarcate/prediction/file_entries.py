"""What the parts of a model file share: strict checking, and arrays of a known shape."""

from dataclasses import fields
from typing import Annotated, Any

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from demarcate.errors import DemarcateError

Positive = Annotated[float, Field(gt=0)]
Share = Annotated[float, Field(ge=0, le=1 + 1e-9)]
Matrix = list[list[float]]


class Entry(BaseModel):
    """A part of a model file, in which every number is finite and no key is unknown."""

    model_config = ConfigDict(extra="forbid", strict=True, allow_inf_nan=False)


def shaped(values: list[Any], *shape: int) -> np.ndarray:
    """Return nested lists as an array, or refuse them if they have another shape."""
    if len(values) != shape[0]:
        raise DemarcateError(f"an array lacks the shape {shape} that the rest of the model implies")
    rows = [shaped(row, *shape[1:]) for row in values] if shape[1:] else values
    return np.array(rows, dtype=np.float64).reshape(shape)


def plain_arrays(owner: Any) -> dict[str, Any]:
    """Return a dataclass of arrays as a dict of lists."""
    return {field.name: getattr(owner, field.name).tolist() for field in fields(owner)}
