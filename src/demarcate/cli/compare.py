"""`demarcate compare`."""

from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from demarcate.cli import arguments, following, reports, terminal
from demarcate.cli import model_options as options
from demarcate.cli.outputs import check_outputs, default_output
from demarcate.cli.progress import progress_bar
from demarcate.display import percent
from demarcate.errors import DemarcateError

if TYPE_CHECKING:
    from demarcate.classifiers import Classifier
    from demarcate.classifiers.search import SearchReport
    from demarcate.classifiers.search.classifier import AutoClassifier

_DEFAULT_OUTPUT = Path("compare.png")
_PANELS = 12


@options.with_settings("auto", omit=("single", "race"))
def compare(
    sources: arguments.DataFiles,
    output: Annotated[
        Path | None,
        Option("--output", "-o", metavar="FILE", help="The gallery. By default compare.png."),
    ] = None,
    group: arguments.Group = None,
    sketch: Annotated[
        Path | None, Option(metavar="FILE", help="Also try models that start from a drawing.")
    ] = None,
    seed: arguments.Seed = 0,
    json: arguments.Json = False,
    label: arguments.Label = None,
    label_file: arguments.LabelFile = None,
    features: arguments.Features = None,
    na_label: arguments.NaLabel = None,
    decimal: arguments.Decimal = None,
    header: arguments.Header = None,
    encoding: arguments.Encoding = None,
    sheet: arguments.Sheet = None,
    scheduler: options.Scheduler = None,
    **settings: Any,
) -> None:
    """Cross-validate the candidates: a table and a gallery."""
    from demarcate import plots
    from demarcate.classifiers.search.classifier import AutoClassifier
    from demarcate.plots.history import sample_note
    from demarcate.tables import read_dataset
    from demarcate.trainers.jobs import on_cluster

    path = output or default_output(_DEFAULT_OUTPUT)
    check_outputs([path], [*sources, *(label_file or ()), sketch])
    plots.figure_format(path)
    drawing = following.starting_sketch(sketch, sources)
    chosen = options.ModelOptions("auto", drawing, settings | {"race": False})
    columns = arguments.comma_list(features)
    data = read_dataset(
        sources,
        label,
        columns,
        group=group,
        label_file=label_file,
        na_label=na_label,
        decimal=decimal,
        header=header,
        encoding=encoding,
        sheet=sheet,
        **chosen.reading(bool(features)),
    )
    reports.print_columns(data)
    terminal.note(*data.notes)
    clf = chosen.classifier(True, seed)
    assert isinstance(clf, AutoClassifier)
    steps = clf.iter_fit(data.X, data.y, groups=data.groups)
    with on_cluster(scheduler), progress_bar() as show, closing(steps):
        for progress in steps:
            show("Comparing", progress)
    if clf.report_ is None or clf.held_out_ is None:
        raise DemarcateError("Too few rows have a label to compare models. Label more.")

    baseline = clf.held_out_.assessment.baseline
    if json:
        results = [dict(result) for result in (clf.report_.chosen, *clf.report_.candidates)]
        terminal.print_json(data.describe() | {"baseline_error": baseline, "candidates": results})
    else:
        terminal.show(clf.report_.to_summary())
        terminal.say(result=True)
        terminal.fact("Baseline error", percent(baseline), result=True)
        for heading, value in clf.held_out_.facts(data.group):
            terminal.fact(heading, str(value), result=True)
    if note := sample_note(clf):
        terminal.note(note)
    plots.save_figure(plots.gallery_figure(_panels(clf, clf.report_), data.X, data.y), path)
    terminal.fact("Saved", str(path))


def _panels(clf: "AutoClassifier", report: "SearchReport") -> "dict[str, Classifier]":
    """Return the gallery's models by title: the chosen one, then some from best to worst."""
    results, count = report.candidates, min(_PANELS - 1, len(report.candidates))
    shown = [results[rank * (len(results) - 1) // max(count - 1, 1)] for rank in range(count)]
    models = {report.chosen.name: clf, **clf.candidates_}
    return {
        f"{result.name}\nheld-out error {percent(result.error)}": models[result.name]
        for result in (report.chosen, *shown)
    }
