"""Simulated annealing."""

import math
from dataclasses import dataclass, replace

import numpy as np

from demarcate.losses import Loss
from demarcate.objective import Objective
from demarcate.trainers.base import POSITIVE, State, Steps, Trainer, setting
from demarcate.trainers.optima import OptimaRecord

_FIRST_MOVE_SIZE = 0.5
_LARGEST_MOVE_SIZE = 2.0
_WANTED_ACCEPTANCE = 0.3
_HEAT = 0.5
_COOLING = 40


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
        Add Gaussian noise to one parameter; move one to a point of a grid, drawn uniformly from
        a box; or move all of them so at once, which is blind search.
    move_size : float, optional
        The noise's standard deviation, or the half-width of the box around the current value.
        By default each parameter's adapts to how often its moves are kept.
    grid : float
        The grid's spacing.
    box : float, optional
        Draw grid points from [−box, box] instead of around the current value.
    schedule : {"calibrated", "logarithmic"}
        Cool geometrically from a temperature measured on trial moves, or set
        T = ridge / ln(level + 1).
    temperature, final_temperature : float, optional
        The ends of the calibrated schedule, if they are not to be measured. The logarithmic
        schedule stops once it is colder than `final_temperature`.
    level_sweeps, level_acceptances, level_rejections : int
        A level ends with the sweep that reaches any of these caps.
    levels : int, optional
        Stop after this many levels.
    gradient_rate : float
        The size of the gradient step; 0 for none. For the error rate it follows `squared`.
    keep : {"best", "last"}
        The state that the model ends in.
    optima : int
        How many of the best local optima keep their state. Every cost is kept.

    The other settings are those of `Trainer`.

    Examples
    --------
    >>> Annealing(steps=5000, schedule="logarithmic").spec()
    'annealing:steps=5000,schedule=logarithmic'
    """

    name = "annealing"
    default_loss = "error_rate"
    descends = False

    moves: str = setting("gaussian", "The kind of move", choices=("gaussian", "grid", "jump"))
    move_size: float | None = setting(None, "Size of a move; adapts if empty", float, low=POSITIVE)
    grid: float = setting(0.1, "Spacing of the grid", low=POSITIVE)
    box: float | None = setting(None, "Bound on grid points", float, low=POSITIVE)
    schedule: str = setting("calibrated", "How it cools", choices=("calibrated", "logarithmic"))
    ridge: float = setting(1.0, "Scale of the logarithmic schedule", low=POSITIVE)
    temperature: float | None = setting(
        None, "At the start; measured if empty", float, low=POSITIVE
    )
    final_temperature: float | None = setting(None, "At the end", float, low=POSITIVE)
    level_sweeps: int = setting(5, "Most sweeps at one temperature", low=1)
    level_acceptances: int | None = setting(None, "Most acceptances in a level", int, low=1)
    level_rejections: int | None = setting(None, "Most rejections in a level", int, low=1)
    levels: int | None = setting(None, "The last temperature level", int, low=1)
    gradient_rate: float = setting(0.1, "Size of each level's gradient step")
    keep: str = setting("best", "The state to end in", choices=("best", "last"))
    optima: int = setting(10, "Local optima whose state is kept", low=1)

    def run(self, objective: Objective, parameters: np.ndarray, state: State) -> Steps:
        """Move `parameters` in place, yielding loss, temperature and acceptance each sweep."""
        if self.moves != "gaussian" and self.steps:
            parameters[objective.free] = self._snapped(parameters[objective.free])
        walk = _Walk(self, objective, parameters, state["rng"])
        record = state["optima"] = walk.record
        yield record.last_cost, {}
        if not objective.free.any():
            return "converged"
        hot = self.temperature or (walk.typical_rise() * _HEAT)
        cold = self.final_temperature or hot / _COOLING
        level, sweeps, accepted, rejected = 1, 0, 0, 0
        for step in range(1, self.steps + 1):
            if sweeps == 0:
                done = max((step - 1) / self.steps, (level - 1) / (self.levels or math.inf))
                temperature = hot * (cold / hot) ** done
                if self.schedule == "logarithmic":
                    temperature = self.ridge / math.log(level + 1)
                walk.gradient_step(temperature)
            kept = walk.jump(temperature) if self.moves == "jump" else walk.sweep(temperature)
            sweeps, accepted, rejected = sweeps + 1, accepted + kept.sum(), rejected + (~kept).sum()
            if (
                sweeps >= self.level_sweeps
                or accepted >= (self.level_acceptances or math.inf)
                or rejected >= (self.level_rejections or math.inf)
            ):
                level, sweeps, accepted, rejected = level + 1, 0, 0, 0
            cooled = level > (self.levels or math.inf) or (
                self.schedule == "logarithmic"
                and self.ridge / math.log(level + 1) < (self.final_temperature or 0)
            )
            cost = record.last_cost
            if (cooled or step == self.steps) and self.keep == "best":
                parameters[:], cost = record.best, record.best_cost
            yield cost, {"temperature": temperature, "acceptance": float(kept.mean())}
            if cooled:
                return "cooled"
        return "steps"

    def _snapped(self, values: np.ndarray) -> np.ndarray:
        return values if self.moves == "gaussian" else np.round(values / self.grid) * self.grid


class _Walk:
    """The moves of one run of annealing."""

    def __init__(
        self,
        settings: Annealing,
        objective: Objective,
        parameters: np.ndarray,
        rng: np.random.Generator,
    ) -> None:
        self.settings, self.objective, self.parameters, self.rng = (
            settings,
            objective,
            parameters,
            rng,
        )
        self.smooth = (
            objective if objective.loss.has_gradient else replace(objective, loss=Loss("squared"))
        )
        self.indices = np.flatnonzero(objective.free)
        self.sizes = np.full(len(self.indices), settings.move_size or _FIRST_MOVE_SIZE)
        cost = objective.value(parameters)
        self.record = OptimaRecord(
            settings.optima, parameters.copy(), cost, parameters.copy(), cost
        )

    def _proposals(self) -> np.ndarray:
        settings, current = self.settings, self.parameters[self.indices]
        if settings.moves == "gaussian":
            return current + self.sizes * self.rng.standard_normal(len(current))
        if settings.box:
            reach = int(settings.box / settings.grid + 1e-9)
            return self.rng.integers(-reach, reach + 1, len(current)) * settings.grid
        cells = self.rng.integers(1, np.maximum(self.sizes / settings.grid, 1) + 1)
        signs = self.rng.choice([-1, 1], len(current))
        return settings._snapped(current + signs * cells * settings.grid)

    def typical_rise(self) -> float:
        """Return the mean change of the loss over a sweep of moves that are all undone."""
        never = np.full(len(self.indices), -np.inf)
        rises = self.objective.sweep(self.parameters, self.indices, self._proposals(), never)
        changes = np.abs(rises[np.isfinite(rises) & (rises != 0)])
        return float(np.median(changes)) if len(changes) else 1 / self.objective.rows.count

    def sweep(self, temperature: float) -> np.ndarray:
        """Try a move of each parameter, and tell which were kept."""
        values = self._proposals()
        # A rise of Δ is below T times an exponential variate with probability exp(−Δ / T).
        slack = temperature * self.rng.standard_exponential(len(values))
        rises = self.objective.sweep(self.parameters, self.indices, values, slack)
        kept = self.parameters[self.indices] == values
        self.record.follow_moves(self.indices[kept], values[kept], rises[kept])
        if self.settings.move_size is None:
            grown = self.sizes * np.exp(0.1 * (kept - _WANTED_ACCEPTANCE))
            self.sizes = np.clip(grown, 1e-6, _LARGEST_MOVE_SIZE)
        return kept

    def jump(self, temperature: float) -> np.ndarray:
        """Try a move of all parameters at once, and tell whether it was kept."""
        return np.array([self._try_state(self._proposals(), temperature)])

    def gradient_step(self, temperature: float) -> None:
        """Try a step against the gradient."""
        if rate := self.settings.gradient_rate:
            stepped = self.parameters - rate * self.smooth.value_and_gradient(self.parameters)[1]
            self._try_state(self.settings._snapped(stepped[self.indices]), temperature)

    def _try_state(self, values: np.ndarray, temperature: float) -> bool:
        state = self.parameters.copy()
        state[self.indices] = values
        cost = self.objective.value(state)
        kept = cost - self.record.last_cost <= temperature * self.rng.standard_exponential()
        if kept:
            self.parameters[:] = state
            self.record.follow_jump(state, cost)
        return kept
