"""The built-in samples: two generated problems, and two tables from scikit-learn."""

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike, NDArray

from demarcate.data.columns import default_features
from demarcate.errors import DemarcateError

if TYPE_CHECKING:
    import pandas as pd

#: The 24 lines that bound hard2d's four lobes, six to a lobe, as rows (u0, u1, u2) of
#: u0 + u1 x1 + u2 x2 = 0. They are also the hidden layer of the study's hand-built network.
HARD2D_U = np.array(
    [
        [-20, 1.8872, -20], [-20, 6.2628, -17.2728], [-20, 9.3492, -14.2008],
        [10, 1.8872, 20], [5.9092, 6.2628, 17.2728], [1.3012, 9.3492, 14.2008],

        [-10, 1.8872, -20], [-11.3636, 6.2628, -17.2728], [-12.8996, 9.3492, -14.2008],
        [0, 1.8872, 20], [-2.7272, 6.2628, 17.2728], [-5.7992, 9.3492, 14.2008],

        [0, 1.8872, -20], [-2.7272, 6.2628, -17.2728], [-5.7992, 9.3492, -14.2008],
        [-10, 1.8872, 20], [-11.3636, 6.2628, 17.2728], [-12.8996, 9.3492, 14.2008],

        [10, 1.8872, -20], [5.9092, 6.2628, -17.2728], [1.3012, 9.3492, -14.2008],
        [-20, 1.8872, 20], [-20, 6.2628, 17.2728], [-20, 9.3492, 14.2008],
    ]
)  # fmt: skip
#: The output unit of that network: its bias, then a weight for each row of `HARD2D_U`.
HARD2D_V = np.array([-5.5] + [-1.0] * 24)
HARD2D_U.flags.writeable = HARD2D_V.flags.writeable = False

_IRIS_COLUMNS = ["sepal_length", "sepal_width", "petal_length", "petal_width"]
_WINE_COLUMNS = [
    "alcohol", "malic_acid", "ash", "alcalinity", "magnesium", "phenols", "flavanoids",
    "nonflavanoids", "proanthocyanins", "color", "hue", "od280_od315", "proline",
]  # fmt: skip


def spirals(per_class: int = 200, seed: int = 0) -> tuple[NDArray[np.float64], NDArray[np.int64]]:
    """Generate two interleaved spirals.

    Both classes share angles t drawn uniformly from [0, 3.5π]. A point lies at radius
    t + 2 + N(0, 0.25²), and at angle −t (class 0) or π − t (class 1).

    Returns
    -------
    X : ndarray of shape (2 * per_class, 2)
    y : ndarray of shape (2 * per_class,)
        0 in the first half, 1 in the second.
    """
    generator = np.random.default_rng(seed)
    turned = np.tile(generator.uniform(0, 3.5 * np.pi, per_class), 2)
    radius = turned + 2 + generator.normal(0, 0.25, 2 * per_class)
    y = np.repeat([0, 1], per_class)
    angle = np.pi * y - turned
    return np.column_stack([radius * np.cos(angle), radius * np.sin(angle)]), y


def hard2d(rows: int = 5000, seed: int = 0) -> tuple[NDArray[np.float64], NDArray[np.int64]]:
    """Generate a reconstruction of the hard2d problem, whose original file is not available.

    Returns
    -------
    X : ndarray of shape (rows, 2)
        Uniform on [0, 1] × [−1, 1].
    y : ndarray of shape (rows,)
        As `hard2d_labels` gives them.
    """
    X = np.random.default_rng(seed).uniform([0, -1], [1, 1], (rows, 2))
    return X, hard2d_labels(X)


def hard2d_labels(X: ArrayLike) -> NDArray[np.int64]:
    """Label points of shape (rows, 2): 1 inside one of hard2d's four lobes, −1 elsewhere."""
    points = np.asarray(X, dtype=float)
    inside = np.zeros(len(points), dtype=bool)
    for lobe in np.split(HARD2D_U, 4):
        inside |= (lobe[:, 0] + points @ lobe[:, 1:].T < 0).all(axis=1)
    return np.where(inside, 1, -1)


def _iris() -> tuple[NDArray, NDArray]:
    from sklearn.datasets import load_iris

    iris = load_iris()
    return iris.data, iris.target_names[iris.target]


def _wine() -> tuple[NDArray, NDArray]:
    from sklearn.datasets import load_wine

    X, y = load_wine(return_X_y=True)
    return X, np.array(["cultivar_1", "cultivar_2", "cultivar_3"])[y]


_SAMPLES: dict[str, tuple[Callable[[], tuple[NDArray, NDArray]], list[str], str]] = {
    "spirals": (spirals, default_features(2), "label"),
    "hard2d": (hard2d, default_features(2), "label"),
    "iris": (_iris, _IRIS_COLUMNS, "species"),
    "wine": (_wine, _WINE_COLUMNS, "cultivar"),
}
#: The names that `sample` accepts.
SAMPLES = tuple(_SAMPLES)


def sample(name: str) -> tuple["pd.DataFrame", "pd.Series"]:
    """Return the features and the labels of the built-in sample `name`, one of `SAMPLES`."""
    import pandas as pd

    if name not in _SAMPLES:
        raise DemarcateError(f'There is no sample "{name}". Choose from: {", ".join(SAMPLES)}.')
    load, columns, label_name = _SAMPLES[name]
    X, y = load()
    return pd.DataFrame(X, columns=columns), pd.Series(y, name=label_name)
