"""The README's picture: draw, refine, follow and count, on simulated cells without labels."""

from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from demarcate import MixtureClassifier, Sketch, plots
from demarcate.sketch import Ellipse

COLUMNS = ("size", "brightness")
MEANS = {"A": (2.3, 2.2), "B": (7.4, 3.0), "C": (4.0, 7.0)}
ROOTS = np.array([[[0.7, 0], [0.3, 0.6]], [[0.65, 0], [-0.3, 0.6]], [[0.9, 0], [0.3, 0.5]]])
LIMITS = [(0, 12.5), (0, 9)]


def cells(rng, shares, gains=(1, 1), offsets=(0, 0), count=1500):
    kinds = rng.choice(len(MEANS), count, p=shares)
    noise = np.einsum("nij,nj->ni", ROOTS[kinds], rng.normal(size=(count, 2)))
    X = (np.array([*MEANS.values()])[kinds] + noise) * gains + offsets
    return pd.DataFrame(X, columns=COLUMNS), np.array([*MEANS])[kinds]


def make(folder: Path) -> None:
    rng = np.random.default_rng(0)
    first, _ = cells(rng, (0.4, 0.3, 0.3))
    later, truth = cells(rng, (0.55, 0.35, 0.1), gains=(1.2, 0.8), offsets=(1, -0.3))
    drawn = {"A": (2.0, 1.9), "B": (7.8, 2.6), "C": (3.6, 7.2)}
    sketch = Sketch([Ellipse(name, COLUMNS, at, (1.4, 1.2)) for name, at in drawn.items()])
    model = MixtureClassifier(init=sketch, random_state=0).fit(first, None)
    moved = model.adapt(later)

    figure = Figure((13, 3.4), layout="constrained")
    draw, refine, follow, count = figure.subplots(1, 4)
    common = {"limits": LIMITS, "legend": False}
    plots.plot_sketch(sketch, first, title="1. Draw what you know", ax=draw, **common)
    for ax, fitted, X, title in (
        (refine, model, first, "2. Refine it, here with no labels"),
        (follow, moved, later, "3. Follow a batch that has drifted"),
    ):
        plots.plot_regions(fitted, X, fitted.predict(X), COLUMNS, title=title, ax=ax, **common)

    table, places = moved.count(later), np.arange(len(MEANS))
    share, low, high = (100 * table[name].to_numpy() for name in ("share", "low", "high"))
    colors = plots.class_colors(len(MEANS))
    count.bar(places, share, 0.6, color=colors, yerr=(share - low, high - share), capsize=5)
    true = [100 * np.mean(truth == name) for name in MEANS]
    count.hlines(true, places - 0.4, places + 0.4, "black", "dotted", label="true share")
    count.set(title="4. Count, with 95% intervals", ylabel="share of the batch, %")
    count.set_xticks(places, [*MEANS])
    count.legend(frameon=False)
    plots.save_figure(figure, folder / "overview.png", dpi=90)
