"""The model file: its schema, and the conversion of a fitted state to it and back."""

from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
from pydantic import Field

from demarcate.data.axes import Compensation
from demarcate.data.classes import Classes
from demarcate.data.columns import Names, markers_of
from demarcate.data.inputs import STEPS, Inputs
from demarcate.data.projection import Projection
from demarcate.data.steps import Step
from demarcate.drift.adaptation import Adaptation
from demarcate.drift.record import TrainingRecord
from demarcate.errors import DemarcateError
from demarcate.limits import MAX_CLASSES, MAX_FEATURES, MAX_LAYERS
from demarcate.models.member import Member
from demarcate.models.mixture import Mixture
from demarcate.models.network import Network
from demarcate.prediction.file_entries import Entry, Matrix, Positive, Share, plain_arrays, shaped
from demarcate.prediction.importance import ColumnEffects
from demarcate.prediction.record_file import (
    AdaptationEntry,
    RecordEntry,
    plain_adaptation,
    plain_record,
)
from demarcate.prediction.search_report import SearchReport
from demarcate.prediction.stored_settings import stored_settings
from demarcate.sketch.sketch_file import axes_from_dict, axes_to_dict

FORMAT = "demarcate-model"
VERSION = 2
_MOST_STEPS = 10


@dataclass(frozen=True)
class FittedState:
    """What a fit leaves behind. `report` and `chosen` come only from the automatic choice."""

    inputs: Inputs
    classes: np.ndarray
    label: str | None
    members: list[Member]
    locks: Member | None = None
    effects: ColumnEffects | None = None
    record: TrainingRecord | None = None
    adaptation: Adaptation | None = None
    class_factors: np.ndarray | None = None
    report: SearchReport | None = None
    chosen: Any = None


class _StepEntry(Entry):
    kind: str
    arrays: dict[str, list[float] | Matrix]

    def build(self) -> Step:
        if self.kind not in STEPS:
            raise DemarcateError(f"its inputs have an unknown step, {self.kind!r}")
        arrays = {name: np.array(values, np.float64) for name, values in self.arrays.items()}
        for name in {"sources", "codes"} & arrays.keys():
            arrays[name] = np.clip(arrays[name], -(2**31), 2**31).astype(np.intp)
        return STEPS[self.kind](**arrays)


class _EffectsEntry(Entry):
    importances: list[Share]
    gap_shrinkage: list[Share]
    class_shares: list[Share]

    def build(self, features: int, classes: int) -> ColumnEffects:
        if abs(sum(self.class_shares) - 1) > 1e-6:
            raise DemarcateError("its class shares do not sum to 1")
        by_column = (shaped(values, features) for values in (self.importances, self.gap_shrinkage))
        return ColumnEffects(next(by_column), next(by_column), shaped(self.class_shares, classes))


class _LayerEntry(Entry):
    weights: Matrix
    biases: list[float] = Field(min_length=1)


class _NetworkEntry(Entry):
    family: Literal["network"]
    activation: str
    layers: list[_LayerEntry] = Field(min_length=1, max_length=MAX_LAYERS + 1)

    def build(self, features: int, classes: int) -> tuple[Network, np.ndarray]:
        hidden = tuple(len(layer.biases) for layer in self.layers[:-1])
        network = Network.for_classes(features, hidden, classes, self.activation)
        parameters = np.empty(network.size)
        for (weights, biases), layer in zip(network.layers(parameters), self.layers, strict=True):
            weights[:] = shaped(layer.weights, *weights.shape)
            biases[:] = shaped(layer.biases, *biases.shape)
        return network, parameters


class _MixtureEntry(Entry):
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
        members = shaped(self.members, len(self.means), len(self.prior_logits)).astype(bool)
        if members.shape[1] - classes not in (0, 1) or not members.any(axis=0).all():
            raise DemarcateError("its Gaussians do not match its classes")
        mixture = Mixture(members, self.covariance == "full", shaped(self.floor, features))
        parameters = np.empty(mixture.size)
        for name, view in mixture.views(parameters)._asdict().items():
            view[:] = shaped(getattr(self, name), *view.shape)
        return mixture, parameters


class _MemberEntry(Entry):
    share: Positive
    gain: Positive
    steps: list[_StepEntry] = Field(min_length=1, max_length=_MOST_STEPS)
    model: _NetworkEntry | _MixtureEntry = Field(discriminator="family")

    def build(self, inputs: Inputs, classes: int) -> Member:
        inputs = replace(inputs, steps=tuple(step.build() for step in self.steps))
        model, parameters = self.model.build(inputs.width, classes)
        for j, code in zip(inputs.encoding.sources, inputs.encoding.codes, strict=True):
            if code >= len(inputs.categories.get(j, ())):
                raise DemarcateError("its encoding names a category that it lacks")
        return Member(model, parameters, inputs, self.gain, self.share)


class _ProjectionEntry(Entry):
    compensations: dict[str, Any] = Field(default={})
    axes: list[Any] = Field(min_length=1)
    spillover: dict[str, Any] | None
    left_out: list[int]

    def build(self, table: Inputs) -> Inputs:
        axes = tuple(axes_from_dict(self.axes, self.compensations))
        if len({x.name for x in axes}) < len(axes) or not {*self.left_out} < {*range(len(axes))}:
            raise DemarcateError("its axes repeat a name, or leave out the wrong ones")
        stored = None if self.spillover is None else Compensation.from_dict(self.spillover)
        return table.on_axes(Projection(axes, table.features, stored)).without(self.left_out)


class ModelFile(Entry):
    """The whole file. docs/file-formats.md describes it."""

    format: Literal["demarcate-model"]
    version: Literal[2]
    classifier: str
    features: list[str] = Field(min_length=1, max_length=MAX_FEATURES)
    columns: list[str] | None
    categories: list[list[str] | None] | None = None
    markers: dict[str, str] = Field(default={})
    projection: _ProjectionEntry | None = None
    limits: Matrix | None = None
    label: str | None
    classes: list[str] | list[bool] | list[int] | list[float]
    settings: dict[str, Any]
    report: dict[str, Any] | None = None
    chosen: dict[str, Any] | None = None
    members: list[_MemberEntry] = Field(min_length=1)
    locks: _MemberEntry | None = None
    effects: _EffectsEntry | None = None
    record: RecordEntry | None = None
    adaptation: AdaptationEntry | None = None
    class_factors: list[Positive] | None = None

    def state(self) -> FittedState:
        """Return the fitted state, or say which part does not fit the rest."""
        features, classes = len(self.features), len(self.classes)
        if any(
            part is not None and len(part) != features for part in (self.columns, self.categories)
        ):
            raise DemarcateError("its columns do not match its features")
        categories = {
            j: tuple(own) for j, own in enumerate(self.categories or ()) if own is not None
        }
        names = Names(self.features, self.markers) if self.markers else self.features
        inputs = Inputs(names, self.columns, categories)
        inputs = self.projection.build(inputs) if self.projection else inputs
        features = len(inputs.features)
        if self.limits is not None:
            inputs = replace(inputs, limits=shaped(self.limits, 2, features))
        if not 2 <= len(set(self.classes)) == classes <= MAX_CLASSES:
            raise DemarcateError(f"it needs 2 to {MAX_CLASSES} distinct classes")
        if abs(sum(entry.share for entry in self.members) - 1) > 1e-9:
            raise DemarcateError("its members' shares do not sum to 1")
        members = [entry.build(inputs, classes) for entry in self.members]
        locks = self.locks.build(inputs, classes) if self.locks else None
        effects = self.effects.build(features, classes) if self.effects else None
        labels = Classes(self.classes).array()
        record = self.record.build(features, classes) if self.record else None
        adaptation = None
        if self.adaptation:
            adaptation = self.adaptation.build(record, inputs.features, self.classes)
            adaptation = replace(adaptation, axes=inputs.axes)
        factors = None if self.class_factors is None else shaped(self.class_factors, classes)
        batch_parts = record, adaptation, factors
        return FittedState(inputs, labels, self.label, members, locks, effects, *batch_parts)


def to_document(classifier: Any, **extras: Any) -> dict[str, Any]:
    """Return a fitted classifier as the content of a model file, with some further entries."""
    classes, inputs = classifier.classes_.tolist(), classifier.inputs_
    factors = classifier.class_factors_
    table = inputs.table
    if not all(isinstance(label, str | int | float) for label in classes):
        raise DemarcateError("Only labels that are text or numbers can be saved. Convert y first.")
    return {
        "format": FORMAT,
        "version": VERSION,
        "classifier": type(classifier).__name__,
        "features": classifier.features_,
        "columns": table.columns,
        "categories": [table.categories.get(j) for j in range(len(table.features))],
        "markers": markers_of(table.features),
        "projection": _plain_projection(inputs),
        "limits": None if inputs.limits is None else inputs.limits.tolist(),
        "label": classifier.label_name_,
        "classes": classes,
        "settings": stored_settings(classifier),
        **extras,
        "members": [_plain_member(member) for member in classifier.members_],
        "locks": classifier.locks_ and _plain_member(classifier.locks_),
        "effects": classifier.effects_ and plain_arrays(classifier.effects_),
        "record": classifier.record_ and plain_record(classifier.record_),
        "adaptation": classifier.adaptation_ and plain_adaptation(classifier.adaptation_),
        "class_factors": None if factors is None else factors.tolist(),
    }


def _plain_projection(inputs: Inputs) -> dict[str, Any] | None:
    if not (projection := inputs.projection):
        return None
    return axes_to_dict(projection.axes) | {
        "spillover": projection.compensation and projection.compensation.to_dict(),
        "left_out": [j for j, own in sorted(inputs.categories.items()) if not own],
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
    steps = [{"kind": step.kind, "arrays": plain_arrays(step)} for step in member.inputs.steps]
    return {"share": member.share, "gain": member.gain, "steps": steps, "model": plain}
