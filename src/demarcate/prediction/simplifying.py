"""A fitted model as the teacher of a few cuts."""

from typing import TYPE_CHECKING, Any

import numpy as np

from demarcate.data.classes import Classes
from demarcate.simplification import Simplifier, Teacher

if TYPE_CHECKING:
    from demarcate.prediction.fitted_model import FittedModel


def simplifier(model: "FittedModel", X: Any, y: Any, groups: Any, seed: int) -> Simplifier:
    """Return the simplifier of a model on a user's table."""
    return Simplifier(_teacher(model), X, model.select_and_report(X), y, groups, seed)


def _teacher(model: "FittedModel") -> Teacher:
    summary, report = model.training_summary, model.search.report
    costs = model.trained_priors / summary.prevalences if summary else np.ones(len(model.classes))

    def probabilities(rows: np.ndarray) -> np.ndarray:
        unweighted = model.probabilities_at(rows) / costs
        return unweighted / unweighted.sum(axis=1, keepdims=True)

    used = np.array(model.inputs.used)
    if model.effects:
        used = used[np.argsort(-model.effects.importances[used], kind="stable")]
    # The search's error is that of the unchanged model, with the rows weighted by class.
    is_comparable = not (model.adaptation or model.settings.class_weight)
    error = report.chosen.error if report and is_comparable and model.prior_ratios is None else None
    return Teacher(model.inputs, Classes(model.classes), probabilities, costs, used, error)
