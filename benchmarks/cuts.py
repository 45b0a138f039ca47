"""How long `simplify` takes beside the default fit, and how true its reported error is.

python benchmarks/cuts.py
"""

import time

import numpy as np
from sklearn.datasets import make_classification

from demarcate import AutoClassifier

ROWS, COLUMNS, TEST_ROWS = 3000, 10, 20_000


def timed(function, *arguments, **options):
    """Return the result, and the seconds on the clock and of CPU."""
    start = np.array([time.perf_counter(), time.process_time()])
    result = function(*arguments, **options)
    return result, np.array([time.perf_counter(), time.process_time()]) - start


def measure(classes: int) -> list[str]:
    X, y = make_classification(
        ROWS + TEST_ROWS, COLUMNS, n_informative=6, n_classes=classes, class_sep=2, random_state=0
    )
    model, fitting = timed(AutoClassifier(random_state=0).fit, X[:ROWS], y[:ROWS])
    lines = []
    for cuts in (4 + 2 * classes, None):
        sketch, simplifying = timed(model.simplify, X[:ROWS], y[:ROWS], cuts=cuts)
        true = np.mean(sketch.predict(X[ROWS:]) != y[ROWS:])
        times = [f"{clock:.1f} s ({cpu:.1f})" for clock, cpu in (fitting, simplifying)]
        cells = [classes, cuts or f"{sketch.report_.cuts}, chosen", *times]
        lines.append(f"| {' | '.join(map(str, cells))} | {sketch.report_.error:.1%} | {true:.1%} |")
    return lines


if __name__ == "__main__":
    measure(2)  # The kernels are compiled or loaded.
    print("| classes | cuts | fit (CPU) | simplify (CPU) | reported error | on new rows |")
    for count in (2, 3, 5, 10):
        print("\n".join(measure(count)), flush=True)
