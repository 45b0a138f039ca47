"""The problem of fitting a network to rows."""

from functools import partial

import numpy as np

from demarcate.classifiers.training import Problem
from demarcate.models.network import Network, NetworkObjective
from demarcate.objective import Penalty
from demarcate.rows import Rows


def network_problem(network: Network, rows: Rows, l2: float) -> Problem:
    """Return the problem of fitting `network` with its weights, but not its biases, decayed."""
    penalty = Penalty.none(network.size)
    for weights, _ in network.layers(penalty.decay):
        weights[:] = l2
    objective = partial(NetworkObjective, network=network)
    return Problem(network, objective, rows, penalty, np.ones(network.size, bool))
