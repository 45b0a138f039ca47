"""Reported beside true error, on simulated tables of the kinds that flatter a random split.

    python benchmarks/reported_error.py [--fits N] [--large N] [--model NAME] [KIND...]

Each fit reports its held-out error and 95% interval, as `demarcate fit` does. The true error is
that of the same model on new rows: from new runs, files or subjects, where the rows come in those.
"""

import argparse
import warnings

import numpy as np
import pandas as pd

from demarcate.classifiers.held_out import held_out_error
from demarcate.classifiers.loading import CLASSIFIERS

COLUMNS = 5
SMALL_ROWS, LARGE_ROWS, NEW_ROWS = 300, 20_000, 50_000


def clean(rows, rng, distance=1.5):
    y = rng.integers(2, size=rows)
    return rng.normal(size=(rows, COLUMNS)) + distance * y[:, None] * np.eye(COLUMNS)[0], y, None


def noise(rows, rng):
    return clean(rows, rng, distance=0)


def repeated(rows, rng):
    X, y, _ = clean(rows // 4, rng)
    picks = rng.permutation(rows) % len(X)
    return X[picks], y[picks], None


def oversampled(rows, rng):
    X, y, _ = clean(rows, rng)
    rare = np.flatnonzero(y)
    picks = np.where(y, rng.choice(rare[: len(rare) // 8], rows), np.arange(rows))
    return X[picks], y[picks], None


def discrete(rows, rng):
    """Three small integer columns, which repeat by nature."""
    X = rng.integers(4, size=(rows, 3))
    return X, (X.sum(axis=1) > 4) ^ (rng.random(rows) < 0.1), None


def time_ordered(rows, rng, runs=40):
    centres, labels, _ = clean(runs, rng)
    run = np.arange(rows) * runs // rows
    return centres[run] + rng.normal(0, 0.1, (rows, COLUMNS)), labels[run], None


def sorted_rows(rows, rng):
    X, y, _ = clean(rows, rng)
    order = np.lexsort((X[:, 0], y))
    return X[order], y[order], None


def files(rows, rng, count=8):
    """Each file has both classes, and an offset of its own for each."""
    X, y, _ = clean(rows, rng)
    file = np.arange(rows) * count // rows
    return X + rng.normal(0, 0.7, (count, 2, COLUMNS))[file, y], y, file


def subjects(rows, rng, each=10):
    """Shuffled rows of patients, who each have one class, and a column that names them."""
    centres, labels, _ = clean(rows // each, rng)
    patient = rng.permutation(rows) % len(centres)
    X = pd.DataFrame(centres[patient] + rng.normal(0, 0.5, (rows, COLUMNS))).add_prefix("c")
    names = rng.choice(10**9, len(centres), replace=False)
    return X.assign(who=[f"P{name}" for name in names[patient]]), labels[patient], None


def near_copies(rows, rng):
    X, y, _ = repeated(rows, rng)
    return X + rng.normal(0, 0.01, X.shape), y, None


def wild(rows, rng):
    X, y, _ = clean(rows, rng)
    X[rng.integers(rows, size=5), rng.integers(2, size=5)] = [-999, -999, -999, 99999, 1e6]
    return X, y, None


# For each kind, how its table is made, and how new rows are.
KINDS = {
    "clean": (clean, clean),
    "noise": (noise, noise),
    "repeated": (repeated, clean),
    "oversampled": (oversampled, clean),
    "discrete": (discrete, discrete),
    "time-ordered": (time_ordered, lambda rows, rng: time_ordered(rows, rng, runs=rows)),
    "sorted": (sorted_rows, clean),
    "files": (files, lambda rows, rng: files(rows, rng, count=rows)),
    "subjects": (subjects, lambda rows, rng: subjects(rows, rng, each=1)),
    "near-copies": (near_copies, clean),
    "wild": (wild, clean),
}


def one_fit(model, kind, rows, seed):
    """Return the reported error, the ends of its interval, and the true error."""
    rng = np.random.default_rng(seed)
    (X, y, groups), (X_new, y_new, _) = KINDS[kind][0](rows, rng), KINDS[kind][1](NEW_ROWS, rng)
    clf = CLASSIFIERS[model](random_state=seed).fit(X, y, groups=groups)
    groups = None if groups is None else pd.Series(groups)
    held_out = getattr(clf, "held_out_", None) or held_out_error(
        clf, pd.DataFrame(X), pd.Series(y), groups, seed
    )
    reported = held_out.assessment
    return reported.error, *reported.interval, 1 - clf.score(X_new, y_new)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("kinds", nargs="*", metavar="KIND", help=", ".join(KINDS))
    parser.add_argument("--model", choices=CLASSIFIERS, default="auto")
    parser.add_argument("--fits", type=int, default=30, help="of small tables")
    parser.add_argument("--large", type=int, default=10, help="fits of large tables")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    print("| kind | rows | reported, % | true, % | interval's width | intervals that cover |")
    print("| --- | ---: | ---: | ---: | ---: | ---: |")
    for kind in options.kinds or KINDS:
        for rows, fits in ((SMALL_ROWS, options.fits), (LARGE_ROWS, options.large)):
            if not fits:
                continue
            results = [one_fit(options.model, kind, rows, seed) for seed in range(fits)]
            reported, low, high, true = 100 * np.transpose(results)
            covered = np.count_nonzero((low <= true) & (true <= high))
            figures = " | ".join(f"{x.mean():.1f}" for x in (reported, true, high - low))
            print(f"| {kind} | {rows:,} | {figures} | {covered} of {fits} |", flush=True)


if __name__ == "__main__":
    main()
