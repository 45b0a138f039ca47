"""`demarcate ask`."""

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from demarcate.cli import arguments, following, reports, terminal
from demarcate.cli.outputs import check_outputs, free_name
from demarcate.display import counted
from demarcate.errors import DemarcateError, quoted

if TYPE_CHECKING:
    from demarcate.tables import Dataset


class Purpose(StrEnum):
    """Why rows are wanted."""

    LEARN = "learn"
    CHECK = "check"
    REVIEW = "review"


def ask(
    source: arguments.Data,
    output: Annotated[
        Path | None,
        Option("--output", "-o", metavar="OUT", help="CSV, TSV or XLSX. By default todo.csv."),
    ] = None,
    model: Annotated[
        Path | None,
        Option("--model", metavar="MODEL", help="A model or a sketch: what is known so far."),
    ] = None,
    n: Annotated[int, Option("-n", min=1, metavar="N", help="How many rows.")] = 20,
    purpose: Annotated[
        Purpose,
        Option(help="To learn a boundary or a drift, to check a count, or to review given labels."),
    ] = Purpose.LEARN,
    group: arguments.Group = None,
    seed: arguments.Seed = 0,
    label: arguments.Label = None,
    label_file: arguments.LabelFile = None,
    no_label: arguments.NoLabel = False,
    features: arguments.Features = None,
    decimal: arguments.Decimal = None,
    header: arguments.Header = None,
    encoding: arguments.Encoding = None,
    sheet: arguments.Sheet = None,
) -> None:
    """Write the rows that are most worth labelling to a small file, for you to fill in."""
    from demarcate.asking import questions
    from demarcate.tables import read_dataset, read_for_model
    from demarcate.tables.label_forms import is_blank, write_form
    from demarcate.tables.labelled_counts import check_guesses, is_drawn_to_check
    from demarcate.tables.writers import output_format

    output = output or free_name(Path("todo.csv"))
    if output.is_file() and not is_blank(output):
        raise DemarcateError(
            f"{output} exists, and any labels in it would be lost. Name another output."
        )
    check_outputs([output], [model, source, *(label_file or ())])
    output_format(output)
    text: dict[str, Any] = {
        "decimal": decimal,
        "header": header,
        "encoding": encoding,
        "sheet": sheet,
    }
    reading: dict[str, Any] = text | {
        "label": label,
        "label_file": label_file,
        "features": arguments.comma_list(features),
    }
    reading |= {"no_label": no_label and not label_file, "require_label": purpose is Purpose.REVIEW}
    rows, predictor = following.rereadable(source), model and following.open_predictor(model)
    if not predictor:
        data = read_dataset(rows, group=group, **reading)
    elif group:
        raise DemarcateError("--group is for the model that ask fits itself. Leave out --model.")
    else:
        reading["no_label"] |= purpose is Purpose.CHECK
        data = read_for_model(rows, predictor, **reading)
    reports.print_columns(data)
    terminal.note(*data.notes)
    y = data.y
    if purpose is Purpose.CHECK and predictor and y is not None:
        check_guesses(data, predictor)
        y = y.astype(object).where(is_drawn_to_check(data), None)
    found = questions(
        data.X, y, n, model=predictor, purpose=purpose, groups=data.groups, random_state=seed
    )
    if not len(found.rows):
        raise DemarcateError(_nothing_to_ask(data))
    own_label = data.label if y is not None and purpose is not Purpose.CHECK else None
    write_form(
        rows, data.positions[found.rows], found.guesses, found.reasons, output, own_label, **text
    )
    terminal.fact("Saved", f"{output} ({counted(len(found.rows), 'row')})")
    terminal.say('Fill in its column "label". You may leave rows empty.')
    forms = [word for name in [*(label_file or ()), output] for word in ("--label-file", name)]
    kept = {"--features": features, "--decimal": decimal, "--encoding": encoding, "--sheet": sheet}
    forms += [word for flag, value in kept.items() if value for word in (flag, value)]
    forms += [] if header is None else ["--header" if header else "--no-header"]
    if purpose is Purpose.CHECK:
        terminal.suggest(["count", model, source, *forms])
    elif found.settles_drift:
        terminal.suggest(["adapt", model, source, *forms])
    else:
        terminal.suggest(["fit", source, *forms], ["ask", source, *forms])


def _nothing_to_ask(data: "Dataset") -> str:
    return (
        f"Every row has a label already, in {quoted(data.label or '')}. Use --purpose review to "
        "find the wrong ones, or --no-label if that column holds no labels."
    )
