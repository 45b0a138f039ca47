"""`demarcate plot`."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from demarcate.cli import arguments, following, terminal
from demarcate.cli.outputs import check_outputs, default_output
from demarcate.display import counted, joined
from demarcate.errors import DemarcateError, quoted
from demarcate.settings.setting import split_list, split_pairs

_DEFAULT_OUTPUT = Path("plot.png")


def plot(
    model: arguments.ModelOrSketch,
    sources: arguments.DataFiles,
    output: Annotated[
        Path | None,
        Option("--output", "-o", metavar="FILE", help="PNG, SVG or PDF. By default plot.png."),
    ] = None,
    columns: Annotated[
        str | None,
        Option(metavar="A,B", help="One or two features to show. By default the most important."),
    ] = None,
    hold: Annotated[
        list[str] | None,
        Option(
            metavar="COL=X",
            help="The number or category at which to hold a feature that is not shown.",
        ),
    ] = None,
    lines: Annotated[bool, Option("--lines", help="Draw a network's first-layer lines.")] = False,
    ellipses: Annotated[bool, Option("--ellipses", help="Draw a mixture's Gaussians.")] = False,
    sketch: Annotated[
        Path | None, Option(metavar="FILE", help="Outline a drawing over the model's regions.")
    ] = None,
    sketch_out: Annotated[
        Path | None, Option(metavar="FILE", help="Save a two-column model's regions as a sketch.")
    ] = None,
    title: Annotated[
        str | None,
        Option(metavar="TEXT", help="The title. By default the error rate, or the files."),
    ] = None,
    label: arguments.Label = None,
    label_file: arguments.LabelFile = None,
    features: arguments.ModelFeatures = None,
    decimal: arguments.Decimal = None,
    header: arguments.Header = None,
    encoding: arguments.Encoding = None,
    sheet: arguments.Sheet = None,
) -> None:
    """Draw a model's regions, the rows and the mistakes, or a sketch's gates."""
    from demarcate import plots
    from demarcate.data.columns import find_column
    from demarcate.tables import read_for_model

    path = output or default_output(_DEFAULT_OUTPUT)
    check_outputs([path, sketch_out], [model, *sources, *(label_file or ()), sketch])
    plots.figure_format(path)
    listed = arguments.comma_list(features)
    reading: dict[str, Any] = {"label": label, "label_file": label_file, "features": listed}
    reading |= {"decimal": decimal, "header": header, "encoding": encoding, "sheet": sheet}
    predictor = following.for_files(following.open_predictor(model), sources)
    for_models = {"hold": hold, "lines": lines, "ellipses": ellipses, "sketch": sketch}
    if not (fitted := following.model_for(predictor, **for_models, sketch_out=sketch_out)):
        figure = _sketch_figure(predictor, sources, arguments.comma_list(columns), title, reading)
        plots.save_figure(figure, path)
        terminal.fact("Saved", str(path))
        return
    from demarcate.classifiers.loading import classifier_of

    clf = classifier_of(fitted)
    drawing = following.starting_sketch(sketch, sources)

    def feature(column: str, option: str) -> str:
        return clf.inputs_.features[find_column(column, clf.inputs_.features, option)]

    shown = [feature(column, "columns") for column in arguments.comma_list(columns) or ()]
    pairs = split_pairs((pair for text in hold or () for pair in split_list(text)), "--hold")
    held: dict[str, Any] = {feature(column, "hold"): x.strip() for column, x in pairs.items()}
    held |= {name: _number(text) for name, text in held.items() if name not in clf.categories_}
    if listed and len(listed) < sum(clf.categories_.get(name) != [] for name in clf.features_):
        raise DemarcateError(
            "--features lists all the model's columns. Choose those to show with --columns."
        )
    data = read_for_model(sources, clf, require_label=False, **reading)
    terminal.note(*data.notes)
    traced = plots.regions_to_sketch(clf, data.X) if sketch_out else None
    figure = plots.fit_figure(
        clf,
        data.X,
        data.y,
        shown or None,
        held=held,
        lines=lines,
        ellipses=ellipses,
        sketch=drawing,
        title=title,
    )
    plots.save_figure(figure, path)
    terminal.fact("Saved", str(path))
    if traced and sketch_out:
        traced.save(sketch_out)
        terminal.fact("Saved", f"{sketch_out} ({counted(len(traced.shapes), 'shape')})")


def _sketch_figure(
    sketch: Any,
    sources: list[str],
    columns: list[str] | None,
    title: str | None,
    reading: dict[str, Any],
) -> Any:
    """Draw plain outlines over the rows in their classes' colours, and any gates as panels."""
    from matplotlib.figure import Figure

    from demarcate import plots
    from demarcate.data.columns import find_column
    from demarcate.plots.sketches import is_plain
    from demarcate.tables import read_batches, read_for_model

    shown = [sketch.features[find_column(x, sketch.features, "columns")] for x in columns or ()]
    if is_plain(sketch) and len(shown or sketch.features) == 2:
        data = read_for_model(sources, sketch, require_label=False, **reading)
        terminal.note(*data.notes)
        figure = Figure((7.0, 5.2), layout="constrained")
        X = sketch.positions(data.X)
        plots.plot_sketch(sketch, X, data.y, shown or None, title=title, ax=figure.subplots())
        return figure
    notes: list[str] = []
    options = {name: x for name, x in reading.items() if name not in ("label", "label_file")}

    def frames() -> Iterator[Any]:
        # In batches, so that each file is compensated by its own matrix and none is held whole.
        for source in sources:
            for batch in read_batches(source, sketch, notes=notes, **options):
                yield batch.X[batch.usable]

    title = title or joined((Path(source).name for source in sources), 4)
    panels = plots.gating_figure(sketch, frames(), shown or None, title=title)
    terminal.note(*notes)
    if reading["label"] or reading["label_file"]:
        terminal.note("The panels show the density of all rows, whatever their labels.")
    return panels


def _number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise DemarcateError(f"--hold needs a number where it has {quoted(text)}.") from None
