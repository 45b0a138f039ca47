"""Fitting the steps of `Inputs` to training rows."""

from dataclasses import dataclass, replace
from functools import cache, cached_property

import numpy as np
import scipy

from demarcate.data.fitting.arcsinh import fit_arcsinh
from demarcate.data.fitting.association import relevances, tells_class
from demarcate.data.inputs import Inputs
from demarcate.data.sampling import sampled
from demarcate.data.steps import (
    GAP,
    NUMBER,
    Arcsinh,
    Bins,
    Encoding,
    Imputation,
    Scaling,
    Step,
    Waves,
)
from demarcate.data.training_set import TrainingSet
from demarcate.limits import MAX_COLUMNS, check_limit

# From this many gaps in a column, a network can learn how to answer without it.
LEARNABLE_GAPS = 20

_MOST_ROWS = 100_000
_INDICATOR_SCALE = 0.5
_RELEVANCE_POWER = 0.25
_PREDICTORS = 3
_MOST_BINS, _ALL_BINS = 48, 256
_WAVES = 384


@dataclass(eq=False)
class StepFitter:
    """Fits inputs to one training set. What several models' inputs share is computed once."""

    inputs: Inputs
    data: TrainingSet

    @cached_property
    def _sample(self) -> tuple[np.ndarray, np.ndarray]:
        rows = sampled(np.sort(self.data.order), _MOST_ROWS)
        return self.data.X[rows], self.data.labels[rows]

    @cached_property
    def relevances(self) -> np.ndarray:
        """Each column's relevance from 0 to 1."""
        is_category = np.isin(np.arange(len(self.inputs.features)), list(self.inputs.categories))
        return relevances(*self._sample, is_category)

    @cached_property
    def arcsinh(self) -> tuple[Arcsinh, np.ndarray]:
        """The best arcsinh transform of each column, and its log-likelihood ratio."""
        transform, log_likelihood_ratios = fit_arcsinh(self._sample[0])
        log_likelihood_ratios[list(self.inputs.categories)] = 0
        return transform, log_likelihood_ratios

    def fit(
        self,
        for_network: bool,
        scale: bool = True,
        arcsinh: bool = False,
        relevance: bool = False,
        basis: str = "linear",
        frequency: float = 1.0,
    ) -> Inputs:
        """Return the inputs with their steps. The arguments are a classifier's settings.

        A network needs its gaps filled. A mixture gets them as they are.
        """
        encoding = self._encoding(for_network, relevance)
        steps: list[Step] = [] if encoding.keeps_all(len(self.inputs.features)) else [encoding]
        is_number, sources = encoding.codes == NUMBER, encoding.sources
        if arcsinh and (self.arcsinh[1][sources] * is_number).any():
            center, width = self.arcsinh[0].center[sources], self.arcsinh[0].scale[sources]
            steps.append(Arcsinh(center * is_number, np.where(is_number, width, 1)))
        so_far = replace(self.inputs, steps=tuple(steps))
        scaling = Scaling.identity(len(sources))
        if scale:
            scaling = Scaling.standard(so_far(self._sample[0]) if steps else self.data.table())
            spread = np.where(is_number, scaling.scale, _INDICATOR_SCALE)
            weight = (
                self.relevances[sources] ** _RELEVANCE_POWER if relevance and for_network else 1
            )
            scaling = Scaling(scaling.center, spread / weight)
        steps.append(scaling)
        if for_network:
            scaled = scaling(so_far(sampled(self._sample[0], 10_000)))
            steps.append(_imputation(scaled, encoding.passes_gaps))
            if basis == "bins":
                steps.append(_bins(scaled, is_number))
            elif basis == "fourier":
                steps.append(_waves(len(sources), frequency))
        return replace(self.inputs, steps=tuple(steps))

    def _encoding(self, for_network: bool, relevance: bool) -> Encoding:
        X, labels = self._sample
        pairs: list[tuple[int, int]] = []
        for j in range(X.shape[1]):
            categories = self.inputs.categories.get(j)
            if categories == () or (relevance and not self.relevances[j]):
                continue
            gaps = np.isnan(X[:, j])
            learnable = categories or (for_network and gaps.sum() >= LEARNABLE_GAPS)
            marks_gaps = 1 < gaps.sum() < len(X) and (learnable or tells_class(gaps, labels, 0.01))
            if not categories:
                codes = [NUMBER]
            elif len(categories) == 2 and not marks_gaps:
                codes = [1]  # Of two categories, one indicator says everything.
            else:
                codes = list(range(len(categories)))
            if marks_gaps:
                codes.append(GAP)
            pairs += [(j, code) for code in codes]
        advice = "Leave out text columns that have many values."
        check_limit(len(pairs), MAX_COLUMNS, "columns and categories", advice)
        return Encoding(*np.array(pairs).T)


def _imputation(Z: np.ndarray, can_be_missing: np.ndarray) -> Imputation:
    """Regress each column on the few others that predict it best, chosen one at a time."""
    present = ~np.isnan(Z)
    width = Z.shape[1]
    counts = np.maximum(present.sum(axis=0), 1)
    means = np.nansum(Z, axis=0) / counts
    centred = np.where(present, Z - means, 0)
    spreads = np.abs(centred).max(axis=0) + 1e-300
    products = (centred / spreads).T @ (centred / spreads)
    sources, weights = np.zeros((width, _PREDICTORS), np.intp), np.zeros((width, _PREDICTORS))
    for j in np.flatnonzero(can_be_missing).tolist():
        # The other columns' sums of squares over the rows that have this one, approximately.
        gram = products * (counts[j] / len(Z))
        chosen: list[int] = []
        residual = products[j].copy()
        solution = np.empty(0)
        while len(chosen) < _PREDICTORS:
            explained = residual**2 / (np.diag(gram) + 1e-300)
            explained[[j, *chosen]] = 0
            if not explained.max() > max(10 / counts[j], 0.01) * products[j, j]:
                break
            chosen.append(int(explained.argmax()))
            own = gram[np.ix_(chosen, chosen)]
            solution = np.linalg.solve(own + 0.01 * np.diag(np.diag(own)), products[j, chosen])
            residual = products[j] - gram[:, chosen] @ solution
        sources[j, : len(chosen)] = chosen
        weights[j, : len(chosen)] = solution * spreads[j] / spreads[chosen]
    return Imputation(means, sources, weights)


def _bins(Z: np.ndarray, is_number: np.ndarray) -> Bins:
    """Cut each column of numbers at its quantiles."""
    count = np.clip(min(np.sqrt(len(Z)) / 1.5, _ALL_BINS / max(is_number.sum(), 1)), 2, _MOST_BINS)
    parts = [np.empty((0, 4))]
    for j in np.flatnonzero(is_number):
        values = Z[~np.isnan(Z[:, j]), j]
        edges = (
            np.unique(np.quantile(values, np.linspace(0, 1, int(count) + 1)))
            if len(values)
            else values
        )
        if len(edges) > 2:
            height = values.std() / np.sqrt(len(edges) - 1)
            middles, halves = (edges[1:] + edges[:-1]) / 2, np.diff(edges) / 2
            parts.append(np.column_stack(np.broadcast_arrays(j, middles, halves, height)))
    sources, center, scale, heights = np.vstack(parts).T
    return Bins(sources.astype(np.intp), center, scale, heights)


@cache
def _waves(width: int, frequency: float) -> Waves:
    """Choose Fourier features that approximate a Gaussian kernel (Rahimi and Recht, 2007)."""
    # A Halton sequence covers the normal distribution more evenly than random draws would.
    uniform = scipy.stats.qmc.Halton(width, scramble=False).random(_WAVES // 2 + 1)[1:].T
    uniform[0] = (1 + uniform[0]) / 2  # A frequency and its negative give the same waves.
    frequencies = frequency * scipy.special.ndtri(uniform)
    # Each frequency comes as a cosine and a sine.
    return Waves(frequencies.repeat(2, axis=1), np.tile([0, np.pi / 2], _WAVES // 2))
