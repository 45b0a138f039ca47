"""`demarcate export`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Option

from demarcate.cli import arguments, following, terminal
from demarcate.cli.outputs import check_outputs, default_output
from demarcate.errors import DemarcateError


class Format(StrEnum):
    """What a model or a sketch can be exported as."""

    onnx = "onnx"
    c = "c"
    sql = "sql"
    python = "python"
    latex = "latex"
    text = "text"


_COMPILED = {Format.onnx: ".onnx", Format.c: ".h"}
_RULES = {Format.sql: ".sql", Format.python: ".py", Format.latex: ".tex", Format.text: ".txt"}


def export(
    model: arguments.ModelOrSketch,
    output: Annotated[
        Path | None,
        Option("--output", "-o", metavar="OUT", help="The file to write. Rules can be printed."),
    ] = None,
    format: Annotated[
        Format | None,
        Option(help="Not needed if OUT's ending tells. The last four are a sketch's rules."),
    ] = None,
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
    plain: Annotated[
        bool, Option("--plain", help="ONNX: float32 throughout and without gaps, as for OpenCV.")
    ] = False,
    no_gaps: Annotated[
        bool, Option("--no-gaps", help="A smaller model, which answers no row that has a gap.")
    ] = False,
) -> None:
    """Write a model or a sketch as ONNX or one C header, or a sketch's rules as code or text."""
    by_suffix = {suffix: kind for kind, suffix in (_COMPILED | _RULES).items()}
    format = format or by_suffix.get(output.suffix.lower() if output else "")
    if format is None:
        raise DemarcateError("Say what to write with --format onnx, c, sql, python, latex or text.")
    if format is not Format.c and (name, precision) != (None, None):
        raise DemarcateError("--name and --precision are for --format c. Leave them out.")
    if format is not Format.onnx and (input_type or plain):
        flag = "--plain" if plain else "--input-type"
        raise DemarcateError(f"{flag} is for --format onnx. Leave it out.")
    if format in _RULES:
        _write_rules(model, format, output)
        return
    from demarcate.export import export_c, export_onnx

    output = output or default_output(Path(model.stem + _COMPILED[format]))
    check_outputs([output], [model])
    predictor = following.open_predictor(model)
    if format is Format.onnx:
        chosen = export_onnx(predictor, output, input_type or "auto", not no_gaps, plain)
        terminal.fact("Input type", chosen)
    else:
        size = export_c(predictor, output, name, precision or "double", not no_gaps)
        terminal.fact("Size", f"{size.flash_bytes:,} bytes of flash, {size.ram_bytes:,} of RAM")
    terminal.fact("Saved", str(output))


def _write_rules(path: Path, format: Format, output: Path | None) -> None:
    from demarcate import storage
    from demarcate.sketch import Sketch

    check_outputs([output], [path])
    if not isinstance(sketch := following.open_predictor(path), Sketch):
        raise DemarcateError(
            f"Only a sketch has rules, and {path} is a model. Make one with demarcate simplify."
        )
    rules = sketch.rules(format)
    if output is None:
        with terminal.guarded_stdout():
            print(rules, flush=True)
        return
    storage.RULES.check_replaceable(output)
    storage.write_text(output, rules + "\n")
    terminal.fact("Saved", str(output))
