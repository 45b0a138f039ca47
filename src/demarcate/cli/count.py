"""`demarcate count`."""

from collections import defaultdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from demarcate.cli import arguments, following, terminal
from demarcate.cli.model_options import Scheduler
from demarcate.cli.outputs import check_outputs
from demarcate.cli.progress import progress_bar
from demarcate.display import counted
from demarcate.errors import DemarcateError, listed
from demarcate.problems import Problem

if TYPE_CHECKING:
    from demarcate.tables.folders import Counts

_FLAGS = {
    "drifted": "These do not look like the training rows, so their counts may be wrong",
    "changed much": "In these, adapting changed some count by much, so check it in a plot",
    "moved far": "These moved far, so check them in a plot",
    "fits badly": "These fit badly, so check them in a plot",
}


def count(
    model: arguments.ModelOrSketch,
    sources: Annotated[list[str], Argument(metavar="DATA", help="Data files, or folders of them.")],
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="OUT", help="CSV, TSV, XLSX or Parquet.")
    ] = None,
    adapt: arguments.Adapt = False,
    reference: arguments.Reference = None,
    control: arguments.Control = None,
    lock: arguments.Lock = None,
    keep_priors: arguments.KeepPriors = False,
    json: arguments.Json = False,
    jobs: Annotated[
        int, Option(metavar="N", help="How many files at once; -1 for all cores.")
    ] = -1,
    scheduler: Scheduler = None,
    features: arguments.ModelFeatures = None,
    decimal: arguments.Decimal = None,
    header: arguments.Header = None,
    encoding: arguments.Encoding = None,
    sheet: arguments.Sheet = None,
) -> None:
    """Count each class in each file, with its true share and a 95% interval."""
    from demarcate.tables import write_table
    from demarcate.tables.folders import count_files, data_files
    from demarcate.tables.writers import output_format
    from demarcate.trainers.jobs import on_cluster

    if not jobs:
        raise DemarcateError("--jobs must be 1 or more, or -1 for all cores.")
    files, piped = [*map(str, data_files(sources))], output == Path("-")
    output = None if piped else output
    if output:  # The table of an earlier run, in a folder that is counted, is no batch.
        files = [x for x in files if x in sources or not _is_earlier_table(x, output)]
    check_outputs([output], [model, reference, control, *files])
    output_format(output)
    predictor = following.open_predictor(model)
    with on_cluster(scheduler), progress_bar() as show:
        counts = count_files(
            predictor,
            [following.rereadable(file) for file in files],
            adapt=adapt,
            reference=reference,
            control=control,
            lock=lock or (),
            keep_priors=keep_priors,
            n_jobs=jobs,
            on_progress=lambda done, total: show("Counting", (done, total)),
            features=arguments.comma_list(features),
            decimal=decimal,
            header=header,
            encoding=encoding,
            sheet=sheet,
        )
    table = counts.table
    if len(table) and (output or piped):
        with terminal.guarded_stdout():
            write_table([table], output)
    if json and not piped:
        terminal.print_json(table.to_dict("records"))
    elif len(table) and not (output or piped):
        terminal.show(counts.to_summary()._replace(facts=()))
    _print_notes(counts, adapt or bool(control))
    if len(table) and output:
        terminal.fact("Saved", f"{output} ({counted(table['file'].nunique(), 'file')})")
    for name, reason in counts.failures.items():
        terminal.error(
            Problem(reason).after("Not counted: " if name in reason else f"Not counted: {name}: ")
        )
    if counts.failures:
        raise Exit(1)


def _is_earlier_table(file: str, output: Path) -> bool:
    from demarcate.tables.sources import ReadOptions, open_table

    if Path(file).resolve() != output.resolve():
        return False
    with open_table(file, ReadOptions()) as table:
        return list(table.names[:3]) == ["file", "class", "rows"]


def _print_notes(counts: "Counts", adapt: bool) -> None:
    """Print each note once, with the files that it is about."""
    files, table = defaultdict(list), counts.table
    for name, notes in counts.notes.items():
        for note in notes:
            files[note].append(name)
    for note, names in files.items():
        is_general = len(names) == len(counts.notes)
        terminal.note(note if is_general else Problem(note).after(f"{listed(names, 3)}: "))
    for flag, meaning in _FLAGS.items() if len(table) else ():
        if names := table["file"][table["flag"].str.contains(flag)].unique().tolist():
            advice = " Add --adapt." if flag == "drifted" and not adapt else ""
            terminal.note(f"{meaning}: {listed(names, 5)}.{advice}")
