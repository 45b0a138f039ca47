"""The picture of gates.md, made by that page's first example."""

import re
import tempfile
from contextlib import chdir
from pathlib import Path

from demarcate import plots


def make(folder: Path) -> None:
    page = (folder.parent / "gates.md").read_text(encoding="utf-8")
    names: dict = {}
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        exec(re.findall(r"```python\n(.*?)```", page, re.DOTALL)[0], names)
    figure = plots.gating_figure(names["gates"], names["events"])
    plots.save_figure(figure, folder / "gates.png", dpi=100)
