"""`predict`, `evaluate`, `plot` and `show` with a sketch in the place of a model."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from demarcate.cli import terminal
from demarcate.errors import DemarcateError

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from pandas import DataFrame

    from demarcate.data.assessment import Assessment
    from demarcate.sketch import Sketch
    from demarcate.tables import Dataset


def open_sketch(path: Path) -> "Sketch | None":
    """Return the sketch in a MODEL argument, or None if it holds anything else."""
    from demarcate import storage

    if not path.is_file():  # A pipe can be read only once.
        return None
    content = storage.read_bytes(path, "model")
    if b'"demarcate-model"' in content[:100]:
        return None
    from demarcate.sketch import Sketch, gating_ml

    if not gating_ml.is_xml(content):
        document = storage.parse_json(content, path, "model")
        if not (isinstance(document, dict) and "shapes" in document):
            return None
    return Sketch.load(path)


def refuse_options(given: Mapping[str, object]) -> None:
    """Refuse the first of some options, by name, that has a value."""
    for option, value in given.items():
        if value:
            raise DemarcateError(
                f"{option} needs a fitted model, and this is a sketch. Leave it out, or make a "
                "model with: demarcate fit DATA --sketch SKETCH"
            )


def assess(
    sketch: "Sketch", sources: Sequence[Any], **options: Any
) -> tuple["Dataset", "Assessment"]:
    """Read labelled rows with `read_for_model`'s options, and compare the sketch's answers."""
    import numpy as np

    from demarcate.data.assessment import Assessment
    from demarcate.data.classes import Classes
    from demarcate.data.holdout import dependent_rows
    from demarcate.sketch.as_model import SketchModel
    from demarcate.sketch.labelling import named_and_assessed
    from demarcate.tables import read_for_model

    if not sketch.labels:
        raise DemarcateError(
            'No shape has a label to compare with the data\'s. Give some a "label".'
        )
    data = read_for_model(sources, SketchModel(sketch), **options)
    terminal.note(*data.notes)
    # Joined files are converted to the first one's spillover, which uncompensated axes would see.
    is_converted = len(sources) > 1 and "compensation" in data.X.attrs
    frames = _frames(sketch, sources, options) if is_converted else [data.X]
    labels, truth = Classes(sketch.labels).encode(data.y, len(data.X))
    if (truth < 0).all():
        raise DemarcateError("No row has a label, so there is nothing to judge the sketch by.")
    if (truth[truth >= 0] >= len(sketch.labels)).all() and SketchModel(sketch).takes_names:
        positions = np.vstack([sketch.positions(frame) for frame in frames])
        return data, named_and_assessed(sketch, positions, data.y)
    answers = np.concatenate([sketch.predict_index(frame) for frame in frames])
    groups = dependent_rows(data.X.to_numpy(), labels, truth)
    return data, Assessment.of(labels, truth, answers, len(sketch.labels), groups)


def show(sketch: "Sketch", json: bool) -> None:
    """Print a sketch's shapes, with their parents and labels, and how its axes are computed."""
    from demarcate.data.projection import formula

    if json:
        terminal.print_json(sketch.to_dict())
        return
    rows = [
        [
            x.name or n,
            x.within or "",
            "locked " * x.locked + x.kind,
            ", ".join(x.features or getattr(x, "of", ()) + getattr(x, "negated", ())),
            label,
        ]
        for n, x in enumerate(sketch.shapes, 1)
        for label in ["" if x.label is None else x.label]
    ]
    terminal.table("Shapes", ["name", "within", "kind", "on", "label"], rows, 5)
    if sketch.otherwise is not None:
        terminal.fact("Otherwise", str(sketch.otherwise), result=True)
    if axes := [[x.name, formula(x, x.column, x.over, bool(x.compensation))] for x in sketch.axes]:
        terminal.table("Axes", ["name", "position"], axes, 2)


def figure(
    sketch: "Sketch",
    sources: list[str],
    columns: list[str] | None,
    title: str | None,
    **options: Any,
) -> "Figure":
    """Draw a plain sketch over the rows in their classes' colours, and any other as panels."""
    from matplotlib.figure import Figure

    from demarcate import plots
    from demarcate.data.columns import find_column
    from demarcate.sketch.as_model import SketchModel
    from demarcate.tables import read_for_model

    shown = [sketch.features[find_column(x, sketch.features, "--columns")] for x in columns or ()]
    if sketch.version > 1 or len(shown or sketch.features) != 2:
        notes: list[str] = []
        frames = _frames(sketch, sources, options, notes)
        panels = plots.gating_figure(sketch, frames, shown or None, title=title)
        terminal.note(*notes)
        if options["label"] or options["label_file"]:
            terminal.note("The panels show the density of all rows, whatever their labels.")
        return panels
    data = read_for_model(sources, SketchModel(sketch), require_label=False, **options)
    terminal.note(*data.notes)
    single = Figure((7.0, 5.2), layout="constrained")
    X = sketch.positions(data.X)
    plots.plot_sketch(sketch, X, data.y, shown or None, title=title, ax=single.subplots())
    return single


def _frames(
    sketch: "Sketch",
    sources: Sequence[Any],
    options: dict[str, Any],
    notes: list[str] | None = None,
) -> Iterator["DataFrame"]:
    """Yield the usable rows of some files in batches, each with its own file's matrix."""
    from demarcate.sketch.as_model import SketchModel
    from demarcate.tables import read_batches

    reading = {key: value for key, value in options.items() if key not in ("label", "label_file")}
    for source in sources:
        for batch in read_batches(source, SketchModel(sketch), notes=notes, **reading):
            yield batch.X[batch.usable]
