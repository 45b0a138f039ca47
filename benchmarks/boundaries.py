"""The default classifier on sharp and periodic boundaries: python benchmarks/boundaries.py"""

import argparse
import warnings

import numpy as np

from demarcate import AutoClassifier
from demarcate.datasets import hard2d, spirals


def classic_spirals(steps: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return points of Lang and Witbrock's two spirals, whose 194 lie at the steps 0 to 96."""
    arm = (
        6.5
        * (104 - steps)
        / 104
        * np.array([np.sin(steps * np.pi / 16), np.cos(steps * np.pi / 16)])
    )
    return np.vstack([arm.T, -arm.T]), np.repeat([0, 1], len(steps))


def chequerboard(rows: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    X = np.random.default_rng(seed).uniform(0, 8, (rows, 2))
    return X, X.astype(int).sum(axis=1) % 2


def ring(rows: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    X = np.random.default_rng(seed).normal(size=(rows, 102))
    return X, np.hypot(X[:, 0], X[:, 1]) > 1.18


def sampled(make, rows, test_rows):
    """Return training sets with the seeds 0, 1, …, and one test set."""
    return (lambda seed: make(rows, seed=seed)), make(test_rows, seed=1000)


CASES = [
    ("`hard2d`", *sampled(hard2d, 500, 100_000)),
    ("`hard2d`", *sampled(hard2d, 5000, 100_000)),
    *(("`spirals`", *sampled(spirals, rows, 5000)) for rows in (100, 150, 200)),
    (
        "the classic two spirals, tested midway along their arms",
        lambda seed: classic_spirals(np.arange(97.0)),
        classic_spirals(np.arange(96) + 0.5),
    ),
    *(("an 8 × 8 chequerboard", *sampled(chequerboard, rows, 50_000)) for rows in (1000, 3000)),
    *(
        ("a ring in two columns, beside 100 of noise", *sampled(ring, rows, 20_000))
        for rows in (300, 2000)
    ),
]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--samples", type=int, default=20, help="of each problem")
    seeds = range(parser.parse_args().samples)
    warnings.simplefilter("ignore")
    print("| problem | training rows | mean test error | worst |\n| --- | ---: | ---: | ---: |")
    for name, training, test in CASES:
        models = (AutoClassifier(random_state=seed).fit(*training(seed)) for seed in seeds)
        errors = [1 - model.score(*test) for model in models]
        rows = len(training(0)[1])
        print(f"| {name} | {rows:,} | {np.mean(errors):.2%} | {max(errors):.2%} |", flush=True)


if __name__ == "__main__":
    main()
