"""The coefficients of a model whose scores are linear: in its columns, or in their arcsinh."""

from typing import NamedTuple

import numpy as np

from demarcate.data.steps import Arcsinh, Imputation
from demarcate.models.mixture import Mixture
from demarcate.prediction.readable import Readable


class LinearRule(NamedTuple):
    """A complete row's probabilities are softmax(terms · weights + biases).

    Attributes
    ----------
    terms : list of str
        Columns, categories and marked gaps, or the arcsinh of those.
    weights : ndarray of shape (terms, classes)
        The first class's are 0, so the others give log odds against it.
    biases : ndarray of shape (classes,)
    spreads : ndarray of shape (terms,)
        Each term's typical range, by which the sizes of its weights can be compared.
    """

    terms: list[str]
    weights: np.ndarray
    biases: np.ndarray
    spreads: np.ndarray


def linear_rule(view: Readable) -> LinearRule | None:
    """Return the rule of a network without hidden layers, or of one tied Gaussian a class."""
    fitted, member = view.fitted, view.member
    if fitted.locks or (scores := _scaled_scores(view)) is None:
        return None
    inputs, terms = member.inputs, view.input_names
    steps = [step for step in inputs.after_encoding().steps if not isinstance(step, Imputation)]
    if inputs.is_linear:
        scaling = inputs.scaling
    elif len(steps) == 2 and isinstance(arcsinh := steps[0], Arcsinh) and not inputs.correction:
        scaling = steps[1]  # type: ignore[assignment]
        terms = list(map(_arcsinh_of, terms, arcsinh.center, arcsinh.scale))
    else:
        return None
    weights, biases = (member.inverse_temperature * part for part in scores)
    weights, (matrix, offset) = weights / scaling.scale[:, None], inputs.drift
    biases = biases - (scaling.center - offset) @ weights
    if fitted.prior_ratios is not None:
        biases = biases + np.log(fitted.prior_ratios)
    return LinearRule(terms, matrix @ (weights - weights[:, :1]), biases - biases[0], scaling.scale)


def _scaled_scores(view: Readable) -> tuple[np.ndarray, np.ndarray] | None:
    """Return the weights and biases of the class scores on the model's own inputs."""
    member, classes = view.member, len(view.fitted.classes)
    if isinstance(member.model, Mixture):
        is_linear = member.is_tied(classes) and member.model.bounds[classes] == classes
        return member.model.linear_terms(member.parameters, classes) if is_linear else None
    *hidden, (weights, biases) = member.model.layers(member.parameters)
    # With two classes, the single output is the second one's score.
    padding = classes - len(biases), 0
    return None if hidden else (np.pad(weights, ((0, 0), padding)), np.pad(biases, padding))


def _arcsinh_of(term: str, center: float, scale: float) -> str:
    shifted = f"({term} {'-' if center > 0 else '+'} {abs(center):.9g})" if center else term
    return f"asinh({shifted} / {scale:.6g})"
