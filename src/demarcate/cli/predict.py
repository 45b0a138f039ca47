"""`demarcate predict`."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from demarcate.cli import arguments, terminal
from demarcate.cli.outputs import check_outputs

if TYPE_CHECKING:
    from demarcate.classifiers import Classifier
    from demarcate.tables import PredictionReport


def predict(
    model: arguments.Model,
    source: arguments.Data,
    output: Annotated[
        Path | None,
        Option(
            "--output", "-o", metavar="OUT", help="CSV, TSV, XLSX or Parquet. By default stdout."
        ),
    ] = None,
    min_confidence: arguments.MinConfidence = 0.0,
    min_typicality: arguments.MinTypicality = 0.0,
    features: arguments.ModelFeatures = None,
    decimal: arguments.Decimal = None,
    header: arguments.Header = None,
) -> None:
    """Write each row with its predicted class and probabilities."""
    from demarcate.classifiers import load
    from demarcate.tables import write_predictions

    output = None if output == Path("-") else output
    check_outputs([output], [model, source])
    clf = load(model)
    reading: dict[str, Any] = {
        "features": arguments.items(features),
        "decimal": decimal,
        "header": header,
    }
    with terminal.guarded_stdout():
        if min_confidence or min_typicality:
            report = _write_declining(source, clf, output, min_confidence, min_typicality, reading)
        else:
            report = write_predictions(source, clf, output, **reading)
    terminal.note(*report.notes)
    if output:
        terminal.fact("Saved", f"{output} ({terminal.counted(report.rows, 'row')})")


def _write_declining(
    source: str,
    clf: "Classifier",
    output: Path | None,
    min_confidence: float,
    min_typicality: float,
    reading: dict[str, Any],
) -> "PredictionReport":
    """Do what `write_predictions` does, but leave the rows that the model rejects unanswered."""
    from demarcate.tables import PredictionReport, predictions, read_batches, write_table

    report = PredictionReport()
    typed = predictions.output_format(output) in (".xlsx", ".parquet")
    # Settings that do not suit the model are refused here, not blamed on the data.
    clf.rejects([[0.0] * len(clf.features_)], min_confidence, min_typicality)

    def frames() -> Iterator[Any]:
        for batch in read_batches(source, clf, notes=report.notes, **reading):
            answers, X = predictions._answers(batch, clf), batch.X[batch.reasons == ""]
            for reason, least in [
                ("don't know: low confidence", (min_confidence, 0.0)),
                ("don't know: far from every class", (0.0, min_typicality)),
            ]:
                if len(X) and any(least):
                    rejected = X.index[clf.rejects(X, *least)]
                    answers.loc[rejected, ["prediction", "reason"]] = [None, reason]
            report.rows += len(answers)
            report.unanswered += int((answers["reason"] != "").sum())
            cells = predictions._with_numbers(batch) if typed else batch.cells
            yield predictions._side_by_side(cells, answers)

    write_table(frames(), output)
    if report.unanswered:
        report.notes.append(f'Rows without an answer: {report.unanswered:,}. "reason" says why.')
    return report
