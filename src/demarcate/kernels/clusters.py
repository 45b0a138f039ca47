"""k-means, to initialise mixtures.

`columns` is (features, rows), so that loops over rows vectorise. `scratch` is (3, rows).
"""

import numpy as np

from demarcate.kernels.compilation import kernel, routine


@routine
def _distances(columns: np.ndarray, centre: np.ndarray, result: np.ndarray) -> None:
    for row in range(len(result)):
        result[row] = 0.0
    for i in range(len(columns)):
        for row in range(len(result)):
            offset = columns[i, row] - centre[i]
            result[row] += offset * offset


@kernel
def seed_centres(
    columns: np.ndarray,
    weights: np.ndarray,
    uniforms: np.ndarray,
    centres: np.ndarray,
    scratch: np.ndarray,
) -> int:
    """Place centres on rows by greedy k-means++, and return how many distinct ones there were.

    `uniforms` (centres, draws) holds random numbers on [0, 1). Of each centre's draws, the one with
    the lowest inertia is kept.
    """
    closest, tried, best = scratch[0], scratch[1], scratch[2]
    rows = len(weights)
    for k in range(len(centres)):
        whole, lowest, chosen = 0.0, np.inf, 0
        for row in range(rows):
            whole += weights[row] * (closest[row] if k else 1.0)
        if not whole > 0:
            return k
        for draw in range(uniforms.shape[1]):
            left, pick = uniforms[k, draw] * whole, -1
            while left >= 0 and pick < rows - 1:
                pick += 1
                left -= weights[pick] * (closest[pick] if k else 1.0)
            for i in range(len(columns)):
                centres[k, i] = columns[i, pick]
            _distances(columns, centres[k], tried)
            cost = 0.0
            for row in range(rows):
                tried[row] = min(tried[row], closest[row]) if k else tried[row]
                cost += weights[row] * tried[row]
            if cost < lowest:
                lowest, chosen, best, tried = cost, pick, tried, best
        for i in range(len(columns)):
            centres[k, i] = columns[i, chosen]
        closest, best = best, closest
    return len(centres)


@kernel
def move_centres(
    columns: np.ndarray,
    weights: np.ndarray,
    steps: int,
    centres: np.ndarray,
    mass: np.ndarray,
    scatters: np.ndarray,
    scratch: np.ndarray,
) -> None:
    """Move each centre to the mean of the rows nearest to it, `steps` times.

    Each cluster's total weight goes to `mass`, and its scatter matrix is added to `scatters`.
    """
    closest, tried, nearest = scratch[0], scratch[1], scratch[2]
    features, rows = columns.shape
    for _ in range(steps):
        for k in range(len(centres)):
            _distances(columns, centres[k], tried)
            mass[k] = 0.0
            for row in range(rows):
                closer = (k == 0) | (tried[row] < closest[row])
                nearest[row] = k if closer else nearest[row]
                closest[row] = tried[row] if closer else closest[row]
        for row in range(rows):
            k = int(nearest[row])
            mass[k] += weights[row]
            fraction = weights[row] / mass[k]
            for i in range(features):
                centres[k, i] += fraction * (columns[i, row] - centres[k, i])
    for row in range(rows):
        k = int(nearest[row])
        for i in range(features):
            weighted = weights[row] * (columns[i, row] - centres[k, i])
            for j in range(features):
                scatters[k, i, j] += weighted * (columns[j, row] - centres[k, j])
