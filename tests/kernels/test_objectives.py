"""Both families' losses against plain NumPy and SciPy; gradients and sweeps against the losses."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.special import expit, logsumexp, softmax
from scipy.stats import multivariate_normal

from demarcate.data.packed_rows import PackedRows
from demarcate.kernels.threads import ThreadPool
from demarcate.models.losses import Loss
from demarcate.models.mixture import Mixture
from demarcate.models.mixture_objective import MixtureObjective, Shrinkage
from demarcate.models.network import Network, NetworkObjective
from demarcate.models.objective import Penalty

ACTIVATIONS = {
    "relu": lambda z: np.maximum(z, 0),
    "tanh": np.tanh,
    "sigmoid": expit,
    "silu": lambda z: z * expit(z),
}
DISCRIMINATIVE = ["cross_entropy", "squared", "mce", "error_rate"]
SLOPE = 0.7


def plain_loss(name, scores, labels, weights, gain):
    own = np.arange(scores.shape[1]) == labels[:, None]
    mine = np.where(labels < 0, logsumexp(scores, axis=1), (scores * own).sum(axis=1))
    each = {
        "likelihood": -mine,
        "cross_entropy": logsumexp(scores, axis=1) - mine,
        "squared": 2 * ((softmax(gain * scores, axis=1) - own) ** 2).sum(axis=1),
        "mce": (1 - np.tanh(SLOPE * (mine - logsumexp(scores, b=~own, axis=1)))) / 2,
        "error_rate": scores.argmax(axis=1) != labels,
    }[name]
    return np.average(each, weights=weights)


def random_rows(rng, count, features, classes, unlabelled=False):
    labels = np.sort(rng.integers(-1 if unlabelled else 0, classes, count))
    return rng.normal(size=(count, features)), labels, rng.uniform(0.5, 2, count)


def network_case(sizes, activation, loss, dtype=np.float64, count=603):
    rng, network = np.random.default_rng(0), Network(sizes, activation)
    X, labels, weights = random_rows(rng, count, sizes[0], network.classes)
    parameters = rng.normal(size=network.size) / 2
    penalty = Penalty(rng.uniform(0, 0.01, network.size), rng.normal(size=network.size))
    scores = X
    for number, (matrix, biases) in enumerate(network.layers(parameters)):
        scores = (ACTIVATIONS[activation](scores) if number else scores) @ matrix + biases
    if sizes[-1] == 1:
        scores = np.column_stack([np.zeros(count), scores])
    expected = plain_loss(loss, scores, labels, weights, gain=2)
    if loss != "error_rate":
        expected += (penalty.decay * (parameters - penalty.anchor) ** 2).sum() / 2
    rows, free = PackedRows.pack(X, labels, weights, dtype=dtype), np.ones(network.size, bool)
    objective = NetworkObjective(rows, Loss(loss, SLOPE), penalty, free, network)
    return objective, parameters, scores, expected


def mixture_case(features, classes, full, loss, count=603):
    rng = np.random.default_rng(1)
    members = np.vstack(
        [np.eye(classes, dtype=bool), np.eye(classes, dtype=bool)[1:], [True] * classes]
    )
    mixture = Mixture(members, full, np.full(features, 1e-9))
    means, roots = (
        rng.normal(size=(len(members), features)),
        rng.normal(size=(len(members) + 1, features, 9)),
    )
    *covariances, target = roots @ roots.swapaxes(1, 2) / 9 * (1 if full else np.eye(features))
    weights = members * rng.uniform(1, 2, members.shape)
    weights, priors = weights / weights.sum(axis=0), rng.dirichlet(np.full(classes, 5))
    X, labels, row_weights = random_rows(rng, count, features, classes, loss == "likelihood")
    densities = np.column_stack(
        [multivariate_normal(m, c).pdf(X) for m, c in zip(means, covariances, strict=True)]
    )
    scores = np.log(densities @ weights * priors)
    expected = plain_loss(loss, scores, labels, row_weights, gain=1)
    for covariance, copies in zip(covariances, members.sum(axis=1), strict=True):
        ratio = np.linalg.solve(covariance, target)
        divergence = (np.trace(ratio) - features - np.linalg.slogdet(ratio)[1]) / 2
        expected += (loss != "error_rate") * 3 * copies * divergence / row_weights.sum()
    free, rows = np.ones(mixture.size, bool), PackedRows.pack(X, labels, row_weights)
    penalty, shrinkage = Penalty.none(mixture.size), Shrinkage(target, 3)
    objective = MixtureObjective(rows, Loss(loss, SLOPE), penalty, free, mixture, shrinkage)
    return objective, mixture.pack(means, np.array(covariances), weights, priors), scores, expected


def check_gradient(objective, parameters):
    value, gradient = objective.value_and_gradient(parameters)
    assert value == pytest.approx(objective.value(parameters), rel=1e-12)
    steps = 1e-6 * np.eye(len(parameters))
    slopes = [objective.value(parameters + s) - objective.value(parameters - s) for s in steps]
    np.testing.assert_allclose(gradient, np.array(slopes) / 2e-6, atol=2e-7)


def check_sweep(objective, parameters):
    rng = np.random.default_rng(2)
    indices = rng.permutation(len(parameters))
    values = parameters[indices] + rng.normal(size=len(indices)) / 3
    slack, state = rng.normal(0, 0.001, len(indices)), parameters.copy()
    rises = objective.sweep(parameters, indices, values, slack)
    for index, value, rise, allowed in zip(indices, values, rises, slack, strict=True):
        moved = np.where(np.arange(len(state)) == index, value, state)
        assert rise == pytest.approx(objective.value(moved) - objective.value(state), abs=1e-10)
        state = moved if rise <= allowed else state
    np.testing.assert_array_equal(parameters, state)
    assert 0 < (rises <= slack).sum() < len(rises)


def check_all(objective, parameters, expected):
    assert objective.value(parameters) == pytest.approx(expected, rel=1e-10)
    if objective.loss.has_gradient:
        check_gradient(objective, parameters)
    check_sweep(objective, parameters)


@pytest.mark.parametrize("loss", DISCRIMINATIVE)
@pytest.mark.parametrize(
    ("sizes", "activation"),
    [
        ((3, 1), "tanh"),
        ((1, 4), "tanh"),
        ((2, 9, 1), "tanh"),
        ((3, 8, 11, 3), "relu"),
        ((2, 5, 3, 4, 9), "silu"),
        ((4, 1, 6, 1), "sigmoid"),
    ],
)
def test_network(sizes, activation, loss):
    objective, parameters, scores, expected = network_case(sizes, activation, loss)
    np.testing.assert_allclose(
        objective.network.scores(parameters, objective.rows), scores, atol=1e-12
    )
    single = network_case(sizes, activation, loss, np.float32)[0]
    assert single.value(parameters) == pytest.approx(expected, rel=1e-5)
    if objective.loss.has_gradient:
        gradients = [each.value_and_gradient(parameters)[1] for each in (single, objective)]
        np.testing.assert_allclose(*gradients, atol=1e-5)
    check_all(objective, parameters, expected)


@pytest.mark.parametrize("loss", [*DISCRIMINATIVE, "likelihood"])
@pytest.mark.parametrize(
    ("features", "classes", "full"),
    [(1, 2, True), (2, 2, False), (3, 3, True), (4, 2, True), (3, 4, False)],
)
def test_mixture(features, classes, full, loss):
    objective, parameters, scores, expected = mixture_case(features, classes, full, loss)
    np.testing.assert_allclose(
        objective.mixture.scores(parameters, objective.rows), scores, atol=1e-10
    )
    check_all(objective, parameters, expected)


@pytest.mark.parametrize("sizes", [(2, 5, 1), (2, 3, 3, 3)])
def test_giving_up_on_a_move_changes_no_decision(sizes):
    hasty, parameters, scores, _ = network_case(sizes, "tanh", "error_rate", count=3001)
    X, _, weights = hasty.rows.unpack(np.arange(len(scores)))
    hasty = replace(hasty, rows=PackedRows.pack(X, scores.argmax(axis=1), weights))
    rng, indices, savings = np.random.default_rng(3), np.arange(len(parameters)), []
    # Enough sweeps for the rows to be sorted by margin.
    for _ in range(70):
        values = parameters + rng.normal(size=len(indices)) / 5
        slack, expected = rng.exponential(0.002, len(indices)), parameters.copy()
        rises = replace(hasty).sweep(expected, indices, values, slack)
        bounds = hasty.sweep(parameters, indices, values, slack, exact=False)
        np.testing.assert_array_equal(parameters, expected)
        np.testing.assert_allclose(bounds[rises <= slack], rises[rises <= slack], atol=1e-12)
        savings.append(rises - bounds)
    assert np.min(savings) > -1e-12 and np.max(savings) > 0.01


def test_squared_loss_of_two_classes_is_that_of_a_tanh_output():
    objective, parameters, scores, _ = network_case((2, 5, 1), "tanh", "squared")
    _, labels, weights = objective.rows.unpack(np.arange(len(scores)))
    expected = np.average((np.tanh(scores[:, 1]) - (2 * labels - 1)) ** 2, weights=weights)
    bare = replace(objective, penalty=Penalty.none(len(parameters)))
    assert bare.value(parameters) == pytest.approx(expected)


@pytest.mark.parametrize(
    "case",
    [
        lambda: network_case((3, 32, 32, 3), "tanh", "cross_entropy", np.float32, count=70_001),
        lambda: mixture_case(4, 3, True, "likelihood", count=70_001),
    ],
)
def test_many_chunks_give_the_same_bits_on_any_number_of_threads(case):
    objective, parameters, _, expected = case()
    value, gradient = objective.value_and_gradient(parameters)
    assert value == pytest.approx(expected, rel=1e-5)
    for threads in (2, 5):
        with ThreadPool(threads) as pool:
            threaded = replace(objective, pool=pool).value_and_gradient(parameters)
        assert threaded[0] == value
        np.testing.assert_array_equal(threaded[1], gradient)
