"""`demarcate predict`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

from demarcate.cli import arguments, following, terminal
from demarcate.cli.outputs import check_outputs
from demarcate.display import counted


def predict(
    model: arguments.ModelOrSketch,
    source: arguments.Data,
    output: Annotated[
        Path | None,
        Option(
            "--output", "-o", metavar="OUT", help="CSV, TSV, XLSX or Parquet. By default stdout."
        ),
    ] = None,
    members: Annotated[
        bool, Option("--members", help="For a sketch: add in_NAME, 0 or 1, for each named shape.")
    ] = False,
    adapt: arguments.Adapt = False,
    reference: arguments.Reference = None,
    control: arguments.Control = None,
    lock: arguments.Lock = None,
    keep_priors: arguments.KeepPriors = False,
    priors: arguments.Priors = None,
    min_confidence: arguments.MinConfidence = None,
    min_typicality: arguments.MinTypicality = 0.0,
    features: arguments.ModelFeatures = None,
    decimal: arguments.Decimal = None,
    header: arguments.Header = None,
    encoding: arguments.Encoding = None,
    sheet: arguments.Sheet = None,
) -> None:
    """Write each row with its predicted class and probabilities."""
    from demarcate.tables import write_predictions

    confidence = arguments.probabilities(min_confidence, "--min-confidence")
    output = None if output == Path("-") else output
    check_outputs([output], [model, source, reference, control])
    reading: dict[str, Any] = {
        "decimal": decimal,
        "header": header,
        "encoding": encoding,
        "sheet": sheet,
    }
    reading["features"] = arguments.comma_list(features)
    predictor, rows = (
        following.open_predictor(model),
        following.rereadable(source) if adapt else source,
    )
    options = following.Following(adapt, reference, control, lock, keep_priors)
    predictor = following.for_batch(predictor, [rows], options, priors, reading)
    with terminal.guarded_stdout():
        report = write_predictions(
            rows,
            predictor,
            output,
            members=members,
            min_confidence=confidence,
            min_typicality=min_typicality,
            **reading,
        )
    terminal.note(*report.notes)
    if output:
        terminal.fact("Saved", f"{output} ({counted(report.rows, 'row')})")
