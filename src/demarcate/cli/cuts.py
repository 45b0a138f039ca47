"""What `simplify` and `refine` share: reading rows with their groups, and giving out the sketch."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from demarcate.cli import following, terminal
from demarcate.cli.outputs import check_outputs
from demarcate.display import Summary, facts_under
from demarcate.errors import DemarcateError

if TYPE_CHECKING:
    from demarcate.prediction.predictor import Predictor
    from demarcate.sketch import Sketch
    from demarcate.tables import Dataset

Plot = Annotated[
    Path | None, Option(metavar="FILE", help="Draw the result over the rows: PNG, SVG or PDF.")
]


def check_files(output: Path, plot: Path | None, inputs: list[Any]) -> None:
    """Refuse, before any work, a sketch or a figure that cannot be saved."""
    from demarcate.storage import SKETCH

    check_outputs([output, plot], inputs)
    SKETCH.check_replaceable(output)
    if plot:
        from demarcate.plots import figure_format

        figure_format(plot)


def read_with_groups(
    sources: list[str], predictor: "Predictor", group: str | None, **reading: Any
) -> "Dataset":
    """Read a predictor's columns, with the groups that `fit` would hold out together."""
    from demarcate.tables import read_dataset, read_for_model

    files = [following.rereadable(source) for source in sources]
    if group and not (reading["label"] or reading["label_file"] or predictor.label_name):
        reading["label"] = read_dataset(files, group=group, **reading).label
    data = read_for_model(files, predictor, **reading)
    terminal.note(*data.notes)
    if data.y is None:
        return data
    used = [name for name in data.features if predictor.categories.get(name) != []]
    reading |= {"features": reading["features"] or used}
    if not reading["label_file"]:
        reading["label"] = reading["label"] or data.label
    try:
        return replace(data, groups=read_dataset(files, group=group, **reading).groups)
    except DemarcateError:
        if group:
            raise
        return data  # The columns were matched by position, so no name can tell of subjects.


def give_out(
    sketch: "Sketch", data: "Dataset", output: Path, plot: Path | None, json: bool
) -> None:
    """Save a sketch and its picture, and print its rules and its report."""
    sketch.save(output)
    if plot:
        from demarcate import plots

        plots.save_figure(plots.cuts_figure(sketch, data.X, data.y), plot)
    if json:
        terminal.print_json(
            sketch.report_.to_dict() | {"rules": sketch.rules(), "output": str(output)}
        )
        return
    report = sketch.report_.to_summary()
    rules = facts_under("Rules", sketch.rules().split("\n"))
    terminal.show(Summary("", [*rules, *report.facts], report.tables))
    terminal.fact("Saved", ", ".join(map(str, filter(None, [output, plot]))))
    terminal.suggest(["export", output, "--format", "sql"])
