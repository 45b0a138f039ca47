"""The default classifier on sharp and periodic boundaries: python benchmarks/boundaries.py"""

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


CASES = {
    "`hard2d`": (hard2d(5000), hard2d(100_000, seed=1)),
    "`spirals`": (spirals(), spirals(5000, seed=1)),
    "the classic two spirals, tested midway along their arms": (
        classic_spirals(np.arange(97.0)),
        classic_spirals(np.arange(96) + 0.5),
    ),
    "an 8 × 8 chequerboard": (chequerboard(3000, 0), chequerboard(50_000, 1)),
    "a ring in two columns, beside 100 of noise": (ring(2000, 0), ring(20_000, 1)),
}

if __name__ == "__main__":
    print("| problem | training rows | test error |\n| --- | ---: | ---: |")
    for name, (training, test) in CASES.items():
        error = 1 - AutoClassifier(random_state=0).fit(*training).score(*test)
        print(f"| {name} | {len(training[1]):,} | {error:.2%} |")
