"""The pictures of batches.md and cytometry.md, made by those pages' examples."""

import re
import tempfile
from contextlib import chdir
from pathlib import Path

from demarcate import Sketch, plots
from demarcate.tables import read_dataset


def _run(page: Path, blocks: int) -> dict:
    names: dict = {}
    for code in re.findall(r"```python\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)[
        :blocks
    ]:
        exec(code, names)
    return names


def make(folder: Path) -> None:
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        names = _run(folder.parent / "batches.md", 1)
        for day, (X, _) in names["days"].items():
            figure = plots.adaptation_figure(names["model"], names["model"].adapt(X), X)
            plots.save_figure(figure, folder / f"batches-{day}.png", dpi=80)
        _run(folder.parent / "cytometry.md", 1)
        gates = Sketch.load("study.wsp")
        first, last = (read_dataset(f"tubes/{x}.fcs", no_label=True).X for x in "ad")
        figure = plots.adaptation_figure(gates, gates.adapt(last, first), last, title="d.fcs")
        plots.save_figure(figure, folder / "cytometry.png", dpi=90)
