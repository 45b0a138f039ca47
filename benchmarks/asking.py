"""One round of `ask` and a fit, with 100 labels in 100,000 rows: python benchmarks/asking.py"""

import time
import warnings

import numpy as np

from demarcate import AutoClassifier, ask
from demarcate.datasets import catalogue

ROWS, ROUNDS = 100_000, 5


def blobs(columns: int, classes: int) -> tuple[np.ndarray, np.ndarray]:
    rng = np.random.default_rng(0)
    y = rng.integers(classes, size=ROWS)
    return rng.normal(size=(classes, columns))[y] + rng.normal(size=(ROWS, columns)), y


def seconds(X, truth) -> np.ndarray:
    """Return the median times of asking for the last ten of 100 labels, and of the fit."""
    y, times = np.full(ROWS, None), []
    rows = ask(X, n=90, random_state=0)
    y[rows] = truth[rows]
    model = AutoClassifier(random_state=0).fit(X, y)
    for seed in range(ROUNDS):
        began, more = time.perf_counter(), y.copy()
        rows = ask(X, y, n=10, model=model, random_state=seed)
        more[rows], asked = truth[rows], time.perf_counter()
        AutoClassifier(random_state=seed).fit(X, more)
        times.append((asked - began, time.perf_counter() - asked))
    return np.median(times, axis=0)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    print("| table | ask | fit | together |\n| --- | ---: | ---: | ---: |")
    tables = {
        "2 columns, 3 classes": catalogue(ROWS),
        "10 columns, 5 classes": blobs(10, 5),
        "30 columns, 3 classes": blobs(30, 3),
    }
    for name, table in tables.items():
        asking, fitting = seconds(*table)
        print(f"| {name} | {asking:.2f} s | {fitting:.2f} s | {asking + fitting:.2f} s |")
