"""`demarcate count`."""

from collections import defaultdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Exit, Option

from demarcate.cli import arguments, following, terminal
from demarcate.cli.model_options import Scheduler
from demarcate.cli.outputs import check_outputs
from demarcate.cli.progress import progress_bar
from demarcate.cli.study import StudyOutputs
from demarcate.display import counted, joined
from demarcate.errors import DemarcateError
from demarcate.problems import Problem

if TYPE_CHECKING:
    from demarcate.tables.folders import Counts


def _study_option(flag: str, metavar: str | None, help: str) -> Any:
    return Option(flag, metavar=metavar, help=help, rich_help_panel="A study", show_default=False)


Medians = Annotated[
    bool, _study_option("--medians", None, "Add each channel's compensated median.")
]
Samples = Annotated[
    str | None, _study_option("--samples", "SHEET", "Add a table's columns, by file name.")
]
Wide = Annotated[bool, _study_option("--wide", None, "Give one row for each file.")]
Markers = Annotated[
    str | None, _study_option("--markers", "FILE", "A table of each channel's marker.")
]
Matrix = Annotated[
    str | None, _study_option("--matrix", "FILE", "A spillover matrix for all files, as a table.")
]
Report = Annotated[
    Path | None,
    _study_option("--report", "FILE.html", "Write the table, flags and gates as a page."),
]
SketchOut = Annotated[
    Path | None,
    _study_option("--sketch-out", "FILE", "Save each file's gates: .wsp for FlowJo, or .json."),
]
Population = Annotated[
    list[str] | None,
    _study_option("--population", "NAME", "A population for --fcs-out. Can be repeated."),
]
FcsOut = Annotated[
    Path | None, _study_option("--fcs-out", "FOLDER", "Save each file's --population as FCS.")
]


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
    checked: Annotated[
        list[str] | None,
        Option(
            metavar="FILE", help="Labels of random rows, for intervals that hold under any drift."
        ),
    ] = None,
    label_file: arguments.LabelFile = None,
    medians: Medians = False,
    samples: Samples = None,
    wide: Wide = False,
    markers: Markers = None,
    matrix: Matrix = None,
    report: Report = None,
    sketch_out: SketchOut = None,
    population: Population = None,
    fcs_out: FcsOut = None,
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
    from demarcate.tables.following import for_file, with_reference_file
    from demarcate.tables.labelled_counts import count_with_labels
    from demarcate.tables.writers import output_format
    from demarcate.trainers.jobs import on_cluster

    if not jobs:
        raise DemarcateError("--jobs must be 1 or more, or -1 for all cores.")
    if sheet and Path(sheet).is_file():
        raise DemarcateError(
            "--sheet chooses a part of each file. Give a sample sheet to --samples."
        )
    files, piped = [*map(str, data_files(sources))], output == Path("-")
    output = None if piped else output
    inputs = [
        model,
        reference,
        control,
        samples,
        markers,
        matrix,
        *(checked or ()),
        *(label_file or ()),
    ]
    files = [x for x in files if x in sources or _is_batch(x, output, [samples, markers, matrix])]
    check_outputs([output, report, sketch_out], [*inputs, *files])
    output_format(output)
    predictor = following.open_predictor(model)
    study = StudyOutputs(predictor, report, sketch_out, population or [], fcs_out)
    batches = [following.rereadable(file) for file in files]
    reading: dict[str, Any] = {
        "decimal": decimal,
        "header": header,
        "encoding": encoding,
        "sheet": sheet,
    }
    reading["features"] = arguments.comma_list(features)
    options: dict[str, Any] = {"adapt": adapt, "lock": lock or (), "keep_priors": keep_priors}
    options |= reading
    if checked or label_file:
        of_studies = control, medians, samples, wide, markers, matrix, report, sketch_out, fcs_out
        if len(files) > 1 or any(of_studies):
            raise DemarcateError(
                "With labels, count one data file at a time, without --control or the options "
                "of a study."
            )
        own = for_file(with_reference_file(predictor, reference, **reading), batches[0], [])
        counts = count_with_labels(own, batches[0], checked or (), label_file or (), **options)
    else:
        with on_cluster(scheduler), progress_bar() as show:
            counts = count_files(
                predictor,
                batches,
                reference=reference,
                control=control,
                medians=medians,
                samples=samples,
                markers=markers,
                matrix=matrix,
                n_jobs=jobs,
                on_progress=lambda done, total: show("Counting", (done, total)),
                **options,
            )
    table = counts.wide() if wide else counts.table
    # These tables are too wide for a terminal.
    piped = piped or bool((wide or medians or samples) and not (output or json or report))
    if len(table) and (output or piped):
        with terminal.guarded_stdout():
            write_table([table], output)
    if json and not piped:
        terminal.print_json(table.to_dict("records"))
    elif len(table) and not (output or piped):
        terminal.show(counts._replace(failures={}).to_summary())
    _print_notes(counts, adapt or bool(control))
    if len(table) and output:
        terminal.fact("Saved", f"{output} ({counted(table['file'].nunique(), 'file')})")
    if counts.tubes:
        given = {"Counted with": model, "Reference": reference, "Control": control}
        given |= {"Sample sheet": samples, "Markers": markers, "Matrix": matrix}
        facts = {heading: Path(path).name for heading, path in given.items() if path}
        facts |= {"Adapted": "yes" if adapt or control else "no", "Locked": ", ".join(lock or ())}
        study.save(counts, facts, [*inputs, *files])
    for name, reason in counts.failures.items():
        terminal.error(
            Problem(reason).after("Not counted: " if name in reason else f"Not counted: {name}: ")
        )
    if counts.failures:
        raise Exit(1)


def _is_batch(file: str, output: Path | None, sheets: list[str | None]) -> bool:
    """Tell whether a folder's file is to be counted: no sheet, and no table of an earlier run."""
    from demarcate.tables.sources import ReadOptions, open_table

    path = Path(file).resolve()
    if output and path == output.resolve():
        with open_table(file, ReadOptions()) as table:
            return not (table.names[0] == "file" and "flag" in table.names)
    return path not in [Path(sheet).resolve() for sheet in sheets if sheet]


def _print_notes(counts: "Counts", adapt: bool) -> None:
    """Print each note and each reason for a flag once, with the files that it is about."""
    from demarcate.tables.study.tubes import DRIFTED

    files, flagged = defaultdict(list), defaultdict(list)
    for name, notes in counts.notes.items():
        for note in notes:
            files[note].append(name)
    for note, names in files.items():
        is_general = len(names) == len(counts.notes)
        terminal.note(note if is_general else Problem(note).after(f"{joined(names, 3)}: "))
    for tube in counts.tubes:
        for flag, reason in tube.flags.items():
            advice = " Add --adapt." if flag == DRIFTED and not adapt else ""
            flagged[reason + advice].append(tube.name)
    for reason, names in flagged.items():
        terminal.note(f"{joined(names, 5)}: {reason}")
