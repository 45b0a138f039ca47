"""`demarcate studio`."""

from typing import Annotated, Any

from typer import Argument, Option

from demarcate.cli import arguments, terminal
from demarcate.errors import DemarcateError


def studio(
    source: Annotated[str | None, Argument(metavar="DATA", help=arguments.DATA_HELP)] = None,
    port: Annotated[
        int | None, Option(min=0, max=65_535, metavar="N", help="By default any free one.")
    ] = None,
    no_browser: Annotated[bool, Option("--no-browser", help="Only print the address.")] = False,
    no_save: Annotated[
        bool, Option("--no-save", help="Neither resume saved work nor save this.")
    ] = False,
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
    """Draw on data and watch a model train, in the browser."""
    from demarcate.studio import serve
    from demarcate.tables import read_dataset

    options: dict[str, Any] = {
        "label": label,
        "features": arguments.comma_list(features),
        "label_file": label_file,
        "no_label": no_label,
        "na_label": na_label,
        "decimal": decimal,
        "header": header,
        "encoding": encoding,
        "sheet": sheet,
    }
    data = None
    if source is not None:
        # The page has a setting for columns that restate the label.
        data = read_dataset(source, require_label=False, drop_leaks=False, **options)
        terminal.note(*data.notes)
    elif any(options.values()) or header is not None:
        raise DemarcateError("Options for reading data need a data file. Name one.")
    serve(data, source, port, not no_browser, options, not no_save)
