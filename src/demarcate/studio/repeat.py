"""The Python and the command that repeat a run from its downloaded rows and sketch."""

import shlex
from typing import Any

from demarcate.sketch import Sketch
from demarcate.starts.random_weights import RandomWeights
from demarcate.studio.document import Document
from demarcate.studio.settings import FAMILIES
from demarcate.tables.cells import GAPS, is_number

SKETCH_FILE = "sketch.json"
MODEL_FILE = "model.json"


def rows_file(document: Document) -> str:
    """Return the name of the file of training rows.

    In a CSV file, text that a spreadsheet could run gets a leading apostrophe, and would come
    back as another name. Rows with such text go into a NumPy file.
    """
    texts = [*document.features, str(document.split.y.name), *document.table.classes]
    altered = any(text.startswith(tuple("=+-@")) and not is_number(text) for text in texts)
    return "training.npy" if altered else "training.csv"


def inputs(document: Document) -> list[str]:
    """Return the files that the Python and the command read."""
    return [rows_file(document), *([SKETCH_FILE] if document.start else [])]


def python(document: Document) -> str:
    """Return a script that trains the document's model to the end and saves it."""
    recipe = document.settings.recipe
    family, arguments = FAMILIES[recipe.model].__name__, recipe.arguments(document.start)
    classes = {family, *([type(arguments["init"]).__name__] if "init" in arguments else [])}
    trainers = sorted({type(trainer).__name__ for trainer in arguments["trainer"]})
    reading = "".join(f", {name}={value!r}" for name, value in _reading(document).items())
    lines = [
        f"from demarcate import {', '.join(sorted(classes))}",
        "from demarcate.tables import read_dataset",
        *([f"from demarcate.trainers import {', '.join(trainers)}"] if trainers else []),
        "",
        f"data = read_dataset({rows_file(document)!r}{reading})",
        f"model = {family}(",
        *(f"    {name}={_literal(value)}," for name, value in arguments.items()),
        ")",
        f"model.fit(data.X, data.y).save({MODEL_FILE!r})",
    ]
    return "\n".join(lines) + "\n"


def command(document: Document) -> str:
    """Return a line for a POSIX shell that does what `python` does."""
    recipe = document.settings.recipe
    words = ["demarcate", "fit", rows_file(document)]
    options = _reading(document) | {"model": recipe.model} | recipe.arguments(document.start)
    for name, value in options.items():
        for flag, text in _flags(name, value):
            flag = "--" + flag.replace("_", "-")
            words += [flag] if text is True else [flag, str(text)]
    return shlex.join([*words, "--no-holdout", "-o", MODEL_FILE])


def _reading(document: Document) -> dict[str, Any]:
    """Return the options under which the file of training rows reads back as it was written."""
    split = document.split
    options: dict[str, Any] = {"label": split.y.name} if (split.codes >= 0).any() else {}
    if GAPS & set(document.table.classes):
        options["na_label"] = "class"
    return options or {"no_label": True}


def _literal(value: Any) -> str:
    return f"Sketch.load({SKETCH_FILE!r})" if isinstance(value, Sketch) else repr(value)


def _flags(name: str, value: Any) -> list[tuple[str, Any]]:
    """Return the options of `demarcate fit` that stand for one of the classifier's arguments."""
    match name, value:
        case "init", Sketch():
            return [("sketch", SKETCH_FILE)]
        case "init", RandomWeights(scale=scale, bias_mean=mean):
            return [("bias_mean", mean), *([] if scale is None else [("init_scale", scale)])]
        case "trainer", _:
            return [(name, trainer.spec()) for trainer in value] or [(name, "none")]
        case "hidden", _:
            return [(name, ",".join(map(str, value)) or "none")]
        case "scale", False:
            return [("no_scale", True)]
        case "random_state", _:
            return [("seed", value)]
    return [(name, value)]
