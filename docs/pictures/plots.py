"""The pictures of plots.md."""

from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from demarcate import MixtureClassifier, NetworkClassifier, plots
from demarcate.datasets import sample


def make(folder: Path) -> None:
    X, y = sample("spirals")
    network = NetworkClassifier(random_state=0).fit(X, y)
    plots.save_figure(plots.fit_figure(network, X, y), folder / "plots-fit.png", dpi=80)

    X, y = sample("iris")
    mixture = MixtureClassifier(components=1, random_state=0).fit(X, y)
    figure = Figure((11, 4.6), layout="constrained")
    left, right = figure.subplots(1, 2)
    plots.plot_regions(mixture, X, y, ellipses=True, ax=left)
    plots.plot_regions(mixture, X, y, "petal_length", legend=False, ax=right)
    plots.save_figure(figure, folder / "plots-slices.png", dpi=80)
    plots.save_figure(plots.data_figure(X, y), folder / "plots-pairs.png", dpi=70)

    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal([60, 5, 20], [12, 1, 3], (400, 3)), columns=["load", "size", "age"])
    X["alloy"] = rng.choice(["brass", "steel", "tin"], 400)
    strength = X["alloy"].map({"brass": 60, "steel": 75, "tin": 45}) + 4 * (X["size"] - 5)
    y = np.where(X["load"] > strength + rng.normal(0, 3, 400), "broke", "held")
    X.loc[::20, "load"] = np.nan
    network = NetworkClassifier(random_state=0).fit(X, y)
    plots.save_figure(plots.fit_figure(network, X, y), folder / "plots-mixed.png", dpi=70)
