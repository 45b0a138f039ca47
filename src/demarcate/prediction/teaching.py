"""Blending a fitted model with a linear one of a batch's labelled rows."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from demarcate.data.classes import UNLABELLED
from demarcate.data.steps import NUMBER, Encoding, Imputation, Scaling
from demarcate.drift.alignment import Alignment
from demarcate.drift.discriminant import Discriminant
from demarcate.drift.reference import Reference, column_means
from demarcate.models.member import Member
from demarcate.models.network import Network

if TYPE_CHECKING:
    from demarcate.prediction.fitted_model import FittedModel


def with_discriminant(
    model: "FittedModel", alignment: Alignment, X: np.ndarray, labels: np.ndarray
) -> "FittedModel":
    """Return the model with a last member that is fitted to the labelled rows of X."""
    assert model.adaptation
    reference, width = alignment.reference, len(alignment.gains)
    encoding = _encoding(model, reference)
    own_scaling = Scaling.standard(encoding(X))
    scaling = Scaling(
        np.r_[reference.scaling.center, own_scaling.center[width:]],
        np.r_[reference.scaling.scale, own_scaling.scale[width:]],
    )
    Z = scaling(encoding(X))
    # Locked columns were hidden from the alignment, but they still tell the classes apart.
    alignment = replace(alignment, sample=reference.sample(X, labels))
    discriminant = Discriminant.fit(alignment, np.nan_to_num(Z[:, width:]))
    known = labels != UNLABELLED
    own = model.trained_probabilities(X[known])[np.arange(known.sum()), labels[known]]
    weight = discriminant.blend_weight(own)

    layer = np.vstack([discriminant.weights, discriminant.biases])
    layer = np.diff(layer) if len(model.classes) == 2 else layer
    means, nothing = column_means(Z), np.zeros((Z.shape[1], 1))
    steps = encoding, scaling, Imputation(means, nothing.astype(int), nothing)
    inputs = replace(model.ensemble[0].inputs, steps=steps)
    network = Network((Z.shape[1], layer.shape[1]), "tanh")
    others = (replace(x, blend_weight=x.blend_weight * (1 - weight)) for x in model.ensemble)
    ensemble = (*others, Member(network, layer.ravel(), inputs, blend_weight=weight))
    return replace(
        model, ensemble=ensemble, adaptation=replace(model.adaptation, label_weight=weight)
    )


def with_prior_ratios(model: "FittedModel", ratios: np.ndarray) -> "FittedModel":
    """Give a model new priors. Its linear member has the batch's already, and is spared them."""
    if not model.learnt_from_labels:
        return replace(model, prior_ratios=ratios)
    *others, linear = model.ensemble
    logs, parameters = np.log(ratios), linear.parameters.copy()
    logs = np.diff(logs) if len(logs) == 2 else logs
    parameters[-len(logs) :] -= logs
    ensemble = (*others, replace(linear, parameters=parameters))
    return replace(model, ensemble=ensemble, prior_ratios=ratios)


def _encoding(model: "FittedModel", reference: Reference) -> Encoding:
    """Return the measurements, followed by the model's coarse columns and categories."""
    measured = reference.columns.tolist()
    outputs = [(j, NUMBER) for j in measured]
    for encoding in (member.inputs.encoding for member in model.ensemble):
        pairs = zip(encoding.sources.tolist(), encoding.codes.tolist(), strict=True)
        outputs += [
            (j, code) for j, code in pairs if j not in measured and (code == NUMBER or code >= 0)
        ]
    sources, codes = np.array(list(dict.fromkeys(outputs)), int).T
    return Encoding(sources, codes)
