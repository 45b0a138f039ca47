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

from demarcate import AutoClassifier, DemarcateError, MixtureClassifier, NetworkClassifier

SHARE = 0.02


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
        name: (rows.drop(columns=["batch", "label"]), rows["label"])
        for name, rows in pd.read_csv(path, dtype={"batch": str}).groupby("batch")
    }
    model, found = AutoClassifier(random_state=0).fit(*batches.pop(first)), []
    for X, y in batches.values():
        try:
            moved = model.adapt(X)
        except DemarcateError:
            moved = model
        truth, labelled = (
            y.value_counts(normalize=True),
            model.count(X, warn=False)["rows"] / len(X),
        )
        shares = labelled, moved.count(X, warn=False)["share"]
        misplaced = [50 * own.sub(truth, fill_value=0).abs().sum() for own in shares]
        errors = [100 - 100 * each.score(X, y) for each in (model, moved)]
        found.append([*errors, *misplaced, moved is model])
    cells = " | ".join(f"{mean:.1f}" for mean in np.mean(found, axis=0)[:4])
    print(f"| {first} | {len(found)} | {cells} | {sum(row[-1] for row in found)} |")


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
