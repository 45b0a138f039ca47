"""What an export has to compute, in a form that suits both formats and has no idle parts."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from demarcate.data.fitting.outliers import NO_LIMITS
from demarcate.data.steps import Arcsinh, Bins, Imputation, Scaling, Step
from demarcate.export.axes import AxisArrays
from demarcate.export.locks import compiled
from demarcate.export.model_steps import ClassScores, Dense, Distances, Elementwise
from demarcate.models.member import Member
from demarcate.models.mixture import Mixture
from demarcate.models.network import Network
from demarcate.prediction.fitted_model import FittedModel


class MemberSteps(NamedTuple):
    """One model of the ensemble. Its steps lead from a row to class scores."""

    steps: list[Step]
    inverse_temperature: float
    blend_weight: float


@dataclass(frozen=True, eq=False)
class Pipeline:
    """The parts of `Classifier.predict_proba`. One that would change no answer is None.

    Attributes
    ----------
    axes : AxisArrays or None
        They are computed first. All the other attributes take them for the row's columns.
    ensemble : list of MemberSteps
        The probabilities are the sum of blend_weight · softmax(inverse_temperature · scores).
    locks : list of Step or None
        The steps that lead from a row, with `limits` not applied, to the scores of the locks.
    left_out : ndarray of bool, shape (features,)
        The columns whose values are ignored.
    refused_gaps : ndarray of int
        The columns in which a gap leaves a row without an answer, as its scores are NaN.
    limits : ndarray of shape (2, features) or None
        A value beyond them is a gap. A column that is left out has a low limit above its high one.
    shrinkage : (gap_shrinkage, class_shares) or None
        See `ColumnEffects`.
    class_factors : ndarray of shape (classes,) or None
        At the end the probabilities are multiplied by these, and divided by their sum.
    """

    axes: AxisArrays | None
    ensemble: list[MemberSteps]
    locks: list[Step] | None
    left_out: np.ndarray
    refused_gaps: np.ndarray
    limits: np.ndarray | None
    shrinkage: tuple[np.ndarray, np.ndarray] | None
    class_factors: np.ndarray | None

    @classmethod
    def of(cls, fitted: FittedModel, gaps: bool = True) -> Self:
        """Return the pipeline of a fitted classifier. Without `gaps`, a gap makes scores NaN."""
        inputs, effects, classes = fitted.inputs, fitted.effects, len(fitted.classes)
        left_out = np.array([inputs.categories.get(j) == () for j in range(len(inputs.features))])
        unlimited = np.array(NO_LIMITS)[:, None]
        limits = np.where(
            left_out, [[1], [0]], unlimited if inputs.limits is None else inputs.limits
        )
        shrinkage = None
        if gaps and effects and effects.gap_shrinkage.any():
            shrinkage = effects.gap_shrinkage, effects.class_shares
        ensemble = [
            MemberSteps(
                _steps(member, classes, gaps),
                float(member.inverse_temperature),
                float(member.blend_weight),
            )
            for member in fitted.ensemble
        ]
        encodings = [] if gaps else [member.inputs.encoding for member in fitted.ensemble]
        refused_gaps = {j for each in encodings for j in each.sources[each.passes_gaps].tolist()}
        return cls(
            axes=AxisArrays.of(inputs),
            ensemble=ensemble,
            locks=_steps(compiled(fitted.locks, inputs), classes) if fitted.locks else None,
            left_out=left_out,
            refused_gaps=np.array(sorted(refused_gaps), int),
            limits=None if (limits == unlimited).all() else limits,
            shrinkage=shrinkage,
            class_factors=fitted.prior_ratios,
        )


def _steps(member: Member, classes: int, gaps: bool = True) -> list[Step]:
    steps: list[Step] = []
    for step in member.inputs.steps:
        if isinstance(step, Arcsinh):
            steps += [Scaling(step.center, step.scale), Elementwise("arcsinh")]
        elif isinstance(step, Imputation):
            steps += [step] if gaps else []
        elif not isinstance(step, Bins) or len(step.sources):
            steps.append(step)
    if isinstance(member.model, Network):
        first, *others = _network_steps(member.model, member.parameters, classes)
    elif not gaps and member.is_tied(classes):
        first, *others = _linear_steps(member.model, member.parameters, classes)
    else:
        first, *others = _mixture_steps(member.model, member.parameters, classes, gaps)
    if not gaps and isinstance(first, Dense) and isinstance(scaling := steps[-1], Scaling):
        # With no gaps to fill in between, the scaling is part of the first layer.
        weights = first.weights / scaling.scale[:, None]
        return [*steps[:-1], Dense(weights, first.biases - scaling.center @ weights), *others]
    return [*steps, first, *others]


def _network_steps(network: Network, parameters: np.ndarray, classes: int) -> Iterator[Step]:
    *hidden, (weights, biases) = network.layers(parameters)
    for layer in hidden:
        yield Dense(*layer)
        yield Elementwise(network.activation)
    # With two classes, the single output is the second one's score, and the first scores zero.
    padding = (classes - len(biases), 0)
    yield Dense(np.pad(weights, ((0, 0), padding)), np.pad(biases, padding))


def _linear_steps(mixture: Mixture, parameters: np.ndarray, classes: int) -> list[Step]:
    """Return the linear rule of tied Gaussians, for complete rows."""
    weights, biases = mixture.linear_terms(parameters, classes)
    if len(biases) == classes:
        return [Dense(weights, biases)]
    bounds, terms = mixture.bounds[: classes + 1], np.arange(len(biases))
    return [Dense(-weights, np.zeros_like(biases)), ClassScores(bounds, terms, biases)]


def _mixture_steps(
    mixture: Mixture, parameters: np.ndarray, classes: int, gaps: bool
) -> Iterator[Step]:
    # The background's terms follow those of the classes, and play no part in the probabilities.
    bounds = mixture.bounds[: classes + 1]
    used, gaussians = np.unique(mixture.gaussians[: bounds[-1]], return_inverse=True)
    means, whiteners = mixture.views(parameters).means, mixture.whiteners(parameters)
    yield Distances(means[used], whiteners[used] / np.sqrt(2), gaps)
    yield ClassScores(bounds, gaussians, mixture.terms(parameters)[0][: bounds[-1], 0])
