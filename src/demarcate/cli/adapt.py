"""`demarcate adapt`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

from demarcate.cli import arguments, following, sketches, terminal
from demarcate.cli.outputs import check_outputs, default_output


def adapt(
    model: arguments.ModelOrSketch,
    source: arguments.Data,
    output: Annotated[
        Path | None,
        Option("--output", "-o", metavar="OUT", help="By default MODEL's name with -adapted."),
    ] = None,
    reference: arguments.Reference = None,
    plot: Annotated[
        Path | None, Option(metavar="FILE", help="Draw before and after: PNG, SVG or PDF.")
    ] = None,
    json: arguments.Json = False,
    label: arguments.Label = None,
    no_label: arguments.NoLabel = False,
    label_file: arguments.LabelFile = None,
    features: arguments.ModelFeatures = None,
    decimal: arguments.Decimal = None,
    header: arguments.Header = None,
    encoding: arguments.Encoding = None,
) -> None:
    """Move a model or a sketch to a batch that has drifted. A model uses any labels in it."""
    from demarcate.sketch import Sketch
    from demarcate.tables import read_for_model
    from demarcate.tables.folders import Follower

    output = output or default_output(Path(f"{model.stem}-adapted{model.suffix}"))
    check_outputs([output, plot], [model, source, reference, *(label_file or ())])
    if plot:
        from demarcate import plots

        plots.figure_format(plot)
    reading: dict[str, Any] = {"decimal": decimal, "header": header, "encoding": encoding}
    reading["features"] = arguments.comma_list(features)
    opened: Any = sketches.open_sketch(model)
    if not opened:
        from demarcate.classifiers.loading import load

        opened = load(model)
    follower = Follower(opened, reference, reading)
    before, notes, labels = follower.model, list[str](), []
    if isinstance(before, Sketch):
        sketches.refuse_options({"--label": label, "--label-file": label_file})
    if isinstance(before, Sketch) or no_label:
        X = follower.rows(source, notes)
    else:
        data = read_for_model(
            source, before, label, label_file=label_file, require_label=False, **reading
        )
        X, notes, labels = data.X, data.notes, [data.y]
        if data.y is not None and (count := int(data.y.notna().sum())):
            notes.append(f"Rows whose labels are used: {count:,}. To do without, pass --no-label.")
    terminal.note(*notes)
    after = follower.adapt(X, *labels)
    after.save(output)
    if plot:
        plots.save_figure(plots.adaptation_figure(before, after, X), plot)
    if json:
        terminal.print_json(after.adaptation_.to_dict() | {"output": str(output)})
        return
    following.print_adaptation(after.adaptation_, result=True)
    terminal.fact("Saved", ", ".join(map(str, filter(None, [output, plot]))))
