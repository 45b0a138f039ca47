"""The arguments that several commands share, and how their text is read."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from demarcate.settings.setting import split_list

_READING = "Reading the data"
DATA_HELP = "A data file, - for standard input, or a sample: spirals, hard2d, iris, wine."

Model = Annotated[Path, Argument(metavar="MODEL", help="A model file that fit wrote.")]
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
        "--label-file", "FILE", "A file with a label for each row. Repeat it for each data file."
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
MinConfidence = Annotated[
    float,
    Option(
        min=0, max=1, metavar="P", help='Answer "don\'t know" if no class is at least this likely.'
    ),
]
MinTypicality = Annotated[
    float,
    Option(
        min=0,
        max=1,
        metavar="P",
        help='Mixtures: answer "don\'t know" if a row is this unusual for every class. Try 0.001.',
    ),
]


def comma_list(text: str | None) -> list[str] | None:
    """Split an option at its commas. An item that has a comma goes in double quotes."""
    return None if text is None else split_list(text)
