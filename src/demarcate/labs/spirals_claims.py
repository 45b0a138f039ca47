"""The four claims of the spirals study. The measurements alone decide each verdict."""

import math
from collections.abc import Callable, Iterable, Mapping
from itertools import pairwise
from operator import attrgetter
from statistics import median_high
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from demarcate.display import percent
from demarcate.labs import spirals_trials
from demarcate.labs.report import Claim, Finding, LabReport
from demarcate.labs.scoring import panels
from demarcate.labs.spirals_trials import SpiralsRun, run_trials
from demarcate.plots import class_colors
from demarcate.trainers import GradientDescent

RATES = (0.05, 0.1, 0.3, 1.0)
DEPTHS = (3, 5, 8)
SCALES = (0.125, 0.18, 0.25, 0.35, 0.5)
_SPIKE = 0.1
_STEPS_TITLE = "Steps until solved"
_solved_at = attrgetter("solved_at")


def measure_claims(report: LabReport) -> None:
    """Add a section for each claim."""
    report.section("How the claims are tested")
    report.say(
        f"Each variant of the recipe is trained in float32 on {spirals_trials.SEEDS} seeds, each "
        "with generated spirals and a start of its own. A run has solved the problem once all 400 "
        f"training points are right, which is checked every {spirals_trials.CHECK_EVERY} steps. "
        "Numbers in the tables are medians. A statement about single runs holds if it is true of "
        "at least three quarters of the seeds. A run that is faster than a claimed range of steps "
        "counts against the claim. In the plots a dot is a seed and a dash the median; a cross at "
        "the top is a run that was never solved."
    )
    for claim in descent_against_adam, positive_biases, layer_widths, starting_scale:
        report.judge(claim(report))


def descent_against_adam(report: LabReport) -> Claim:
    """Claim 1: plain descent is slow and spiky, and Adam is not."""
    report.section("Claim 1: Adam beats plain gradient descent")
    report.say(
        "Descent takes one rate for all weights, halved every 1,000 steps; Adam scales each "
        "weight's step by the recent size of its gradient. The study gives no starting rate for "
        "descent, so several are tried for up to 10,000 steps, and the best is reported."
    )
    variants = {
        f"rate {rate:g}": {
            "trainer": GradientDescent(steps=10_000, learning_rate=rate, schedule="halving")
        }
        for rate in RATES
    }
    trials = run_trials({**variants, "Adam": {}}, report.seed, until_solved=True)
    best = min(variants, key=lambda name: _median_steps(trials[name]))
    descent, adam = _median_steps(trials[best]), _median_steps(trials["Adam"])
    spikes = _each(trials, SpiralsRun.largest_spike)

    figure, (dots, curves) = panels(2, height=3.6)
    _dot_plot(dots, _each(trials, _solved_at), _STEPS_TITLE)
    for name, color in zip((best, "Adam"), class_colors(2), strict=True):
        curves.semilogy(trials[name][0].losses, color=color, linewidth=0.8, label=name)
    curves.set(title="Loss until solved, first seed", xlabel="step")
    curves.legend(frameon=False)
    report.figures({"descent-against-adam": figure})
    spiky = [spike > _SPIKE for spike in spikes[best]]
    rises = f"{percent(median_high(spikes[best]))}; Adam's {percent(median_high(spikes['Adam']))}"
    findings = [
        Finding(
            "Descent needs 5,000 to 10,000 steps",
            f"{_steps(descent)}, at {best}",
            5000 <= descent <= 10_000,
        ),
        _by_seed(f"Its loss spikes (by over {_SPIKE:.0%} in a step)", f"largest {rises}", spiky),
        Finding("Adam needs 500 to 1,000 steps", _steps(adam), 500 <= adam <= 1000),
        _slower("Descent needs more steps than Adam", trials[best], trials["Adam"]),
    ]
    return Claim("descent-against-adam", findings)


def positive_biases(report: LabReport) -> Claim:
    """Claim 2: biases centred on zero leave more dead units, and converge more slowly."""
    report.section("Claim 2: positive biases help")
    report.say(
        "A ReLU whose input is negative on every training point is dead: it gives zero and gets "
        "no gradient from the data. Biases that start around 0.5 should leave fewer such units "
        "than biases around 0. Each pair of runs differs in nothing else."
    )
    zero, positive = "biases around 0", "biases around 0.5"
    variants: dict[str, dict[str, Any]] = {zero: {"init__bias_mean": 0.0}, positive: {}}
    trained = run_trials(variants, report.seed)
    untrained = run_trials({k: {**v, "trainer": []} for k, v in variants.items()}, report.seed)
    figure, axes = panels(3, width=3.5, height=3.4)
    dead = _each(trained, SpiralsRun.dead_units)
    _dot_plot(axes[0], _each(untrained, SpiralsRun.dead_units), "Dead units of 128, at the start")
    _dot_plot(axes[1], dead, "Dead units after 1,000 steps")
    _dot_plot(axes[2], _each(trained, _solved_at), _STEPS_TITLE)
    report.figures({"positive-biases": figure})
    findings = [
        _by_seed(
            "Zero-centred biases leave more dead units",
            f"{median_high(dead[zero])} against {median_high(dead[positive])}",
            np.greater(dead[zero], dead[positive]),
        ),
        _slower("They converge more slowly", trained[zero], trained[positive]),
    ]
    return Claim("positive-biases", findings)


def layer_widths(report: LabReport) -> Claim:
    """Claim 3: narrow networks fail, and wide ones are faster and smoother."""
    report.section("Claim 3: width matters")
    report.say(
        "Each unit adds a fold to the plane, and a spiral needs many. Here only the hidden layers "
        "change. Roughness is the share of the area between radii 3 and 11 on which the network "
        "disagrees with the smooth curve midway between the arms."
    )
    shapes = [(2,) * 3, (4,) * 3, (8,) * 3, (10,) * 4, (16,) * 3, (32, 64, 32), (64,) * 3]
    variants = {"-".join(map(str, shape)): {"hidden": shape} for shape in shapes}
    trials = run_trials(variants, report.seed)
    wrong, rough = _each(trials, SpiralsRun.mistakes), _each(trials, SpiralsRun.roughness)
    figure, axes = panels(3, width=3.5, height=3.8)
    _dot_plot(axes[0], wrong, "Points wrong after 1,000 steps")
    _dot_plot(axes[1], _each(trials, _solved_at), _STEPS_TITLE)
    _dot_plot(axes[2], rough, "Roughness")
    axes[2].yaxis.set_major_formatter("{x:.0%}")
    report.figures({"layer-widths": figure})

    *narrow, deep, middling, usual, wide = variants
    steps = {name: _median_steps(trials[name]) for name in (middling, usual, wide)}
    misses = np.count_nonzero(wrong[middling])
    typical = {name: f"{median_high(counts):g} points wrong" for name, counts in wrong.items()}
    findings = [
        *(_by_seed(f"{name} fails", typical[name], np.greater(wrong[name], 0)) for name in narrow),
        _by_seed(f"{deep} converges", typical[deep], np.equal(wrong[deep], 0)),
        Finding(
            f"{middling} sometimes misses at 1,000 steps",
            f"it does on {misses} of {len(wrong[middling])} seeds",
            bool(0 < misses < len(wrong[middling])),
        ),
        _by_seed(
            f"Its boundary is rougher than that of {usual}",
            " against ".join(percent(median_high(rough[name])) for name in (middling, usual)),
            np.greater(rough[middling], rough[usual]),
        ),
        Finding(
            "Wider is faster",
            "; ".join(f"{name}: {_steps(count)}" for name, count in steps.items()),
            all(slow > fast for slow, fast in pairwise(steps.values())),
        ),
    ]
    return Claim("layer-widths", findings)


def starting_scale(report: LabReport) -> Claim:
    """Claim 4: deeper networks need a smaller starting scale."""
    report.section("Claim 4: deeper networks need a smaller start")
    report.say(
        "A ReLU layer with 32 inputs multiplies the signal's size by about scale · √(32 / 2), "
        "which is 1 at a scale of 0.25. Depth compounds any other factor, upward or downward. "
        "Here layers of 32 units start at several scales and train for up to 1,000 steps."
    )
    figure, axes = panels(len(DEPTHS), width=3.5, height=3.4)
    fastest, largest = {}, {}
    for ax, depth in zip(axes, DEPTHS, strict=True):
        variants = {scale: {"hidden": (32,) * depth, "init__scale": scale} for scale in SCALES}
        trials = run_trials(variants, report.seed, until_solved=True)
        _dot_plot(ax, _each(trials, _solved_at), f"{_STEPS_TITLE}, {depth} layers")
        ax.set(xlabel="starting scale", ylim=(0, 1100))
        steps = {scale: _median_steps(trials[scale]) for scale in SCALES}
        working = [scale for scale in SCALES if steps[scale] < math.inf]
        fastest[depth] = min(working, key=steps.__getitem__, default=math.nan)
        largest[depth] = max(working, default=math.nan)
    report.figures({"starting-scale": figure})
    findings = []
    for which, scales in (("fastest scale", fastest), ("largest scale that works", largest)):
        by_depth = [
            f"{depth} layers: {'none works' if math.isnan(scale) else scale}"
            for depth, scale in scales.items()
        ]
        statement = f"The {which} is smaller for the deepest network than for the shallowest"
        holds = scales[DEPTHS[-1]] < scales[DEPTHS[0]]
        findings.append(Finding(statement, "; ".join(by_depth), holds))
    return Claim("starting-scale", findings)


def _median_steps(trials: list[SpiralsRun]) -> float:
    return median_high(map(_solved_at, trials))


def _steps(count: float) -> str:
    return "not solved" if count == math.inf else f"{count:,.0f} steps"


def _each(
    trials: Mapping[Any, list[SpiralsRun]], measure: Callable[[SpiralsRun], float]
) -> dict[Any, list[float]]:
    return {name: [measure(trial) for trial in runs] for name, runs in trials.items()}


def _by_seed(statement: str, measured: str, outcomes: Iterable[bool]) -> Finding:
    """Return a finding that holds if it is true of three quarters of the seeds."""
    true = [bool(outcome) for outcome in outcomes]
    measured += f" (true of {sum(true)} of {len(true)} seeds)"
    return Finding(statement, measured, sum(true) >= 0.75 * len(true))


def _slower(statement: str, slow: list[SpiralsRun], fast: list[SpiralsRun]) -> Finding:
    measured = f"{_steps(_median_steps(slow))} against {_steps(_median_steps(fast))}"
    outcomes = (a.solved_at > b.solved_at for a, b in zip(slow, fast, strict=True))
    return _by_seed(statement, measured, outcomes)


def _dot_plot(ax: Axes, groups: Mapping[Any, list[float]], title: str) -> None:
    """Draw a dot for each value and a dash at each median. Infinite values are crosses on top."""
    blue, orange = class_colors(2)
    for place, values in enumerate(groups.values()):
        x, finite = place + np.linspace(-0.25, 0.25, len(values)), np.isfinite(values)
        ax.plot(x, values, "o", color=blue, markersize=3.5, clip_on=False)
        ax.plot([place - 0.35, place + 0.35], [median_high(values)] * 2, color="black")
        top = np.full(np.count_nonzero(~finite), 0.97)
        ax.plot(x[~finite], top, "x", color=orange, ms=4, transform=ax.get_xaxis_transform())
    names = [str(name) for name in groups]
    crowded = sum(map(len, names)) > 40
    ax.set_xticks(range(len(names)), names, rotation=90 * crowded, fontsize="small")
    ax.set(xlim=(-0.6, len(names) - 0.4), ylim=(0, 1.08 * ax.get_ylim()[1]))
    ax.set_title(title, fontsize="medium")
