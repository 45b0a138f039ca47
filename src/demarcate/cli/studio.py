"""`demarcate studio`."""

from typing import Annotated

from typer import Argument, Option

from demarcate.cli import arguments, terminal
from demarcate.errors import DemarcateError


def studio(
    source: Annotated[str | None, Argument(metavar="DATA", help=arguments.DATA_HELP)] = None,
    port: Annotated[
        int | None, Option(min=0, max=65_535, metavar="N", help="By default any free one.")
    ] = None,
    no_browser: Annotated[bool, Option("--no-browser", help="Only print the address.")] = False,
    label: arguments.Label = None,
    label_file: arguments.LabelFile = None,
    no_label: arguments.NoLabel = False,
    features: arguments.Features = None,
    na_label: arguments.NaLabel = None,
    decimal: arguments.Decimal = None,
    header: arguments.Header = None,
    encoding: arguments.Encoding = None,
) -> None:
    """Draw on data and watch a model train, in the browser."""
    from demarcate.studio import serve
    from demarcate.tables import read_dataset

    data = None
    if source is not None:
        data = read_dataset(
            source,
            label,
            arguments.comma_list(features),
            label_file=label_file,
            no_label=no_label,
            require_label=False,
            na_label=na_label,
            decimal=decimal,
            header=header,
            encoding=encoding,
            drop_leaks=False,  # The page has a setting for that.
        )
        terminal.note(*data.notes)
    elif any(
        [label, label_file, no_label, features, na_label, decimal, encoding, header is not None]
    ):
        raise DemarcateError("Options for reading data need a data file. Name one.")
    serve(data, source, port, not no_browser)
