"""How much single precision changes a classifier's probabilities, estimated by trying it."""

import warnings
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from demarcate.data.inputs import Inputs
from demarcate.data.steps import Scaling, Step
from demarcate.errors import DemarcateError, DemarcateWarning
from demarcate.export.model_steps import CLIP_AT
from demarcate.export.pipeline import Pipeline
from demarcate.export.trial_rows import steepest_rows, typical_pairs
from demarcate.models.member import softmax_rows
from demarcate.prediction.fitted_model import FittedModel
from demarcate.sketch.locks import ruled_out

#: An export stays this close to `predict_proba`.
TOLERANCE = 1e-4
# Past this change on typical rows, the float model is no longer the model that was fitted.
_LARGEST_FLOAT_ERROR = 0.01


class RoundingError(NamedTuple):
    """The largest change in a probability: on typical rows, and with class boundaries included."""

    typical: float
    worst: float


def rounding_error(fitted: FittedModel, arithmetic: Any, gaps: bool = True) -> RoundingError:
    """Estimate the effect of rounding rows to float32 and computing in the type `arithmetic`.

    Each member is tried on rows of its own, and their largest errors are blended as they are.
    """
    pipeline, classes = Pipeline.of(fitted, gaps), len(fitted.classes)
    # Averaging and the shrinkage for gaps enlarge no error, but their own results are rounded.
    total = np.full(2, float(np.finfo(np.float32).eps))
    for member, exported in zip(fitted.ensemble, pipeline.ensemble, strict=True):
        pairs = typical_pairs(member, fitted.inputs, gaps)
        rows = np.vstack([*pairs, steepest_rows(member, pairs, classes)])
        excluded = fitted.locks.excluded(rows) if fitted.locks else None
        exact = member.probabilities(rows, classes, excluded)
        with np.errstate(all="ignore"):
            rounded = _rounded(rows, fitted.inputs, arithmetic)
            scores = exported.inverse_temperature * _scores(exported.steps, rounded)
            if pipeline.locks:
                scores[ruled_out(_scores(pipeline.locks, rounded))] = -np.inf
            errors = np.abs(softmax_rows(scores) - exact).max(axis=1)
        errors[np.isnan(errors) | np.isinf(rounded).any(axis=1)] = 1
        total += exported.blend_weight * np.array(
            [errors[: 2 * pairs.shape[1]].max(), errors.max()]
        )
    typical, worst = total.tolist()
    # Rounding can always carry a row across the edge of a lock, even if no trial row comes near.
    return RoundingError(typical, 1.0 if pipeline.locks else worst)


def float_accuracy(fitted: FittedModel, gaps: bool) -> str:
    """Return a sentence on how much float changes the answers. Warn or refuse if that is much."""
    typical, worst = rounding_error(fitted, np.float32, gaps)
    if typical > _LARGEST_FLOAT_ERROR:
        raise DemarcateError(
            f"In float, ordinary rows' probabilities would be off by up to {typical:.1g}. "
            "Export it as double, or fit it on columns with their offsets removed."
        )
    finding = (
        f"In a trial, float moved probabilities by up to {worst:.1g} on a boundary "
        f"and {typical:.1g} elsewhere."
    )
    if worst > TOLERANCE:
        warnings.warn(f"{finding} Export it as double to avoid that.", DemarcateWarning, 4)
    return finding


def _rounded(rows: np.ndarray, inputs: Inputs, arithmetic: Any) -> np.ndarray:
    """Return a model's inputs as they come out if the table's values are rounded to float32."""
    if not (projection := inputs.projection):
        return rows.astype(np.float32).astype(arithmetic)
    # No row of the table need have just these positions, so only its change is taken over.
    # On a scale, the tails of simulated positions stand for absurd values, and are cut off.
    central = np.clip(rows, *np.quantile(np.nan_to_num(rows), [0.1, 0.9], axis=0))
    table = projection.inverse(central)
    exact, rounded = (projection(x, inputs.used) for x in (table, table.astype(np.float32)))
    change = np.where(np.isnan(exact), 0, rounded - exact)
    change[:, list(inputs.categories)] = 0
    # Compensating in float32 adds about as much rounding again.
    return (rows + change * (2 if arithmetic is np.float32 else 1)).astype(arithmetic)


def _scores(steps: list[Step], rows: np.ndarray) -> np.ndarray:
    """Apply the steps, with their arrays and their results rounded to the precision of `rows`."""
    real = rows.dtype.type
    step: Any
    for step in steps:
        arrays = {
            name: value.astype(real)
            for name, value in vars(step).items()
            if isinstance(value, np.ndarray) and value.dtype.kind == "f"
        }
        rows = replace(step, **arrays)(rows).astype(real)
        if isinstance(step, Scaling):
            rows = np.clip(rows, -CLIP_AT[real], CLIP_AT[real])
    return rows
