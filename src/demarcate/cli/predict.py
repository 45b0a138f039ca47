"""`demarcate predict`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from demarcate.cli import arguments, terminal
from demarcate.cli.outputs import check_outputs


def predict(
    model: arguments.Model,
    source: arguments.Data,
    output: Annotated[
        Path | None,
        Option(
            "--output", "-o", metavar="OUT", help="CSV, TSV, XLSX or Parquet. By default stdout."
        ),
    ] = None,
    min_confidence: arguments.MinConfidence = None,
    min_typicality: arguments.MinTypicality = 0.0,
    features: arguments.ModelFeatures = None,
    decimal: arguments.Decimal = None,
    header: arguments.Header = None,
    encoding: arguments.Encoding = None,
) -> None:
    """Write each row with its predicted class and probabilities."""
    from demarcate.loading import load
    from demarcate.tables import write_predictions

    confidence = arguments.probabilities(min_confidence, "--min-confidence")
    output = None if output == Path("-") else output
    check_outputs([output], [model, source])
    clf = load(model)
    # Check the thresholds on a dummy row first, so that an error is not blamed on the data file.
    clf.rejects([[0.0] * len(clf.features_)], confidence, min_typicality)
    with terminal.guarded_stdout():
        report = write_predictions(
            source,
            clf,
            output,
            arguments.comma_list(features),
            decimal=decimal,
            header=header,
            encoding=encoding,
            min_confidence=confidence,
            min_typicality=min_typicality,
        )
    terminal.note(*report.notes)
    if output:
        terminal.fact("Saved", f"{output} ({terminal.counted(report.rows, 'row')})")
