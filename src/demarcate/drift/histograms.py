"""Each column's histogram by class. It describes text and coarse columns, and reveals a segment."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import scipy

#: A column with this many values is a measurement, and its histogram has as many bins.
BINS = 10


@dataclass(frozen=True, eq=False)
class Histogram:
    """The training rows of each class in the bins of one column.

    Attributes
    ----------
    edges : ndarray of shape (bins − 1,)
    counts : ndarray of shape (classes, bins)
    """

    column: int
    edges: np.ndarray
    counts: np.ndarray

    @classmethod
    def of(
        cls, X: np.ndarray, column: int, labels: np.ndarray, classes: int, is_text: bool
    ) -> Self:
        """Give each category or level a bin, or else make bins of equal counts."""
        is_present = ~np.isnan(X[:, column])
        values, labels = X[is_present, column].astype(np.float64), labels[is_present]
        levels = np.unique(values)
        # Edges lie between the values, so that none of them is a row's own.
        edges = levels[:-1] / 2 + levels[1:] / 2
        if len(levels) > BINS and not is_text:
            quantiles = np.quantile(values, np.arange(1, BINS) / BINS)
            edges = np.unique(edges[np.searchsorted(edges, quantiles).clip(max=len(edges) - 1)])
        bins = len(edges) + 1
        cells = labels * bins + np.searchsorted(edges, values)
        counts = np.bincount(cells, minlength=classes * bins).reshape(classes, bins).astype(float)
        return cls(column, edges, counts)

    def bins_of(self, values: np.ndarray) -> np.ndarray:
        """Return each value's bin."""
        return np.searchsorted(self.edges, values)

    def tally(self, X: np.ndarray) -> np.ndarray:
        """Return the number of a batch's rows in each bin."""
        values = X[:, self.column]
        return np.bincount(self.bins_of(values[~np.isnan(values)]), minlength=len(self.edges) + 1)

    def log_likelihoods(self, X: np.ndarray, left_out_of: np.ndarray | None = None) -> np.ndarray:
        """Return ln p(bin | class) for each row, shape (classes, rows). A gap says nothing.

        Training rows can be `left_out_of` the counts of their own classes.
        """
        values, counts = X[:, self.column], self.counts + 0.5
        own = 0 if left_out_of is None else np.arange(len(counts))[:, None] == left_out_of
        rows = np.maximum(counts[:, self.bins_of(values)] - own, 0.5)
        totals = np.maximum(counts.sum(axis=1, keepdims=True) - own, 0.5)
        return np.where(np.isnan(values), 0.0, np.log(rows / totals))

    def selection_gain(self, X: np.ndarray, prevalences: np.ndarray) -> float:
        """Return the log-likelihood a row that is gained if rows were chosen by this column.

        Choosing changes the column's distribution, and leaves all else as it is, given that column.
        The gain is therefore the Kullback-Leibler divergence of the two histograms.
        """
        tally = self.tally(X)
        frequencies = (self.counts + 0.5) / (self.counts + 0.5).sum(axis=1, keepdims=True)
        expected = tally.sum() * prevalences @ frequencies
        return float(scipy.special.rel_entr(tally, expected).sum() / len(X))
