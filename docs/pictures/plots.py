"""The picture of plots.md, made by that page's example."""

from pathlib import Path

from _examples import examples

from demarcate import plots


def make(folder: Path) -> None:
    with examples("plots.md") as names:
        plots.save_figure(names["figure"], folder / "plots.png", dpi=70)
