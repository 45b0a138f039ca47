"""What the search found, as it is shown to users and stored in the model file."""

from pydantic import BaseModel, ConfigDict, Field

from demarcate.display import Displayed, Summary, percent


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
    seconds: float | None = Field(None, exclude=True)


class SearchReport(BaseModel, Displayed):
    """The outcome of `AutoClassifier`'s search.

    Attributes
    ----------
    candidates : list of CandidateScore
        All that were tried, by rising log loss. On large data they were judged on a sample.
    chosen : CandidateScore
        The final model, scored on rows that were not used to fit the blend's weights.
    beats_chance : bool
        Whether its held-out probabilities are clearly better than the classes' frequencies.
    """

    model_config = ConfigDict(extra="forbid", frozen=True)

    candidates: list[CandidateScore]
    chosen: CandidateScore
    beats_chance: bool

    def _summary(self) -> Summary:
        table = [["model", "error", "95% interval", "log loss", "size", "share"]]
        for each in (self.chosen, *self.candidates):
            interval, share = (
                " to ".join(map(percent, each.interval)),
                f"{each.share:.0%}" * bool(each.share),
            )
            table.append(
                [
                    each.name,
                    percent(each.error),
                    interval,
                    f"{each.log_loss:.3f}",
                    f"{each.parameters:,}",
                    share,
                ]
            )
        return Summary("The candidates, on held-out rows", (), table)
