"""The model file: its schema, and the conversion of a fitted model to it and back."""

from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, Any, Literal

import numpy as np
from pydantic import Field

from demarcate.data.axes import Compensation
from demarcate.data.classes import UNLABELLED, Classes
from demarcate.data.columns import Names, markers_of
from demarcate.data.inputs import STEPS, Inputs
from demarcate.data.projection import Projection
from demarcate.data.steps import Scaling, Step
from demarcate.errors import DemarcateError
from demarcate.limits import MAX_ASKED_ROWS, MAX_CLASSES, MAX_FEATURES, MAX_LAYERS
from demarcate.models.member import Member
from demarcate.models.mixture import Mixture
from demarcate.models.network import Network
from demarcate.prediction.deferred import Deferred
from demarcate.prediction.drift_file import AdaptationEntry, SummaryEntry
from demarcate.prediction.file_entries import Entry, Matrix, Positive, Share, plain_arrays, shaped
from demarcate.prediction.importance import ColumnEffects
from demarcate.prediction.lock_network import LockNetwork
from demarcate.prediction.stored_settings import stored_settings, to_stored
from demarcate.sketch import Sketch
from demarcate.sketch.plan import Reason, RefinementPlan
from demarcate.sketch.sketch_file import axes_from_dict, axes_to_dict

if TYPE_CHECKING:
    from demarcate.prediction.fitted_model import FittedModel

FORMAT = "demarcate-model"
VERSION = 3
_MOST_STEPS = 10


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


class _PlanEntry(Entry):
    sketch: dict[str, Any]
    reasons: list[Annotated[Reason, Field(strict=False)]]
    center: list[float]
    scale: list[Positive]

    def build(self, inputs: Inputs, classes: Classes) -> RefinementPlan:
        sketch = Sketch.from_dict(self.sketch)
        is_known = {*sketch.features} <= {*inputs.features}
        if not is_known or UNLABELLED in classes.positions(sketch.labels):
            raise DemarcateError("its sketch names a column or a class that it lacks")
        if len(self.reasons) != len(sketch.shapes):
            raise DemarcateError("its plan does not match its sketch")
        width = len(sketch.features)
        spread = Scaling(shaped(self.center, width), shaped(self.scale, width))
        return RefinementPlan(sketch, tuple(self.reasons), spread)


class _LocksEntry(_MemberEntry):
    follows_drift: bool


class ModelFile(Entry):
    """The whole file. docs/file-formats.md describes it."""

    format: Literal["demarcate-model"]
    version: Literal[3]
    classifier: str
    features: list[str] = Field(min_length=1, max_length=MAX_FEATURES)
    columns: list[str] | None
    categories: list[list[str] | None] | None = None
    decimals: dict[str, Literal[".", ","]] = Field(default={})
    markers: dict[str, str] = Field(default={})
    projection: _ProjectionEntry | None = None
    limits: Matrix | None = None
    gap_codes: dict[str, list[float]] = Field(default={})
    label: str | None
    classes: list[str] | list[bool] | list[int] | list[float]
    settings: dict[str, Any]
    report: dict[str, Any] | None = None
    chosen: dict[str, Any] | None = None
    members: list[_MemberEntry] = Field(min_length=1)
    plan: _PlanEntry | None = None
    locks: _LocksEntry | None = None
    effects: _EffectsEntry | None = None
    training_summary: SummaryEntry | None = None
    training_checksum: int | None = None
    labelled_rows: list[int] = Field(default=[], max_length=MAX_ASKED_ROWS)
    adaptation: AdaptationEntry | None = None
    class_factors: list[Positive] | None = None

    def parts(self) -> dict[str, Any]:
        """Return the fields of a `FittedModel` that are not settings, or say which do not fit."""
        inputs, classes = self._inputs(), Classes(self.classes)
        features, count = len(inputs.features), len(classes)
        if not 2 <= len(set(classes)) == count <= MAX_CLASSES:
            raise DemarcateError(f"it needs 2 to {MAX_CLASSES} distinct classes")
        if abs(sum(entry.share for entry in self.members) - 1) > 1e-9:
            raise DemarcateError("its members' shares do not sum to 1")
        parts: dict[str, Any] = {
            "inputs": inputs,
            "classes": classes.array(),
            "label_name": self.label,
            "training_checksum": self.training_checksum,
            "labelled_rows": tuple(self.labelled_rows),
            "ensemble": tuple(entry.build(inputs, count) for entry in self.members),
            "plan": self.plan and self.plan.build(inputs, classes),
            "deferred_effects": Deferred(self.effects and self.effects.build(features, count)),
            "deferred_summary": Deferred(
                self.training_summary and self.training_summary.build(features, count)
            ),
        }
        if self.locks:
            network = self.locks.build(inputs, count)
            parts["lock_network"] = LockNetwork(network, self.locks.follows_drift)
        if self.adaptation:
            if not self.training_summary:
                raise DemarcateError("its adaptation lacks a summary of the training rows")
            found = self.adaptation.build(inputs.features, self.classes)
            parts["adaptation"] = replace(found, axes=inputs.axes)
        if self.class_factors is not None:
            parts["prior_ratios"] = shaped(self.class_factors, count)
        return parts

    def _inputs(self) -> Inputs:
        by_feature = [part for part in (self.columns, self.categories) if part is not None]
        if any(len(part) != len(self.features) for part in by_feature):
            raise DemarcateError("its columns do not match its features")
        categories = {
            j: tuple(own) for j, own in enumerate(self.categories or ()) if own is not None
        }
        names = Names(self.features, self.markers) if self.markers else self.features
        decimals = {names.index(name): mark for name, mark in self.decimals.items()}
        inputs = Inputs(names, self.columns, categories, decimals=decimals)
        if self.projection:
            inputs = self.projection.build(inputs)
        if self.limits is None:
            return inputs
        codes = {inputs.features.index(name): own for name, own in self.gap_codes.items()}
        return replace(inputs, limits=shaped(self.limits, 2, len(inputs.features)), gap_codes=codes)


def content(model: "FittedModel") -> dict[str, Any]:
    """Return the content of a model's file."""
    classes, inputs, table = model.classes.tolist(), model.inputs, model.inputs.table
    if not all(isinstance(label, str | int | float) for label in classes):
        raise DemarcateError("Only labels that are text or numbers can be saved. Convert y first.")
    report, locks, ratios = model.search.report, model.lock_network, model.prior_ratios
    summary = model.training_summary
    return {
        "format": FORMAT,
        "version": VERSION,
        "classifier": model.settings.estimator,
        "features": table.features,
        "columns": table.columns,
        "categories": [table.categories.get(j) for j in range(len(table.features))],
        "decimals": {table.features[j]: mark for j, mark in table.decimals.items()},
        "markers": markers_of(table.features),
        "projection": _plain_projection(inputs),
        "limits": None if inputs.limits is None else inputs.limits.tolist(),
        "gap_codes": {inputs.features[j]: own for j, own in inputs.gap_codes.items()},
        "label": model.label_name,
        "classes": classes,
        "settings": stored_settings(model.settings),
        "report": report and report.model_dump(mode="json"),
        "chosen": to_stored(model.search.chosen),
        "members": [_plain_member(member) for member in model.ensemble],
        "plan": model.plan and _plain_plan(model.plan),
        "locks": locks and _plain_member(locks.member) | {"follows_drift": locks.follows_drift},
        "effects": model.effects and plain_arrays(model.effects),
        "training_summary": summary and SummaryEntry.of(summary).model_dump(),
        "training_checksum": model.training_checksum,
        "labelled_rows": list(model.labelled_rows),
        "adaptation": model.adaptation and AdaptationEntry.of(model.adaptation).model_dump(),
        "class_factors": None if ratios is None else ratios.tolist(),
    }


def _plain_plan(plan: RefinementPlan) -> dict[str, Any]:
    sketch = plan.sketch.without_samples()
    return {"sketch": sketch.to_dict(), "reasons": plan.reasons, **plain_arrays(plan.spread)}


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
        arrays = {"floor": model.floor, "members": model.component_mask}
        arrays.update(model.views(member.parameters)._asdict())
        plain.update({name: array.tolist() for name, array in arrays.items()})
    steps = [{"kind": step.kind, "arrays": plain_arrays(step)} for step in member.inputs.steps]
    return {
        "share": member.blend_weight,
        "gain": member.inverse_temperature,
        "steps": steps,
        "model": plain,
    }
