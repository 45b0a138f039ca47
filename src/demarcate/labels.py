"""When two labels mean the same class."""

import re
from collections.abc import Hashable, Iterable
from decimal import Decimal

import numpy as np

_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d{1,3})?", re.ASCII)


def label_key(label: object) -> Hashable:
    """Return a key that is equal for labels of one class: "1", "+1", 1, 1.0 and True share one."""
    text = str(int(label) if isinstance(label, bool | np.bool_) else label).strip()
    return Decimal(text) if _NUMBER.fullmatch(text) else text


def label_positions(labels: Iterable[object], classes: Iterable[object]) -> list[int]:
    """Return the position of each label among `classes`, or -1 for one that is not there."""
    known = list(classes)
    by_text = {str(label): position for position, label in enumerate(known)}
    by_key = {label_key(label): position for position, label in enumerate(known)}
    return [by_text.get(str(label), by_key.get(label_key(label), -1)) for label in labels]


def default_features(count: int) -> list[str]:
    """Return the names of unnamed features: x1, x2, and so on."""
    return [f"x{position}" for position in range(1, count + 1)]
