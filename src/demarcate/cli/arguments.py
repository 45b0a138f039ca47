"""The arguments that several commands share, and how their text is read."""

import math
from pathlib import Path
from typing import Annotated

from typer import Argument, BadParameter, Option

from demarcate.errors import DemarcateError, quoted
from demarcate.settings.setting import split_list, split_pairs

_READING = "Reading the data"
DATA_HELP = "A data file, - for standard input, or a sample: spirals, hard2d, iris, wine."

Model = Annotated[Path, Argument(metavar="MODEL", help="A model file that fit wrote.")]
ModelOrSketch = Annotated[
    Path, Argument(metavar="MODEL", help="A model file, or a sketch: JSON, Gating-ML or FlowJo.")
]
Data = Annotated[str, Argument(metavar="DATA", help=DATA_HELP)]
DataFiles = Annotated[
    list[str],
    Argument(
        metavar="DATA",
        help=f"{DATA_HELP} Several are joined, and are a class each if they have no label column.",
    ),
]
Group = Annotated[
    str | None, Option(metavar="COL", help="Hold out whole groups: a column's values, or file.")
]
Json = Annotated[bool, Option("--json", help="Print the result as JSON.")]
Seed = Annotated[
    int, Option(min=0, metavar="N", help="The random seed. The same seed gives the same result.")
]


def _reading_option(flag: str, metavar: str | None, help: str) -> object:
    return Option(flag, metavar=metavar, help=help, rich_help_panel=_READING, show_default=False)


Label = Annotated[
    str | None, _reading_option("--label", "COL", "The label column, by name or position from 1.")
]
LabelFile = Annotated[
    list[str] | None,
    _reading_option(
        "--label-file",
        "FILE",
        "A label for each row, or a filled-in file from ask. Can be repeated.",
    ),
]
NoLabel = Annotated[bool, _reading_option("--no-label", None, "The rows have no labels.")]
Features = Annotated[
    str | None,
    _reading_option(
        "--features", "A,B", "The columns to use. By default those that describe shows."
    ),
]
ModelFeatures = Annotated[
    str | None,
    _reading_option(
        "--features", "A,B", "The model's columns, in its order, if their names differ here."
    ),
]
NaLabel = Annotated[
    str | None,
    _reading_option("--na-label", "class|gap", "Whether the label NA is a class or no label."),
]
Decimal = Annotated[
    str | None,
    _reading_option("--decimal", "point|comma", "The decimal mark, if the file does not show it."),
]
Header = Annotated[
    bool | None, _reading_option("--header/--no-header", None, "Whether the first row holds names.")
]
Encoding = Annotated[
    str | None, _reading_option("--encoding", "NAME", "The encoding of a text file, such as gbk.")
]
Sheet = Annotated[
    str | None,
    _reading_option("--sheet", "NAME", "The sheet of a workbook, or an FCS file's data set."),
]
MinConfidence = Annotated[
    list[str] | None,
    Option(
        metavar="P|CLASS=P,...",
        help='Answer "don\'t know" if no class is at least this likely. By class: answer CLASS '
        "wherever it is at least this likely, and nowhere else.",
    ),
]
Adapt = Annotated[
    bool, Option("--adapt", help="First follow the drift of the data, without using its labels.")
]
Lock = Annotated[
    list[str] | None,
    Option(metavar="NAME", help="A gate or a column that adapting must not move. Can be repeated."),
]
KeepPriors = Annotated[
    bool, Option("--keep-priors", help="Adapt to drift only, and not to the batch's class shares.")
]
Control = Annotated[
    str | None,
    Option(metavar="DATA", help="Adapt to this control sample, and apply its move to the data."),
]
Reference = Annotated[
    str | None,
    Option(
        metavar="DATA",
        help="The rows that a sketch was drawn on, or that a model of format 1 was trained on.",
    ),
]
Priors = Annotated[
    list[str] | None,
    Option(
        metavar="CLASS=P,...|equal", help="The classes' shares in this data, if not as in training."
    ),
]
MinTypicality = Annotated[
    float,
    Option(
        min=0,
        max=1,
        metavar="P",
        help='Answer "don\'t know" if a row is this unusual for every class. Try 0.001.',
    ),
]


def comma_list(text: str | None) -> list[str] | None:
    """Split an option at its commas. An item that has a comma goes in double quotes."""
    return None if text is None else split_list(text)


def class_numbers(texts: list[str] | str, option: str) -> dict[str, float]:
    """Read CLASS=NUMBER,... from an option, which may have been given several times.

    The last equals sign of an item ends the class. A class that has a comma goes in double quotes.
    """
    items = [
        item for text in ([texts] if isinstance(texts, str) else texts) for item in split_list(text)
    ]
    for item in items or [""]:
        if "=" not in item or not math.isfinite(_number(item.rpartition("=")[2])):
            raise DemarcateError(
                f"{option} needs CLASS=NUMBER, but has {quoted(item)}. "
                "Write decimals with a point, and a class that has a comma in double quotes."
            )
    return {label: float(text) for label, text in split_pairs(items, option).items()}


def class_number_text(label: object, number: float) -> str:
    """Return the text from which `class_numbers` reads exactly this class and number."""
    name = str(label)
    if "," in name or '"' in name:
        name = '"' + name.replace('"', '""') + '"'
    return f"{name}={number!r}"


def probabilities(texts: list[str] | None, option: str) -> float | dict[str, float]:
    """Read an option that takes one probability or CLASS=P,... It is empty if it was not given."""
    if not texts:
        return {}
    if any("=" in text for text in texts):
        return class_numbers(texts, option)
    if not 0 <= (number := _number(texts[-1])) <= 1:
        problem = f"{quoted(texts[-1])} is neither a number from 0 to 1 nor CLASS=NUMBER."
        raise BadParameter(problem, param_hint=option)
    return number


def _number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        return math.nan
