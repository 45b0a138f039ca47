"""The true share of each class in a batch, from a classifier's answers and its known mistakes."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from demarcate.data.classes import UNLABELLED
from demarcate.models.member import two_largest

_MOST_BINS, _MOST_CELLS = 8, 400
# A class's counts are smoothed toward what the model's probabilities expect, by this many rows.
_PRIOR_ROWS = 5.0
# Without labels, a skewed class can have ten times the mistakes that its Gaussians expect. So
# unlabelled rows are worth at most as many labelled ones as would include this many mistakes.
_MISTAKES_WITHOUT_LABELS = 0.1
_EM_STEPS = 300
_DRAWS = 500
_RIDGE = 1e-7


class Shares(NamedTuple):
    """Each class's estimated share, the ends of its 95% interval, and its standard error."""

    share: np.ndarray
    low: np.ndarray
    high: np.ndarray
    error: np.ndarray

    def checked_by(self, other: "Shares") -> "Shares":
        """Return the estimate if a less precise but unbiased one allows it, with both intervals."""
        agrees = (np.abs(self.share - other.share) <= np.hypot(self.error, other.error)).all()
        low, high = np.minimum(self.low, other.low), np.maximum(self.high, other.high)
        return Shares(
            self.share if agrees else other.share, low, high, np.maximum(self.error, other.error)
        )


@dataclass(frozen=True, eq=False)
class Overlap:
    """A confusion matrix in which each predicted class is divided into bins of confidence.

    A cell is one bin of one predicted class. Confidence is the log odds of the likeliest class
    against the next.

    Attributes
    ----------
    edges : ndarray of shape (bins − 1,)
    counts : ndarray of shape (classes, cells)
        The rows by true class and cell. Unequal weights, or no labels, make them worth fewer rows.
    expected : ndarray of shape (classes, cells)
        Each class's distribution over the cells, according to the model's probabilities.
    """

    edges: np.ndarray
    counts: np.ndarray
    expected: np.ndarray

    @classmethod
    def of(cls, probabilities: np.ndarray, labels: np.ndarray, weights: np.ndarray) -> Self:
        """Tabulate rows. Unlabelled ones count as the model expects, and for less."""
        rows, classes = probabilities.shape
        bins = int(np.clip(min(np.sqrt(rows / classes) / 3, _MOST_CELLS / classes), 1, _MOST_BINS))
        quantiles = np.sort(_confidence(probabilities))[np.arange(1, bins) * rows // bins]
        edges = np.unique(quantiles.round(3))
        # A class that is never expected is taken to be found wherever it is the answer.
        expected = 1e-9 * np.eye(classes).repeat(len(edges) + 1, axis=1)
        table = cls(edges, np.zeros(expected.shape), expected)
        cells, size = table.cells(probabilities), expected.shape[1]
        for label, own in enumerate(labels == np.arange(classes)[:, None]):
            expected[label] += np.bincount(cells, weights * probabilities[:, label], size)
            worth = weights[own].sum() / max(weights[own] @ weights[own], 1e-300)
            table.counts[label] = (worth * np.bincount(cells[own], weights[own], size)).round(2)
        expected = _normalised(expected)
        unlabelled = probabilities[labels == UNLABELLED].sum(axis=0)
        rates = np.maximum(_error_rates(expected), _error_rates(table.counts))
        worth = unlabelled / (1 + unlabelled * rates / _MISTAKES_WITHOUT_LABELS)
        worth = np.maximum(worth - _PRIOR_ROWS, 0)
        return cls(edges, table.counts + (worth[:, None] * expected).round(2), expected.round(6))

    def cells(self, probabilities: np.ndarray) -> np.ndarray:
        """Return each row's cell."""
        bins = np.searchsorted(self.edges, _confidence(probabilities))
        return probabilities.argmax(axis=1) * (len(self.edges) + 1) + bins

    def shares(self, tally: np.ndarray, usual: np.ndarray, doubt: np.ndarray) -> Shares:
        """Estimate a batch's shares from the number of its rows in each cell.

        The batch's distribution over the cells is the classes' distributions, mixed by their
        shares. Those equations are weighted as maximum likelihood would weigh them, and solved.
        The interval comes from a Bayesian bootstrap of both the batch and the table.

        `usual` are the shares in training. `doubt` allows for a batch in which the model makes
        other mistakes than it did: a class's n rows in the table count as 1 / (1/n + doubt).
        """
        rng, expected, weights = np.random.default_rng(0), self.expected, self._weights(tally)
        rows = self.counts + _PRIOR_ROWS * expected
        worth = 1 / (1 + doubt * rows.sum(axis=1))[:, None]
        # As in a Clopper-Pearson interval, one end allows for a mistake that has not been seen.
        mistakes = _normalised(expected.sum(axis=0) - expected)
        rows, mistakes = worth * rows, np.clip(_PRIOR_ROWS * doubt[:, None], worth, 1) * mistakes
        draws = max(min(_DRAWS, 10_000_000 // rows.size), 40)
        tallies = rng.standard_gamma(tally + expected.sum(axis=0) / 2, (draws, len(tally)))
        tables = [
            rng.standard_gamma(own, (draws, *rows.shape)) + 1e-9 * own
            for own in (rows, rows + mistakes)
        ]
        guesses = rng.dirichlet(np.full(len(usual), 0.5), draws)
        found = np.array([_solved(weights, own, tallies, guesses) for own in tables])
        error = found.std(axis=1).mean(axis=0)

        def solution(table: np.ndarray) -> np.ndarray:
            return _solved(weights, table[None], tally[None], usual)[0]

        # The model's probabilities are less noisy than the counts, so they are trusted unless the
        # counts contradict them. Likewise the usual shares, unless the batch contradicts those.
        noise = _solved(weights, tables[0], tally[None], usual).std(axis=0)
        trust = _shrinkage(solution(rows) - solution(expected), noise)
        table = trust * expected + (1 - trust) * _normalised(rows)
        prior = solution(table)
        prior += _shrinkage(prior - usual, error) * (usual - prior)
        joint = (prior + 1e-12)[:, None] * (table + 1e-15)
        share = _normalised(joint / joint.sum(axis=0) @ tally).round(12)
        centred = found - np.median(found[0], axis=0) + share
        ends = np.quantile(np.concatenate([found, centred]), [0.025, 0.975], axis=1).clip(0, 1)
        return Shares(share, ends[0].min(axis=0), ends[1].max(axis=0), error)

    def _weights(self, tally: np.ndarray) -> np.ndarray:
        """Return each class's density over the batch's, by cell (Saerens and others, 2002)."""
        shares = np.full(len(self.expected), 1 / len(self.expected))
        for _ in range(_EM_STEPS):
            ratios, before = self.expected / (shares @ self.expected + 1e-12), shares
            shares = (shares * (ratios @ tally) + 1) / (tally.sum() + len(shares))
            if np.abs(shares - before).max() < 1e-7:
                break
        return ratios


def _shrinkage(difference: np.ndarray, error: np.ndarray) -> float:
    """Return the part of a difference that its standard errors explain, as James and Stein do."""
    return min(float(error @ error) / max(float(difference @ difference), 1e-300), 1.0)


def _error_rates(table: np.ndarray) -> np.ndarray:
    """Return the share of each class's row of a table that lies in other classes' cells."""
    confusion = table.reshape(len(table), len(table), -1).sum(axis=2)
    totals = confusion.sum(axis=1)
    return (totals - confusion.diagonal()) / np.maximum(totals, 1e-300)


def _confidence(probabilities: np.ndarray) -> np.ndarray:
    first, second = two_largest(probabilities)
    return np.log((first + 1e-300) / (second + 1e-300))


def _solved(
    weights: np.ndarray, tables: np.ndarray, tallies: np.ndarray, guesses: np.ndarray
) -> np.ndarray:
    """Return the shares for each table and tally, with negative ones raised to zero.

    A slight ridge leaves it to `guesses` to divide classes that the model cannot tell apart at all.
    """
    means, observed = weights @ _normalised(tables).swapaxes(1, 2), _normalised(tallies) @ weights.T
    means, observed = means + _RIDGE * np.eye(len(weights)), observed + _RIDGE * guesses
    shares = np.linalg.solve(means, observed[:, :, None])[:, :, 0]
    return _normalised(np.maximum(shares, 0) + 1e-300).round(12)


def _normalised(mass: np.ndarray) -> np.ndarray:
    return mass / mass.sum(axis=-1, keepdims=True)
