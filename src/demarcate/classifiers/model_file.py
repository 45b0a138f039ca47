"""The model file: its schema, and the conversion of a fitted state to it and back."""

from dataclasses import dataclass, replace
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from demarcate.classifiers.stored_settings import stored_settings
from demarcate.data.classes import Classes
from demarcate.data.inputs import Inputs
from demarcate.data.transforms import STEPS, Scaling
from demarcate.errors import DemarcateError
from demarcate.limits import MAX_CLASSES, MAX_FEATURES, MAX_LAYERS
from demarcate.models.member import Member
from demarcate.models.mixture import Mixture
from demarcate.models.network import Network

FORMAT = "demarcate-model"
VERSION = 2
_MOST_STEPS = 10

Positive = Annotated[float, Field(gt=0)]
Matrix = list[list[float]]


@dataclass(frozen=True)
class FittedState:
    """What a fit leaves behind. `report` and `chosen` come only from the automatic choice."""

    inputs: Inputs
    classes: np.ndarray
    label: str | None
    members: list[Member]
    report: dict[str, Any] | None = None
    chosen: Any = None


class _Entry(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, allow_inf_nan=False)


class _StepEntry(_Entry):
    kind: str
    center: list[float]
    scale: list[Positive]

    def build(self, features: int) -> Scaling:
        if self.kind not in STEPS:
            raise DemarcateError(f"its inputs have an unknown step, {self.kind!r}")
        return STEPS[self.kind](_shaped(self.center, features), _shaped(self.scale, features))


class _LayerEntry(_Entry):
    weights: Matrix
    biases: list[float] = Field(min_length=1)


class _NetworkEntry(_Entry):
    family: Literal["network"]
    activation: str
    layers: list[_LayerEntry] = Field(min_length=1, max_length=MAX_LAYERS + 1)

    def build(self, features: int, classes: int) -> tuple[Network, np.ndarray]:
        hidden = tuple(len(layer.biases) for layer in self.layers[:-1])
        network = Network.for_classes(features, hidden, classes, self.activation)
        parameters = np.empty(network.size)
        for (weights, biases), layer in zip(network.layers(parameters), self.layers, strict=True):
            weights[:] = _shaped(layer.weights, *weights.shape)
            biases[:] = _shaped(layer.biases, *biases.shape)
        return network, parameters


class _MixtureEntry(_Entry):
    family: Literal["mixture"]
    covariance: Literal["full", "diagonal"]
    floor: list[Positive]
    members: list[list[bool]]
    means: Matrix
    log_variances: Matrix
    shears: Matrix
    logits: list[float]
    prior_logits: list[float]

    def build(self, features: int, classes: int) -> tuple[Mixture, np.ndarray]:
        members = _shaped(self.members, len(self.means), len(self.prior_logits)).astype(bool)
        if members.shape[1] - classes not in (0, 1) or not members.any(axis=0).all():
            raise DemarcateError("its Gaussians do not match its classes")
        mixture = Mixture(members, self.covariance == "full", _shaped(self.floor, features))
        parameters = np.empty(mixture.size)
        for name, view in mixture.views(parameters)._asdict().items():
            view[:] = _shaped(getattr(self, name), *view.shape)
        return mixture, parameters


class _MemberEntry(_Entry):
    share: Positive
    gain: Positive
    steps: list[_StepEntry] = Field(min_length=1, max_length=_MOST_STEPS)
    model: _NetworkEntry | _MixtureEntry = Field(discriminator="family")

    def build(self, inputs: Inputs, classes: int) -> Member:
        model, parameters = self.model.build(len(inputs.features), classes)
        steps = tuple(step.build(len(inputs.features)) for step in self.steps)
        return Member(model, parameters, replace(inputs, steps=steps), self.gain, self.share)


class ModelFile(_Entry):
    """The whole file. docs/file-formats.md describes it."""

    format: Literal["demarcate-model"]
    version: Literal[2]
    classifier: str
    features: list[str] = Field(min_length=1, max_length=MAX_FEATURES)
    columns: list[str] | None
    label: str | None
    classes: list[str] | list[bool] | list[int] | list[float]
    settings: dict[str, Any]
    report: dict[str, Any] | None = None
    chosen: dict[str, Any] | None = None
    members: list[_MemberEntry] = Field(min_length=1)

    def state(self) -> FittedState:
        """Return the fitted state, or say which part does not fit the rest."""
        inputs, classes = Inputs(self.features, self.columns), len(self.classes)
        if self.columns is not None and len(self.columns) != len(self.features):
            raise DemarcateError("its columns do not match its features")
        if not 2 <= len(set(self.classes)) == classes <= MAX_CLASSES:
            raise DemarcateError(f"it needs 2 to {MAX_CLASSES} distinct classes")
        if abs(sum(entry.share for entry in self.members) - 1) > 1e-9:
            raise DemarcateError("its members' shares do not sum to 1")
        members = [entry.build(inputs, classes) for entry in self.members]
        return FittedState(inputs, Classes(self.classes).array(), self.label, members, self.report)


def _shaped(values: list[Any], *shape: int) -> np.ndarray:
    ragged = len(shape) == 2 and any(len(row) != shape[1] for row in values)
    if ragged or len(values) != shape[0]:
        raise DemarcateError(f"an array lacks the shape {shape} that the rest of the model implies")
    return np.array(values, dtype=np.float64).reshape(shape)


def to_document(classifier: Any, **extras: Any) -> dict[str, Any]:
    """Return a fitted classifier as the content of a model file, with some further entries."""
    classes = classifier.classes_.tolist()
    if not all(isinstance(label, str | int | float) for label in classes):
        raise DemarcateError("Only labels that are text or numbers can be saved. Convert y first.")
    return {
        "format": FORMAT,
        "version": VERSION,
        "classifier": type(classifier).__name__,
        "features": classifier.features_,
        "columns": classifier.inputs_.columns,
        "label": classifier.label_name_,
        "classes": classes,
        "settings": stored_settings(classifier),
        **extras,
        "members": [_plain_member(member) for member in classifier.members_],
    }


def _plain_member(member: Member) -> dict[str, Any]:
    model, plain = member.model, dict[str, Any]()
    if isinstance(model, Network):
        layers = [
            {"weights": w.tolist(), "biases": b.tolist()}
            for w, b in model.layers(member.parameters)
        ]
        plain.update(family="network", activation=model.activation, layers=layers)
    else:
        plain.update(family="mixture", covariance="full" if model.full else "diagonal")
        arrays = {"floor": model.floor, "members": model.members}
        arrays.update(model.views(member.parameters)._asdict())
        plain.update({name: array.tolist() for name, array in arrays.items()})
    steps = [
        {"kind": step.kind, "center": step.center.tolist(), "scale": step.scale.tolist()}
        for step in member.inputs.steps
    ]
    return {"share": member.share, "gain": member.gain, "steps": steps, "model": plain}
