"""The mixture half of the hard2d study: maximum likelihood against classification error."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure

from demarcate.classifiers import MixtureClassifier
from demarcate.display import percent
from demarcate.labs.report import change
from demarcate.labs.scoring import LabData, panels
from demarcate.labs.starts import VARIANCE_FLOOR
from demarcate.plots import class_colors, plot_history
from demarcate.starts.gaussians import Gaussians
from demarcate.trainers import EM, Adam

CONVERGED_EM = EM(steps=500, tol=1e-6)
MCE_STAGES = [
    Adam(steps=100, loss="mce", frozen=("means", "weights")),
    Adam(steps=1500, learning_rate=0.003, loss="mce", slope=1.0, final_slope=8.0),
]


def mixture(start: Gaussians, trainer: Any, priors: Any = "empirical") -> MixtureClassifier:
    """Return the study's mixture: plain maximum likelihood, with its absolute variance floor."""
    return MixtureClassifier(
        covariance="diagonal",
        init=start,
        trainer=trainer,
        priors=priors,
        shrinkage=0,
        variance_floor=VARIANCE_FLOOR,
        scale=False,
        random_state=0,
    )


def published_em_step(start: Gaussians, X: Any, y: np.ndarray) -> MixtureClassifier:
    """Take a step of EM that ignores the labels, by giving each row once under every label."""
    labels, counts = np.unique(y, return_counts=True)
    twice = X.take(np.tile(np.arange(len(y)), len(labels)), axis=0)
    return mixture(start, EM(steps=1), priors=counts).fit(twice, np.repeat(labels, len(y)))


def from_knowledge(data: LabData, start: Gaussians, origin: str) -> None:
    """The Gaussians as they were placed, and after the study's step of EM."""
    report = data.report
    report.section("Gaussians placed by eye")
    report.show("p(x | c) = Σₖ C[k, c] · N(x; μₖ, Σₖ)      label = the c with most P(c) · p(x | c)")
    report.say(
        f"A mixture describes each class by its density. These {len(start.means)} Gaussians are "
        f"{origin}; the priors P(c) are the classes' shares of the training points. The study "
        "then takes one step of EM in which every point counts toward every class, whatever its "
        "label. That fits both classes to the same cloud."
    )
    placed = mixture(start, []).fit(data.X, data.y)
    stepped = published_em_step(start, data.X, data.y)
    models = {"mixture-knowledge": placed, "mixture-em-as-published": stepped}
    errors = data.compare(models, ellipses=True)
    report.say(f"{_describe_shift(placed, stepped)} The {data.error_name} {change(*errors)}.")


def expectation_maximisation(data: LabData, start: Gaussians) -> None:
    """Correct EM: one step, then to convergence."""
    report, X, y = data.report, data.X, data.y
    report.section("Maximum likelihood by EM")
    report.say(
        "Correct EM assigns each point only to the Gaussians of its own class, in proportion to "
        "their responsibilities, and then refits each Gaussian. No step lowers the likelihood. "
        "Here it starts again from the placed Gaussians."
    )
    report.show(repr(CONVERGED_EM))
    placed = mixture(start, []).fit(X, y)
    converged = mixture(start, CONVERGED_EM)
    paths = np.array([placed.means_, *(converged.means_ for _ in converged.iter_fit(X, y))])
    models = {"mixture-em-one-step": mixture(start, EM(steps=1)).fit(X, y), "mixture-em": converged}
    one_step, after = data.compare(models, ellipses=True)
    report.figures({"em-means": _paths_figure(paths, converged)})

    errors = {result.name: result.error for result in report.results}
    before, published = errors["mixture-knowledge"], errors["mixture-em-as-published"]
    own = np.arange(len(y)), (y == 1).astype(int)
    likelihoods = [clf.log_densities(X)[own].mean() for clf in (placed, converged)]
    report.say(
        f"{_describe_shift(placed, converged)} The mean log-likelihood "
        f"{change(*likelihoods, show='{:.3f}'.format)}, and the {data.error_name} "
        f"{change(before, after)}. Likelihood rewards a good fit to the bulk of each class, while "
        "the error is decided at the boundary, so a gain in one promises nothing about the other."
    )
    if published > one_step > before:
        report.say(
            f"So the published step's damage has two causes. Ignoring the labels adds "
            f"{100 * (published - one_step):.1f} points of error; maximum likelihood itself, "
            f"which gives {percent(one_step)} after one correct step, adds the other "
            f"{100 * (one_step - before):.1f}."
        )


def classification_error(data: LabData, start: Gaussians) -> None:
    """Minimum classification error, from the placed Gaussians and from EM's."""
    report = data.report
    report.section("Minimum classification error")
    report.show(
        "LLR = ln P(+1) p(x | +1) − ln P(−1) p(x | −1)",
        "loss = (1 − mean(label · tanh(a · LLR))) / 2",
    )
    report.say(
        "This loss is a smooth count of mistakes, and the slope a sets how smooth. The variances "
        "move first, alone. Then everything moves while the slope rises, so that the loss nears "
        "the error rate itself. The Gaussians no longer have to cover their class, only to put "
        "the boundary in the right place, so an ellipse may grow or wander out of the picture."
    )
    report.show(*map(repr, MCE_STAGES))
    stages = {"mixture-mce-from-placed": MCE_STAGES, "mixture-mce": [CONVERGED_EM, *MCE_STAGES]}
    models = {name: mixture(start, each).fit(data.X, data.y) for name, each in stages.items()}
    from_placed, from_em = data.compare(models, ellipses=True)
    errors = {result.name: result.error for result in report.results}
    report.say(
        f"From the placed Gaussians the {data.error_name} "
        f"{change(errors['mixture-knowledge'], from_placed)}. From EM's it "
        f"{change(errors['mixture-em'], from_em)}, with the same number of Gaussians."
    )


def _describe_shift(before: MixtureClassifier, after: MixtureClassifier) -> str:
    """Describe how each class's means moved along the first column."""
    positive = before.weights_[:, 1] > 0
    plus, minus = (
        change(before.means_[own, 0].mean(), after.means_[own, 0].mean(), show="{:.2f}".format)
        for own in (positive, ~positive)
    )
    return f"The means' average {after.features_[0]} {plus} in class +1, and {minus} in class −1."


def _paths_figure(paths: np.ndarray, clf: MixtureClassifier) -> Figure:
    """Draw the means' paths, of shape (steps + 1, Gaussians, 2), beside the loss."""
    figure, (plane, curve) = panels(2, width=4.8, height=4)
    for path, owner in zip(paths.swapaxes(0, 1), clf.weights_.argmax(axis=1), strict=True):
        color = class_colors(2)[owner]
        plane.plot(*path.T, ".-", color=color, linewidth=0.8, markersize=3)
        plane.plot(*path[0], "o", color=color, markerfacecolor="white")
        plane.plot(*path[-1], "o", color=color)
    plane.set_title("The means under EM, from hollow to solid", fontsize="medium")
    plane.set_xlabel(clf.features_[0], parse_math=False)
    plane.set_ylabel(clf.features_[1], parse_math=False)
    plot_history(clf, title="Minus the mean log-likelihood, with the priors", ax=curve)
    return figure
