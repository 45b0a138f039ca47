"""`demarcate evaluate`."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from demarcate.cli import arguments, following, terminal
from demarcate.cli.outputs import check_outputs
from demarcate.display import Summary, counted, shell_line
from demarcate.errors import DRIFT_NOTE, DemarcateError, quoted

if TYPE_CHECKING:
    from demarcate.classifiers.curves import Curves, Cut
    from demarcate.prediction.fitted_model import FittedModel
    from demarcate.prediction.predictor import Predictor
    from demarcate.tables import Dataset, Source

_TARGET_HELP = "Find the threshold that gives a class this {}; one number is for each class."


def evaluate(
    model: arguments.ModelOrSketch,
    sources: arguments.DataFiles,
    adapt: arguments.Adapt = False,
    reference: arguments.Reference = None,
    control: arguments.Control = None,
    lock: arguments.Lock = None,
    keep_priors: arguments.KeepPriors = False,
    priors: arguments.Priors = None,
    min_confidence: arguments.MinConfidence = None,
    min_typicality: arguments.MinTypicality = 0.0,
    precision: Annotated[
        list[str] | None, Option(metavar="CLASS=P,...", help=_TARGET_HELP.format("precision"))
    ] = None,
    recall: Annotated[
        list[str] | None, Option(metavar="CLASS=P,...", help=_TARGET_HELP.format("recall"))
    ] = None,
    plot: Annotated[
        Path | None,
        Option(metavar="FILE", help="Draw ROC, precision-recall and calibration: PNG, SVG or PDF."),
    ] = None,
    points: Annotated[
        Path | None,
        Option(
            "--curves",
            metavar="FILE",
            help="Save the ROC and precision-recall points: CSV, TSV, XLSX or Parquet.",
        ),
    ] = None,
    json: arguments.Json = False,
    label: arguments.Label = None,
    label_file: arguments.LabelFile = None,
    features: arguments.ModelFeatures = None,
    decimal: arguments.Decimal = None,
    header: arguments.Header = None,
    encoding: arguments.Encoding = None,
    sheet: arguments.Sheet = None,
) -> None:
    """Measure a model's error on labelled rows, class by class, and choose thresholds."""
    from demarcate.tables import read_for_model

    confidence = arguments.probabilities(min_confidence, "--min-confidence")
    targets = {
        "precision": arguments.probabilities(precision, "--precision"),
        "recall": arguments.probabilities(recall, "--recall"),
    }
    _check_files(plot, points, [model, *sources, reference, control])
    reading: dict[str, Any] = {
        "decimal": decimal,
        "header": header,
        "encoding": encoding,
        "sheet": sheet,
    }
    reading["features"] = arguments.comma_list(features)
    if adapt and len(sources) > 1:
        raise DemarcateError("--adapt follows one batch. Evaluate the files one at a time.")
    files = [following.rereadable(source) if adapt else source for source in sources]
    predictor = following.open_predictor(model)
    predictor.check_thresholds(confidence, min_typicality)
    followed = following.Following(adapt, reference, control, lock, keep_priors)
    predictor = following.for_batch(predictor, files, followed, priors, reading)
    fitted = following.model_for(predictor, plot=plot, curves=points, **targets)
    data = read_for_model(files, predictor, label, label_file=label_file, **reading)
    terminal.note(*data.notes)

    tables = _as_measured(predictor, data, files, reading)
    assessment = predictor.assess(tables, data.y, confidence, min_typicality)
    if assessment.unknown:
        rows = counted(assessment.unknown, "row")
        terminal.note(f"Labels that are none of its classes count as mistakes: {rows}.")
    if drifted := predictor.drifted(data.X):
        terminal.note(DRIFT_NOTE)
    results: list[Any] = [assessment]
    document: dict[str, Any] = {"left_out_rows": data.left_out_rows, "drifted": drifted}
    cuts: list[Cut] = []
    if fitted:
        from demarcate.classifiers.curves import Curves

        _note_far_values(fitted, data)
        curves = Curves(fitted, data.X, data.y, min_typicality)
        results.append(curves)
        cuts = _find_cuts(curves, targets)
        _save_files(curves, cuts, plot, points)
        document["thresholds"] = [x.to_dict() | {"min_confidence": _option(x)} for x in cuts]
    if json:
        for result in results:
            document |= result.to_dict()
        terminal.print_json(document)
        return
    summaries = [result.to_summary() for result in results]
    facts: list[tuple[str, object]] = [("Label", data.label)]
    tables_shown = []
    for summary in summaries:
        facts += summary.facts
        tables_shown += summary.tables
    terminal.show(Summary("", facts, tables_shown))
    # A threshold holds only with the options that it was found under.
    options = []
    if min_typicality:
        options += ["--min-typicality", str(min_typicality)]
    options += followed.as_words()
    for text in filter(None, priors or ()):
        options += ["--priors", text]
    _print_cuts(cuts, options)


def _check_files(plot: Path | None, points: Path | None, inputs: list[Any]) -> None:
    """Refuse, before any work, a figure or a table of points that cannot be saved."""
    from demarcate.tables.writers import output_format

    check_outputs([plot, points], inputs)
    output_format(points)
    if plot:
        from demarcate.plots import figure_format

        figure_format(plot)


def _as_measured(
    predictor: "Predictor", data: "Dataset", files: Sequence["Source"], reading: dict[str, Any]
) -> list[Any]:
    """Return the rows in tables that each have their own file's spillover matrix.

    Joined files are converted to the first one's matrix, which uncompensated axes would see.
    """
    if not data.X.attrs.get("converted"):
        return [data.X]
    from demarcate.tables.following import read_rows

    return [read_rows(file, predictor, [], **reading) for file in files]


def _note_far_values(model: "FittedModel", data: "Dataset") -> None:
    """Name the values far beyond the training data, and say what became of their rows."""
    assert data.y is not None
    for far in model.far_values(model.select(data.X)[data.y.notna().to_numpy()]):
        outcome = "No answer" if far.is_refused else "A gap is assumed"
        terminal.note(
            f"{outcome} for {counted(int(far.rows.sum()), 'row')} in which {quoted(far.column)} "
            f"is far beyond the training data, such as {far.example:.15g}."
        )


def _find_cuts(curves: "Curves", targets: Mapping[str, float | dict[str, float]]) -> list["Cut"]:
    """Return a cut for each measure and class. One number is for every class that has rows."""
    present = [label for label, rows in zip(curves.classes, curves.counts, strict=True) if rows]
    cuts = []
    for target, wanted in targets.items():
        by_class = wanted if isinstance(wanted, dict) else dict.fromkeys(present, wanted)
        cuts += [curves.cut(label, **{target: value}) for label, value in by_class.items()]
    return cuts


def _save_files(
    curves: "Curves", cuts: list["Cut"], plot: Path | None, points: Path | None
) -> None:
    """Save the figure and the curves' points, where they were asked for."""
    if points:
        from demarcate.tables import write_table

        write_table([curves.points()], points)
        terminal.fact("Saved", str(points))
    if plot:
        from demarcate.plots import curves_figure, save_figure

        save_figure(curves_figure(curves, cuts), plot)
        terminal.fact("Saved", str(plot))


def _print_cuts(cuts: Sequence["Cut"], other_options: list[str]) -> None:
    """Print what each cut gives, and the options that apply it, quoted for a shell."""
    for cut in cuts:
        terminal.say(result=True)
        terminal.show(cut.to_summary())
        options = shell_line(["--min-confidence", _option(cut), *other_options])
        terminal.fact("Apply with", options, result=True)
    if cuts:
        terminal.note(
            "A threshold is chosen and scored on the same rows, so new rows may fall short of the "
            "target: see the intervals. These hold only if the model was not trained on the rows."
        )
    if len({cut.label for cut in cuts}) > 1:
        terminal.note(
            "Each threshold's figures are for it alone. Together they differ if a row reaches two."
        )


def _option(cut: "Cut") -> str:
    return arguments.class_number_text(cut.label, cut.threshold)
