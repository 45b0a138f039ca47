"""The model file, version 1: its schema, and the way between it and a classifier's members."""

from collections.abc import Mapping
from dataclasses import is_dataclass
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from demarcate.data.inputs import Scaling
from demarcate.errors import DemarcateError
from demarcate.limits import MAX_CLASSES, MAX_FEATURES, MAX_LAYERS
from demarcate.models.member import Member
from demarcate.models.mixture import Mixture
from demarcate.models.network import Network
from demarcate.sketch import Sketch

FORMAT = "demarcate-model"
VERSION = 1

Positive = Annotated[float, Field(gt=0)]
Matrix = list[list[float]]


class _Entry(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, allow_inf_nan=False)


class _ScalingEntry(_Entry):
    center: list[float]
    scale: list[Positive]

    def build(self, features: int) -> Scaling:
        return Scaling(_shaped(self.center, features), _shaped(self.scale, features))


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
    warp: _ScalingEntry | None
    scaling: _ScalingEntry
    model: _NetworkEntry | _MixtureEntry = Field(discriminator="family")

    def build(self, features: int, classes: int) -> Member:
        model, parameters = self.model.build(features, classes)
        warp = self.warp.build(features) if self.warp else None
        return Member(model, parameters, self.scaling.build(features), warp, self.gain, self.share)


class ModelFile(_Entry):
    """The whole file. docs/file-formats.md describes it."""

    format: Literal["demarcate-model"]
    version: Literal[1]
    classifier: str
    features: list[str] = Field(min_length=1, max_length=MAX_FEATURES)
    named: bool
    label: str | None
    classes: list[str] | list[bool] | list[int] | list[float]
    settings: dict[str, Any]
    report: dict[str, Any] | None
    members: list[_MemberEntry] = Field(min_length=1)

    def build_members(self) -> list[Member]:
        """Return the members, or say which part does not fit the rest."""
        features, classes = len(self.features), len(self.classes)
        if not 2 <= len(set(self.classes)) == classes <= MAX_CLASSES:
            raise DemarcateError(f"it needs 2 to {MAX_CLASSES} distinct classes")
        if abs(sum(entry.share for entry in self.members) - 1) > 1e-9:
            raise DemarcateError("its members' shares do not sum to 1")
        return [entry.build(features, classes) for entry in self.members]


def _shaped(values: list[Any], *shape: int) -> np.ndarray:
    ragged = len(shape) == 2 and any(len(row) != shape[1] for row in values)
    if ragged or len(values) != shape[0]:
        raise DemarcateError(f"an array lacks the shape {shape} that the rest of the model implies")
    return np.array(values, dtype=np.float64).reshape(shape)


def to_document(classifier: Any) -> dict[str, Any]:
    """Return a fitted classifier as plain data."""
    classes = classifier.classes_.tolist()
    if not all(isinstance(label, str | int | float) for label in classes):
        raise DemarcateError("Only labels that are text or numbers can be saved. Convert y first.")
    settings = classifier.get_params(deep=False)
    del settings["n_jobs"]  # It belongs to the machine, not to the model.
    report = getattr(classifier, "report_", None)
    return {
        "format": FORMAT,
        "version": VERSION,
        "classifier": type(classifier).__name__,
        "features": classifier.features_,
        "named": hasattr(classifier, "feature_names_in_"),
        "label": classifier.label_name_,
        "classes": classes,
        "settings": {name: _plain_setting(value) for name, value in settings.items()},
        "report": report and report.model_dump(mode="json"),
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
    scalings = {
        name: scaling and {"center": scaling.center.tolist(), "scale": scaling.scale.tolist()}
        for name, scaling in {"warp": member.warp, "scaling": member.scaling}.items()
    }
    return {"share": member.share, "gain": member.gain, **scalings, "model": plain}


def _plain_setting(value: Any) -> Any:
    """Return a setting as JSON data. What is not a scalar or a list becomes {kind: content}."""
    if isinstance(value, Sketch):
        return {"Sketch": value.to_dict()}
    if is_dataclass(value) and hasattr(value, "get_params"):
        fields = value.get_params(deep=False).items()
        return {type(value).__name__: {name: _plain_setting(each) for name, each in fields}}
    if isinstance(value, Mapping):
        return {"dict": _plain_setting([list(pair) for pair in value.items()])}
    if isinstance(value, list):
        return [_plain_setting(each) for each in value]
    if isinstance(value, tuple | range):
        return {"tuple": _plain_setting(list(value))}
    if isinstance(value, type):
        return np.dtype(value).name
    if hasattr(value, "__array__"):
        return _plain_setting(np.asarray(value).tolist())
    # A random generator's state is not kept.
    return value if isinstance(value, str | int | float) else None
