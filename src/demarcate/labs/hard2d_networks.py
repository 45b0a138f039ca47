"""The network half of the hard2d study: gradient descent and annealing."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure

from demarcate.classifiers import NetworkClassifier
from demarcate.display import percent
from demarcate.labs.report import change
from demarcate.labs.scoring import LabData, panels
from demarcate.plots import class_colors
from demarcate.starts.random_weights import RandomWeights
from demarcate.starts.weights import Weights
from demarcate.trainers import Annealing, GradientDescent

SWEEPS, GRID_SWEEPS = 5000, 1000


def fit_network(data: LabData, start: Weights | int, trainer: Any) -> NetworkClassifier:
    """Train the study's network from given weights, or with `start` random hidden units."""
    hidden, init = (None, start) if isinstance(start, Weights) else ([start], RandomWeights(1.0))
    return NetworkClassifier(
        hidden=hidden,
        activation="tanh",
        init=init,
        trainer=trainer,
        l2=0,
        scale=False,
        dtype="float64",
        random_state=data.report.seed,
    ).fit(data.X, data.y)


def from_knowledge(data: LabData, start: Weights, origin: str) -> None:
    """The hand-built network, before and after gradient descent."""
    report = data.report
    report.section("A network built by hand")
    report.show("Y = tanh(U · [1; x])      z = tanh(V · [1; Y])      label = sign z")
    descent = GradientDescent(steps=1000, learning_rate=0.1, loss="squared")
    report.say(
        "Each hidden unit is a soft line: it tells on which side of u₀ + u₁x₁ + u₂x₂ = 0 a point "
        "lies, and the output adds up these votes. So weights can be written down from a look at "
        f"the data. These {len(start.biases[0])} lines are {origin}. Gradient descent on the mean "
        "of (z − label)² then moves them, for 1,000 steps at rate 0.1."
    )
    report.show(repr(descent))
    models = {
        "network-knowledge": fit_network(data, start, []),
        "network-knowledge-descent": fit_network(data, start, descent),
    }
    report.say(f"The {data.error_name} {change(*data.compare(models, lines=True))}.")


def from_random(data: LabData, hidden: int) -> None:
    """Gradient descent from a random start, shown after 1,000, 2,000 and 3,000 steps."""
    report = data.report
    report.section("Descent from a random start")
    report.say(
        f"Now {hidden} hidden units start from N(0, 1) weights, and descent takes the study's "
        "smaller rate. It follows only the local gradient, which says little about parts of the "
        "boundary that no unit's line is near. Here it is after 1,000, 2,000 and 3,000 steps."
    )
    models = {}
    for steps, suffix in (1000, "-1000"), (2000, "-2000"), (3000, ""):
        descent = GradientDescent(steps=steps, learning_rate=0.002, loss="squared")
        models[f"network-random-descent{suffix}"] = fit_network(data, hidden, descent)
    report.show(repr(descent))
    first, _, last = data.compare(models)
    report.say(f"From step 1,000 to step 3,000 the {data.error_name} {change(first, last)}.")


def annealing(data: LabData, hidden: int) -> None:
    """Annealing from the same random start, under both schedules."""
    report = data.report
    report.section("Annealing the error rate")
    report.say(
        "The error rate has no gradient, but annealing needs none. A sweep adds noise to "
        "each weight in turn. A move that does not raise the error is kept; one that raises it by "
        "Δ is kept with probability exp(−Δ / T). The published temperature is T = 1 / ln(t + 1) "
        "at level t. The calibrated one is measured on trial moves, falls geometrically, and "
        "comes with move sizes that adapt. Both start where descent did, and keep their best state."
    )
    trainers = {
        "network-annealed-as-published": Annealing(
            steps=SWEEPS, schedule="logarithmic", move_size=0.3, gradient_rate=0.1
        ),
        "network-annealed": Annealing(steps=SWEEPS),
    }
    report.show(*map(repr, trainers.values()))
    models = {name: fit_network(data, hidden, trainer) for name, trainer in trainers.items()}
    errors = data.compare(models)
    runs = dict(zip(("published", "calibrated"), models.values(), strict=True))
    report.figures({"annealing-schedules": _schedules_figure(runs)})
    for (schedule, clf), error in zip(runs.items(), errors, strict=True):
        history, record = clf.history_, clf.optima_
        assert record is not None
        cold = history["temperature"][-1]
        report.say(
            f"The {schedule} schedule keeps {percent(history['acceptance'].mean())} of its moves "
            f"and ends at T = {cold:.2g}, where a move that loses one training point in a hundred "
            f"survives with probability {percent(np.exp(-0.01 / cold))}. It passes "
            f"{len(record.costs):,} local optima. On the training points its last state errs on "
            f"{percent(record.last_cost)} and its best on {percent(record.best_cost)}"
            + ("." if data.test is None else f", which is {percent(error)} on the test points.")
        )
    report.say(
        "What matters is the temperature compared with the changes in error that moves cause. If "
        "it is far larger, bad moves are kept as often as good ones: the search is a random walk."
    )


def grid_annealing(data: LabData, start: Weights) -> None:
    """Discretised annealing from the hand-built weights."""
    report = data.report
    report.section("Annealing on a grid")
    report.say(
        "The discretised form keeps every weight a multiple of 0.1. As published, a move draws "
        "all weights at once from a box, here [−20, 20]: a blind guess that is independent of the "
        "current weights. By default a move changes one weight. Both start from the hand-built "
        "network, snapped to the grid."
    )
    trainers = {
        "network-annealed-grid-blind": Annealing(
            steps=GRID_SWEEPS, moves="jump", box=20, gradient_rate=0.1
        ),
        "network-annealed-grid": Annealing(steps=GRID_SWEEPS, moves="grid"),
    }
    report.show(*map(repr, trainers.values()))
    models = {name: fit_network(data, start, trainer) for name, trainer in trainers.items()}
    blind, single = map(percent, data.compare(models))
    jumps, moves = (percent(clf.history_["acceptance"].mean()) for clf in models.values())
    report.say(
        f"Of the blind jumps {jumps} are kept, for a {data.error_name} of {blind}. "
        f"Of the single moves {moves} are kept, for {single}."
    )


def _schedules_figure(runs: dict[str, NetworkClassifier]) -> Figure:
    figure, axes = panels(3, width=3.5, height=3.3)
    titles = {"temperature": "Temperature", "acceptance": "Moves kept", "loss": "Training error"}
    for ax, (key, title) in zip(axes, titles.items(), strict=True):
        for (schedule, clf), color in zip(runs.items(), class_colors(4)[:1:-1], strict=True):
            # The last entry is the return to the best state, not a sweep.
            ax.plot(clf.history_[key][:-1], color=color, linewidth=0.8, label=schedule)
        ax.set(title=title, xlabel="sweep")
    axes[0].set_yscale("log")
    axes[0].legend(frameon=False)
    for ax in axes[1:]:
        ax.set_ylim(bottom=0)
        ax.yaxis.set_major_formatter("{x:.0%}")
    return figure
