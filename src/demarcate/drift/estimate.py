"""Prevalences with their intervals, and the ways in which an interval is widened."""

from typing import NamedTuple

import numpy as np
import scipy


class Estimate(NamedTuple):
    """Each class's prevalence, and the ends of its 95% interval."""

    share: np.ndarray
    low: np.ndarray
    high: np.ndarray

    @classmethod
    def around(cls, share: np.ndarray, variances: np.ndarray) -> "Estimate":
        """Return an estimate whose error is Gaussian."""
        return cls(share, share, share).widened(variances)

    def spanning(self, other: "Estimate") -> "Estimate":
        """Return the estimate with an interval that holds the other's too."""
        low, high = np.minimum(self.low, other.low), np.maximum(self.high, other.high)
        return Estimate(self.share, low, high)

    def checked_by(self, other: "Estimate") -> "Estimate":
        """Span a less precise but unbiased estimate. It replaces this one if they disagree."""
        agrees = ((other.low <= self.share) & (self.share <= other.high)).all()
        return self.spanning(other) if agrees else other

    def widened(self, variances: np.ndarray) -> "Estimate":
        """Allow for a further, independent error. Its variances may be a pair: below and above."""
        margins = np.array([self.share - self.low, self.high - self.share])
        below, above = np.hypot(margins, scipy.special.ndtri(0.975) * np.sqrt(variances))
        return Estimate(
            self.share, (self.share - below).clip(0, 1), (self.share + above).clip(0, 1)
        )

    def with_odds_in_doubt(self, probabilities: np.ndarray, log_factor: float) -> "Estimate":
        """Allow for every row's odds of each class being off by a factor (Rosenbaum, 1987)."""
        odds, mean = scipy.special.logit(probabilities.clip(0, 1)), probabilities.mean(axis=0)
        fewer, more = (
            scipy.special.expit(odds + x).mean(axis=0) - mean for x in (-log_factor, log_factor)
        )
        return Estimate(self.share, (self.low + fewer).clip(0, 1), (self.high + more).clip(0, 1))

    def without_strays(self, probabilities: np.ndarray, is_typical: np.ndarray) -> "Estimate":
        """Allow for the rows that lie far from every class being of any class, or of none."""
        given = probabilities[~is_typical].sum(axis=0) / len(probabilities)
        return Estimate(
            self.share, (self.low - given).clip(0), (self.high + given.sum() - given).clip(0, 1)
        )

    def with_disputed(self, answers: np.ndarray, others: np.ndarray) -> "Estimate":
        """Allow for a second opinion being right about any row that it answers otherwise."""
        is_disputed = answers != others
        lost, gained = (
            np.bincount(x, is_disputed, len(self.share)) / len(x) for x in (answers, others)
        )
        return Estimate(self.share, (self.low - lost).clip(0, 1), (self.high + gained).clip(0, 1))
