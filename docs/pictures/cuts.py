"""The picture of cuts.md, from that page's first example."""

from pathlib import Path

from _examples import examples

from demarcate import plots


def make(folder: Path) -> None:
    with examples("cuts.md", 1) as names:
        figure = plots.cuts_figure(names["cut"], names["X"], names["y"])
    plots.save_figure(figure, folder / "cuts-quasars.png", dpi=90)
