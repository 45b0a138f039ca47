"""`demarcate adapt`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

from demarcate.cli import arguments, following, terminal
from demarcate.cli.outputs import check_outputs, default_output
from demarcate.errors import DemarcateError


def adapt(
    model: arguments.ModelOrSketch,
    source: arguments.Data,
    output: Annotated[
        Path | None,
        Option("--output", "-o", metavar="OUT", help="By default MODEL's name with -adapted."),
    ] = None,
    reference: arguments.Reference = None,
    lock: arguments.Lock = None,
    keep_priors: arguments.KeepPriors = False,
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
    sheet: arguments.Sheet = None,
) -> None:
    """Move a model or a sketch to a batch that has drifted. A model uses any labels in it."""
    from demarcate.prediction.predictor import Predictor
    from demarcate.tables import read_for_model
    from demarcate.tables.following import OWN_GATES, has_own_gates, read_rows, with_reference_file

    output = output or default_output(Path(f"{model.stem}-adapted{model.suffix}"))
    check_outputs([output, plot], [model, source, reference, *(label_file or ())])
    if plot:
        from demarcate import plots

        plots.figure_format(plot)
    reading: dict[str, Any] = {
        "decimal": decimal,
        "header": header,
        "encoding": encoding,
        "sheet": sheet,
    }
    reading["features"] = arguments.comma_list(features)
    before = with_reference_file(following.open_predictor(model), reference, **reading)
    before.check_reference()
    if has_own_gates(before := following.for_files(before, [source])):
        raise DemarcateError(f"{source}: {OWN_GATES}")
    fitted, notes = following.model_for(before, label=label, label_file=label_file), list[str]()
    after: Predictor
    if fitted and not no_label:
        data = read_for_model(
            source, fitted, label, label_file=label_file, require_label=False, **reading
        )
        terminal.note(*data.notes)
        if data.y is not None and (count := int(data.y.notna().sum())):
            terminal.note(f"Rows whose labels are used: {count:,}. To do without, pass --no-label.")
        X, after = data.X, fitted.adapt(data.X, data.y, lock=lock or (), keep_priors=keep_priors)
    else:
        X = read_rows(source, before, notes, **reading)
        terminal.note(*notes)
        after = before.adapt(X, lock=lock or (), keep_priors=keep_priors)
    after.save(output)
    if plot:
        plots.save_figure(plots.adaptation_figure(before, after, X, title=Path(source).name), plot)
    assert after.adaptation
    if json:
        terminal.print_json(after.adaptation.to_dict() | {"output": str(output)})
        return
    terminal.show(after.adaptation.to_summary())
    terminal.fact("Saved", ", ".join(map(str, filter(None, [output, plot]))))
