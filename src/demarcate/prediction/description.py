"""A fitted model in words, in tables and for JSON."""

from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from demarcate.data.columns import with_markers
from demarcate.display import Summary, Table, counted, facts_under, joined, percent, with_interval
from demarcate.errors import listed
from demarcate.models.mixture import Mixture
from demarcate.prediction.boundary import linear_boundaries
from demarcate.prediction.linear_rule import LinearRule, linear_rule
from demarcate.prediction.readable import ReadableMixture, ReadableNetwork, readable

if TYPE_CHECKING:
    from demarcate.prediction.fitted_model import FittedModel

Facts = list[tuple[str, object]]

# A larger model would scroll its own summary off the screen.
_MOST_PARAMETERS, _MOST_COLUMNS, _MOST_CATEGORIES, _MOST_MOVES = 400, 30, 8, 8
_MOST_NAMES, _MOST_PAIRED_CLASSES = 12, 5


def in_words(model: "FittedModel") -> str:
    """Return the kind of model, its size and its axes."""
    return _with_size(model, model.search.report.choice() if model.search.report else _kind(model))


def _kind(model: "FittedModel") -> str:
    """Return what a model is, whichever way it was found."""
    if len(model.ensemble) == 1:
        return model.ensemble[0].describe(len(model.classes))
    mixtures = sum(isinstance(member.model, Mixture) for member in model.ensemble)
    counts = {"network": len(model.ensemble) - mixtures, "Gaussian mixture": mixtures}
    return "blend of " + " and ".join(counted(n, noun) for noun, n in counts.items() if n)


def _with_size(model: "FittedModel", kind: str) -> str:
    projection = model.inputs.projection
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
    return Summary(model.settings.estimator, facts + _error_facts(model))


def _error_facts(model: "FittedModel") -> Facts:
    if not (report := model.search.report):
        return []
    # That error is of rows like the training rows, and so not of a batch that has moved.
    is_moved = model.adaptation or model.prior_ratios is not None
    heading = "Error on unlabelled rows" if report.is_for_unlabelled else "Held-out error"
    if is_moved:
        heading += ", in training"
    return [(heading, with_interval(percent(report.chosen.error), report.chosen.interval))]


def details(model: "FittedModel", everything: bool) -> Summary:
    """Return the model's columns, and its rule, Gaussians or weights; or `everything` it has."""
    tables = [*_axis_tables(model), *_column_tables(model, everything)]
    is_abridged = not everything and _has_long_tables(model)
    if model.plan:
        tables.append(model.plan.table())
    if model.search.report:
        tables += [model.search.report.table().without_empty_columns()] if everything else []
        is_abridged |= not everything
    view, facts = readable(model), _facts(model, everything) + _error_facts(model)
    rule = view and linear_rule(view)
    if view:
        facts += _parameter_facts(view, everything)
        tables += _boundary_tables(view, everything)
    if rule:
        facts.append(
            ("Rule", "the highest score wins; it is the constant plus Σ coefficient × term")
        )
        tables.append(_rule_table(rule, model.classes, everything))
    if view and view.member.inputs.is_linear and not (rule and isinstance(view, ReadableNetwork)):
        if not everything and (rule or model.size > _MOST_PARAMETERS):
            is_abridged = True
        elif isinstance(view, ReadableMixture):
            tables += _gaussian_tables(view)
        else:
            tables += _layer_tables(view)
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
    if rule := linear_rule(view):
        numbers = {"weights": rule.weights.tolist(), "biases": rule.biases.tolist()}
        document["linear_rule"] = {"terms": rule.terms, **numbers}
    classes = view.fitted.classes.tolist()
    for (first, second), line in linear_boundaries(view).items():
        entry = {"angle": line.angle, "threshold": line.threshold}
        pair = {"below": classes[first], "above": classes[second]}
        document.setdefault("boundaries", []).append(pair | entry)
        if len(classes) == 2:
            document["boundary"] = entry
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


def _facts(model: "FittedModel", everything: bool) -> Facts:
    most = len(model.columns()) if everything else _MOST_NAMES
    facts: Facts = [
        ("Model", _with_size(model, _kind(model))),
        ("Features", joined(with_markers(model.columns()), most)),
    ]
    if left_out := _left_out(model):
        facts.append(("Left out", joined(left_out, most)))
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


def _parameter_facts(view: ReadableNetwork | ReadableMixture, everything: bool) -> Facts:
    facts: Facts = []
    if len(view.fitted.classes) == 2 and (line := linear_boundaries(view).get((0, 1))):
        (x, y), (below, above) = view.fitted.inputs.features, view.fitted.classes
        angle, threshold = (f"{number:.{line.digits}g}" for number in line[:2])
        rule = f'"{above}" if {x} * cos(angle) + {y} * sin(angle) > threshold, else "{below}"'
        facts += facts_under("Boundary", [f"angle {angle} degrees, threshold {threshold}", rule])
    if isinstance(view, ReadableMixture):
        pairs = zip(view.fitted.classes, view.priors, strict=True)
        facts.append(("Priors", ", ".join(f"{label}: {percent(x)}" for label, x in pairs)))
        if everything and (factor := view.member.inverse_temperature) != 1:
            facts.append(("Gain", f"{factor:.6g}, the factor on ln p(x, class) before the softmax"))
    return facts


def _boundary_tables(view: ReadableNetwork | ReadableMixture, everything: bool) -> Iterator[Table]:
    classes = view.fitted.classes
    is_wanted = len(classes) > 2 and (everything or len(classes) <= _MOST_PAIRED_CLASSES)
    if is_wanted and (lines := linear_boundaries(view)):
        x, y = view.fitted.inputs.features
        rows = [
            [classes[second], classes[first], *(f"{number:.{line.digits}g}" for number in line[:2])]
            for (first, second), line in lines.items()
        ]
        title = f"Lines: A is likelier than B if {x} * cos(angle) + {y} * sin(angle) > threshold"
        yield Table(title, ["A", "B", "angle in degrees", "threshold"], rows, 2)


def _rule_table(rule: LinearRule, classes: np.ndarray, everything: bool) -> Table:
    """Return the coefficients, without those of the first class, which are all 0."""
    title = f'Coefficients: the log odds against "{classes[0]}", which scores 0'
    shown = np.arange(len(rule.terms))
    if not everything and len(rule.terms) > _MOST_COLUMNS:
        title += f"; the {_MOST_COLUMNS} strongest of {len(rule.terms)} terms"
        shown = np.argsort(-np.ptp(rule.weights, axis=1) * rule.spreads)[:_MOST_COLUMNS]
    names = [*np.array(rule.terms, object)[shown], "constant"]
    numbers = np.vstack([rule.weights[shown], rule.biases])[:, 1:]
    return _matrix_table(title, names, list(map(str, classes[1:])), numbers)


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
    return len(model.columns()) > _MOST_NAMES or most > _MOST_CATEGORIES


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
