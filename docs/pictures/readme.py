"""The README's picture: the whole loop, on simulated cells."""

from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from demarcate import MixtureClassifier, Sketch, ask, plots
from demarcate.sketch import Ellipse

COLUMNS = ("size", "brightness")
MEANS = {"A": (2.3, 2.2), "B": (7.4, 3.0), "C": (4.0, 7.0)}
ROOTS = np.array([[[0.7, 0], [0.3, 0.6]], [[0.65, 0], [-0.3, 0.6]], [[0.9, 0], [0.3, 0.5]]])
LIMITS = [(0, 12.5), (0, 9)]
COLORS = plots.class_colors(len(MEANS))
TITLES = (
    "1. Draw what you know",
    "2. Ask which rows to label",
    "3. Refine the drawing",
    "4. Follow a batch's drift",
    "5. Count, with intervals",
    "6. Publish a few cuts",
)


def cells(rng, shares, gains=(1, 1), offsets=(0, 0), count=1000):
    kinds = rng.choice(len(MEANS), count, p=shares)
    noise = np.einsum("nij,nj->ni", ROOTS[kinds], rng.normal(size=(count, 2)))
    X = (np.array([*MEANS.values()])[kinds] + noise) * gains + offsets
    return pd.DataFrame(X, columns=COLUMNS), np.array([*MEANS])[kinds]


def draw_counts(ax: Axes, table: pd.DataFrame) -> None:
    share, low, high = (100 * table[name].to_numpy() for name in ("share", "low", "high"))
    ax.bar([*MEANS], share, 0.6, color=COLORS, yerr=(share - low, high - share), capsize=5)
    ax.yaxis.set_major_formatter("{x:.0f}%")
    ax.spines[["top", "right"]].set_visible(False)


def draw_rules(ax: Axes, cuts: Sketch) -> None:
    rules = [line.replace(": ", ":\n    ") for line in cuts.rules().splitlines() if ": " in line]
    ax.text(0.04, 0.5, "\n".join(rules), va="center", family="monospace", size=11, linespacing=1.7)


def make(folder: Path) -> None:
    rng = np.random.default_rng(0)
    first, truth = cells(rng, (0.4, 0.3, 0.3))
    later, _ = cells(rng, (0.55, 0.35, 0.1), gains=(1.2, 0.8), offsets=(1, -0.3))
    drawn = {"A": (2.0, 1.9), "B": (7.8, 2.6), "C": (3.6, 7.2)}
    sketch = Sketch([Ellipse(name, COLUMNS, at, (1.4, 1.2)) for name, at in drawn.items()])
    rows, y = ask(first, n=20, model=sketch, random_state=0), np.full(len(first), None)
    y[rows] = truth[rows]
    model = MixtureClassifier(init=sketch, random_state=0).fit(first, y)
    moved = model.adapt(later)

    figure = Figure((15, 2.8), layout="constrained")
    draw, asked, refine, follow, count, publish = panels = figure.subplots(1, len(TITLES))
    common = {"limits": LIMITS, "legend": False}
    plots.plot_sketch(sketch, first, ax=draw, **common)
    plots.plot_data(first, y, ax=asked, **common)
    plots.plot_regions(model, first, model.predict(first), COLUMNS, ax=refine, **common)
    plots.plot_regions(moved, later, moved.predict(later), COLUMNS, ax=follow, **common)
    draw_counts(count, moved.count(later))
    draw_rules(publish, model.simplify(first, y, cuts=2))
    for ax, title in zip(panels, TITLES, strict=True):
        ax.set_title(title, size=13)
        if ax is not count:
            ax.set(xticks=[], yticks=[], xlabel="", ylabel="")
    plots.save_figure(figure, folder / "overview.png", dpi=90)
