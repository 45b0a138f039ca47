"""The two-spirals study: its recipe, then its claims."""

from pathlib import Path

import numpy as np

from demarcate.datasets import spirals
from demarcate.labs import spirals_claims
from demarcate.labs.report import LabReport, change
from demarcate.labs.scoring import TEST_SEED, LabData, panels
from demarcate.labs.spirals_trials import recipe
from demarcate.plots import plot_history
from demarcate.storage import PathLike

TEST_ROWS_PER_CLASS = 10_000


def spirals_lab(report: LabReport, path: PathLike | None) -> None:
    """Train the recipe on generated spirals or on `path`, then test the claims."""
    if path is None:
        test = spirals(TEST_ROWS_PER_CLASS, report.seed + TEST_SEED)
        data = LabData(report, *spirals(200, report.seed), test)
        about = (
            "Each class has 200 points on an arm that turns 1¾ times around the other, so no "
            f"straight line separates them. Test errors come from {len(test[1]):,} other points."
        )
    else:
        data = LabData.from_file(report, path)
        about = (
            f"The {len(data.y):,} points come from {Path(path).name}. All are used for training, "
            "unscaled; the recipe was chosen for spirals that span about [−15, 15]."
        )
    report.begin(
        "Two spirals and a deep ReLU network",
        "A published recipe for a classic hard problem, followed exactly. Then the four "
        "things that its study claims about training, each measured over several seeds.",
    )
    _the_recipe(data, about)
    spirals_claims.measure_claims(report)
    report.section("Try it yourself")
    report.say(
        "The recipe is ordinary Python. Does it still work with l2=0, or with scale=True? "
        "And which verdicts above change with another --seed?"
    )
    report.show(
        "from demarcate import NetworkClassifier, RandomWeights",
        "from demarcate.datasets import spirals",
        "from demarcate.trainers import Adam",
        f"\nX, y = spirals(seed={report.seed})",
        f"clf = {recipe(report.seed)!r}",
        "print(clf.fit(X, y).score(X, y))",
    )


def _the_recipe(data: LabData, about: str) -> None:
    report = data.report
    report.section("The recipe")
    report.say(about)
    report.show(
        "layers   2 → 32 → 64 → 32 (ReLU) → 1 (sigmoid)",
        "start    weights N(0, 0.25²); biases N(0.5, 0.25²), at the output N(0, 0.25²)",
        "loss     mean cross-entropy + 0.01 · ½ Σ W²",
        "trainer  Adam on all rows: 1,000 steps, rate 0.001, ε = 1e-4, no bias correction",
    )
    clf = recipe(report.seed).fit(data.X, data.y)
    figure, (plane, curve) = panels(2)
    limits = None if data.test is None else [(-15, 15)] * 2
    result = data.measure("spirals-recipe", clf, plane, limits=limits)
    plot_history(clf, ax=curve)
    report.figures({result.name: figure})
    losses, rows = clf.history_["loss"], len(data.y)
    report.say(
        f"The network gets {round(rows * (1 - result.train_error)):,} of {rows:,} training points "
        f"right. Its loss {change(losses[0], losses[-1], show='{:.2f}'.format)}, and goes up on "
        f"{np.sum(np.diff(losses) > 0):,} of the steps. The penalty on the weights is part of it, "
        "so it stays above zero even when every point is right. ReLU units are piecewise linear, "
        "so the boundary is made of straight segments."
    )
