"""`demarcate lab`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from demarcate.cli import arguments, terminal
from demarcate.cli.outputs import default_output
from demarcate.cli.progress import progress_bar
from demarcate.display import Table, percent


class Study(StrEnum):
    """The studies that can be reproduced."""

    spirals = "spirals"
    hard2d = "hard2d"


def lab(
    name: Annotated[Study, Argument(metavar="spirals|hard2d", help="The study to reproduce.")],
    output: Annotated[
        Path | None,
        Option("--output", "-o", metavar="DIR", help="By default a new folder, NAME-lab."),
    ] = None,
    data: Annotated[
        Path | None, Option(metavar="FILE", help="Use this file instead of generated data.")
    ] = None,
    seed: arguments.Seed = 0,
    json: arguments.Json = False,
    hidden: Annotated[
        int | None, Option(min=1, metavar="N", help="hard2d: the number of hidden units.")
    ] = None,
    weights: Annotated[
        Path | None, Option(metavar="FILE", help="hard2d: your own starting weights.")
    ] = None,
    gaussians: Annotated[
        Path | None, Option(metavar="FILE", help="hard2d: your own starting Gaussians.")
    ] = None,
) -> None:
    """Reproduce a classic study, with figures and a report."""
    from demarcate.labs import run_lab

    folder = output or default_output(Path(f"{name}-lab"))
    with progress_bar() as show:
        report = run_lab(
            name.value,
            folder,
            seed=seed,
            data=data,
            hidden=hidden,
            weights=weights,
            gaussians=gaussians,
            on_progress=lambda doing: show(doing, None),
        )
    terminal.note(*report.notes)
    if json:
        terminal.print_json(report.to_json())
    else:
        rows = [
            [result.name, percent(result.train_error), percent(result.test_error)]
            for result in report.results
        ]
        terminal.table(Table("Results", ["method", "training error", "test error"], rows))
        if report.claims:
            verdicts = [[claim.name, claim.verdict] for claim in report.claims]
            terminal.table(Table("Claims", ["claim", "verdict"], verdicts, text_columns=2))
        terminal.say()
    terminal.fact("Report", str(report.path))
