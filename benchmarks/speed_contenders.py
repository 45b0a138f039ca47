"""The same work, written for demarcate and for each peer.

A contender takes a precision and returns a function that does the work once. Its first call,
which compiles, is not timed. Training functions take an optional start and return the final loss.
"""

import warnings
from dataclasses import dataclass
from functools import partial
from itertools import pairwise

import numpy as np

from demarcate import MixtureClassifier, NetworkClassifier, Weights
from demarcate.datasets import hard2d, spirals
from demarcate.trainers import EM, Adam, Annealing, GradientDescent

STEPS = 1000
EM_STEPS = 20
GAUSSIANS = 9


@dataclass(frozen=True)
class Training:
    """Full-batch training: Adam on cross-entropy for ReLU, descent on squared error for tanh."""

    hidden: tuple
    activation: str
    rate: float

    @property
    def uses_adam(self):
        return self.activation == "relu"

    def data(self, dtype):
        X, y = spirals() if self.uses_adam else hard2d()
        return ((X - X.mean(axis=0)) / X.std(axis=0)).astype(dtype), (y > 0).astype(int)

    def start(self, dtype):
        rng, shapes = np.random.default_rng(0), pairwise((2, *self.hidden, 1))
        return [
            [(rng.normal(size=shape) / shape[0] ** 0.5).astype(dtype) for shape in (s, s[1:])]
            for s in shapes
        ]

    @property
    def operations(self):
        """Floating-point operations in the matrix products of all steps."""
        products = [a * b for a, b in pairwise((2, *self.hidden, 1))]
        return 2 * (3 * sum(products) - products[0]) * len(self.data(float)[0]) * STEPS


ADAM = Training((32, 64, 32), "relu", 0.001)
DESCENT = Training((24,), "tanh", 0.1)


def our_training(work, dtype, steps=STEPS):
    X, y = work.data(np.float64)
    trainer = Adam(steps=steps, learning_rate=work.rate)
    if not work.uses_adam:
        trainer = GradientDescent(steps=steps, learning_rate=work.rate, loss="squared")

    def run(start=None):
        given = {"init": Weights(*zip(*start, strict=True)), "l2": 0} if start else {}
        model = NetworkClassifier(work.hidden, work.activation, trainer=trainer, **given)
        return model.set_params(random_state=0).fit(X, y).history_["loss"][-1]

    return run


def jax_training(work, dtype, steps=STEPS):
    import jax
    import optax

    X, y = (jax.numpy.asarray(array, dtype) for array in work.data(dtype))
    optimiser = optax.adam(work.rate) if work.uses_adam else optax.sgd(work.rate)

    def loss(layers, X, y):
        for weights, biases in layers[:-1]:
            X = getattr(jax.nn, work.activation)(X @ weights + biases)
        logits = (X @ layers[-1][0] + layers[-1][1])[:, 0]
        if work.uses_adam:
            return optax.sigmoid_binary_cross_entropy(logits, y).mean()
        return ((jax.nn.tanh(logits) - (2 * y - 1)) ** 2).mean()

    @jax.jit
    def train(layers, X, y):
        def step(carry, _):
            updates, state = optimiser.update(jax.grad(loss)(carry[0], X, y), carry[1])
            return (optax.apply_updates(carry[0], updates), state), None

        (layers, _), _ = jax.lax.scan(step, (layers, optimiser.init(layers)), length=steps)
        return loss(layers, X, y)

    ready = jax.device_put(work.start(dtype))
    return lambda start=None: float(train(start or ready, X, y))


def torch_training(work, dtype, steps=STEPS):
    import torch

    X, y = (torch.as_tensor(array.astype(dtype)) for array in work.data(dtype))

    def loss(layers):
        signal = X
        for weights, biases in layers[:-1]:
            signal = getattr(torch, work.activation)(torch.addmm(biases, signal, weights))
        logits = torch.addmm(layers[-1][1], signal, layers[-1][0])[:, 0]
        if work.uses_adam:
            return torch.nn.functional.binary_cross_entropy_with_logits(logits, y)
        return ((logits.tanh() - (2 * y - 1)) ** 2).mean()

    ready = work.start(dtype)

    def run(start=None):
        layers = [[torch.tensor(a, requires_grad=True) for a in layer] for layer in start or ready]
        kind = torch.optim.Adam if work.uses_adam else torch.optim.SGD
        optimiser = kind([a for layer in layers for a in layer], work.rate, fused=True)
        for _ in range(steps):
            optimiser.zero_grad()
            loss(layers).backward()
            optimiser.step()
        return loss(layers).item()

    return run


def _perceptron(work, dtype, steps):
    from sklearn.neural_network import MLPClassifier

    warnings.simplefilter("ignore")
    X, y = work.data(dtype)
    settings = {"batch_size": len(X), "shuffle": False, "n_iter_no_change": steps, "alpha": 0}
    model = MLPClassifier(work.hidden, max_iter=steps, learning_rate_init=work.rate, **settings)
    return model.set_params(random_state=0), X, y


def sklearn_training(work, dtype):
    model, X, y = _perceptron(work, dtype, STEPS)
    return lambda: model.fit(X, y).loss_


def our_em(covariance, dtype):
    X, y = hard2d(200_000)
    trainer = EM(steps=EM_STEPS, tol=0)
    return partial(
        MixtureClassifier(GAUSSIANS, covariance, trainer=trainer, random_state=0).fit, X, y
    )


def sklearn_em(covariance, dtype):
    from sklearn.mixture import GaussianMixture

    warnings.simplefilter("ignore")
    X, y = hard2d(200_000)
    classes = [X[y == label].astype(dtype) for label in (-1, 1)]
    model = GaussianMixture(GAUSSIANS, max_iter=EM_STEPS, tol=0, random_state=0)
    model.set_params(covariance_type=covariance[:4], init_params="random_from_data")
    return lambda: [model.fit(rows) for rows in classes]


# The slow contender makes fewer moves, and its time is scaled up to the same number.
OUR_SWEEPS, NUMPY_SWEEPS = 1000, 10


def our_annealing(dtype):
    model = NetworkClassifier((24,), trainer=Annealing(steps=OUR_SWEEPS), random_state=0)
    return partial(model.fit, *hard2d())


def numpy_annealing(dtype):
    (X, y), rng = DESCENT.data(dtype), np.random.default_rng(0)
    parameters = rng.normal(size=97).astype(dtype)
    first, biases, second = parameters[:48].reshape(2, 24), parameters[48:72], parameters[72:96]

    def error():
        return np.mean((np.tanh(X @ first + biases) @ second + parameters[96] > 0) != y)

    def run():
        current = error()
        for index in np.tile(np.arange(97), NUMPY_SWEEPS):
            before = parameters[index]
            parameters[index] += rng.normal(0, 0.5)
            if (trial := error()) - current <= 0.001 * rng.exponential():
                current = trial
            else:
                parameters[index] = before

    return run


def _queries(dtype):
    return np.random.default_rng(0).normal(size=(1_000_000, 2)).astype(dtype)


def our_prediction(dtype):
    peer, X, y = _perceptron(ADAM, np.float64, 50)
    start = Weights(peer.fit(X, y).coefs_, peer.intercepts_)
    model = NetworkClassifier(activation="relu", init=start, trainer=[]).fit(X, y)
    return partial(model.predict_proba, _queries(np.float64))


def sklearn_prediction(dtype):
    peer, X, y = _perceptron(ADAM, dtype, 50)
    return partial(peer.fit(X, y).predict_proba, _queries(dtype))


def matrix_product(dtype):
    """A product large enough for BLAS to reach the machine's peak rate: 2 · 2000³ operations."""
    square = np.random.default_rng(0).normal(size=(2000, 2000)).astype(dtype)
    return partial(np.matmul, square, square)
