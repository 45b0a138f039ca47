"""What every fit does before and after its training: check the rows, and measure the result."""

import warnings
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from demarcate.classifiers.other_columns import idle_columns
from demarcate.data.classes import Classes
from demarcate.data.fitting.screening import screened, wild_value_notes, with_limits
from demarcate.data.frames import as_table, named_columns
from demarcate.data.inputs import Inputs
from demarcate.data.subjects import find_subjects
from demarcate.data.training_set import TrainingSet
from demarcate.drift.sizes import TALLIED_ROWS
from demarcate.drift.training_summary import HeldOut
from demarcate.errors import DemarcateError, DemarcateWarning, listed
from demarcate.limits import MAX_ASKED_ROWS
from demarcate.models.mixture import Mixture
from demarcate.prediction.deferred import Deferred
from demarcate.prediction.fitted_model import FittedModel
from demarcate.prediction.importance import ColumnEffects
from demarcate.prediction.summarising import checksum, summarise
from demarcate.settings.classifiers import CommonSettings
from demarcate.sketch import Sketch
from demarcate.sketch.labelling import with_labels_for_fit
from demarcate.starts.drawn.bound_sketch import BoundSketch


class Examples(NamedTuple):
    """The arguments of `fit`, as they were given."""

    X: Any
    y: Any
    sample_weight: Any = None
    groups: Any = None


class Prepared(NamedTuple):
    """A fit that is ready for training.

    Attributes
    ----------
    blank : FittedModel
        It has the settings, the columns and the classes, and no member yet.
    data : TrainingSet
        The rows, with gaps in place of wild values and of the columns that are left out.
    sketch : Sketch or None
        With any labels that the rows have given it.
    """

    blank: FittedModel
    data: TrainingSet
    sketch: Sketch | None


def prepare(
    settings: CommonSettings,
    examples: Examples,
    sketch: Sketch | None,
    previous: FittedModel | None = None,
) -> Prepared:
    """Check the rows, and choose their columns. A warm start takes those of a `previous` model."""
    X, y, sample_weight, groups = examples
    X = as_table(X)
    if y is None and sketch is None:
        raise DemarcateError(
            f"{settings.estimator} requires y to be passed, but the target y is None. "
            "Give labels, or a sketch that names the classes."
        )
    notes: list[str] = []
    if previous:
        inputs, table = previous.inputs, previous.select(X)
    else:
        axes = sketch.feature_axes if sketch else []
        inputs, table = Inputs.with_axes(
            X, axes, settings.compensate, settings.cofactor, notes=notes
        )
    if sketch:
        _check_drawn_columns(sketch, inputs)
        sketch = with_labels_for_fit(sketch, inputs.features, table, y)
    drawn_labels = sketch.labels if sketch else []
    data = TrainingSet.of(table, y, sample_weight, settings.class_weight, groups, drawn_labels)
    _check_classes(data, bool(drawn_labels), previous)

    drawn_range = None  # A model that owes nothing to the rows is not limited to their range.
    if not settings.keeps_start:
        drawn_range = sketch.bounds() if sketch else {}
    subjects = find_subjects(named_columns(X), data.labels) if settings.drop_leaks else None
    if subjects and groups is None:
        data = replace(data, groups=subjects.groups)
        notes.append(subjects.note)
    if previous:
        inputs = with_limits(inputs, data, drawn_range)
    else:
        inputs, left_out = screened(inputs, data, settings.drop_leaks, drawn_range, subjects)
        notes += left_out
        if sketch:
            inputs = inputs.without(idle_columns(inputs, data, sketch, settings))
    for note in notes + wild_value_notes(inputs, data.table()):
        warnings.warn(note, DemarcateWarning, stacklevel=2)

    data = replace(data, X=inputs.cleaned(_without_left_out(table, inputs)))
    if sketch:
        BoundSketch(sketch, inputs.features, data.filled()).check()
    if previous:
        return Prepared(
            FittedModel(settings, inputs, previous.classes, previous.label_name), data, sketch
        )
    name = getattr(y, "name", None)
    label_name = name if isinstance(name, str) else None
    return Prepared(FittedModel(settings, inputs, data.classes.array(), label_name), data, sketch)


def measured(model: FittedModel, data: TrainingSet, held_out: HeldOut | None = None) -> FittedModel:
    """End a fit: return the model with its columns' effects, and a summary of the rows."""
    fills_gaps = not all(isinstance(member.model, Mixture) for member in model.ensemble)
    # A small table is copied, since its owner may change it. A large one is not kept at all.
    is_small = len(data.X) <= TALLIED_ROWS
    data = replace(data, X=data.X.copy()) if is_small else data
    effects = Deferred[Any](partial(ColumnEffects.measure, model.probabilities, data, fills_gaps))
    model = replace(model, deferred_effects=effects)
    summary = Deferred[Any](partial(summarise, model, data, held_out))
    if not is_small:
        summary.get()
    labelled = data.labelled().order
    are_few = len(labelled) <= min(MAX_ASKED_ROWS, len(data.X) - 1)
    return replace(
        model,
        deferred_summary=summary,
        training_checksum=checksum(model, data.X, labelled),
        labelled_rows=tuple(sorted(labelled.tolist())) if are_few else (),
    )


def _check_drawn_columns(sketch: Sketch, inputs: Inputs) -> None:
    sketch.without_axes().check(inputs.features)
    names = (inputs.features[j] for j in inputs.categories)
    if text := [name for name in names if name in sketch.features]:
        raise DemarcateError(f"A shape needs columns of numbers, and {listed(text)} is not.")


def _check_classes(data: TrainingSet, is_drawn: bool, previous: FittedModel | None) -> None:
    classes = data.classes.tolist()
    present = [label for label, rows in zip(classes, data.counts, strict=True) if rows or is_drawn]
    if len(present) < 2:
        found = f"only one class, {present[0]!r}" if present else "no labels"
        raise DemarcateError(f"The data has {found}. A boundary needs rows of two or more classes.")
    if previous and classes != Classes(previous.classes).tolist():
        raise DemarcateError(
            f"warm_start needs the same classes as before, {previous.classes.tolist()}, "
            f"but these rows have {classes}."
        )


def _without_left_out(table: np.ndarray, inputs: Inputs) -> np.ndarray:
    if not (left_out := [j for j, own in inputs.categories.items() if not own]):
        return table
    table = table.copy()
    table[:, left_out] = np.nan
    return table
