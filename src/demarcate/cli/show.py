"""`demarcate show`."""

import math
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from demarcate.cli import arguments, following, reports, sketches, terminal
from demarcate.display import percent
from demarcate.errors import listed

if TYPE_CHECKING:
    from demarcate.classifiers import Classifier, MixtureClassifier, NetworkClassifier

# A larger model would scroll its own summary off the screen.
_MOST_PARAMETERS_SHOWN, _MOST_COLUMNS_SHOWN, _MOST_CATEGORIES_SHOWN = 400, 30, 8
# Rounding may move the printed boundary by this many standard deviations of the data.
_ROUNDING = 1e-5


def show(
    model: arguments.ModelOrSketch,
    everything: Annotated[
        bool, Option("--all", help="Print all columns and parameters of a large model too.")
    ] = False,
    json: arguments.Json = False,
) -> None:
    """Print a model's columns, and its Gaussians, weights or candidates; or a sketch's shapes."""
    if sketch := sketches.open_sketch(model):
        sketches.show(sketch, json)
        return
    from demarcate.classifiers import MixtureClassifier, NetworkClassifier
    from demarcate.classifiers.loading import load
    from demarcate.classifiers.search.classifier import AutoClassifier
    from demarcate.data.columns import with_markers

    clf = load(model)
    report = clf.report_ if isinstance(clf, AutoClassifier) else None
    plain, document = clf.plain(), _document(clf)
    if json:
        terminal.print_json(document | (report.model_dump() if report else {}))
        return
    terminal.fact("Model", clf.summary(), result=True)
    terminal.fact("Features", ", ".join(with_markers(clf.features_)), result=True)
    if document["left_out"]:
        terminal.fact("Left out", ", ".join(document["left_out"]), result=True)
    terminal.fact("Label", clf.label_name_ or "none", result=True)
    terminal.fact("Classes", ", ".join(map(str, clf.classes_)), result=True)
    if clf.locks_:
        terminal.fact(
            "Locked shapes", "inside them, the drawn class overrules the model", result=True
        )
    if clf.adaptation_:
        following.print_adaptation(clf.adaptation_, result=True)
    if clf.class_factors_ is not None:
        factors = (f"{c}: × {x:.3g}" for c, x in zip(clf.classes_, clf.class_factors_, strict=True))
        terminal.fact("New priors", ", ".join(factors), result=True)
    if line := document.get("boundary"):
        _print_boundary(plain, line["angle"], line["threshold"])
    has_gaussians = isinstance(plain, MixtureClassifier) and "means" in document
    has_layers = isinstance(plain, NetworkClassifier) and "biases" in document
    if isinstance(plain, MixtureClassifier):
        _print_priors(plain)
    _print_axes(clf)
    complete = _print_columns(document, everything)
    if report:
        reports.print_candidates(report)
    if has_gaussians or has_layers:
        if not everything and clf.n_parameters_ > _MOST_PARAMETERS_SHOWN:
            complete = False
        elif isinstance(plain, MixtureClassifier):
            _print_gaussians(plain)
        elif isinstance(plain, NetworkClassifier):
            _print_layers(plain)
    if not complete:
        terminal.suggest(["show", model, "--all"])


def _document(clf: "Classifier") -> dict[str, Any]:
    """Describe a model for JSON. Parameters without a form in the data's units are absent."""
    from demarcate.classifiers.boundary import linear_boundary

    members, plain = [*clf.members_, *filter(None, [clf.locks_])], clf.plain()
    used = {j for member in members for j in member.inputs.encoding.sources.tolist()}
    projection = clf.inputs_.projection
    used = set(projection.sources([*used])) if projection else used
    importances = getattr(clf, "feature_importances_", None)
    document: dict[str, Any] = {
        "model": clf.summary(),
        "features": clf.features_,
        "label": clf.label_name_,
        "classes": clf.classes_.tolist(),
        "importances": None if importances is None else importances.tolist(),
        "categories": {name: own for name, own in clf.categories_.items() if own},
        "left_out": [name for j, name in enumerate(clf.features_) if j not in used],
        "locked": clf.locks_ is not None,
        "adaptation": clf.adaptation_ and clf.adaptation_.to_dict(),
    }
    if projection:
        document["axes"] = [axis.to_dict() for axis in clf.axes_]
        document["compensation"] = projection.compensation and projection.compensation.to_dict()
    for name in ("input_names", "gain"):
        if hasattr(plain, f"{name}_"):
            document[name] = getattr(plain, f"{name}_")
    for name in ("priors", "means", "covariances", "weights", "biases"):
        if hasattr(plain, f"{name}_"):
            document[name] = [part.tolist() for part in getattr(plain, f"{name}_")]
    if line := linear_boundary(plain):
        document["boundary"] = {"angle": line[0], "threshold": line[1]}
    return document


def _print_boundary(clf: Any, angle: float, threshold: float) -> None:
    """Print six digits, or more where the columns' units or offsets make them matter."""
    import numpy as np

    inputs = clf.members_[0].inputs
    scaling, (matrix, offset) = inputs.scaling, inputs.drift
    inverse = np.linalg.inv(matrix)
    center, scale = (scaling.center - offset) @ inverse, scaling.scale @ abs(inverse)
    known = dict(zip(clf.input_names_, zip(center, scale, strict=True), strict=True))
    (x, dx), (y, dy) = (known.get(name, (0, 0)) for name in clf.inputs_.features)
    cos, sin = math.cos(math.radians(angle)), math.sin(math.radians(angle))
    sensitivity = abs(sin) * (abs(x) + dx) + abs(cos) * (abs(y) + dy)
    error = sensitivity * abs(math.radians(angle)) + abs(threshold)
    allowed = _ROUNDING * math.hypot(cos * dx, sin * dy)
    digits = next((n for n in range(6, 17) if 0.5 * 10.0 ** (1 - n) * error <= allowed), 17)
    line = f"angle {angle:.{digits}g} degrees, threshold {threshold:.{digits}g}"
    terminal.fact("Boundary", line, result=True)
    (first, second), (below, above) = clf.inputs_.features, clf.classes_
    rule = f'"{above}" if {first} * cos(angle) + {second} * sin(angle) > threshold, else "{below}"'
    terminal.fact("", rule, result=True)


def _print_axes(clf: "Classifier") -> None:
    projection = clf.inputs_.projection
    if projection and (axes := [axis for axis in clf.axes_ if not axis.is_plain]):
        rows = [[x.name, projection.formula(x, x.column, x.over)] for x in axes]
        terminal.table("Axes, to which the parameters refer", ["axis", "computed as"], rows, 2)


def _print_columns(document: dict[str, Any], everything: bool) -> bool:
    """Print the importances and categories of the columns in use. Tell whether that was all."""
    names, categories = document["features"], document["categories"]
    importances = dict(zip(names, document["importances"] or (), strict=False))
    used = [name for name in names if name not in document["left_out"]]
    used.sort(key=lambda name: -importances.get(name, 0))
    most, words = (None, None) if everything else (_MOST_COLUMNS_SHOWN, _MOST_CATEGORIES_SHOWN)
    if importances:
        rows = [[name, f"{importances[name]:.1%}"] for name in used[:most]]
        title = "Columns" if used == used[:most] else f"The leading {most} of {len(used)} columns"
        terminal.table(title, ["column", "importance"], rows)
    if categories:
        rows = [[name, listed(own, words or len(own))] for name, own in categories.items()]
        terminal.table("Text columns", ["column", "categories, by code from 0"], rows, 2)
    return (not importances or used == used[:most]) and all(
        own == own[:words] for own in categories.values()
    )


def _print_priors(clf: "MixtureClassifier") -> None:
    priors = (f"{c}: {percent(p)}" for c, p in zip(clf.classes_, clf.priors_, strict=True))
    terminal.fact("Priors", ", ".join(priors), result=True)
    if clf.gain_ != 1:
        gain = f"{clf.gain_:.6g}, the factor on ln p(x, class) before the softmax"
        terminal.fact("Gain", gain, result=True)


def _print_gaussians(clf: "MixtureClassifier") -> None:
    gaussians = zip(clf.weights_, clf.means_, clf.covariances_, strict=True)
    for number, (weights, mean, covariance) in enumerate(gaussians, 1):
        owners = [f"{w:.3g} of {c}" for c, w in zip(clf.classes_, weights, strict=True) if w]
        title = f"Gaussian {number}: weight {', '.join(owners)}"
        names = ["mean", *(f"covariance with {name}" for name in clf.input_names_)]
        _print_matrix(title, names, clf.input_names_, [mean, *covariance])


def _print_layers(clf: "NetworkClassifier") -> None:
    inputs: Sequence[str] = clf.input_names_
    for number, (weights, biases) in enumerate(zip(clf.weights_, clf.biases_, strict=True), 1):
        if number < len(clf.weights_):
            title, units = f"Layer {number}", [f"h{number}.{n + 1}" for n in range(len(biases))]
        else:  # Two classes have one output, the second's score.
            title, units = "Output", [str(label) for label in clf.classes_[-len(biases) :]]
        rows = [[bias, *incoming] for bias, incoming in zip(biases, weights.T, strict=True)]
        _print_matrix(title, units, ["bias", *inputs], rows)
        inputs = units


def _print_matrix(
    title: str, names: Sequence[str], columns: Sequence[str], rows: Iterable[Iterable[float]]
) -> None:
    cells = [[name, *(f"{x:.6g}" for x in row)] for name, row in zip(names, rows, strict=True)]
    terminal.table(title, ["", *columns], cells)
