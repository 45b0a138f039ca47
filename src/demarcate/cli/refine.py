"""`demarcate refine`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from demarcate.cli import arguments
from demarcate.cli.cuts import Plot, check_files, give_out, read_with_groups
from demarcate.cli.outputs import default_output


def refine(
    sketch: Annotated[Path, Argument(metavar="SKETCH", help="A sketch: JSON or Gating-ML.")],
    sources: arguments.DataFiles,
    output: Annotated[
        Path | None,
        Option("--output", "-o", metavar="OUT", help="By default SKETCH's name with -refined."),
    ] = None,
    lock: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="A shape or an axis that must not move. Can be repeated."),
    ] = None,
    group: arguments.Group = None,
    seed: arguments.Seed = 0,
    plot: Plot = None,
    json: arguments.Json = False,
    label: arguments.Label = None,
    label_file: arguments.LabelFile = None,
    features: arguments.ModelFeatures = None,
    decimal: arguments.Decimal = None,
    header: arguments.Header = None,
    encoding: arguments.Encoding = None,
    sheet: arguments.Sheet = None,
) -> None:
    """Fit a sketch's numbers to labelled rows, and keep its shapes."""
    from demarcate.sketch import Sketch

    output = output or default_output(Path(f"{sketch.stem}-refined{sketch.suffix}"))
    check_files(output, plot, [sketch, *sources, *(label_file or ())])
    drawn = Sketch.load(sketch)
    data = read_with_groups(
        sources,
        drawn,
        group,
        label=label,
        label_file=label_file,
        features=arguments.comma_list(features),
        decimal=decimal,
        header=header,
        encoding=encoding,
        sheet=sheet,
    )
    refined = drawn.refine(data.X, data.y, lock=lock or (), groups=data.groups, random_state=seed)
    give_out(refined, data, output, plot, json)
