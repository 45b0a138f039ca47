from itertools import pairwise

import numpy as np
import pytest

from demarcate import MixtureClassifier, NetworkClassifier, RandomWeights
from demarcate.data.packed_rows import PackedRows
from demarcate.datasets import hard2d, sample
from demarcate.models.losses import Loss
from demarcate.models.objective import Objective, Penalty
from demarcate.trainers import EM, LBFGS, Annealing


class Landscape(Objective):
    """Any function of the parameters, evaluated afresh for each move. It notes what is kept."""

    def __init__(self, function, size):
        rows = PackedRows.pack(np.zeros((1, 1)), np.zeros(1))
        super().__init__(rows, Loss("squared"), Penalty.none(size), np.ones(size, bool))
        self.function, self.visited = function, []

    def _total(self, parameters, with_gradient):
        nudges = 1e-6 * np.eye(len(parameters))[: len(parameters) * with_gradient]
        slopes = [self.function(parameters + n) - self.function(parameters - n) for n in nudges]
        return self.function(parameters), np.array(slopes) / 2e-6

    def _try_moves(self, parameters, indices, values, slack, exact):
        rises = []
        for index, value, allowed in zip(indices, values, slack, strict=True):
            moved = parameters.copy()
            moved[index] = value
            rises.append(self.function(moved) - self.function(parameters))
            if rises[-1] <= allowed:
                parameters[:] = moved
                self.visited.append(moved)
        return np.array(rises)


def walk(objective, start, **settings):
    """Return the state after each step, the details of each, and the record."""
    parameters, state = np.array(start, float), {"rng": np.random.default_rng(0)}
    steps = Annealing(**settings).run(objective, parameters, state)
    states, details = zip(*((parameters.copy(), detail) for _, detail in steps), strict=True)
    return np.array(states), details[1:], state["optima"]


def terraces(parameters):
    return float(np.floor(3 * np.abs(parameters)).sum())


def bowl(parameters):
    return float(parameters @ parameters / 2)


def network(trainer, rows=400, hidden=(4,), **options):
    X, y = hard2d(rows)
    clf = NetworkClassifier(hidden, trainer=trainer, n_jobs=1, random_state=0, **options)
    return clf.fit(X, y), X, y


def at(temperature):
    return {"temperature": temperature, "final_temperature": temperature, "gradient_rate": 0}


@pytest.mark.parametrize("moves", ["gaussian", "grid", "jump"])
def test_the_record_matches_a_plain_reading_of_every_state(moves):
    landscape, start = Landscape(terraces, 3), np.ones(3)
    settings = {"steps": 400, "moves": moves, "move_size": 0.5, "optima": 4, "keep": "last"}
    states, _, record = walk(landscape, start, **settings, **at(1.0))
    visited = list(states) if moves == "jump" else [start, *landscape.visited]
    plateaus = [a for a, b in pairwise(visited) if terraces(a) != terraces(b)] + visited[-1:]
    costs = [terraces(state) for state in plateaus]
    turns = [n for n in range(1, len(costs) - 1) if costs[n - 1] > costs[n] < costs[n + 1]]
    assert len(turns) > 10
    assert record.costs == [costs[n] for n in turns]
    lowest = sorted(turns, key=costs.__getitem__)[:4]
    assert [cost for cost, _ in record.optima] == [costs[n] for n in lowest]
    np.testing.assert_array_equal([s for _, s in record.optima], [plateaus[n] for n in lowest])
    assert record.best_cost == terraces(record.best) == min(costs)
    assert record.last_cost == costs[-1]
    np.testing.assert_array_equal(record.last, states[-1])


@pytest.mark.parametrize("family", ["network", "mixture"])
def test_recorded_costs_are_the_error_rates_of_their_states(family):
    X, y = hard2d(400)
    clf = NetworkClassifier((4,), dtype="float64") if family == "network" else MixtureClassifier(2)
    record = clf.set_params(trainer=Annealing(steps=100), random_state=0).fit(X, y).optima_
    assert len(record.optima) == 10 < len(record.costs)
    ends = [(record.best_cost, record.best), (record.last_cost, record.last)]
    for cost, state in record.optima + ends:
        assert 1 - clf.with_parameters(state).score(X, y) == pytest.approx(cost)
    np.testing.assert_array_equal(clf.parameters_, record.best)


@pytest.mark.parametrize("moves", ["grid", "jump"])
def test_a_rise_is_kept_with_the_boltzmann_probability(moves):
    # Of the three grid points, the outer two cost 1 more than the middle one.
    settings = {"steps": 6000, "moves": moves, "grid": 1, "box": 1, "keep": "last"}
    states = walk(Landscape(lambda p: abs(p[0]), 1), [0], **settings, **at(0.8))[0][:, 0]
    leaving = np.mean(states[1:][states[:-1] == 0] != 0)
    assert leaving == pytest.approx(2 / 3 * np.exp(-1 / 0.8), abs=0.02)
    assert np.mean(states[1:][states[:-1] != 0] == 0) == pytest.approx(1 / 3, abs=0.03)


@pytest.mark.parametrize("move_size", [0.7, None])
def test_at_one_temperature_a_bowl_is_sampled_with_that_variance(move_size):
    settings = {"steps": 1500, "move_size": move_size, "keep": "last"}
    states = walk(Landscape(bowl, 8), np.zeros(8), **settings, **at(0.25))[0]
    assert states.var() == pytest.approx(0.25, rel=0.12)


def test_a_parameter_that_does_not_matter_stays_within_reach():
    states = walk(Landscape(lambda p: 0.0, 10), np.full(10, 500), reach=4, keep="last")[0]
    assert np.sqrt(np.mean((states - 500) ** 2)) == pytest.approx(4, rel=0.15)


def test_gradient_steps_cannot_run_away_where_the_error_rate_is_unnested():
    trainer = Annealing(steps=200, keep="last")
    clf = MixtureClassifier(2, trainer=trainer, random_state=0).fit(*sample("wine"))
    assert np.abs(clf.parameters_).max() < 100


def test_a_given_rate_takes_a_plain_gradient_step_at_each_level():
    settings = {"steps": 6, "level_sweeps": 2, "move_size": 1e-9, "gradient_rate": 0.25}
    states = walk(Landscape(bowl, 2), [4, -8], **settings)[0]
    np.testing.assert_allclose(states[1::2], np.outer(0.75 ** np.arange(1, 4), [4, -8]), rtol=1e-6)


@pytest.mark.parametrize(
    ("function", "cap", "sweeps"),
    [
        (lambda p: 0.0, {"level_sweeps": 3}, 3),
        (lambda p: 0.0, {"level_acceptances": 7}, 2),
        (lambda p: 0.0, {"level_rejections": 1}, 5),
        (lambda p: 1e9 * p.any(), {"level_rejections": 12}, 3),
        (lambda p: 1e9 * p.any(), {"level_acceptances": 1}, 5),
    ],
)
def test_a_level_ends_at_the_first_cap(function, cap, sweeps):
    settings = {"schedule": "logarithmic", "ridge": 2, "levels": 3, "gradient_rate": 0}
    details = walk(Landscape(function, 4), np.zeros(4), **settings, **cap)[1]
    expected = np.repeat(2 / np.log([2, 3, 4]), sweeps)
    np.testing.assert_allclose([detail["temperature"] for detail in details], expected)


def test_the_logarithmic_schedule_stops_at_its_lowest_temperature():
    clf = network(Annealing(schedule="logarithmic", final_temperature=0.5, level_sweeps=1))[0]
    assert (clf.n_iter_, clf.stop_reason_) == (6, "cooled")


@pytest.mark.parametrize("length", [{"steps": 15}, {"levels": 3}])
def test_the_calibrated_schedule_cools_geometrically_between_given_ends(length):
    clf = network(Annealing(temperature=0.1, final_temperature=0.001, **length))[0]
    np.testing.assert_allclose(clf.history_["temperature"], np.repeat([0.1, 0.01, 0.001], 5))


def test_the_published_schedule_never_cools_and_the_default_does():
    options = {"rows": 1000, "hidden": (24,), "init": RandomWeights(1.0), "scale": False}
    published = network(Annealing(schedule="logarithmic", move_size=0.3), **options)[0]
    calibrated = network(Annealing(), **options)[0]
    assert published.history_["acceptance"][-100:].mean() > 0.98
    assert calibrated.history_["acceptance"][-100:].mean() < 0.8
    assert calibrated.optima_.last_cost < 0.1 < published.optima_.best_cost


def test_the_default_learns_hard2d_from_a_random_start():
    clf = network(Annealing(steps=5000), rows=5000, hidden=(24,))[0]
    # The median over seeds is near 2%; one seed gets a margin, as rounding steers the walk.
    assert clf.score(*hard2d(20_000, seed=1)) > 0.96


@pytest.mark.parametrize("moves", ["grid", "jump"])
@pytest.mark.parametrize("box", [None, 1.1])
def test_grid_states_stay_on_the_grid_and_in_the_box(moves, box):
    settings = {"steps": 200, "moves": moves, "grid": 0.25, "box": box, "temperature": 1.0}
    states = walk(Landscape(lambda p: bowl(p - 3), 2), [0.3, -7], **settings)[0]
    np.testing.assert_array_equal(states % 0.25, 0)
    np.testing.assert_array_equal(states[-1], [1, 1] if box else [3, 3])
    assert np.abs(states).max() <= (box or np.inf)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("temperature", [None, 10.0])
def test_a_good_start_is_never_made_worse(seed, temperature):
    X, y = hard2d(300, seed)
    annealing = Annealing(steps=20, temperature=temperature)
    for clf, first in (NetworkClassifier((6,)), LBFGS(steps=60)), (MixtureClassifier(3), EM()):
        before = clf.set_params(trainer=first, random_state=seed).fit(X, y).score(X, y)
        assert clf.set_params(trainer=[first, annealing]).fit(X, y).score(X, y) >= before


def test_a_good_start_is_heated_less_than_a_random_one():
    heats = [
        np.nanmax(network([*first, Annealing(steps=5)], 3000, (16,))[0].history_["temperature"])
        for first in ([], [LBFGS(steps=400)])
    ]
    assert heats[1] < heats[0] / 3


def test_a_smooth_loss_ends_near_the_minimum_that_lbfgs_finds():
    X, y = sample("iris")
    losses = [
        NetworkClassifier((), trainer=trainer, l2=0.05, random_state=0).fit(X, y).history_["loss"]
        for trainer in (Annealing(loss="cross_entropy"), LBFGS())
    ]
    assert losses[0][-1] == pytest.approx(losses[1][-1], rel=0.01)


def test_frozen_parameters_stay_off_the_grid():
    start = network([])[0]
    moved = network(Annealing(steps=10, moves="grid", frozen=["biases"], keep="last"))[0]
    np.testing.assert_array_equal(moved.biases_[1], start.biases_[1])
    assert not np.array_equal(moved.weights_[1], start.weights_[1])
