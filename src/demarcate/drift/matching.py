"""Choosing how a batch matches the training classes, or finding that it does not."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations

import numpy as np

from demarcate.drift.alignment import Alignment, Family
from demarcate.drift.misfit import looks_like_a_new_class, misfit, sampling_noise, threshold
from demarcate.drift.reference import WRONG_LABEL, Reference
from demarcate.drift.student import Sample
from demarcate.errors import DemarcateError, quoted

#: A map is fitted to at most this many of a batch's rows.
MOST_ROWS = 5000
_ROWS_OF_A_START = 800
_STEPS_OF_A_START, _STEPS = 15, 60
_FINALISTS = 4
_DOMINANT_CLASSES = 6
_MOST_COLUMNS_TO_PAIR = 16
# Columns whose spreads differ by more than this factor are no two axes of one plane.
_MOST_ASPECT = 100
_TURNS = np.radians(np.arange(0, 360, 30))
# Two matchings differ if they give this share of the rows to different classes.
_DIFFERENT = 0.25
# The log odds by which the best matching must beat a different one.
_MARGIN = 3.0
# In choosing a matching, the labels of one class count as this many at most.
_LABELS_OF_A_CLASS = 5
# The prior: the usual turn and change of gain or position, and the log odds against the unusual.
_USUAL_TURN, _USUAL_LOG_GAIN, _USUAL_OFFSET = np.radians(30), 0.15, 0.25
_SOME_TURN, _ANY_TURN, _SWAP = 1.5, 9.0, 6.0
# The prior that keeps a class's own move small is worth this many rows. Where the classes' shapes
# fit badly more rows prove little, and it grows up to this share of the batch.
_SHIFT_PRIOR_ROWS, _SHIFT_PRIOR_SHARE = 20.0, 0.05
# Beyond this much misfit for each column, the classes have other shapes than they had.
_MOST_MISFIT = 0.3
# A start that is this far off, in nats or squared distance for each column, is not worth trying.
_FAR_OFF = 25.0


@dataclass(frozen=True, eq=False)
class _Candidate:
    """A fitted map, with the rows that it was fitted to: two columns may have been exchanged."""

    state: Alignment
    sample: Sample
    swapped: tuple[int, ...] = ()

    @cached_property
    def classes(self) -> np.ndarray:
        """Each row's likeliest class."""
        owned = np.eye(len(self.state.shares))[self.state.mixture.owners]
        return (owned.T @ self.state.expect(self.sample).responsibilities).argmax(axis=0)

    def differs(self, other: "_Candidate") -> bool:
        """Tell whether the two match the classes differently."""
        return bool(np.mean(self.classes != other.classes) > _DIFFERENT)


@dataclass(eq=False)
class Matcher:
    """The search for the map of one batch.

    Attributes
    ----------
    sample : Sample
        The batch's rows, in the reference's standard units.
    names : list of str
        The names of their columns.
    closed : bool
        Whether every row must belong to a class, so that a batch that fits badly is refused.
    familiar : bool
        Whether the batch as it is looks like the training rows. Its misfit is then theirs too.
    """

    reference: Reference
    sample: Sample
    names: Sequence[str]
    closed: bool = True
    familiar: bool = False

    @cached_property
    def unmoved(self) -> Alignment:
        """The fit in which only the shares change."""
        start = Alignment.identity(self.reference.mixture, self.reference.shares)
        return start.fitted(self.sample, _STEPS)

    def best(self) -> Alignment:
        """Return the simplest change that explains the batch, or refuse with the reason."""
        candidates = self._candidates()
        mapped = max(candidates, key=lambda candidate: candidate.state.likelihood)
        left = misfit(mapped.state, mapped.sample, self.reference)
        # Evidence counts in units of what noise and misfit can make of a difference in likelihood.
        unit = np.sqrt(self.reference.mixture.size) * self._noise / 2 + left / 10 + 0.002
        unmoved = _Candidate(self.unmoved, self.sample)
        # Where nothing stands out, a map can still take up a little of the mixture's own misfit.
        slight = self.familiar and mapped.state.likelihood - self.unmoved.likelihood < left / 4
        if not slight and self._has_earned(mapped.state, self.unmoved, mapped.state.family.size):
            scores = {c: self._evidence(c, unit) - self._cost(c) for c in candidates}
            mapped = max(scores, key=scores.__getitem__)
            # Exchanging two columns can be the same as turning them, and is then no fault.
            same = [c for c in scores if not (c.swapped or c.differs(mapped))]
            same = [c for c in same if scores[c] > scores[mapped] - _MARGIN]
            mapped = same[0] if mapped.swapped and same else mapped
        else:
            scores, mapped = {}, unmoved
        rivals = [
            c for c, s in scores.items() if s > scores[mapped] - _MARGIN and c.differs(mapped)
        ]
        if not (rivals and mapped.swapped):
            self._check_fit(mapped)
        if rivals:
            swaps = [self._swapped(c) for c in (mapped, *rivals) if c.swapped]
            raise DemarcateError(
                "Two different matchings of the classes fit this batch about equally well. "
                + (f"In one, {swaps[0]} are swapped. " if swaps else "")
                + "Label a few rows of each class to decide between them."
            )
        return self._with_shifts(self._simplified(mapped.state) if scores else self.unmoved)

    @property
    def _noise(self) -> float:
        return sampling_noise(self.sample, self.reference)

    def _has_earned(self, state: Alignment, simpler: Alignment, parameters: int) -> bool:
        return state.likelihood - simpler.likelihood > threshold(parameters, self._noise)

    def _candidates(self) -> list[_Candidate]:
        """Return the best fit of each different matching."""
        few = self.sample.thinned(_ROWS_OF_A_START)

        def tried(starts: Iterator[Alignment]) -> list[_Candidate]:
            return [_Candidate(s.fitted(few, _STEPS_OF_A_START, 1e-3), few) for s in starts]

        found = self._finalists(tried(self._starts(few)))
        starts = (
            s for state, pair in self._pairs(found[0].state) for s in self._turned(state, pair, few)
        )
        if turned := self._finalists(tried(starts)):
            # Among many pairs, one can nearly always take up a little of the misfit.
            best, wide = turned[0].state, len(self.names) > 2
            least = max(
                threshold(2, self._noise), misfit(best, self.sample, self.reference) / 2 * wide
            )
            if best.likelihood - found[0].state.likelihood > least:
                found = turned + found
            elif not wide:
                found += [candidate for candidate in turned if candidate.differs(found[0])]
        return found + self._swaps(few)

    def _finalists(self, tried: list[_Candidate]) -> list[_Candidate]:
        kept: list[_Candidate] = []
        for candidate in sorted(tried, key=lambda c: -c.state.likelihood):
            if len(kept) < _FINALISTS and all(map(candidate.differs, kept)):
                kept.append(candidate)
        fitted = [_Candidate(c.state.fitted(self.sample, _STEPS), self.sample) for c in kept]
        return sorted(fitted, key=lambda c: -c.state.likelihood)

    def _starts(self, rows: Sample) -> Iterator[Alignment]:
        """Start from no change, from matched moments, and from each class being the main one."""
        varying, usual = self.sample.varying, self.reference.shares
        start = replace(self.unmoved, family=Family.of(varying))
        yield start
        center, spread = _robust_moments(rows.Z)
        others = [0.2 * usual + 0.8 * np.eye(len(usual))[c] for c in np.argsort(-usual)]
        for shares in [usual, *others[:_DOMINANT_CLASSES]]:
            mean, covariance = start.mixture.moments(shares)
            ratios = np.sqrt(np.diag(covariance)) / np.where(spread > 0, spread, np.inf)
            # With other shares the spread says little about the gain, unless the units changed.
            matches = (ratios > 0) & ((shares is usual) | (np.abs(np.log(ratios + 1e-300)) > 1.5))
            gains = np.where(matches, ratios, 1)
            offsets = np.where(varying, mean - gains * center, 0)
            yield replace(start, shares=shares, map=np.column_stack([np.diag(gains), offsets]))

    def _pairs(self, state: Alignment) -> Iterator[tuple[Alignment, tuple[int, ...]]]:
        """Yield the pairs of columns that may have turned, each with a map for the others."""
        varying = self.sample.varying
        units, every = self.reference.scaling.scale, combinations(np.flatnonzero(varying), 2)
        pairs = [
            (int(i), int(j))
            for i, j in every
            if 1 / _MOST_ASPECT < units[i] / units[j] < _MOST_ASPECT
        ]
        if len(pairs) < 2 or len(self.names) > _MOST_COLUMNS_TO_PAIR:
            yield from ((state, pair) for pair in pairs if len(pairs) == 1)
            return
        moments = state.expect(self.sample).moments

        def promise(pair: tuple[int, ...]) -> float:
            mixing = replace(state, family=Family.of(varying, pair))
            return mixing.best_map(moments, len(self.sample))[1]

        if promise(best := max(pairs, key=promise)) < threshold(2, self._noise) / 4:
            return
        yield state, best
        # A large turn misleads that fit, but shows in the columns' means and covariances.
        mean, covariance = state.mixture.moments(self.reference.shares)
        offsets = np.nan_to_num(self.sample.Z - mean)
        changes = np.abs(offsets.T @ offsets / len(offsets) - covariance)
        yield (
            self.unmoved,
            min(pairs, key=lambda pair: np.delete(np.delete(changes, pair, 0), pair, 1).sum()),
        )

    def _turned(self, state: Alignment, pair: tuple[int, ...], rows: Sample) -> Iterator[Alignment]:
        """Start from turns of a pair of columns all the way round."""
        units, both = self.reference.scaling.scale, list(pair)
        family = Family.of(self.sample.varying, pair).rigid(units)
        center, spread = _robust_moments(rows.Z)
        mean, covariance = state.mixture.moments(self.reference.shares)
        before, after = (np.hypot(*(s * units)[both]) for s in (np.diag(covariance) ** 0.5, spread))
        gain = before / after if after and abs(np.log(before / after)) > 0.7 else 1.0
        for turn in _TURNS:
            block = gain * np.array([[np.cos(turn), -np.sin(turn)], [np.sin(turn), np.cos(turn)]])
            block *= units[both] / units[both, None]
            start = state.map.copy()
            start[np.ix_(both, both)], start[both, -1] = block, mean[both] - block @ center[both]
            yield replace(state, family=family, map=start, shares=self.reference.shares)

    def _swaps(self, few: Sample) -> list[_Candidate]:
        """Return the fit with those two columns exchanged that then look most like training."""
        scaling, usual = self.reference.scaling, self.reference.shares
        start = replace(self.unmoved, shares=usual, family=Family.of(self.sample.varying))

        def exchanged(rows: Sample, pair: tuple[int, ...]) -> np.ndarray:
            X = scaling.inverse(rows.Z)
            X[:, pair] = X[:, pair[::-1]]
            return scaling(X)

        # One Gaussian for all classes is enough to rank the pairs, and costs next to nothing.
        mean, covariance = start.mixture.moments(usual)
        precision, fewer = np.linalg.inv(covariance), few.thinned(200)

        def distance(pair: tuple[int, ...]) -> float:
            offsets = np.nan_to_num(exchanged(fewer, pair) - mean)
            return float(np.median(((offsets @ precision) * offsets).sum(axis=1)))

        pairs = combinations(np.flatnonzero(self.sample.varying).tolist(), 2)
        found = []
        for pair in sorted(pairs, key=distance)[:2]:
            if distance(pair) > _FAR_OFF * len(mean):
                break
            rows = Sample(exchanged(self.sample, pair), self.sample.labels, WRONG_LABEL)
            state = start.fitted(rows.thinned(_ROWS_OF_A_START), _STEPS_OF_A_START, 1e-3)
            found.append(_Candidate(state.fitted(rows, _STEPS_OF_A_START), rows, pair))
        return found

    def _evidence(self, candidate: _Candidate, unit: float) -> float:
        """Return the log-likelihood in the given unit, and that of the labels in full."""
        known = candidate.sample.labels >= 0
        if not known.any():
            return candidate.state.likelihood / unit
        rows = candidate.sample.Z[known]
        with_labels, without = (
            candidate.state.expect(Sample(rows, labels, WRONG_LABEL)).log_densities
            for labels in (candidate.sample.labels[known], None)
        )
        # People choose which rows to label, so many labels of one class do not make it common.
        labels = candidate.sample.labels[known]
        weights = np.minimum(_LABELS_OF_A_CLASS / np.bincount(labels)[labels], 1)
        return candidate.state.likelihood / unit + float(weights @ (with_labels - without))

    def _cost(self, candidate: _Candidate) -> float:
        """Return the log prior odds against a candidate. Small changes are the likelier."""
        state, scaling = candidate.state, self.reference.scaling
        usual, pair = self.reference.shares, list(state.family.pair)
        gains, mean = np.abs(np.diag(state.matrix)), state.mixture.moments(state.shares)[0]
        moves = np.linalg.solve(state.matrix, mean - state.map[:, -1]) - mean
        cost = _SWAP * bool(candidate.swapped) - usual @ np.log(state.shares + 0.01)
        # A change of units or of phase is about zero, and needs no offset besides.
        zero = -scaling.center / scaling.scale
        from_zero = state.matrix @ zero + state.map[:, -1] - zero
        rescaled = np.abs(np.log(gains + 1e-300)) > np.log(2)
        moves = np.where(rescaled & (np.abs(from_zero) < np.abs(moves)), from_zero, moves)
        if pair:
            units, block = scaling.scale[pair], state.matrix[np.ix_(pair, pair)]
            turn = angle_of(block * units[:, None] / units)
            gains[pair] = np.sqrt(np.abs(np.linalg.det(block)))
            cost += min(_SOME_TURN + (turn / _USUAL_TURN) ** 2 / 2, _ANY_TURN)
            moves[pair] = min(moves[pair], from_zero[pair], key=np.linalg.norm)
        cost += 1.5 * np.log1p(moves @ moves / _USUAL_OFFSET**2)
        return float(cost + 1.5 * np.log1p(np.sum(np.log(gains) ** 2) / _USUAL_LOG_GAIN**2))

    def _swapped(self, candidate: _Candidate) -> str:
        return " and ".join(quoted(self.names[j]) for j in candidate.swapped)

    def _check_fit(self, candidate: _Candidate) -> None:
        if candidate.swapped:
            raise DemarcateError(
                f"The columns {self._swapped(candidate)} seem to be swapped: the batch looks like "
                "the training rows once they are exchanged. Correct their names or their order."
            )
        if not self.closed or self.familiar:
            return
        left = misfit(candidate.state, self.sample, self.reference)
        states = [candidate.state]
        if candidate.state.likelihood - self.unmoved.likelihood < _FAR_OFF:
            states.insert(0, replace(self.unmoved, family=Family.of(self.sample.varying)))
        if share := looks_like_a_new_class(states, self.sample, self.reference, left):
            raise DemarcateError(
                f"No map fits this batch: about {share:.0%} of its rows form a cluster far from "
                "every class, as a new class would. Label some of them and fit again, or leave "
                "out the rows of low typicality."
            )
        if left > _MOST_MISFIT * len(self.names):
            raise DemarcateError(
                "No map fits this batch: its classes have other shapes than in training, beyond "
                "any gain, offset or turn. Check its columns, or label some rows and fit again."
            )

    def _simplified(self, state: Alignment) -> Alignment:
        """Leave the columns that have not clearly moved. Let a turned pair stretch if needed."""
        pair, width = state.family.pair, len(self.names)
        if pair:
            general = replace(state, family=Family.of(self.sample.varying, pair)).fitted(
                self.sample, _STEPS
            )
            state = general if self._has_earned(general, state, 2) else state
        mean, covariance = state.mixture.moments(state.shares)
        changes = state.map - np.eye(width, width + 1)
        squares = (changes @ np.append(mean, 1)) ** 2 + np.diag(changes) ** 2 * np.diag(covariance)
        losses = squares * np.diag(np.linalg.inv(state.mixture.within(state.shares))) / 2
        moving = self.sample.varying & (losses > 5 * self._noise)
        moving[list(pair)] = True
        if (moving == self.sample.varying).all():
            return state
        family = Family.of(moving, pair)
        if state.family.size < len(state.family.rows):
            family = family.rigid(self.reference.scaling.scale)
        kept = np.where(moving[:, None], state.map, np.eye(width, width + 1))
        return replace(state, family=family, map=kept).fitted(self.sample, _STEPS)

    def _with_shifts(self, mapped: Alignment) -> Alignment:
        """Let single classes move too, or only them, if that fits clearly better."""
        count, prior = (
            mapped.shifts.size,
            max(_SHIFT_PRIOR_SHARE * len(self.sample), _SHIFT_PRIOR_ROWS),
        )
        both = mapped.fitted(self.sample, _STEPS, shift_prior=prior)
        left = misfit(both, self.sample, self.reference)
        prior = max(min(left / 4 * len(self.sample), prior), _SHIFT_PRIOR_ROWS)
        alone = self.unmoved.fitted(self.sample, _STEPS, shift_prior=prior)
        if mapped is self.unmoved:
            slight = self.familiar and alone.likelihood - mapped.likelihood < left / 4
            return alone if not slight and self._has_earned(alone, mapped, count) else mapped
        both = both.fitted(self.sample, _STEPS, shift_prior=prior)
        # Once the batch is known to have drifted, it is enough to gain more than noise would.
        if both.likelihood - mapped.likelihood < count * self._noise / 2 + 0.01:
            return mapped
        # The moves of single classes cannot replace the map unless they fit better, for their size.
        if alone.likelihood - mapped.likelihood < (count - mapped.family.size) * self._noise / 2:
            return both
        return both if self._has_earned(both, alone, mapped.family.size) else alone


def angle_of(block: np.ndarray) -> float:
    """Return the angle of the rotation that is nearest to a 2 × 2 matrix, in radians."""
    return float(np.arctan2(block[1, 0] - block[0, 1], block[0, 0] + block[1, 1]))


def _robust_moments(Z: np.ndarray) -> np.ndarray:
    """Return each column's mean and standard deviation, with its extremes clipped."""
    moments = np.zeros((2, Z.shape[1]))
    for j, column in enumerate(Z.T):
        if len(values := column[~np.isnan(column)]):
            values = np.clip(values, *np.quantile(values, [0.01, 0.99]))
            moments[:, j] = values.mean(), values.std()
    return moments
