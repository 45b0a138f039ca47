"""`demarcate show`."""

from typing import Annotated

from typer import Option

from demarcate.cli import arguments, following, terminal


def show(
    model: arguments.ModelOrSketch,
    everything: Annotated[
        bool, Option("--all", help="Print all columns and parameters, and the candidates tried.")
    ] = False,
    json: arguments.Json = False,
) -> None:
    """Print a model's columns, and its rule, Gaussians or weights; or a sketch's rules."""
    predictor = following.open_predictor(model)
    if json:
        terminal.print_json(predictor.to_dict())
        return
    details = predictor.details(everything)
    terminal.show(details)
    if details.is_abridged:
        terminal.suggest(["show", model, "--all"])
