"""`demarcate describe`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from demarcate.cli import arguments, terminal
from demarcate.cli.outputs import check_outputs
from demarcate.cli.reports import print_columns
from demarcate.display import Table, percent

if TYPE_CHECKING:
    import pandas as pd

    from demarcate.tables import Dataset

_LIST_WIDTH = 44


def describe(
    sources: arguments.DataFiles,
    plot: Annotated[
        Path | None,
        Option(metavar="FILE", help="Save a scatter plot or pair grid (PNG, SVG, PDF)."),
    ] = None,
    json: arguments.Json = False,
    label: arguments.Label = None,
    label_file: arguments.LabelFile = None,
    no_label: arguments.NoLabel = False,
    features: arguments.Features = None,
    na_label: arguments.NaLabel = None,
    decimal: arguments.Decimal = None,
    header: arguments.Header = None,
    encoding: arguments.Encoding = None,
    sheet: arguments.Sheet = None,
) -> None:
    """Show the rows, features and classes of a data file."""
    from demarcate.tables import read_dataset

    check_outputs([plot], [*sources, *(label_file or ())])
    if plot:
        from demarcate import plots

        plots.figure_format(plot)
    data = read_dataset(
        sources,
        label,
        arguments.comma_list(features),
        label_file=label_file,
        no_label=no_label,
        require_label=False,
        na_label=na_label,
        decimal=decimal,
        header=header,
        encoding=encoding,
        sheet=sheet,
    )
    if json:
        terminal.print_json(data.describe())
    else:
        _print_tables(data)
    terminal.note(*data.notes)
    if data.y is None and not no_label and "markers" not in data.X.attrs:
        terminal.note("No column looks like a label. If one is, name it with --label.")
    if plot:
        plots.save_figure(plots.data_figure(data.X, data.y), plot)
        terminal.fact("Saved", str(plot))
    if data.y is not None and not json:
        command = ["fit", *sources] if data.classes else ["studio", sources[0]]
        given = {"--label": label, "--features": features, "--na-label": na_label}
        given |= {"--decimal": decimal, "--encoding": encoding, "--sheet": sheet}
        options = []
        for flag, value in given.items():
            if value:
                options += [flag, value]
        for path in label_file or ():
            options += ["--label-file", path]
        if header is not None:
            options.append("--header" if header else "--no-header")
        terminal.suggest([*command, *options])


def _category_row(column: "pd.Series") -> list[object]:
    """Describe a text column as a classifier sees it: rare values are no categories."""
    import pandas as pd

    from demarcate.data.categories import as_codes, find_categories

    categories = find_categories(column) or ()
    counts = pd.Series(as_codes(column, categories)).value_counts()
    commonest = ", ".join(categories[int(code)] for code in counts.index)
    if len(commonest) > _LIST_WIDTH:
        commonest = commonest[: _LIST_WIDTH - 3] + "..."
    sizes = len(categories), column.count() - counts.sum(), column.isna().sum()
    return [column.name, commonest, *(f"{size:,}" for size in sizes)]


def _print_tables(data: "Dataset") -> None:
    from demarcate.data.columns import with_markers

    print_columns(data, result=True)
    if compensation := data.X.attrs.get("compensation"):
        matrix = f"a matrix of {len(compensation['detectors'])} channels, not applied below"
        terminal.fact("Spillover", matrix, result=True)
    X = data.X[data.features].set_axis(with_markers(data.features), axis=1)
    numbers, texts = X.select_dtypes("number"), X.select_dtypes("category")
    statistics = ["min", "median", "max"]
    ranges = []
    for name, column in numbers.items():
        values = [f"{value:.6g}" for value in column.agg(statistics)]
        ranges.append([name, *values, f"{column.isna().sum():,}"])
    if ranges:
        terminal.table(Table("Numbers", ["feature", *statistics, "gaps"], ranges))
    if categories := [_category_row(column) for _, column in texts.items()]:
        header = ["feature", "commonest", "categories", "rare", "gaps"]
        terminal.table(Table("Categories", header, categories, text_columns=2))
    if data.classes:
        counts = [
            [label, f"{rows:,}", percent(rows / data.rows)] for label, rows in data.classes.items()
        ]
        terminal.table(Table("Classes", [data.label, "rows", "share"], counts))
    terminal.say()
