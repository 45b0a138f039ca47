"""The picture of labels.md."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from demarcate import AutoClassifier, ask
from demarcate.datasets import catalogue

SPENT, SEEDS = range(10, 101, 10), range(8)


def errors(seed: int, is_asked: bool) -> list[float]:
    X, truth = catalogue(5000, seed=seed)
    new, order = catalogue(20_000, seed=100), np.random.default_rng(seed).permutation(len(X))
    y, model, found = np.full(len(X), None), None, []
    for spent in SPENT:
        rows = ask(X, y, n=10, model=model, random_state=seed) if is_asked else order[:spent]
        y[rows] = truth[rows]
        if len(known := set(y) - {None}) > 1:
            model = AutoClassifier(random_state=seed).fit(X, y)
        found.append(100 * np.mean((model.predict(new[0]) if model else known.pop()) != new[1]))
    return found


def make(folder: Path) -> None:
    figure = Figure((6.4, 3.6), layout="constrained")
    axes = figure.subplots()
    for name, colour in (("random rows", "#d55e00"), ("asked rows", "#0072b2")):
        runs = np.array([errors(seed, name == "asked rows") for seed in SEEDS])
        axes.plot(SPENT, runs.mean(axis=0), "o-", color=colour, label=name)
        axes.fill_between(SPENT, runs.min(axis=0), runs.max(axis=0), color=colour, alpha=0.15, lw=0)
    axes.set(xlabel="labels spent", ylabel="error on new rows, %", ylim=(0, None))
    axes.set_title(f"The mean of {len(SEEDS)} catalogues, with the best and the worst", size=11)
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False)
    figure.savefig(folder / "labels.png", dpi=100)
