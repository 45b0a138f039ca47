"""Simulated annealing."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from demarcate.models.losses import Loss
from demarcate.models.objective import Objective
from demarcate.settings.setting import POSITIVE, setting
from demarcate.trainers.base import State, Steps, Trainer
from demarcate.trainers.optima import OptimaRecord

# Move sizes assume that parameters are of the order of 1.
_FIRST_SIZE, _SMALLEST_SIZE, _LARGEST_SIZE = 0.5, 1e-6, 2.0
_SIZE_SPREAD = 1.5
_WANTED_ACCEPTANCE = 0.3
_FIRST_RATE, _LARGEST_RATE = 0.1, 1e3
_TRIAL_SWEEPS = 5
_SWEEPS_PER_MEASUREMENT = 10
_HEAT = 2.0
_LIKELIHOOD_SPAN = 0.1
_LEAST_COOLING, _MOST_COOLING = 10, 1000


@dataclass(kw_only=True, eq=False, repr=False)
class Annealing(Trainer):
    """Try random moves; keep one that raises the loss by Δ with probability exp(−Δ / T).

    It needs no gradient, so it can lower the error rate itself (Kirkpatrick, Gelatt and Vecchi,
    1983). A step is one sweep, which tries a move of each free parameter in turn. Each
    temperature level starts with one gradient step, which the same rule accepts or rejects.
    The fitted classifier's `optima_` holds the local optima and the best and last states.

    Parameters
    ----------
    moves : {"gaussian", "grid", "jump"}
        "gaussian" adds noise to one parameter. "grid" moves one to a random nearby grid point.
        "jump" moves all parameters to random grid points at once.
    move_size : float, optional
        The noise's standard deviation, or the half-width of the box around the current value.
        By default it is random, around a size that adapts to each parameter's acceptance rate.
    reach : float, optional
        With adaptive moves, the standard deviation around its start of a parameter that does not
        affect the loss. By default 10 for a network and 2.5 for a mixture.
    grid : float
        The grid's spacing. The initial parameters are rounded to the grid.
    box : float, optional
        Draw grid points from [−box, box] instead of around the current value.
    schedule : {"calibrated", "logarithmic"}
        Cool geometrically from a temperature measured on trial sweeps, or set
        T = ridge / ln(level + 1).
    temperature, final_temperature : float, optional
        The first and last temperature of the calibrated schedule; by default measured. The
        logarithmic schedule stops once it is colder than `final_temperature`.
    level_sweeps, level_acceptances, level_rejections : int
        The temperature falls after this many sweeps, accepted moves or rejected moves.
    levels : int, optional
        Stop after this many levels.
    gradient_rate : float, optional
        The size of the gradient step; 0 for none. By default it adapts. The error rate has no
        gradient, so the step uses that of `cross_entropy`, or of `squared` if a rate is given.
    keep : {"best", "last"}
        The state that the model ends in. The best is never worse than the start.
    optima : int
        For how many of the best local optima the parameters are stored. All losses are stored.

    The other settings are those of `Trainer`.

    Examples
    --------
    >>> Annealing(steps=5000, schedule="logarithmic").spec()
    'annealing:steps=5000,schedule=logarithmic'
    """

    name = "annealing"
    default_loss = "error_rate"
    can_overshoot = False

    moves: str = setting("gaussian", "The kind of move", choices=("gaussian", "grid", "jump"))
    move_size: float | None = setting(None, "Size of a move; adapts if empty", float, low=POSITIVE)
    reach: float | None = setting(None, "How far unused parameters may drift", float, low=POSITIVE)
    grid: float = setting(0.1, "Spacing of the grid", low=POSITIVE)
    box: float | None = setting(None, "Bound on grid points", float, low=POSITIVE)
    schedule: str = setting(
        "calibrated", "The cooling schedule", choices=("calibrated", "logarithmic")
    )
    ridge: float = setting(1.0, "Scale of the logarithmic schedule", low=POSITIVE)
    temperature: float | None = setting(
        None, "First temperature; measured if empty", float, low=POSITIVE
    )
    final_temperature: float | None = setting(None, "Last temperature", float, low=POSITIVE)
    level_sweeps: int = setting(5, "Most sweeps at one temperature", low=1)
    level_acceptances: int | None = setting(None, "Most acceptances in a level", int, low=1)
    level_rejections: int | None = setting(None, "Most rejections in a level", int, low=1)
    levels: int | None = setting(None, "The last temperature level", int, low=1)
    gradient_rate: float | None = setting(None, "Gradient step size; adapts if empty", float)
    keep: str = setting("best", "The state to end in", choices=("best", "last"))
    optima: int = setting(10, "How many local optima to store", low=1)

    def run(self, objective: Objective, parameters: np.ndarray, state: State) -> Steps:
        """Move `parameters` in place, yielding loss, temperature and acceptance each sweep."""
        if self.steps:
            parameters[objective.free] = self.snapped(parameters[objective.free])
        walk = _Walk(self, objective, parameters, state["rng"])
        record = state["optima"] = walk.record
        yield record.last_cost, {}
        if not (self.steps and objective.free.any()):
            return "converged" if self.steps else "steps"
        temperature_at = self._schedule(walk)
        move = walk.jump if self.moves == "jump" else walk.sweep
        level, sweeps, accepted, rejected = 1, 0, 0, 0
        for step in range(1, self.steps + 1):
            if sweeps == 0:
                temperature = temperature_at(step, level)
                walk.gradient_step(temperature)
            kept, tried = move(temperature)
            sweeps, accepted, rejected = sweeps + 1, accepted + kept, rejected + tried - kept
            if (
                sweeps >= self.level_sweeps
                or accepted >= (self.level_acceptances or math.inf)
                or rejected >= (self.level_rejections or math.inf)
            ):
                level, sweeps, accepted, rejected = level + 1, 0, 0, 0
            cooled = level > (self.levels or math.inf) or (
                self.schedule == "logarithmic"
                and temperature_at(step, level) < (self.final_temperature or 0)
            )
            cost = record.last_cost
            if (cooled or step == self.steps) and self.keep == "best":
                parameters[:], cost = record.best, record.best_cost
            yield cost, {"temperature": temperature, "acceptance": kept / tried}
            if cooled:
                return "cooled"
        return "steps"

    def snapped(self, values: np.ndarray) -> np.ndarray:
        """Return the nearest values that the moves can reach."""
        if self.moves == "gaussian":
            return values
        cells = np.round(values / self.grid)
        return (np.clip(cells, -self.box_cells, self.box_cells) if self.box else cells) * self.grid

    @property
    def box_cells(self) -> int:
        """The number of grid points in the box on either side of zero."""
        return int((self.box or 0) / self.grid + 1e-9)

    def _schedule(self, walk: "_Walk") -> Callable[[int, int], float]:
        """Return the temperature as a function of the step and the level, both from 1."""
        if self.schedule == "logarithmic":
            return lambda _, level: self.ridge / math.log(level + 1)
        half_row = 0.5 / walk.objective.rows.count
        hot = self.temperature or max(
            walk.initial_temperature(), half_row, self.final_temperature or 0
        )
        # The error rate changes by whole rows, so cooling below half a row gains nothing.
        cold = 0 if walk.objective.loss.has_gradient else min(half_row, hot / _LEAST_COOLING)
        ratio = (self.final_temperature or max(cold, hot / _MOST_COOLING)) / hot
        last_step = max(self.steps - self.level_sweeps, 1)
        last_level = max((self.levels or math.inf) - 1, 1)
        return lambda step, level: (
            hot * ratio ** min(max((step - 1) / last_step, (level - 1) / last_level), 1)
        )


class _Walk:
    """The state of one annealing run. `sweep` and `jump` return (moves accepted, moves tried)."""

    def __init__(
        self,
        settings: Annealing,
        objective: Objective,
        parameters: np.ndarray,
        rng: np.random.Generator,
    ) -> None:
        self.settings, self.objective, self.rng = settings, objective, rng
        self.smooth = objective
        if not objective.loss.has_gradient:
            # The published method uses the squared loss at a fixed rate. Cross-entropy does better,
            # because its gradient does not vanish on rows that are badly wrong.
            surrogate = Loss("squared" if settings.gradient_rate else "cross_entropy")
            self.smooth = replace(objective, loss=surrogate)
        self.parameters, self.indices = parameters, objective.sweep_order()
        self.start, self.sweeps = parameters[self.indices], 0
        self.sizes = np.full(len(self.indices), _FIRST_SIZE)
        self.rate, self.reach = _FIRST_RATE, settings.reach or objective.reach
        self.record = OptimaRecord.starting_at(
            parameters, objective.value(parameters), settings.optima
        )

    def initial_temperature(self) -> float:
        """Estimate a temperature just high enough to leave the start, from a few greedy sweeps."""
        trial, slack = self.parameters.copy(), np.zeros(len(self.indices))
        rises = np.concatenate(
            [
                self.objective.sweep(trial, self.indices, self._proposals(trial), slack)
                for _ in range(min(_TRIAL_SWEEPS, self.settings.steps))
            ]
        )
        rises = rises[np.isfinite(rises) & (rises > 0)]
        ridge = np.quantile(rises, 0.9) if len(rises) else math.inf
        # At temperature T each parameter adds about T / 2 to the loss, so a good start gets a lower
        # temperature than a random one. A likelihood has no natural zero, so a constant is used.
        likelihood = self.objective.loss.name == "likelihood"
        loss = _LIKELIHOOD_SPAN if likelihood else self.objective.value(trial)
        return float(min(ridge, _HEAT * loss / len(self.indices)))

    def sweep(self, temperature: float) -> tuple[int, int]:
        """Try a move of each parameter in turn."""
        values = self._proposals(self.parameters)
        # A rise of Δ is below T times an exponential variate with probability exp(−Δ / T).
        slack = self.rng.exponential(temperature, len(values))
        rises = self.objective.sweep(self.parameters, self.indices, values, slack, exact=False)
        kept = self.parameters[self.indices] == values
        rises, self.sweeps = rises[kept], self.sweeps + 1
        cost = round(self.record.last_cost + float(rises.sum()), 14)
        # Recomputed for a new best and periodically, so that rounding errors do not accumulate.
        if cost < self.record.best_cost or self.sweeps % _SWEEPS_PER_MEASUREMENT == 0:
            cost = self.objective.value(self.parameters)
        self.record.follow_moves(self.indices[kept], values[kept], rises, cost)
        self._adapt(kept)
        return int(np.count_nonzero(kept)), len(kept)

    def jump(self, temperature: float) -> tuple[int, int]:
        """Try a move of all parameters at once."""
        kept = self._try_state(self._proposals(self.parameters), temperature)
        self._adapt(kept)
        return int(kept), 1

    def gradient_step(self, temperature: float) -> None:
        """Try a step against the gradient."""
        given = self.settings.gradient_rate
        if given == 0:
            return
        gradient = self.smooth.value_and_gradient(self.parameters)[1][self.indices]
        # The adapted move sizes also serve as per-parameter learning rates.
        step = (given or self.rate * self.sizes) * gradient
        # Clipped, because where the error rate is flat even a huge step would be accepted.
        values = self.parameters[self.indices] - step / max(abs(step).max() / _LARGEST_SIZE, 1)
        kept = self._try_state(self.settings.snapped(values), temperature)
        self.rate = min(self.rate * (1.5 if kept else 0.7), _LARGEST_RATE)

    def _proposals(self, state: np.ndarray) -> np.ndarray:
        settings, rng, count = self.settings, self.rng, len(self.indices)
        if settings.moves != "gaussian" and settings.box:
            return rng.integers(-settings.box_cells, settings.box_cells + 1, count) * settings.grid
        centers, sizes = state[self.indices], settings.move_size
        if sizes is None:
            # Mostly small moves, with an occasional large one to escape a local optimum.
            sizes = np.minimum(self.sizes * rng.lognormal(0, _SIZE_SPREAD, count), self.reach)
            # A parameter that hardly matters would drift until its unit is saturated and useless.
            # Shrinking toward its start keeps its standard deviation at `reach`.
            centers = self.start + (centers - self.start) * np.sqrt(1 - (sizes / self.reach) ** 2)
        if settings.moves == "gaussian":
            return centers + sizes * rng.standard_normal(count)
        draws = rng.uniform(-1, 1, count) * np.maximum(np.floor(sizes / settings.grid + 1e-9), 1)
        return settings.snapped(centers + np.copysign(np.ceil(abs(draws)), draws) * settings.grid)

    def _adapt(self, kept: np.ndarray | bool) -> None:
        self.sizes *= np.exp(0.1 * (kept - _WANTED_ACCEPTANCE))
        self.sizes = np.minimum(np.maximum(self.sizes, _SMALLEST_SIZE), _LARGEST_SIZE)

    def _try_state(self, values: np.ndarray, temperature: float) -> bool:
        state = self.parameters.copy()
        state[self.indices] = values
        cost = self.objective.value(state) if np.isfinite(values).all() else math.inf
        kept = cost - self.record.last_cost <= self.rng.exponential(temperature)
        if kept:
            self.parameters[:] = state
            self.record.follow_jump(state, cost)
        return kept
