"""The part of `evaluate` that needs probabilities: curves, log loss and thresholds."""

import math
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

from demarcate.cli import arguments, terminal
from demarcate.cli.outputs import check_outputs
from demarcate.display import percent

if TYPE_CHECKING:
    from demarcate.classifiers.curves import Curves, Cut


def find_cuts(curves: "Curves", targets: Mapping[str, float | dict[str, float]]) -> list["Cut"]:
    """Return a cut for each measure and class. One number is for every class that has rows."""
    present = [label for label, rows in zip(curves.classes, curves.counts, strict=True) if rows]
    return [
        curves.cut(label, **{target: value})
        for target, wanted in targets.items()
        for label, value in (
            wanted if isinstance(wanted, dict) else dict.fromkeys(present, wanted)
        ).items()
    ]


def check_files(plot: Path | None, points: Path | None, inputs: list[str | Path]) -> None:
    """Refuse, before any work, a figure or a table of points that cannot be saved."""
    from demarcate.tables.writers import output_format

    check_outputs([plot, points], inputs)
    output_format(points)
    if plot:
        from demarcate.plots import figure_format

        figure_format(plot)


def save_files(curves: "Curves", cuts: list["Cut"], plot: Path | None, points: Path | None) -> None:
    """Save the figure and the curves' points, where they were asked for."""
    if points:
        from demarcate.tables import write_table

        write_table([curves.points()], points)
        terminal.fact("Saved", str(points))
    if plot:
        from demarcate.plots import curves_figure, save_figure

        save_figure(curves_figure(curves, cuts), plot)
        terminal.fact("Saved", str(plot))


def print_curves(curves: "Curves") -> None:
    """Print the areas under the curves, and the log loss."""
    areas = zip(curves.classes, curves.roc_auc, curves.average_precision, strict=True)
    rows = [[label, *map(_area_text, both)] for label, *both in areas]
    terminal.table("Each class against the rest", ["class", "ROC AUC", "average precision"], rows)
    terminal.say(result=True)
    baseline = f"{curves.baseline_log_loss:.3f} from the class shares alone"
    terminal.fact("Log loss", f"{curves.log_loss:.3f} ({baseline})", result=True)


def print_cuts(cuts: Sequence["Cut"], min_typicality: float, others: list[str]) -> None:
    """Print what each cut gives, and the options that apply it, quoted for a shell."""
    typicality = ["--min-typicality", repr(min_typicality)] if min_typicality else []
    for cut in cuts:
        terminal.say(result=True)
        goal = f"a {cut.target} of {100 * cut.wanted:.10g}% for {cut.label}"
        outcome = f"reaches {goal}" if cut.reached else f"is the nearest to {goal}, out of reach"
        terminal.fact("Threshold", f"{cut.threshold!r} {outcome}", result=True)
        for name, share, interval in [
            ("Precision", cut.precision, cut.precision_interval),
            ("Recall", cut.recall, cut.recall_interval),
        ]:
            low, high = map(percent, interval)
            terminal.fact(name, f"{percent(share)}, 95% interval {low} to {high}", result=True)
        options = shlex.join(["--min-confidence", _option_text(cut), *typicality, *others])
        terminal.fact("Apply with", options, result=True)
    if cuts:
        terminal.note(
            "A threshold is chosen and scored on the same rows, so new rows may fall short of the "
            "target: see the intervals. These hold only if the model was not trained on the rows."
        )
    if len({cut.label for cut in cuts}) > 1:
        terminal.note(
            "Each threshold's figures are for it alone. Together they differ if a row reaches two."
        )


def document(curves: "Curves", cuts: Sequence["Cut"]) -> dict[str, Any]:
    """Return what `print_curves` and `print_cuts` print, and the calibration, for JSON."""
    names, bins = [*map(str, curves.classes)], curves.calibration().groupby("class", sort=False)
    return {
        "roc_auc": dict(zip(names, curves.roc_auc.tolist(), strict=True)),
        "average_precision": dict(zip(names, curves.average_precision.tolist(), strict=True)),
        "log_loss": curves.log_loss,
        "baseline_log_loss": curves.baseline_log_loss,
        "calibration": {str(x): own.drop(columns="class").to_dict("list") for x, own in bins},
        "thresholds": [_cut_document(cut) for cut in cuts],
    }


def _area_text(area: float) -> str:
    """Format an area with enough digits not to round to 1."""
    if math.isnan(area):
        return "-"
    return f"{area:.{max(3, -math.floor(math.log10(1 - area))) if area < 1 - 1e-12 else 3}f}"


def _cut_document(cut: "Cut") -> dict[str, Any]:
    fields = asdict(cut)
    return {"class": str(fields.pop("label")), **fields, "min_confidence": _option_text(cut)}


def _option_text(cut: "Cut") -> str:
    return arguments.class_number_text(cut.label, cut.threshold)
