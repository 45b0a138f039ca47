"""The hard2d study: how the initial parameters and the loss decide the result."""

from pathlib import Path

import numpy as np

from demarcate.datasets import hard2d
from demarcate.display import percent
from demarcate.labs import hard2d_mixtures as mixtures
from demarcate.labs import hard2d_networks as networks
from demarcate.labs.report import LabReport
from demarcate.labs.scoring import TEST_SEED, LabData, panels
from demarcate.labs.starts import PLACED_GAUSSIANS, STUDY_WEIGHTS, GaussiansFile, WeightsFile
from demarcate.plots import plot_data
from demarcate.storage import PathLike

TRAINING_ROWS, TEST_ROWS = 5000, 100_000
HIDDEN = 24


def hard2d_lab(
    report: LabReport,
    path: PathLike | None,
    hidden: int | None,
    weights: PathLike | None,
    gaussians: PathLike | None,
) -> None:
    """Run every step of the study, with the user's own files where they are given."""
    built = STUDY_WEIGHTS if weights is None else WeightsFile.read(weights, "weights")
    placed = PLACED_GAUSSIANS if gaussians is None else GaussiansFile.read(gaussians, "Gaussians")
    data = _reconstruction(report) if path is None else _own_data(report, path)
    report.begin(
        "hard2d: the start and the criterion",
        "Two small models, a network and a Gaussian mixture, are trained on the same points in "
        "several ways. Watch how much depends on where training starts, and on the loss.",
    )
    _the_data(data, path)
    networks.from_knowledge(data, built.start(), _origin(weights, "the study's own"))
    networks.from_random(data, hidden or HIDDEN)
    networks.annealing(data, hidden or HIDDEN)
    networks.grid_annealing(data, built.start())
    mixtures.from_knowledge(data, placed.start(), _origin(gaussians, "the lab's own guess"))
    mixtures.expectation_maximisation(data, placed.start())
    mixtures.classification_error(data, placed.start())
    _exercises(report)


def _reconstruction(report: LabReport) -> LabData:
    X, y = hard2d(TRAINING_ROWS, report.seed)
    return LabData(report, X, y, hard2d(TEST_ROWS, report.seed + TEST_SEED))


def _own_data(report: LabReport, path: PathLike) -> LabData:
    data = LabData.from_file(report, path)
    low, high = np.unique(data.y).tolist()
    if (low, high) != (-1, 1):
        report.notes.append(f"The study's classes are −1 and +1. Here −1 is {low}, +1 is {high}.")
    data.y = np.where(data.y == high, 1, -1)
    return data


def _origin(path: PathLike | None, otherwise: str) -> str:
    return otherwise if path is None else f"yours, from {Path(path).name}"


def _the_data(data: LabData, path: PathLike | None) -> None:
    report = data.report
    report.section("The data")
    if path is None:
        rows = zip(data.y.tolist(), data.X.tolist(), strict=True)
        text = "".join(f"{label} {x1!r} {x2!r}\n" for label, (x1, x2) in rows)
        title = f"A reconstruction of hard2d: {len(data.y):,} training points"
        report.say(
            "The study's own file is not available, so this is a reconstruction: points uniform "
            "on [0, 1] × [−1, 1], labelled +1 inside any of four lobes. The training points are in "
            f"{report.attach('reconstruction.txt', text)}, label first as in the original. "
            f"Test errors come from {TEST_ROWS:,} other points."
        )
    else:
        title = f"{Path(path).name}: {len(data.y):,} points"
        report.say(
            f"The points come from {Path(path).name}. All of them are used for training, so every "
            "error here is a training error, which is optimistic for a flexible model. The "
            "built-in starts and rates were chosen for four lobes on [0, 1] × [−1, 1], and nothing "
            "is rescaled."
        )
    figure, (ax,) = panels(width=6.4, height=4.8)
    plot_data(data.X, data.y, title=title, ax=ax)
    report.figures({"data": figure})
    commoner = max(np.mean(data.y == 1), np.mean(data.y == -1))
    report.say(
        f"Always answering with the commoner class errs on {percent(1 - commoner)} of these "
        "points: a model near that has learnt nothing. In the figures below, the background is "
        "the model's answer, and the training points that it gets wrong are circled."
    )


def _exercises(report: LabReport) -> None:
    report.section("Try it yourself")
    # The user may have edited an existing file, so it is not replaced.
    weights = report.attach("weights.json", STUDY_WEIGHTS.text(), replace=False)
    gaussians = report.attach("gaussians.json", PLACED_GAUSSIANS.text(), replace=False)
    report.say(
        f"Edit {weights} or {gaussians} in this folder, and run the lab from them. Can you lower "
        "the hand-built network's error by changing only V's first number? Does EM forget where "
        "you placed the Gaussians? Are 12 hidden units enough? Which results survive another seed?"
    )
    report.show(
        f"demarcate lab hard2d --weights {weights} --gaussians {gaussians}",
        f"demarcate lab hard2d --hidden 12 --seed {report.seed + 1}",
    )
