"""Turning the spellings in a column into classes, or into a model's categories."""

import re
from collections import Counter
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from demarcate.data.categories import category_positions, spelling_key, value_positions
from demarcate.data.cells import DOUBTFUL_GAPS, GAPS, TEXT_GAPS, is_number
from demarcate.data.classes import Classes
from demarcate.data.columns import fold
from demarcate.errors import DemarcateError, listed, quoted
from demarcate.limits import MAX_CLASSES, check_limit
from demarcate.problems import Option, Phrase

NAME_THE_LABEL = Phrase("Name the label column with {}.", Option("label"))
_INTEGER = re.compile(r"(0|-?[1-9][0-9]{0,17})([.,]0{4,})?")  # Loggers write 1 as 1.000000.
_SCIENTIFIC = re.compile(r"-?\d\.\d+[eE][+-]\d{2,3}")


def find_gaps(spellings: list[str], na_label: str | None, feature_gaps: set[str]) -> set[str]:
    """Return the spellings among some labels that mean "no label"."""
    if na_label == "class":
        return {""}
    others = [text for text in spellings if text not in GAPS]
    if others and all(map(is_number, others)):
        return set(GAPS)
    doubtful = [text for text in spellings if text in DOUBTFUL_GAPS]
    codes = any(len(text) == 2 and text.isupper() for text in others)  # NA beside EU and AS
    if doubtful and others and na_label is None and (codes or set(doubtful) - feature_gaps):
        raise DemarcateError(
            f"The label {quoted(doubtful[0])} can be a class or a missing label.",
            Phrase(
                "Say which with {} or {}.", Option("na_label", "class"), Option("na_label", "gap")
            ),
        )
    return set(TEXT_GAPS)


def own_classes(counts: dict[str, int], gaps: set[str]) -> list[Any]:
    """Return the class of each spelling in `counts`, None for a gap.

    Spellings of one number are one class, which is spelled as most of its rows spell it.
    """
    usual: dict[Hashable, str] = {}
    for text, _ in Counter(counts).most_common():
        if text not in gaps:
            usual.setdefault(spelling_key(text), _readable(text))
    check_limit(len(usual), MAX_CLASSES, "classes", NAME_THE_LABEL)
    integers = {key: _INTEGER.fullmatch(text) for key, text in usual.items()}
    classes = (
        {key: int(x[1]) for key, x in integers.items() if x} if all(integers.values()) else usual
    )
    return [None if text in gaps else classes[spelling_key(text)] for text in counts]


def _readable(text: str) -> str:
    if _SCIENTIFIC.fullmatch(text):  # how MATLAB and NumPy print, not something anybody typed
        return repr(float(text))
    return text.replace("−", "-") if is_number(text) else text


def model_classes(spellings: list[str], classes: Sequence[Any]) -> list[Any]:
    """Return the model's class for each spelling: None for a gap, the text for an unknown one."""
    known = Classes(classes).tolist()
    return [
        known[position] if position >= 0 else None if text in TEXT_GAPS else text
        for text, position in zip(spellings, value_positions(spellings, known), strict=True)
    ]


def model_categories(
    texts: pd.Categorical, known: Sequence[str]
) -> tuple[pd.Categorical, np.ndarray]:
    """Return texts as a model's categories, and a mask of the unknown ones, which become gaps."""
    codes, unknown = category_positions(list(texts.categories), known)
    return pd.Categorical.from_codes(codes[texts.codes], known), unknown[texts.codes]


def lookalike_note(classes: list[Any]) -> list[str]:
    """Point out classes that differ only in case, spacing or a full stop."""
    folded = {label: fold(str(label)).replace(" ", "").rstrip(".") for label in classes}
    counts = Counter(folded.values())
    alike = [str(label) for label, text in folded.items() if counts[text] > 1]
    return [f"These labels look alike but count as different: {listed(alike)}."] if alike else []
