"""`demarcate export`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Option

from demarcate.cli import arguments, terminal
from demarcate.cli.outputs import check_outputs
from demarcate.errors import DemarcateError


class Format(StrEnum):
    """What a model can be exported as."""

    onnx = "onnx"
    c = "c"


_BY_SUFFIX = {".onnx": Format.onnx, ".h": Format.c}


def export(
    model: arguments.Model,
    output: Annotated[Path, Option("--output", "-o", metavar="OUT", help="The file to write.")],
    format: Annotated[Format | None, Option(help="Not needed if OUT ends in .onnx or .h.")] = None,
    name: Annotated[
        str | None, Option(metavar="PREFIX", help="C: what the header's names begin with.")
    ] = None,
    precision: Annotated[
        str | None, Option(metavar="double|float", help="C: float halves the memory.")
    ] = None,
    input_type: Annotated[
        str | None,
        Option(
            metavar="float32|float64", help="ONNX: by default float32, if that is exact enough."
        ),
    ] = None,
    gaps: Annotated[
        bool,
        Option("--gaps/--no-gaps", help="Without, it is smaller and answers no row with a gap."),
    ] = True,
) -> None:
    """Write a model as ONNX or as one C header."""
    from demarcate.export import export_c, export_onnx
    from demarcate.prediction.reading import read_model

    format = format or _BY_SUFFIX.get(output.suffix.lower())
    if format is None:
        raise DemarcateError("Say what to write with --format onnx or --format c.")
    if format is Format.onnx and (name, precision) != (None, None):
        raise DemarcateError("--name and --precision are for --format c. Leave them out.")
    if format is Format.c and input_type:
        raise DemarcateError("--input-type is for --format onnx. Leave it out.")
    check_outputs([output], [model])
    if format is Format.onnx:
        terminal.fact(
            "Input type", export_onnx(read_model(model), output, input_type or "auto", gaps)
        )
    else:
        size = export_c(read_model(model), output, name, precision or "double", gaps)
        terminal.fact("Size", f"{size.flash_bytes:,} bytes of flash, {size.ram_bytes:,} of RAM")
    terminal.fact("Saved", str(output))
