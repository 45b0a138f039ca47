"""The true share of each class in a batch, from a classifier's answers and its known mistakes."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

_MOST_BINS, _MOST_CELLS = 8, 400
# A class's counts are smoothed toward what the model's probabilities expect, by this many rows.
_PRIOR_ROWS = 10.0
_EM_STEPS = 300
_DRAWS = 600


class Shares(NamedTuple):
    """Each class's estimated share, the ends of its 95% interval, and its standard error."""

    share: np.ndarray
    low: np.ndarray
    high: np.ndarray
    error: np.ndarray


@dataclass(frozen=True, eq=False)
class Overlap:
    """A confusion matrix in which each predicted class is divided into bins of confidence.

    A cell is one bin of one predicted class. Confidence is the log odds of the likeliest class
    against the next.

    Attributes
    ----------
    edges : ndarray of shape (bins − 1,)
    counts : ndarray of shape (tables, classes, cells)
        The labelled rows by true class and cell. The first table gives the estimate. Where those
        rows were trained on and the model could have learnt them by heart, a second table of
        perturbed rows widens the interval.
    expected : ndarray of shape (classes, cells)
        Each class's distribution over the cells, according to the model's probabilities.
    """

    edges: np.ndarray
    counts: np.ndarray
    expected: np.ndarray

    @classmethod
    def of(cls, probabilities: np.ndarray, labels: np.ndarray, weights: np.ndarray) -> Self:
        """Tabulate rows. Unlabelled ones only add to `expected`."""
        rows, classes = probabilities.shape
        bins = int(np.clip(min(np.sqrt(rows / classes) / 3, _MOST_CELLS / classes), 1, _MOST_BINS))
        edges = np.unique(
            np.quantile(_confidence(probabilities), np.arange(1, bins) / bins).round(3)
        )
        empty = cls(edges, np.zeros((0, classes, classes * (len(edges) + 1))), np.empty(0))
        cells, size = empty.cells(probabilities), empty.counts.shape[2]
        expected = np.array([np.bincount(cells, weights * own, size) for own in probabilities.T])
        # A class that is never expected is taken to be found wherever it is the answer.
        expected = expected + 1e-9 * np.eye(classes).repeat(len(edges) + 1, axis=1)
        expected = (expected / expected.sum(axis=1, keepdims=True)).round(6)
        return replace(empty, expected=expected).with_table(probabilities, labels, weights)

    def with_table(
        self, probabilities: np.ndarray, labels: np.ndarray, weights: np.ndarray
    ) -> Self:
        """Return it with a further table. Unequal weights make a class worth fewer rows."""
        table, cells = np.zeros(self.expected.shape), self.cells(probabilities)
        for label, row in enumerate(table):
            if (own := weights[labels == label]).any():
                row += np.bincount(cells[labels == label], own, len(row)) * own.sum() / (own @ own)
        return replace(self, counts=np.concatenate([self.counts, [table.round(2)]]))

    def discounted(self, factors: np.ndarray | float) -> Self:
        """Return it with the rows of each class worth only some fraction of what they were."""
        return replace(self, counts=self.counts * np.reshape(factors, (-1, 1)))

    def cells(self, probabilities: np.ndarray) -> np.ndarray:
        """Return each row's cell."""
        bins = np.searchsorted(self.edges, _confidence(probabilities))
        return probabilities.argmax(axis=1) * (len(self.edges) + 1) + bins

    def shares(self, tally: np.ndarray) -> Shares:
        """Estimate the shares of a batch from the number of its rows in each cell.

        The batch's distribution over the cells is the classes' distributions, mixed by their
        shares. Those equations are weighted as maximum likelihood would weigh them, and solved.
        The interval comes from a Bayesian bootstrap of both the batch and the table.
        """
        rng, expected, classes = np.random.default_rng(0), self.expected, len(self.expected)
        weights = self._weights(tally)
        smoothed = self.counts + _PRIOR_ROWS * expected
        share = _solved(weights, smoothed[:1], tally[None])[0]
        # Half a row in each class allows for mistakes, and for classes, that have not been seen.
        others = (expected.sum(axis=0) - expected) / (classes - 1)
        draws = max(min(_DRAWS, 20_000_000 // smoothed.size), 40)
        found = [
            _solved(
                weights,
                rng.standard_gamma(table + others / 2, (draws, *table.shape)),
                rng.standard_gamma(tally + expected.sum(axis=0) / 2, (draws, len(tally))),
            )
            for table in smoothed
        ]
        low, high = np.quantile(found, [0.025, 0.975], axis=1)
        low, high = np.minimum(low.min(axis=0), share), np.maximum(high.max(axis=0), share)
        return Shares(share, low, high, np.std(found, axis=1).max(axis=0))

    def _weights(self, tally: np.ndarray) -> np.ndarray:
        """Return each class's density over the batch's, by cell (Saerens and others, 2002)."""
        shares = np.full(len(self.expected), 1 / len(self.expected))
        for _ in range(_EM_STEPS):
            ratios = self.expected / (shares @ self.expected + 1e-12)
            shares = (shares * (ratios @ tally) + 1) / (tally.sum() + len(shares))
        return ratios


def _confidence(probabilities: np.ndarray) -> np.ndarray:
    second, first = np.log(np.partition(probabilities, -2, axis=1)[:, -2:].T + 1e-300)
    return first - second


def _solved(weights: np.ndarray, tables: np.ndarray, tallies: np.ndarray) -> np.ndarray:
    """Return the shares for each table and tally, with negative ones raised to zero."""
    means = weights @ (tables / tables.sum(axis=2, keepdims=True)).swapaxes(1, 2)
    observed = (tallies / tallies.sum(axis=1, keepdims=True)) @ weights.T
    # The ridge divides a share evenly between classes that the model cannot tell apart at all.
    shares = np.linalg.solve(means + 1e-9 * np.eye(len(weights)), observed[:, :, None])[:, :, 0]
    shares = np.maximum(shares, 0) + 1e-300
    return (shares / shares.sum(axis=1, keepdims=True)).round(12)
