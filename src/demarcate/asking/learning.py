"""The rows to learn from: each stands for many doubtful rows that have no label near them."""

import heapq
from typing import Any

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from demarcate.asking.questions import Questions, Request, guesses_of
from demarcate.data.answers import Answers
from demarcate.data.classes import UNLABELLED, Classes
from demarcate.data.fitting.screening import screened
from demarcate.data.fitting.step_fitting import StepFitter
from demarcate.data.inputs import Inputs
from demarcate.data.packed_rows import row_blocks
from demarcate.data.sampling import sample_rows, sampled
from demarcate.data.training_set import TrainingSet
from demarcate.models.member import two_largest
from demarcate.prediction.fitted_model import FittedModel
from demarcate.prediction.predictor import Predictor

_SCORED_ROWS, _CANDIDATES, _MOST_LABELS = 20_000, 1500, 2000
# The weight of a row that the model is sure of, since it may be of a class not yet seen.
_LEAST_WEIGHT = 0.1
_NEIGHBOURS = 15
_UNEXPLORED = "no label nearby"


def to_learn(request: Request, predictor: Predictor | None) -> Questions:
    """Choose the rows that bring doubtful rows nearest to a label (Wei, Iyer and Bilmes, 2015)."""
    labels, rng = request.labels()[1], request.rng
    inputs, table = _columns(request.X, predictor)
    has_values = ~np.isnan(table[:, inputs.used]).all(axis=1)
    pool = sampled(np.flatnonzero(has_values & (labels == UNLABELLED)), _SCORED_ROWS, rng)
    known = sampled(np.flatnonzero(has_values & (labels != UNLABELLED)), _MOST_LABELS, rng)
    if not len(pool):
        return Questions(pool, [], [])
    Z, labelled = np.split(_scaled(inputs, table[np.append(pool, known)]), [len(pool)])
    has_drifted = isinstance(predictor, FittedModel) and predictor.drifted(request.X)
    predictor = _informed(request, predictor, has_drifted)
    if predictor is None or not len(predictor.classes):
        chosen = _spread_out(Z, np.ones(len(Z)), labelled, request.n, rng)
        return Questions(pool[chosen], [None] * len(chosen), [_UNEXPLORED] * len(chosen))

    answers = predictor.answer(request.rows(pool))
    chances = _chances(answers, Z, len(predictor.classes))
    first, second = two_largest(chances)
    doubts = (1 - first + second) ** 2
    # After a drift, being sure says little, since even the adapted model may have classes swapped.
    weights = doubts + (1 if has_drifted else _LEAST_WEIGHT)
    chosen = _spread_out(Z, weights, labelled, request.n, rng)
    names = [*map(str, Classes(predictor.classes).tolist()), "no class"]
    reasons = []
    for row in chosen:
        a, b = np.argsort(-chances[row], stable=True)[:2]
        is_torn = doubts[row] > _LEAST_WEIGHT and second[row] > 0
        reason = f"doubtful: {names[a]} or {names[b]}" if is_torn else _UNEXPLORED
        reasons.append(f"drifted batch, {reason}" if has_drifted else reason)
    guesses = guesses_of(predictor.classes, answers.index[chosen])
    return Questions(pool[chosen], guesses, reasons, has_drifted)


def _columns(X: Any, predictor: Predictor | None) -> tuple[Inputs, np.ndarray]:
    """Return the inputs that a predictor takes, or that a fit would, and X as their numbers."""
    if isinstance(predictor, FittedModel):
        return predictor.inputs, predictor.select(X)
    drawn = predictor.axes_by_name if predictor else {}
    inputs, table = Inputs.with_axes(X, list(drawn.values()))
    if drawn:
        return inputs.without(j for j, x in enumerate(inputs.features) if x not in drawn), table
    return screened(inputs, TrainingSet.of(table, None), True, None)[0], table


def _scaled(inputs: Inputs, table: np.ndarray) -> np.ndarray:
    """Return rows as a network would get them, both with and without an arcsinh.

    Without it a long tail would get all the labels, and with it alone the largest cluster.
    """
    fitter = StepFitter(inputs, TrainingSet.of(table, None))
    return np.hstack([fitter.fit(for_network=True, arcsinh=x)(table) for x in (False, True)])


def _informed(request: Request, predictor: Predictor | None, has_drifted: bool) -> Predictor | None:
    """Return a predictor that knows of the labels so far, and of any drift."""
    classes, labels = request.labels(predictor.classes if predictor else ())
    if isinstance(predictor, FittedModel):
        if not has_drifted:
            return predictor
        # Adapting cannot add a class, so the rows of a new one count as unlabelled.
        names = np.array([*Classes(predictor.classes).tolist(), None], object)
        return predictor.adapt(request.X, names[np.minimum(labels, len(names) - 1)])
    if len(classes) < 2 or (labels == UNLABELLED).all():
        return predictor
    return request.default_model(predictor)


def _chances(answers: Answers, Z: np.ndarray, classes: int) -> np.ndarray:
    """Return the rows' probabilities. For a sketch, those are its answers to their neighbours."""
    if answers.probabilities is not None:
        return np.nan_to_num(answers.probabilities)
    some = sample_rows(len(Z), _CANDIDATES)
    neighbours = KDTree(Z[some]).query(Z, range(1, min(_NEIGHBOURS, len(some)) + 1))[1]
    # A row without a class takes the last column.
    votes = answers.index[some][neighbours] % (classes + 1)
    return np.column_stack([(votes == label).mean(axis=1) for label in range(classes + 1)])


def _spread_out(
    Z: np.ndarray, weights: np.ndarray, labelled: np.ndarray, n: int, rng: np.random.Generator
) -> np.ndarray:
    """Return the `n` rows that most lower the weighted distance from each row to its nearest label.

    This is facility location, solved greedily, on an importance sample of the rows.
    """
    anchors = labelled if len(labelled) else Z.mean(axis=0, keepdims=True)
    nearest = np.concatenate(
        [cdist(Z[block], anchors).min(axis=1) for block in row_blocks(len(Z), 2000)]
    )
    size = min(max(_CANDIDATES, 2 * n), len(Z))
    chances = weights * (nearest + nearest.mean() + 1e-300)
    chances /= chances.sum()
    rows = rng.choice(len(Z), size, replace=False, p=chances)
    # Each row that was drawn stands for those that were not.
    weights = weights[rows] / (-np.expm1(-size * chances[rows]) if size < len(Z) else 1)
    distances = cdist(Z[rows], Z[rows])
    nearest = nearest[rows] if len(labelled) else np.full(size, distances.max())

    def saving(candidate: int) -> float:
        return float(np.maximum(nearest - distances[candidate], 0) @ weights)

    # A saving can only shrink, so an old one is an upper bound (Minoux, 1978).
    queue, chosen = [(-np.inf, candidate) for candidate in range(size)], list[int]()
    while queue and len(chosen) < n:
        _, candidate = heapq.heappop(queue)
        if queue and -(own := saving(candidate)) > queue[0][0]:
            heapq.heappush(queue, (-own, candidate))
        else:
            chosen.append(candidate)
            nearest = np.minimum(nearest, distances[candidate])
    return rows[chosen]
