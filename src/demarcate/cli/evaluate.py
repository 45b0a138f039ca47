"""`demarcate evaluate`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from demarcate.cli import arguments, curve_report, following, reports, sketches, terminal
from demarcate.cli.terminal import counted
from demarcate.display import percent
from demarcate.errors import DRIFT_NOTE, DemarcateError, quoted

if TYPE_CHECKING:
    from demarcate.data.assessment import Assessment
    from demarcate.prediction.predictor import Predictor
    from demarcate.tables import Dataset

_TARGET_HELP = "Find the threshold that gives a class this {}; one number is for each class."


def evaluate(
    model: arguments.ModelOrSketch,
    sources: arguments.DataFiles,
    adapt: arguments.Adapt = False,
    reference: arguments.Reference = None,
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
) -> None:
    """Measure a model's error on labelled rows, class by class, and choose thresholds."""
    from demarcate.sketch import Sketch
    from demarcate.tables import read_for_model

    confidence = arguments.probabilities(min_confidence, "--min-confidence")
    targets = {
        "precision": arguments.probabilities(precision, "--precision"),
        "recall": arguments.probabilities(recall, "--recall"),
    }
    curve_report.check_files(plot, points, [model, *sources, *filter(None, [reference])])
    options: dict[str, Any] = {"decimal": decimal, "header": header, "encoding": encoding}
    options["features"] = arguments.comma_list(features)
    reading: dict[str, Any] = options | {"label": label, "label_file": label_file}
    if adapt and len(sources) > 1:
        raise DemarcateError("--adapt follows one batch. Evaluate the files one at a time.")
    files = [following.rereadable(source) if adapt else source for source in sources]
    clf = following.for_batch(
        following.open_model(model), files[0], adapt, reference, priors, options
    )
    if isinstance(clf, Sketch):
        sketches.refuse_options(
            {"--min-confidence": confidence, "--min-typicality": min_typicality, "--plot": plot}
            | {"--precision": precision, "--recall": recall, "--curves": points}
        )
        _report_sketch(*sketches.assess(clf, files, **reading), json)
        return
    from demarcate.classifiers.assessment import assess
    from demarcate.classifiers.curves import Curves

    data = read_for_model(files, clf, **reading)
    terminal.note(*data.notes)
    assessment = assess(clf, data.X, data.y, confidence, min_typicality)
    curves = Curves(clf, data.X, data.y, min_typicality)
    cuts = curve_report.find_cuts(curves, targets)
    if assessment.unknown:
        rows = counted(assessment.unknown, "row")
        terminal.note(f"Labels that the model does not know count as mistakes: {rows}.")
    _note_far_values(clf, data)
    if drifted := clf.drifted(data.X):
        terminal.note(DRIFT_NOTE)
    curve_report.save_files(curves, cuts, plot, points)
    if json:
        document = _document(assessment) | curve_report.document(curves, cuts)
        terminal.print_json(document | {"left_out_rows": data.left_out_rows, "drifted": drifted})
        return
    terminal.fact("Label", str(data.label), result=True)
    if confidence or min_typicality or assessment.rejected:
        rest = f'"don\'t know" for {assessment.rejected:,} of {counted(assessment.rows, "row")}'
        terminal.fact("Coverage", f"{percent(assessment.coverage)} ({rest})", result=True)
    if assessment.answered:
        _print_scores(assessment)
    curve_report.print_curves(curves)
    given = [("--reference", reference), *(("--priors", text) for text in priors or ())]
    others = ["--adapt"] * adapt + [word for pair in given if pair[1] for word in map(str, pair)]
    curve_report.print_cuts(cuts, min_typicality, others)


def _report_sketch(data: "Dataset", assessment: "Assessment", json: bool) -> None:
    if assessment.unknown:
        rows = counted(assessment.unknown, "row")
        terminal.note(f"Labels that the sketch does not have count as mistakes: {rows}.")
    if json:
        terminal.print_json(_document(assessment) | {"left_out_rows": data.left_out_rows})
        return
    terminal.fact("Label", str(data.label), result=True)
    if assessment.rejected:
        rest = f"no labelled shape holds {assessment.rejected:,} of {assessment.rows:,}"
        terminal.fact("Coverage", f"{percent(assessment.coverage)} ({rest})", result=True)
    if assessment.answered:
        _print_scores(assessment)


def _note_far_values(clf: "Predictor", data: "Dataset") -> None:
    """Name the values far beyond the training data, and say what became of their rows."""
    assert data.y is not None
    values = clf.inputs_.select(data.X)[data.y.notna().to_numpy()]
    far, refused = (
        clf.inputs_.implausible(values),
        clf.out_of_range_on_axes(clf.inputs_.decoded(values)),
    )
    for at, name in enumerate(clf.inputs_.features):
        if len(found := values[far[:, at], at]):
            outcome = "No answer" if refused[:, at].any() else "A gap is assumed"
            terminal.note(
                f"{outcome} for {counted(len(found), 'row')} in which {quoted(name)} is far "
                f"beyond the training data, such as {found[0]:.15g}."
            )


def _print_scores(assessment: "Assessment") -> None:
    reports.print_error("Error", assessment, result=True)
    labels, confusion = assessment.labels, assessment.confusion
    cells = [
        [label, *(f"{n:,} {f'({percent(s)})':>8}" for n, s in zip(counts, shares, strict=True))]
        for label, counts, shares in zip(labels, confusion, assessment.row_shares, strict=True)
    ]
    header = ["true \\ predicted", *labels[: confusion.shape[1]]]
    terminal.table("Confusion matrix", header, cells)
    scores = [
        [label, f"{row['rows']:,}", percent(row["precision"]), percent(row["recall"])]
        for label, row in _by_class(assessment).items()
    ]
    terminal.table("By class", ["class", "rows", "precision", "recall"], scores)


def _by_class(assessment: "Assessment") -> dict[str, dict[str, Any]]:
    columns = assessment.counts.tolist(), assessment.precision.tolist(), assessment.recall.tolist()
    return {
        str(label): {"rows": rows, "precision": precision, "recall": recall}
        for label, rows, precision, recall in zip(assessment.labels, *columns, strict=True)
    }


def _document(assessment: "Assessment") -> dict[str, Any]:
    return reports.error_document(assessment) | {
        "coverage": assessment.coverage,
        "rejected": assessment.rejected,
        "unknown_label_rows": assessment.unknown,
        "classes": _by_class(assessment),
        "confusion": assessment.confusion.tolist(),
    }
