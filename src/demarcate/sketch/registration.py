"""The gain and offset of each of a sketch's axes that its populations agree on."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import scipy

from demarcate.data.sampling import sample_rows
from demarcate.data.scales import Scale
from demarcate.drift.landmarks import Peaks, agreed_fractions, nearest_peaks
from demarcate.drift.reference import Reference
from demarcate.drift.sizes import FEWEST_ROWS, FITTED_ROWS
from demarcate.sketch.geometry import Array

_ROUNDS = 3
# For a peak of one row, in squared spreads. It is generous, since a neighbour also bends a flank.
_FLANK_VARIANCE = 25


class Drift(NamedTuple):
    """new = gain × old + offset, for an axis's values and not for the positions on it."""

    gain: float = 1.0
    offset: float = 0.0


class Registration(NamedTuple):
    """A drift, with the mean squares of its moves and of the dissent, in populations' spreads.

    `matched` counts the populations that it finds where it expects them.
    """

    drift: Drift
    move: float
    disagreement: float
    matched: float


@dataclass(frozen=True, eq=False)
class AxisLandmarks:
    """The peaks of the reference's populations on one axis.

    Attributes
    ----------
    column : int
        Its position among the reference's columns.
    scale : Scale
        From values to the positions that `peaks` are given in.
    values, weights : ndarray of shape (rows,) and (populations, rows)
        Some of the reference's rows, and their `memberships` over the `highest`. Populations that
        only this axis tells apart would otherwise share each row, and seem to have fewer.
    """

    reference: Reference
    column: int
    scale: Scale
    spreads: Array
    peaks: Peaks
    values: Array
    weights: Array
    highest: Array

    @classmethod
    def of(cls, reference: Reference, column: int, scale: Scale, positions: Array) -> Self:
        """Find the peaks in the rows that the reference describes."""
        mixture, at = reference.mixture, reference.columns[column]
        center, unit = reference.scaling.center[column], reference.scaling.scale[column]
        # A gate may cut a sliver from a population, which is then no narrower for that.
        typical = np.sqrt(mixture.within(reference.prevalences)[column, column])
        spreads = unit * np.maximum(mixture.spreads[:, column], typical)
        weights = memberships(reference, column, positions)
        highest = weights.max(axis=1, keepdims=True)
        weights = weights / highest
        starts = center + unit * mixture.means[:, column]
        peaks = nearest_peaks(positions[:, at], weights, starts, spreads)
        # Measured again from the peaks, exactly as a sample will be.
        peaks = nearest_peaks(positions[:, at], weights, peaks.modes, spreads)
        some = sample_rows(len(positions), FITTED_ROWS)
        values = scale.inverse(positions[some, at])
        return cls(reference, column, scale, spreads, peaks, values, weights[:, some], highest)

    @cached_property
    def flanks(self) -> Array:
        """The peaks' flanks. One that a neighbour hides is put a spread from the mode."""
        usual = self.peaks.modes[:, None] + np.outer(self.spreads, [-1, 1])
        return np.where(np.isnan(self.peaks.flanks), usual, self.peaks.flanks)

    def registered(self, values: Array, weights: Array, guess: Drift) -> Registration:
        """Match the peaks to those of a sample's values, from no move and from a `guess`.

        A population that is still in its place has not moved, whatever else has appeared. So the
        guess wins only if it finds clearly more of the populations.
        """
        weights = np.minimum(weights / self.highest, 1)
        near, far = (self._refined(values, weights, start) for start in (Drift(), guess))
        best = far if far.matched > 1.25 * near.matched else near
        kept = float(agreed_fractions(np.array(best.move), np.array(best.disagreement)))
        return best._replace(drift=Drift(best.drift.gain**kept, best.drift.offset * kept + 0.0))

    def drift_to(self, flanks: Array, votes: Array, start: Drift) -> Drift:
        """Return the drift that carries the flanks nearest to others, in the sample's positions."""
        old = self.scale.inverse(self.flanks)
        unit = float(np.diff(old).min()) or 1.0
        target = self.scale.inverse(flanks)

        def residuals(x: Array) -> Array:
            back = self.scale.forward((target - x[1] * unit) / np.exp(x[0]))
            errors = np.nan_to_num((back - self.flanks) / self.spreads[:, None], nan=1e3)
            # A faint prior settles what too few landmarks leave open.
            return np.r_[(errors * np.sqrt(votes)[:, None]).ravel(), 1e-3 * np.arcsinh(x)]

        first = [np.log(start.gain), start.offset / unit]
        bounds = [-50, -np.inf], [50, np.inf]
        with np.errstate(all="ignore"):
            x = scipy.optimize.least_squares(residuals, first, bounds=bounds).x
        return Drift(float(np.exp(x[0])), float(x[1] * unit))

    def _refined(self, values: Array, weights: Array, drift: Drift) -> Registration:
        old, spreads = self.flanks, self.spreads[:, None]
        for _ in range(_ROUNDS):
            back = self.scale.forward((values - drift.offset) / drift.gain)
            found = nearest_peaks(back, weights, self.peaks.modes, self.spreads)
            rows = np.minimum(found.rows, self.peaks.rows)
            # Each population is one witness, however large it is.
            votes = (rows >= FEWEST_ROWS) * self.peaks.rows / (self.peaks.rows + 5 * FEWEST_ROWS)
            if not votes.any():
                return Registration(Drift(), 0.0, 0.0, 0.0)
            # A hidden flank says nothing about the width. It follows the other, or else the mode.
            moves = found.flanks - self.peaks.flanks
            moves = np.where(np.isnan(moves), moves[:, ::-1], moves)
            moves = np.where(np.isnan(moves), (found.modes - self.peaks.modes)[:, None], moves)
            new = self._moved(old + moves, drift)
            drift = self.drift_to(np.where(np.isfinite(new), new, old), votes, drift)
        # Both are measured where the reference's spreads apply.
        undone = Drift(1 / drift.gain, -drift.offset / drift.gain)
        dissent = np.nan_to_num((self._moved(new, undone) - old) / spreads) ** 2
        moves = np.nan_to_num((self._moved(old, drift) - old) / spreads) ** 2
        dissent, moves = dissent.mean(axis=1), moves.mean(axis=1)
        dissent = np.where(self._left_behind(values, weights, drift), moves, dissent)
        move, disagreement = (np.average(x, weights=votes) for x in (moves, dissent))
        if move < 4 * _FLANK_VARIANCE / rows.max():
            drift = Drift()  # Sampling alone could have moved the peaks so far.
        return Registration(drift, move, disagreement, float(votes @ np.exp(-dissent)))

    def _left_behind(self, values: Array, weights: Array, drift: Drift) -> np.ndarray:
        """Mask the populations whose old places hold many rows that a drift cannot account for."""
        low, high = self.scale.inverse(self.flanks).T[:, :, None]
        moved = self.values * drift.gain + drift.offset
        observed = (weights * ((low < values) & (values < high))).sum(axis=1)
        expected = (self.weights * ((low < moved) & (moved < high))).sum(axis=1)
        expected *= weights.sum(axis=1) / (self.weights.sum(axis=1) + 1e-300)
        return observed > 5 * expected + FEWEST_ROWS

    def _moved(self, positions: Array, drift: Drift) -> Array:
        return self.scale.forward(self.scale.inverse(positions) * drift.gain + drift.offset)


def memberships(reference: Reference, column: int, positions: Array) -> Array:
    """Return each row's chance of being in each component, judged by the other columns alone."""
    mixture, others = reference.mixture, np.arange(len(reference.columns)) != column
    marginal = replace(
        mixture, means=mixture.means[:, others], scales=mixture.scales[:, others][:, :, others]
    )
    Z = reference.standard(positions)[:, others]
    return marginal.expect(Z, np.log(reference.prevalences)[:, None]).responsibilities
