"""`demarcate simplify`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from demarcate.cli import arguments, following
from demarcate.cli.cuts import Plot, check_files, give_out, read_with_groups
from demarcate.cli.outputs import default_output
from demarcate.errors import DemarcateError


def simplify(
    model: arguments.Model,
    sources: arguments.DataFiles,
    output: Annotated[
        Path | None,
        Option("--output", "-o", metavar="SKETCH", help="JSON, or .xml for Gating-ML."),
    ] = None,
    cuts: Annotated[
        int | None,
        Option(min=1, metavar="N", help="The most cuts. By default the fewest that lose little."),
    ] = None,
    target: Annotated[
        str | None, Option(metavar="CLASS", help="Gate only this class, by nested cuts.")
    ] = None,
    purity: Annotated[
        float | None, Option(metavar="P", help="The purity that the target must reach, as 0.9.")
    ] = None,
    completeness: Annotated[
        float | None,
        Option("--completeness", "--yield", metavar="P", help="Or the share of it to keep."),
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
    """Turn a model into a sketch of a few cuts, and report what they lose."""
    output = output or default_output(Path(f"{model.stem}-cuts.json"))
    check_files(output, plot, [model, *sources, *(label_file or ())])
    if not (fitted := following.model_for(following.open_predictor(model))):
        raise DemarcateError(f"{model} is a sketch already. Improve it with demarcate refine.")
    data = read_with_groups(
        sources,
        fitted,
        group,
        require_label=False,
        label=label,
        label_file=label_file,
        features=arguments.comma_list(features),
        decimal=decimal,
        header=header,
        encoding=encoding,
        sheet=sheet,
    )
    simplifier = fitted.simplifier(data.X, data.y, groups=data.groups, random_state=seed)
    give_out(simplifier.sketch(cuts, target, purity, completeness), data, output, plot, json)
