"""How long the curves take, and how often a threshold's intervals hold for new rows.

python benchmarks/thresholds.py
"""

import time
import warnings

import numpy as np
from scipy.stats import norm

from demarcate import Curves, MixtureClassifier
from demarcate.errors import DemarcateWarning

APART, SHARE, TRIALS = 2.5, 0.1, 500


def speed(classes: int, rng: np.random.Generator) -> None:
    y = rng.integers(classes, size=1_000_000)
    X = rng.normal(size=(len(y), 4)) + y[:, None]
    model = MixtureClassifier(1).fit(X[:5000], y[:5000])
    model.predict_proba(X[:10])
    start = time.process_time()
    curves = Curves(model, X, y)
    middle = time.process_time()
    curves.cut(1, recall=0.99)
    print(
        f"{len(y):,} rows of {classes} classes: curves {middle - start:.1f} s of CPU, "
        f"a threshold {time.process_time() - middle:.1f} s"
    )


def two_gaussians(rows: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    y = (rng.random(rows) < SHARE).astype(int)
    return rng.normal(APART * y)[:, None], y


def coverage(rows: int, target: str, wanted: float, rng: np.random.Generator) -> None:
    # With one variance, the probability rises with x, so a threshold's true figures are known.
    model = MixtureClassifier(1, covariance="tied").fit(*two_gaussians(20_000, rng))
    grid = np.linspace(-5, 8, 10_000)
    scores, outcomes = model.predict_proba(grid[:, None])[:, 1], []
    for _ in range(TRIALS):
        cut = Curves(model, *two_gaussians(rows, rng)).cut(1, **{target: wanted})
        recall, rate = norm.sf(np.interp(cut.threshold, scores, grid) - np.array([APART, 0]))
        true = {"recall": recall, "precision": 1 / (1 + (1 - SHARE) * rate / (SHARE * recall))}
        intervals = {name: getattr(cut, f"{name}_interval") for name in true}
        inside = [low <= true[name] <= high for name, (low, high) in intervals.items()]
        outcomes.append([*inside, true[target] < wanted])
    print(
        f"{target} {wanted:.0%} on {rows:,} rows: the recall's interval holds in {{:.1%}}, "
        "the precision's in {:.1%}; short of the target in {:.1%}".format(*np.mean(outcomes, 0))
    )


if __name__ == "__main__":
    warnings.simplefilter("ignore", DemarcateWarning)
    generator = np.random.default_rng(0)
    for count in (2, 10):
        speed(count, generator)
    for size in (300, 3000):
        coverage(size, "recall", 0.95, generator)
        coverage(size, "precision", 0.9, generator)
