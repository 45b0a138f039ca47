"""The picture of gates.md, made by that page's first example."""

from pathlib import Path

from _examples import examples

from demarcate import plots


def make(folder: Path) -> None:
    with examples("gates.md", 1) as names:
        figure = plots.gating_figure(names["gates"], names["events"])
    plots.save_figure(figure, folder / "gates.png", dpi=100)
