"""`demarcate show`."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from demarcate.cli import arguments, reports, terminal

if TYPE_CHECKING:
    from demarcate.classifiers import MixtureClassifier, NetworkClassifier

# A larger model would scroll its own summary off the screen.
_MOST_PARAMETERS_SHOWN = 400


def show(
    model: arguments.Model,
    everything: Annotated[
        bool, Option("--all", help="Print the parameters of a large model too.")
    ] = False,
    json: arguments.Json = False,
) -> None:
    """Print a model's Gaussians, weights or candidates."""
    from demarcate.classifiers import MixtureClassifier, NetworkClassifier
    from demarcate.loading import load
    from demarcate.search.classifier import AutoClassifier

    clf = load(model)
    report = clf.report_ if isinstance(clf, AutoClassifier) else None
    plain = clf.plain()
    if json:
        document: dict[str, Any] = {
            "model": clf.summary(),
            "features": clf.features_,
            "label": clf.label_name_,
            "classes": clf.classes_.tolist(),
        }
        for name in ("priors", "means", "covariances", "weights", "biases"):
            if hasattr(plain, f"{name}_"):
                document[name] = [part.tolist() for part in getattr(plain, f"{name}_")]
        terminal.print_json(document | (report.model_dump() if report else {}))
        return
    terminal.fact("Model", clf.summary(), result=True)
    terminal.fact("Features", ", ".join(clf.features_), result=True)
    terminal.fact("Label", clf.label_name_ or "none", result=True)
    terminal.fact("Classes", ", ".join(map(str, clf.classes_)), result=True)
    if report:
        reports.print_candidates(report)
    if not clf.members_[0].inputs.is_linear:
        return  # After an arcsinh transform, the parameters have no form in the data's units.
    if isinstance(plain, MixtureClassifier):
        _print_gaussians(plain)
    elif isinstance(plain, NetworkClassifier):
        if everything or clf.n_parameters_ <= _MOST_PARAMETERS_SHOWN:
            _print_layers(plain)
        else:
            terminal.suggest(["show", model, "--all"])


def _print_gaussians(clf: "MixtureClassifier") -> None:
    priors = (f"{c}: {terminal.percent(p)}" for c, p in zip(clf.classes_, clf.priors_, strict=True))
    terminal.fact("Priors", ", ".join(priors), result=True)
    gaussians = zip(clf.weights_, clf.means_, clf.covariances_, strict=True)
    for number, (weights, mean, covariance) in enumerate(gaussians, 1):
        owners = [f"{w:.3g} of {c}" for c, w in zip(clf.classes_, weights, strict=True) if w]
        title = f"Gaussian {number}: weight {', '.join(owners)}"
        names = ["mean", *(f"covariance with {name}" for name in clf.features_)]
        _print_matrix(title, names, clf.features_, [mean, *covariance])


def _print_layers(clf: "NetworkClassifier") -> None:
    inputs: Sequence[str] = clf.features_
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
