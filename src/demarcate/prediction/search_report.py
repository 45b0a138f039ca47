"""What the search found, as it is shown to users and stored in the model file."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from pydantic import BaseModel, ConfigDict, Field

from demarcate.data.holdout import HeldOutError
from demarcate.display import Displayed, Summary, Table, percent, percent_range
from demarcate.models.member import Member
from demarcate.settings.classifiers import TrainingSettings


class CandidateScore(BaseModel):
    """How one candidate, or the blend, did on held-out rows.

    Attributes
    ----------
    error, interval, log_loss
        Weighted like the rows. The interval is the error's, at 95%.
    parameters : int
        The model's size; for the blend, that of all its members.
    share : float
        Its weight in the blend.
    dropped : bool
        Whether it left the race early. Its figures are then from the first folds alone.
    seconds : float or None
        Training time over all folds. It is not saved, so that one seed gives one file.
    """

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, frozen=True)

    name: str
    error: float
    interval: tuple[float, float]
    log_loss: float
    parameters: int
    share: float
    dropped: bool = False
    seconds: float | None = Field(None, exclude=True)


class SearchReport(BaseModel, Displayed):
    """The outcome of `AutoClassifier`'s search.

    Attributes
    ----------
    candidates : list of CandidateScore
        All that were tried, by rising log loss, with the dropped ones last.
        On large data they were judged on a sample.
    chosen : CandidateScore
        The final model, scored on rows that were not used to fit the blend's weights.
    beats_chance : bool
        Whether its held-out probabilities are clearly better than the classes' frequencies.
    is_for_unlabelled : bool
        Whether the errors are estimates for the unlabelled rows, because those were the majority.
    """

    model_config = ConfigDict(extra="forbid", frozen=True)

    candidates: list[CandidateScore]
    chosen: CandidateScore
    beats_chance: bool
    is_for_unlabelled: bool = False

    def table(self) -> Table:
        """Return a row for the final model, and then one for each candidate."""
        header = ["model", "error", "95% interval", "log loss", "size", "seconds", "share"]
        rows = [
            [
                score.name,
                percent(score.error),
                percent_range(score.interval),
                f"{score.log_loss:.3f}",
                f"{score.parameters:,}",
                "-" if score.seconds is None else f"{score.seconds:.2f}",
                f"{score.share:.0%}" if score.share else "dropped" if score.dropped else "",
            ]
            for score in (self.chosen, *self.candidates)
        ]
        title = (
            "Estimated for the unlabelled rows" if self.is_for_unlabelled else "On held-out rows"
        )
        return Table(title, header, rows)

    def to_summary(self) -> Summary:
        """Return the `table`."""
        return Summary("The candidates", tables=[self.table()])

    def choice(self) -> str:
        """Say which candidates were chosen."""
        chosen = sorted((x for x in self.candidates if x.share), key=lambda x: -x.share)
        tried = f"of {len(self.candidates)} candidates"
        if len(chosen) == 1:
            return f"{chosen[0].name} (the best {tried})"
        parts = [f"{score.share:.0%} {score.name}" for score in chosen[:3]]
        if len(chosen) > 3:
            parts.append(f"{len(chosen) - 3} more")
        return f"blend of {len(chosen)} {tried} ({'; '.join(parts)})"


@dataclass(frozen=True, eq=False)
class SearchOutcome:
    """What the automatic choice knows beyond its model. Only `report` and `chosen` are saved.

    Attributes
    ----------
    report : SearchReport or None
        None until the search has ended, and if nothing was compared.
    chosen : NetworkSettings, MixtureSettings or None
        The settings of the final model, if that is a single one.
    tried : list of CandidateScore
        The candidates so far, while there is no `report`.
    candidates : dict
        For each candidate, by name, its folds' models.
    """

    report: SearchReport | None = None
    chosen: TrainingSettings | None = None
    tried: Sequence[CandidateScore] = ()
    held_out: HeldOutError | None = None
    candidates: Mapping[str, tuple[Member, ...]] = field(default_factory=dict)
