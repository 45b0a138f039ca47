"""`demarcate predict`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

from demarcate.cli import arguments, following, sketches, terminal
from demarcate.cli.outputs import check_outputs
from demarcate.errors import DemarcateError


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
    priors: arguments.Priors = None,
    min_confidence: arguments.MinConfidence = None,
    min_typicality: arguments.MinTypicality = 0.0,
    features: arguments.ModelFeatures = None,
    decimal: arguments.Decimal = None,
    header: arguments.Header = None,
    encoding: arguments.Encoding = None,
) -> None:
    """Write each row with its predicted class and probabilities."""
    import numpy as np

    from demarcate.sketch import Sketch
    from demarcate.tables import write_memberships, write_predictions

    confidence = arguments.probabilities(min_confidence, "--min-confidence")
    output = None if output == Path("-") else output
    check_outputs([output], [model, source, reference])
    columns = arguments.comma_list(features)
    options: dict[str, Any] = {"decimal": decimal, "header": header, "encoding": encoding}
    fitted, rows = following.open_model(model), following.rereadable(source) if adapt else source
    fitted = following.for_batch(
        fitted, rows, adapt, reference, priors, options | {"features": columns}
    )
    if isinstance(fitted, Sketch):
        sketches.refuse_options(
            {"--min-confidence": confidence, "--min-typicality": min_typicality}
        )
        with terminal.guarded_stdout():
            report = write_memberships(rows, fitted, output, columns, members=members, **options)
    else:
        if members:
            raise DemarcateError("--members needs a sketch, and this is a model. Leave it out.")
        # Check the thresholds on a dummy row first, so that an error is not blamed on the data.
        fitted.rejects(np.zeros((1, len(fitted.features_))), confidence, min_typicality)
        options |= {"min_confidence": confidence, "min_typicality": min_typicality}
        with terminal.guarded_stdout():
            report = write_predictions(rows, fitted, output, columns, **options)
    terminal.note(*report.notes)
    if output:
        terminal.fact("Saved", f"{output} ({terminal.counted(report.rows, 'row')})")
