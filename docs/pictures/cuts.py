"""The picture of cuts.md, from that page's first example."""

import re
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

from demarcate import plots


def make(folder: Path) -> None:
    page, names = (folder.parent / "cuts.md").read_text(encoding="utf-8"), {}
    with TemporaryDirectory() as scratch, chdir(scratch):
        exec(re.findall(r"```python\n(.*?)```", page, re.DOTALL)[0], names)
    figure = plots.cuts_figure(names["cut"], names["X"], names["y"])
    plots.save_figure(figure, folder / "cuts-quasars.png", dpi=90)
