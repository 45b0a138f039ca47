"""What `demarcate fit` reports."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from demarcate.data.assessment import Assessment
from demarcate.data.columns import with_markers
from demarcate.data.holdout import HeldOutError
from demarcate.display import Summary
from demarcate.prediction.fitted_model import FittedModel
from demarcate.tables import Dataset

_MOST_IMPORTANT, _LEAST_IMPORTANCE = 4, 0.01


@dataclass(frozen=True)
class FitReport:
    """A model with its data, and its errors if the rows have labels."""

    model: FittedModel
    data: Dataset
    training: Assessment | None
    held_out: HeldOutError | None

    def to_summary(self) -> Summary:
        """Return the model, its most important columns and its errors."""
        facts: list[tuple[str, object]] = [("Model", self.model.summary())]
        if self.model.compensates and "compensation" in self.data.X.attrs:
            own = "by each FCS file's own matrix; other tables get that of this fit"
            facts.append(("Compensation", own))
        if plan := self.model.plan:
            used = (self.model.inputs.features[j] for j in self.model.inputs.used)
            others = ", ".join(name for name in used if name not in plan.sketch.features)
            facts.append(
                ("Uses", f"the drawn axes, and {others}" if others else "the drawn axes only")
            )
            facts.append(("Shapes", plan.in_words()))
        is_partial = self.data.y is not None and self.data.y.hasnans
        if is_partial and self.model.history.unlabelled_weight == 0:
            facts.append(("Unlabelled rows", "left out"))
        if len(self._importances) > 2:
            facts.append(("Most important", self._most_important() or "none stands out"))
        if self.training:
            facts.append(("Training error", self.training.mistakes_text()))
        if self.held_out:
            facts += self.held_out.assessment.error_facts("Held-out error")
            facts += self.held_out.facts(self.data.group)
        return Summary("Fit", facts)

    def notes(self) -> Iterator[str]:
        """Yield what there is to say about the errors."""
        if not self.training:
            yield "Without labels the error cannot be measured. Check the model on a plot."
        if not self.held_out:
            return
        if self.held_out.among_unlabelled:
            yield (
                "If the labelled rows were chosen near the boundary, these errors are upper "
                "bounds. To measure the error, use ask --purpose check."
            )
        if stranded := ", ".join(map(str, self.held_out.stranded)):
            units = "rows" if self.data.groups is None else "groups"
            yield (
                f"Classes with too few {units} to both train and test on "
                f"count as held-out mistakes: {stranded}."
            )
        scores, search = self.held_out.assessment, self.model.search.report
        has_warned = search and not search.beats_chance
        error = (self.held_out.among_unlabelled or [scores.error])[0]
        if error >= scores.baseline and not has_warned:
            yield (
                "The held-out error is no lower than the baseline. Unless you favoured rare "
                "classes on purpose, check the label and the features, or try another --model."
            )

    def to_dict(self) -> dict[str, Any]:
        """Return the report for JSON."""
        held_out = None
        if self.held_out:
            method = self.held_out.method(self.data.group)
            held_out = self.held_out.assessment.to_dict() | {
                "method": method,
                "among_unlabelled": self.held_out.among_unlabelled,
            }
        return self.data.describe() | {
            "left_out_rows": self.data.left_out_rows,
            "left_out_columns": self.data.left_out_columns,
            "model": self.model.summary(),
            "importances": self._importances,
            "train_error": self.training and self.training.error,
            "held_out": held_out,
        }

    @property
    def _importances(self) -> dict[str, float]:
        """The importance of each column, from the highest down."""
        if (importances := self.model.importances) is None:
            return {}
        pairs = zip(self.model.columns(), importances.tolist(), strict=True)
        return dict(sorted(pairs, key=lambda pair: -pair[1]))

    def _most_important(self) -> str:
        columns = self.model.columns()
        captions = dict(zip(columns, with_markers(columns), strict=True))
        leading = [pair for pair in self._importances.items() if pair[1] >= _LEAST_IMPORTANCE]
        return ", ".join(f"{captions[name]} {x:.0%}" for name, x in leading[:_MOST_IMPORTANT])
