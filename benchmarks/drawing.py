"""Test error against the number of labels on hard2d: python benchmarks/drawing.py [PICTURE]

Compares four rough trapezoids as they are, the same refined by a network with its defaults, a
network without them, and an RBF support vector machine tuned by cross-validation.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from sklearn.model_selection import GridSearchCV
from sklearn.svm import SVC

from demarcate import NetworkClassifier, Sketch
from demarcate.datasets import hard2d
from demarcate.plots import class_colors, save_figure
from demarcate.sketch import Polygon

LABELS = (30, 100, 300, 1000, 3000)
SEEDS = range(10)
# The SVM gets the columns unscaled, which suits it better here.
SVM_GRID = {"C": [10, 100, 1000, 10_000], "gamma": [3, 10, 30]}


def trapezoids() -> Sketch:
    lobes = [
        [(-0.1, c - 0.25), (0.92, c - 0.08), (0.92, c + 0.08), (-0.1, c + 0.25)]
        for c in (-0.75, -0.25, 0.25, 0.75)
    ]
    return Sketch([Polygon(1, ("x1", "x2"), lobe) for lobe in lobes], otherwise=-1)


def measure() -> pd.DataFrame:
    """Return test errors in percent, with a row for each number of labels and seed."""
    sketch, (X_test, y_test) = trapezoids(), hard2d(20_000, seed=1000)
    errors = {}
    for labels in LABELS:
        for seed in SEEDS:
            X, y = hard2d(labels, seed)
            svm = GridSearchCV(SVC(), SVM_GRID, cv=3)
            models = {
                "sketch alone": sketch,
                "tuned SVM": svm.fit(X, y),
                "network alone": NetworkClassifier(random_state=seed).fit(X, y),
                "refined sketch": NetworkClassifier(init=sketch, random_state=seed).fit(X, y),
            }
            errors[labels, seed] = {
                name: 100 * np.mean(model.predict(X_test) != y_test)
                for name, model in models.items()
            }
    return pd.DataFrame(errors).T.rename_axis(["labels", "seed"])


def plot(errors: pd.DataFrame, path: Path) -> None:
    figure = Figure((6.4, 4.2), layout="constrained")
    ax = figure.subplots()
    for name, color in zip(errors, class_colors(errors.shape[1]), strict=True):
        runs = errors[name].groupby("labels")
        ax.loglog(runs.mean(), "o-", color=color, label=name)
        ax.fill_between(LABELS, runs.min(), runs.max(), color=color, alpha=0.15, linewidth=0)
    ax.minorticks_off()
    ax.set_xticks(LABELS, [f"{count:,}" for count in LABELS])
    ax.set_yticks(ticks := [1, 2, 5, 10, 20, 40], [f"{tick}%" for tick in ticks])
    title = f"hard2d: mean and range of {len(SEEDS)} training sets"
    ax.set(xlabel="labelled rows", ylabel="test error", title=title)
    ax.legend(frameon=False)
    save_figure(figure, path, dpi=90)


if __name__ == "__main__":
    errors = measure()
    table = errors.groupby("labels").mean()
    table["its worst"] = errors["refined sketch"].groupby("labels").max()
    print(table.round(1))
    plot(errors, Path(sys.argv[1] if len(sys.argv) > 1 else "drawing-labels.png"))
