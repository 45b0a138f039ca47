"""The Python script and the command that repeat a run from its downloaded rows and sketch."""

import re
from typing import Any

from demarcate.data.categories import find_categories
from demarcate.data.cells import GAPS, is_number
from demarcate.display import shell_line
from demarcate.settings.configurable import declared_settings
from demarcate.settings.setting import Setting
from demarcate.sketch import Sketch
from demarcate.starts import Start
from demarcate.studio.editing.scene import Scene
from demarcate.studio.editing.settings import MODELS

SKETCH_FILE = "sketch.json"
MODEL_FILE = "model.json"
FCS_FILE = "training.fcs"

_FORMULA = re.compile(r"[=+\-@].", re.DOTALL)


def rows_file(scene: Scene) -> str:
    """Return the name of the file of training rows.

    CSV output puts an apostrophe before text that a spreadsheet could run as a formula. That would
    change the column name, label or category, so such data goes into a NumPy file.
    """
    split = scene.split
    words = (
        word for _, c in split.X.items() if c.dtype.kind != "f" for word in c.dropna().unique()
    )
    texts = [*scene.features, str(split.y.name), *scene.table.classes, *map(str, words)]
    altered = any(_FORMULA.match(text) and not is_number(text) for text in texts)
    return "training.npy" if altered else "training.csv"


def _data_file(scene: Scene) -> str:
    """Return the file to fit. Only FCS holds a spillover matrix; the other then gives labels."""
    return FCS_FILE if scene.table.projection else rows_file(scene)


def instructions(scene: Scene) -> dict[str, Any]:
    """Return the script, the command and the files that they read, ready for JSON."""
    files = dict.fromkeys([_data_file(scene), rows_file(scene)])
    inputs = [*files, *([SKETCH_FILE] if scene.start else [])]
    return {"python": python(scene), "command": command(scene), "inputs": inputs}


def python(scene: Scene) -> str:
    """Return a script that trains the scene's model to the end and saves it."""
    choice = scene.document.classifier
    family = MODELS[choice.model].__name__
    arguments = scene.arguments()
    starts = [type(value).__name__ for value in arguments.values() if isinstance(value, Start)]
    trainers = sorted({type(trainer).__name__ for trainer in arguments.get("trainer", ())})
    reading = "".join(f", {name}={value!r}" for name, value in _reading(scene).items())
    lines = [
        f"from demarcate import {family}{', Sketch' if scene.start else ''}",
        *(f"from demarcate.starts import {name}" for name in starts),
        "from demarcate.tables import read_dataset",
        *([f"from demarcate.trainers import {', '.join(trainers)}"] if trainers else []),
        "",
        f"data = read_dataset({_data_file(scene)!r}{reading})",
        f"model = {family}(",
        *(f"    {name}={_literal(value)}," for name, value in arguments.items()),
        ")",
        f"model.fit(data.X, data.y).save({MODEL_FILE!r})",
    ]
    return "\n".join(lines) + "\n"


def command(scene: Scene) -> str:
    """Return a line for a shell that does what `python` does."""
    choice = scene.document.classifier
    words = ["demarcate", "fit", _data_file(scene)]
    reading, arguments = _reading(scene), scene.arguments()
    for name, value in reading.items():
        text = ",".join(map(_list_item, value)) if isinstance(value, list) else value
        words += ["--" + name.replace("_", "-"), *([] if value is True else [text])]
    words += ["--model", choice.model]
    if "features" in reading and "drop_leaks" not in arguments:
        words.append("--drop-leaks")  # The command would otherwise use every column that is listed.
    for name, value in arguments.items():
        words += _option(declared_settings(MODELS[choice.model])[name], value)
    return shell_line([*words, "--no-holdout", "-o", MODEL_FILE])


def _reading(scene: Scene) -> dict[str, Any]:
    """Return the options under which the file of training rows reads back as it was written."""
    split = scene.split
    options: dict[str, Any] = {"label": str(split.y.name)} if (split.codes >= 0).any() else {}
    if GAPS & set(scene.table.classes):
        options["na_label"] = "class"
    options, X = options or {"no_label": True}, split.training_rows()[0]
    # Left to itself, the reader may pass over text, a copy of the label, or an empty column.
    doubtful = {*scene.table.rows.categories, *scene.table.leaks, *X.columns[X.count() == 0]}
    if doubtful & {*X.columns}:
        options["features"] = [name for name in X if find_categories(X[name]) != ()]
    if scene.table.projection:
        options["features"] = list(scene.features)
        options |= {"label_file": rows_file(scene)} if "label" in options else {}
    return options


def _list_item(text: str) -> str:
    return '"' + text.replace('"', '""') + '"' if {*text} & {*',"'} else text


def _literal(value: Any) -> str:
    return f"Sketch.load({SKETCH_FILE!r})" if isinstance(value, Sketch) else repr(value)


def _option(setting: Setting, value: Any) -> list[str]:
    """Return the words of `demarcate fit` for an argument that is not at its default."""
    if isinstance(value, Sketch):
        return ["--sketch", SKETCH_FILE]
    if isinstance(value, Start):
        return ["--init", value.spec()]
    if setting.name == "trainer":
        specs = [trainer.spec() for trainer in value] or ["none"]
        return [word for spec in specs for word in ("--trainer", spec)]
    flag = "--seed" if setting.name == "random_state" else setting.flag
    return [flag] if setting.kind is bool else [flag, setting.text(value)]
