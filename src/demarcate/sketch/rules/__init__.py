"""A sketch's answers as rules: in `prose` and `latex` for people, and in `code` for programs.

`program` turns a sketch into arithmetic `terms` once. SQL, Python, C and ONNX all translate those.
"""

from demarcate.errors import DemarcateError, quoted
from demarcate.sketch.rules.code import Python, Sql
from demarcate.sketch.rules.latex import Latex
from demarcate.sketch.rules.prose import Text
from demarcate.sketch.sketch import Sketch

_WRITERS: dict[str, type[Text | Sql | Python]] = {
    "text": Text,
    "latex": Latex,
    "sql": Sql,
    "python": Python,
}


def written(sketch: Sketch, language: str) -> str:
    """Return a sketch's rules in one language."""
    if (writer := _WRITERS.get(str(language).lower())) is None:
        raise DemarcateError(
            f"There are no rules in {quoted(str(language))}. Choose from: {', '.join(_WRITERS)}."
        )
    return writer(sketch).written()
