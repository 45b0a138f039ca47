"""Following and counting new batches.

    python benchmarks/batches.py count              a rare class: the estimate and its intervals
    python benchmarks/batches.py speed              adapting beside fitting
    python benchmarks/batches.py follow FILE BATCH  train on one batch, and adapt to the others

FILE is a CSV file with the columns "batch" and "label" beside its features.
"""

import argparse
import time

import numpy as np
import pandas as pd

from demarcate import AutoClassifier, MixtureClassifier, NetworkClassifier

SHARE = 0.02
LABELS = 3


def two_gaussians(rng, rows: int, share: float) -> tuple[np.ndarray, np.ndarray]:
    rare = rng.random(rows) < share
    return rng.normal(size=(rows, 2)) + np.outer(rare, [3, 0]), rare


def count(fits: int) -> None:
    print("| model | labelled | share | interval's width | intervals that cover |")
    print("| --- | ---: | ---: | ---: | ---: |")
    for kind in (AutoClassifier, NetworkClassifier, MixtureClassifier):
        found = []
        for seed in range(fits):
            rng = np.random.default_rng(seed)
            model = kind(random_state=0).fit(*two_gaussians(rng, 2000, 0.5))
            found.append(model.count(two_gaussians(rng, 5000, SHARE)[0]).iloc[1])
        rows, share, low, high = np.transpose(found)
        covered = np.sum((low <= SHARE) & (high >= SHARE))
        width = 100 * np.mean(high - low)
        cells = f"{rows.mean() / 5000:.1%} | {share.mean():.2%} | {width:.1f} points"
        print(f"| `{kind.__name__}` | {cells} | {covered} of {fits} |")


def speed() -> None:
    rng = np.random.default_rng(0)
    y = rng.integers(4, size=200_000)
    X = rng.normal(size=(len(y), 8)) + 1.5 * rng.normal(size=(4, 8))[y]
    new = X[100_000:] * rng.uniform(0.8, 1.25, 8) + rng.normal(size=8)
    seconds = []
    for _ in range(4):  # The first round compiles.
        began = time.perf_counter()
        model = AutoClassifier(random_state=0).fit(X[:100_000], y[:100_000])
        fitted = time.perf_counter()
        moved = model.adapt(new)
        seconds.append((fitted - began, time.perf_counter() - fitted))
    fit, adapt = np.median(seconds[1:], axis=0)
    errors = (1 - each.score(new, y[100_000:]) for each in (model, moved))
    print(f"100,000 rows of 8 columns: fit {fit:.2f} s, adapt {adapt:.2f} s")
    print("error {:.1%} unchanged, {:.1%} adapted".format(*errors))


def follow(path: str, first: str) -> None:
    batches = {
        name: (rows.drop(columns=["batch", "label"]), rows["label"].to_numpy())
        for name, rows in pd.read_csv(path, dtype={"batch": str}).groupby("batch")
    }
    model, found = AutoClassifier(random_state=0).fit(*batches.pop(first)), []
    for X, y in batches.values():
        order = pd.Series(y).sample(frac=1, random_state=0)
        is_labelled = order.groupby(order).cumcount().sort_index().to_numpy() < LABELS
        moved, taught = model.adapt(X), model.adapt(X, np.where(is_labelled, y, None))
        right = [each.classes_[each.predict_index(X)] == y for each in (model, moved, taught)]
        errors = [1 - own[~is_labelled].mean() for own in right]
        recalls = pd.DataFrame({"before": right[0], "after": right[1]}).groupby(y)
        lost = (recalls.mean()["before"] - recalls.mean()["after"])[recalls.size() >= 20]
        counted = moved.count(X, warn=False)
        truth = np.array([np.mean(y == name) for name in counted.index])
        covered = np.mean((counted["low"] <= truth) & (truth <= counted["high"]))
        width = np.mean(counted["high"] - counted["low"])
        found.append([*errors, np.max([0, *lost]), covered, width])
    figures = 100 * np.mean(found, axis=0)
    figures[3] = 100 * np.max(found, axis=0)[3]
    print(f"| {first} | {len(found)} | {' | '.join(f'{x:.1f}' for x in figures)} |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("work", choices=["count", "speed", "follow"])
    parser.add_argument("arguments", nargs="*")
    parser.add_argument("--fits", type=int, default=100)
    given = parser.parse_args()
    {"count": lambda: count(given.fits), "speed": speed, "follow": follow}[given.work](
        *given.arguments
    )
