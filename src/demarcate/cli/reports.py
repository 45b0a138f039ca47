"""The parts of a report that several commands print."""

from typing import TYPE_CHECKING, Any

from demarcate.cli.terminal import counted, fact, table
from demarcate.display import percent

if TYPE_CHECKING:
    from demarcate.classifiers.search import SearchReport
    from demarcate.data.assessment import Assessment
    from demarcate.data.holdout import HeldOutError
    from demarcate.tables import Dataset


def print_columns(data: "Dataset", *, result: bool = False) -> None:
    """Say which rows and columns are in use."""
    from demarcate.data.columns import with_markers

    used = f"{len(data.X):,} of " if data.left_out_rows else ""
    fact("Rows", f"{used}{data.rows:,}", result=result)
    fact("Features", ", ".join(with_markers(data.features)), result=result)
    classes = {0: "empty", 1: "1 class"}.get(len(data.classes), f"{len(data.classes)} classes")
    fact("Label", "none" if data.y is None else f"{data.label} ({classes})", result=result)


def mistakes_text(assessment: "Assessment") -> str:
    """Return the error with the counts behind it."""
    counts = f"{assessment.mistakes:,} of {counted(assessment.answered, 'row')}"
    return f"{percent(assessment.error)} ({counts})"


def print_error(heading: str, assessment: "Assessment", *, result: bool = False) -> None:
    """Print the error with its interval, the baseline that it has to beat, and the mean recall."""
    low, high = map(percent, assessment.interval)
    fact(heading, f"{mistakes_text(assessment)}, 95% interval {low} to {high}", result=result)
    baseline = f'{percent(assessment.baseline)} (always answering "{assessment.majority}")'
    fact("Baseline error", baseline, result=result)
    fact("Balanced accuracy", percent(assessment.balanced_accuracy), result=result)


def holdout_method(held_out: "HeldOutError", data: "Dataset") -> str:
    """Name the split, and the rows that it kept together."""
    how = "one split" if held_out.fits == 1 else f"{held_out.fits}-fold cross-validation"
    together = {
        "rows": "",
        "copies": ", with copies of a row kept together",
        "stretches": ", in stretches, because consecutive rows are alike",
        "groups": ", whole groups" + ("" if data.groups is None else f" of {data.groups.name}"),
    }
    return how + together[held_out.grouping]


def print_candidates(report: "SearchReport") -> None:
    """Print how the automatic choice and each of its candidates did."""
    rows = [
        [
            result.name,
            percent(result.error),
            " to ".join(map(percent, result.interval)),
            f"{result.log_loss:.3f}",
            f"{result.parameters:,}",
            "-" if result.seconds is None else f"{result.seconds:.2f}",
            f"{result.share:.0%}" if result.share else "",
        ]
        for result in (report.chosen, *report.candidates)
    ]
    header = ["model", "error", "95% interval", "log loss", "size", "seconds", "share"]
    table("On held-out rows", header, rows)


def error_document(assessment: "Assessment") -> dict[str, Any]:
    """Return what `print_error` prints, for JSON."""
    return {
        "error": assessment.error,
        "interval": assessment.interval,
        "baseline_error": assessment.baseline,
        "balanced_accuracy": assessment.balanced_accuracy,
        "mistakes": assessment.mistakes,
        "rows": assessment.rows,
    }
