"""The pictures of batches.md and cytometry.md, made by those pages' examples."""

from pathlib import Path

from _examples import examples

from demarcate import Sketch, plots
from demarcate.tables import read_dataset


def make(folder: Path) -> None:
    with examples("batches.md", 1) as names:
        figure = plots.adaptation_figure(names["model"], names["moved"], names["batch"])
    plots.save_figure(figure, folder / "batches.png", dpi=80)
    with examples("cytometry.md", 1):
        gates = Sketch.load("study.wsp")
        first, last = (read_dataset(f"tubes/{x}.fcs", no_label=True).X for x in "ac")
    figure = plots.adaptation_figure(gates, gates.adapt(last, first), last, title="c.fcs")
    plots.save_figure(figure, folder / "cytometry.png", dpi=90)
