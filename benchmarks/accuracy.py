"""AutoClassifier beside tuned peers: python benchmarks/accuracy.py FOLDER [NAME...]

Every CSV file in the folder is a data set, read as `demarcate fit` reads it. NAME-train.csv and
NAME-test.csv are an official split. Any other set gets three seeded, stratified splits that train
on two thirds of its rows (3,000 at most) and test on the rest (10,000 at most). NAME+gaps is the
set with 15% of its cells blanked, and NAME+noise has 15 further columns of noise.
"""

import argparse
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from catboost import CatBoostClassifier
from sklearn.base import BaseEstimator, clone
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.model_selection import GridSearchCV, StratifiedShuffleSplit
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import SVC

from demarcate import AutoClassifier
from demarcate.datasets import sample
from demarcate.tables import read_dataset

SVM_GRID = {"C": [0.3, 3, 30, 300], "gamma": [0.01, 0.05, 0.25, 1.25]}
NEIGHBOUR_GRID = {"n_neighbors": [1, 3, 7, 15, 31, 63]}


class CatBoost(BaseEstimator):
    """CatBoost at its defaults, on all cores. It takes a missing category only as text."""

    def fit(self, X, y):
        self.text_ = list(X.select_dtypes("category"))
        self.model_ = CatBoostClassifier(verbose=0, allow_writing_files=False)
        self.model_.fit(self._spelt(X), y, cat_features=self.text_)
        return self

    def predict(self, X):
        return self.model_.predict(self._spelt(X)).ravel()

    def _spelt(self, X):
        return X.assign(**{name: X[name].astype(object).fillna("?") for name in self.text_})


def encoded(model):
    """Give a peer scaled numbers with their gaps filled and marked, and one-hot categories."""
    numbers = make_pipeline(SimpleImputer(strategy="median", add_indicator=True), StandardScaler())
    text = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    columns = make_column_transformer(
        (numbers, make_column_selector(dtype_include="number")),
        (text, make_column_selector(dtype_include="category")),
    )
    return make_pipeline(columns, model)


METHODS = {
    "demarcate": AutoClassifier(random_state=0),
    "CatBoost": CatBoost(),
    "tuned SVM": encoded(GridSearchCV(SVC(), SVM_GRID, cv=3)),
    "tuned k-NN": encoded(GridSearchCV(KNeighborsClassifier(), NEIGHBOUR_GRID, cv=3)),
    "MLP": encoded(MLPClassifier(random_state=0)),
    "boosting": encoded(HistGradientBoostingClassifier(random_state=0)),
    "forest": encoded(RandomForestClassifier(random_state=0)),
    "LDA": encoded(LinearDiscriminantAnalysis()),
}


def problem(folder: Path, name: str) -> tuple[pd.DataFrame, np.ndarray, list]:
    """Return a set's features, labels and (training rows, test rows) pairs."""
    name, _, damage = name.partition("+")
    official = not (folder / f"{name}.csv").exists()
    stems = [f"{name}-train", f"{name}-test"] if official else [name]
    parts = [read_dataset([str(folder / f"{stem}.csv")]) for stem in stems]
    X = pd.concat([part.X[parts[0].features][part.y.notna()] for part in parts], ignore_index=True)
    y = np.concatenate([part.y.dropna().to_numpy(str) for part in parts])
    rng = np.random.default_rng(0)
    if damage == "gaps":
        X = X.mask(rng.random(X.shape) < 0.15)
    elif damage == "noise":
        X = X.assign(**{f"noise {n}": rng.normal(size=len(X)) for n in range(15)})
    if official:
        return X, y, [np.split(np.arange(len(y)), [parts[0].y.count()])]
    training = min(2 * len(y) // 3, 3000)
    sizes = {"train_size": training, "test_size": min(len(y) - training, 10_000)}
    return X, y, list(StratifiedShuffleSplit(3, random_state=0, **sizes).split(X, y))


def trial(method, X: pd.DataFrame, y: np.ndarray, training: np.ndarray, test: np.ndarray) -> dict:
    began = time.perf_counter()
    model = clone(method).fit(X.iloc[training], y[training])
    seconds = time.perf_counter() - began
    return {"error": 100 * np.mean(model.predict(X.iloc[test]) != y[test]), "seconds": seconds}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*", help="some of the sets; by default all")
    arguments = parser.parse_args()
    stems = (path.stem for path in arguments.folder.glob("*.csv"))
    names = arguments.names or sorted(
        {s.removesuffix("-train").removesuffix("-test") for s in stems}
    )
    if not names:
        parser.error(f"{arguments.folder} has no CSV file")
    warnings.simplefilter("ignore")
    AutoClassifier().fit(*sample("iris"))  # Compiling is not part of any fit.
    results = []
    for name in names:
        X, y, splits = problem(arguments.folder, name)
        for title, method in METHODS.items():
            results += [{"set": name, "method": title, **trial(method, X, y, *s)} for s in splits]
    means = pd.DataFrame(results).groupby(["set", "method"]).mean().unstack()
    errors, seconds = (means[quantity][list(METHODS)] for quantity in ("error", "seconds"))
    best_peer = errors.drop(columns="demarcate").min(axis=1)

    def line(title: str, cells) -> None:
        print(f"| {title} | {' | '.join(cells)} |")

    line("test error, %", METHODS)
    line("---", ["---:"] * len(METHODS))
    for name, row in errors.round(2).iterrows():
        line(name, (f"**{e:.2f}**" if e == row.min() else f"{e:.2f}" for e in row))
    line(
        "mean excess over the best peer",
        (f"{e:+.2f}" for e in errors.sub(best_peer, axis=0).mean()),
    )
    line("seconds to fit every set once", (f"{s:.1f}" for s in seconds.sum()))


if __name__ == "__main__":
    main()
