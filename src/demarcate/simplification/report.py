"""How well a few cuts do, beside the model that they come from."""

from dataclasses import dataclass
from typing import Any

from demarcate.data.assessment import Assessment, wilson_interval
from demarcate.data.holdout import HeldOutError
from demarcate.display import Displayed, Summary, percent, with_interval


@dataclass(frozen=True, eq=False)
class Simplification(Displayed):
    """The `report_` of a sketch that `simplify` made.

    Attributes
    ----------
    cuts : int
    agreement : float
        The fraction of the given rows on which the cuts and the model give the same answer.
    target : label or None
        The class that was gated. The errors are then of that class against the rest.
    estimates : tuple of HeldOutError
        How such cuts do on rows whose labels they owe nothing to, and how these very cuts do on
        those rows. Each figure is the worse of the two. Empty without labels.
    model_error : float or None
        The model's held-out error if `model_error_is_held_out`, and else its error on the given
        rows, on which it may have been trained.
    is_for_unlabelled : bool
        Whether most rows have no label, so that the `estimates` are weighted to stand for those.
    """

    cuts: int
    agreement: float
    target: Any = None
    estimates: tuple[HeldOutError, ...] = ()
    model_error: float | None = None
    model_error_is_held_out: bool = False
    is_for_unlabelled: bool = False

    @property
    def held_out(self) -> HeldOutError | None:
        """The estimate with the higher error."""
        return max(self.estimates, key=lambda each: each.assessment.error, default=None)

    @property
    def error(self) -> float | None:
        """The held-out error."""
        return self.held_out.assessment.error if self.held_out else None

    @property
    def purity(self) -> float | None:
        """Of the held-out rows that pass the gates, the fraction that are of the `target`."""
        return self.of_target().get("purity", (None,))[0]

    @property
    def completeness(self) -> float | None:
        """Of the held-out rows of the `target`, the fraction that pass the gates: the yield."""
        return self.of_target().get("completeness", (None,))[0]

    def to_summary(self) -> Summary:
        """Return the errors, and the purity and completeness of the target or of each class."""
        facts: list[tuple[str, object]] = [("Cuts", self.cuts)]
        facts.append(("Agreement", f"{percent(self.agreement)} of the rows get the model's answer"))
        if self.held_out is None:
            facts.append(("Held-out error", "unknown, for lack of labelled rows to hold out"))
            return Summary("Simplified", facts)
        assessment = self.held_out.assessment
        for name, (fraction, interval) in self.of_target().items():
            facts.append((name.capitalize(), with_interval(percent(fraction), interval)))
        rows = (
            "held out" if self.model_error_is_held_out else "on these rows, which it may have seen"
        )
        facts += [
            ("Held-out error", with_interval(percent(assessment.error), assessment.interval)),
            ("The model's error", f"{percent(self.model_error)} {rows}"),
            ("Held out by", self.held_out.method()),
        ]
        if self.is_for_unlabelled:
            caution = (
                "for all rows, from few labels. If those were asked for, the cuts may do better"
            )
            facts.append(("Estimated", caution))
        tables = [] if self.target is not None else assessment.to_summary().tables[1:]
        return Summary("Simplified", facts, tables)

    def to_dict(self) -> dict[str, Any]:
        """Return the figures, for JSON."""
        names = "cuts", "agreement", "error", "model_error", "model_error_is_held_out", "target"
        document = {name: getattr(self, name) for name in (*names, "purity", "completeness")}
        return document | {"held_out": self.held_out and self.held_out.assessment.to_dict()}

    def of_target(self) -> dict[str, tuple[float, tuple[float, float]]]:
        """Return the purity and the completeness with their intervals, where they are defined."""
        if self.target is None or not self.estimates:
            return {}
        unseen, seen = (_gate_scores(each.assessment) for each in self.estimates)
        return {name: min(score, seen.get(name, score)) for name, score in unseen.items()}


def _gate_scores(assessment: Assessment) -> dict[str, tuple[float, tuple[float, float]]]:
    confusion, effect = assessment.confusion, assessment.design_effect
    found = int(confusion[1, 1])
    totals = {"purity": int(confusion[:, 1].sum()), "completeness": int(confusion[1].sum())}
    return {
        name: (found / rows, wilson_interval(found / rows, rows / effect))
        for name, rows in totals.items()
        if rows
    }
