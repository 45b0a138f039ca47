"""A lab's data, and how models are scored and plotted on it."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from demarcate.display import percent
from demarcate.errors import DemarcateError, listed
from demarcate.labs.report import LabReport, ModelErrors
from demarcate.plots import plot_regions, style
from demarcate.storage import PathLike
from demarcate.tables import read_dataset

#: Added to a seed for the test rows, so that no seed's training rows repeat them.
TEST_SEED = 2**32


def panels(count: int = 1, width: float = 5.2, height: float = 4.4) -> tuple[Figure, list[Axes]]:
    """Return a figure and its axes, side by side."""
    figure = style.NotebookFigure((count * width, height))
    return figure, list(figure.subplots(1, count, squeeze=False)[0])


@dataclass
class LabData:
    """Training rows, test rows if there are any, and the report that measurements go to."""

    report: LabReport
    X: Any
    y: np.ndarray
    test: tuple[np.ndarray, np.ndarray] | None = None

    @classmethod
    def from_file(cls, report: LabReport, path: PathLike) -> Self:
        """Read two columns and two classes, all for training."""
        dataset = read_dataset(path)
        assert dataset.y is not None
        numbers = dataset.X.select_dtypes("number")
        usable = dataset.y.notna() & numbers.notna().all(axis=1)
        X, y = numbers[usable], np.array(dataset.y[usable].tolist())
        if X.shape[1] != 2 or len(np.unique(y)) != 2:
            raise DemarcateError(
                f"A lab needs two columns of numbers and two classes; {Path(path).name} has "
                f"{X.shape[1]} and {len(np.unique(y))}. For other data, use demarcate fit."
            )
        report.notes += dataset.notes
        if text := dataset.X.columns.difference(numbers.columns).tolist():
            report.notes.append(f"A lab leaves out text columns: {listed(text)}.")
        if not usable.all():
            report.notes.append(
                f"Rows that lack a label or a number are left out: {(~usable).sum():,}."
            )
        return cls(report, X, y)

    @property
    def error_name(self) -> str:
        """Which error `ModelErrors.error` gives for this data."""
        return "training error" if self.test is None else "test error"

    def measure(self, name: str, clf: Any, ax: Axes, **options: Any) -> ModelErrors:
        """Record a fitted model's errors, and draw it with them in the title."""
        train_error = float(np.mean(clf.predict(self.X) != self.y))
        title, test_error = f"{name}\nerror: {percent(train_error)} training", None
        if self.test is not None:
            test_error = float(np.mean(clf.predict(self.test[0]) != self.test[1]))
            title += f", {percent(test_error)} test"
        plot_regions(clf, self.X, self.y, title=title, ax=ax, **options)
        self.report.results.append(ModelErrors(name, train_error, test_error))
        return self.report.results[-1]

    def compare(self, models: dict[str, Any], **options: Any) -> list[float]:
        """Measure fitted models, add a figure of each to the report, and return their errors."""
        figures, errors = {}, []
        for name, clf in models.items():
            figures[name], (ax,) = panels(width=4.0 if len(models) > 2 else 4.8)
            errors.append(self.measure(name, clf, ax, legend=False, **options).error)
        self.report.figures(figures)
        return errors
