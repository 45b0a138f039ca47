"""A fitted model in words, in tables and for JSON."""

from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from demarcate.data.columns import with_markers
from demarcate.display import Summary, Table, facts_under, joined, percent, with_interval
from demarcate.errors import listed
from demarcate.models.mixture import Mixture
from demarcate.prediction.boundary import linear_boundary
from demarcate.prediction.readable import ReadableMixture, ReadableNetwork, readable

if TYPE_CHECKING:
    from demarcate.prediction.fitted_model import FittedModel

Facts = list[tuple[str, object]]

# A larger model would scroll its own summary off the screen.
_MOST_PARAMETERS, _MOST_COLUMNS, _MOST_CATEGORIES, _MOST_MOVES = 400, 30, 8, 8


def in_words(model: "FittedModel") -> str:
    """Return the kind of model, its size and its axes."""
    shape, projection = model.ensemble[0].model, model.inputs.projection
    if model.search.report:
        kind = model.search.report.choice()
    elif isinstance(shape, Mixture):
        kind = shape.describe(tied=getattr(model.settings, "covariance", None) == "tied")
    else:
        kind = shape.describe()
    words = f"{kind}, {model.n_parameters:,} parameters"
    axes = projection.describe(model.inputs.used) if projection else ""
    return f"{words}, on {axes}" if axes else words


def overview(model: "FittedModel") -> Summary:
    """Return a few facts, for a notebook."""
    names, importances = model.columns(), model.importances
    if importances is not None and len(names) > 1:
        names = [f"{names[j]} ({importances[j]:.0%})" for j in np.argsort(-importances)]
    facts: Facts = [
        ("Model", in_words(model)),
        ("Classes", joined(model.classes)),
        ("Columns", joined(names)),
    ]
    if model.adaptation:
        facts += facts_under("Adapted", model.adaptation.sentences()[:_MOST_MOVES])
    if report := model.search.report:
        # That error is of rows like the training rows, and so not of a batch that has moved.
        is_moved = model.adaptation or model.prior_ratios is not None
        heading = "Held-out error, in training" if is_moved else "Held-out error"
        facts.append((heading, with_interval(percent(report.chosen.error), report.chosen.interval)))
    return Summary(model.settings.estimator, facts)


def details(model: "FittedModel", everything: bool) -> Summary:
    """Return the model's columns, and its Gaussians, weights or candidates."""
    tables = [*_axis_tables(model), *_column_tables(model, everything)]
    is_abridged = not everything and _has_long_tables(model)
    if model.plan:
        tables.append(model.plan.table())
    if model.search.report:
        tables.append(model.search.report.table())
    view = readable(model)
    if view and view.member.inputs.is_linear:
        if not everything and model.size > _MOST_PARAMETERS:
            is_abridged = True
        elif isinstance(view, ReadableMixture):
            tables += _gaussian_tables(view)
        else:
            tables += _layer_tables(view)
    facts = _facts(model) + (_parameter_facts(view) if view else [])
    return Summary(model.settings.estimator, facts, tables, is_abridged)


def to_dict(model: "FittedModel") -> dict[str, Any]:
    """Return what `details` says. Parameters without a form in the data's units are absent."""
    importances, projection = model.importances, model.inputs.projection
    document: dict[str, Any] = {
        "model": in_words(model),
        "features": model.columns(),
        "label": model.label_name,
        "classes": model.classes.tolist(),
        "importances": None if importances is None else importances.tolist(),
        "categories": _categories(model),
        "left_out": _left_out(model),
        "locked": model.locks is not None,
        "plan": model.plan and model.plan.to_list(),
        "adaptation": model.adaptation and model.adaptation.to_dict(),
    }
    if projection:
        document["axes"] = [axis.to_dict() for axis in model.axes]
        document["compensation"] = projection.compensation and projection.compensation.to_dict()
    if view := readable(model):
        document |= _parameters(view)
    return document | (model.search.report.model_dump() if model.search.report else {})


def _parameters(view: ReadableNetwork | ReadableMixture) -> dict[str, Any]:
    document: dict[str, Any] = {"input_names": view.input_names}
    if isinstance(view, ReadableMixture):
        document["gain"] = view.member.inverse_temperature
    for name in ("priors", "means", "covariances", "weights", "biases"):
        if hasattr(view, name):
            document[name] = [part.tolist() for part in getattr(view, name)]
    if line := linear_boundary(view):
        document["boundary"] = {"angle": line.angle, "threshold": line.threshold}
    return document


def _left_out(model: "FittedModel") -> list[str]:
    """Return the columns that neither a member nor a shape looks at."""
    used = {j for member in model.ensemble for j in member.inputs.encoding.sources.tolist()}
    if model.plan and model.locks:
        used.update(map(model.inputs.features.index, model.plan.sketch.features))
    if model.lock_network:
        used.update(model.lock_network.member.inputs.encoding.sources.tolist())
    if projection := model.inputs.projection:
        used = set(projection.sources(list(used)))
    return [name for j, name in enumerate(model.columns()) if j not in used]


def _categories(model: "FittedModel") -> dict[str, list[str]]:
    return {name: own for name, own in model.categories.items() if own}


def _facts(model: "FittedModel") -> Facts:
    facts: Facts = [
        ("Model", in_words(model)),
        ("Features", ", ".join(with_markers(model.columns()))),
    ]
    if left_out := _left_out(model):
        facts.append(("Left out", ", ".join(left_out)))
    facts.append(("Label", model.label_name or "none"))
    facts.append(("Classes", ", ".join(map(str, model.classes))))
    if model.lock_network:
        facts.append(("Locked shapes", "inside them, the drawn class overrules the model"))
    if model.adaptation:
        facts += facts_under("Adapted", model.adaptation.sentences())
    if model.prior_ratios is not None:
        pairs = zip(model.classes, model.prior_ratios, strict=True)
        facts.append(("New priors", ", ".join(f"{label}: × {x:.3g}" for label, x in pairs)))
    return facts


def _parameter_facts(view: ReadableNetwork | ReadableMixture) -> Facts:
    facts: Facts = []
    if line := linear_boundary(view):
        (x, y), (below, above) = view.fitted.inputs.features, view.fitted.classes
        angle, threshold = (f"{number:.{line.digits}g}" for number in line[:2])
        rule = f'"{above}" if {x} * cos(angle) + {y} * sin(angle) > threshold, else "{below}"'
        facts += facts_under("Boundary", [f"angle {angle} degrees, threshold {threshold}", rule])
    if isinstance(view, ReadableMixture):
        pairs = zip(view.fitted.classes, view.priors, strict=True)
        facts.append(("Priors", ", ".join(f"{label}: {percent(x)}" for label, x in pairs)))
        if (factor := view.member.inverse_temperature) != 1:
            facts.append(("Gain", f"{factor:.6g}, the factor on ln p(x, class) before the softmax"))
    return facts


def _axis_tables(model: "FittedModel") -> Iterator[Table]:
    projection = model.inputs.projection
    if projection and (axes := [axis for axis in model.axes if not axis.is_plain]):
        rows = [[axis.name, projection.formula(axis, axis.column, axis.over)] for axis in axes]
        yield Table("Axes, to which the parameters refer", ["axis", "computed as"], rows, 2)


def _ranked_columns(model: "FittedModel") -> list[tuple[str, float]]:
    """Return the columns in use with their importances, the highest first."""
    if (importances := model.importances) is None:
        return []
    left_out, pairs = _left_out(model), zip(model.columns(), importances.tolist(), strict=True)
    return sorted((pair for pair in pairs if pair[0] not in left_out), key=lambda pair: -pair[1])


def _has_long_tables(model: "FittedModel") -> bool:
    most = max(map(len, model.categories.values()), default=0)
    return len(_ranked_columns(model)) > _MOST_COLUMNS or most > _MOST_CATEGORIES


def _column_tables(model: "FittedModel", everything: bool) -> Iterator[Table]:
    if ranked := _ranked_columns(model):
        title = "Columns"
        if not everything and len(ranked) > _MOST_COLUMNS:
            title = f"The leading {_MOST_COLUMNS} of {len(ranked)} columns"
            ranked = ranked[:_MOST_COLUMNS]
        yield Table(title, ["column", "importance"], [[x, f"{y:.1%}"] for x, y in ranked])
    if categories := _categories(model):
        rows = [
            [name, listed(own, len(own) if everything else _MOST_CATEGORIES)]
            for name, own in categories.items()
        ]
        yield Table("Text columns", ["column", "categories, by code from 0"], rows, 2)


def _gaussian_tables(view: ReadableMixture) -> Iterator[Table]:
    names = ["mean", *(f"covariance with {name}" for name in view.input_names)]
    gaussians = zip(view.weights, view.means, view.covariances, strict=True)
    for number, (weights, mean, covariance) in enumerate(gaussians, 1):
        pairs = zip(view.fitted.classes, weights, strict=True)
        owners = ", ".join(f"{weight:.3g} of {label}" for label, weight in pairs if weight)
        title = f"Gaussian {number}: weight {owners}"
        yield _matrix_table(title, names, view.input_names, [mean, *covariance])


def _layer_tables(view: ReadableNetwork) -> Iterator[Table]:
    inputs, layers = view.input_names, list(zip(view.weights, view.biases, strict=True))
    for number, (weights, biases) in enumerate(layers, 1):
        if number < len(layers):
            title, units = f"Layer {number}", [f"h{number}.{n + 1}" for n in range(len(biases))]
        else:  # Two classes have one output, the second's score.
            title, units = "Output", [str(label) for label in view.fitted.classes[-len(biases) :]]
        yield _matrix_table(title, units, ["bias", *inputs], np.column_stack([biases, weights.T]))
        inputs = units


def _matrix_table(
    title: str, names: Sequence[str], columns: Sequence[str], rows: Iterable[Iterable[float]]
) -> Table:
    cells = [[name, *(f"{x:.6g}" for x in row)] for name, row in zip(names, rows, strict=True)]
    return Table(title, ["", *columns], cells)
