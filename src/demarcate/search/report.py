"""What the search found, as it is shown to users and stored in the model file."""

from collections.abc import Sequence
from typing import Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from demarcate.data.assessment import wilson_interval
from demarcate.data.holdout import Holdout
from demarcate.display import Displayed, Summary, percent
from demarcate.search.blending import Blend
from demarcate.search.calibration import brier_of_guessing, log_loss
from demarcate.search.trials import Trial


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

    @classmethod
    def of(cls, trials: Sequence[Trial], blend: Blend) -> Self:
        """Report on the trials of a search and on the blend that came of them."""
        shares = {trial.candidate: share for share, trial in blend.chosen}
        candidates = [score_of(trial, shares.get(trial.candidate, 0.0)) for trial in trials]
        holdout, probabilities = blend.trials[0].holdout, blend.held_out_probabilities
        chosen = _result(
            holdout,
            probabilities,
            name="best single model" if len(blend.chosen) == 1 else "blend",
            parameters=sum(member.model.size for _, member in blend.final_starts()),
            share=1.0,
            seconds=sum(trial.seconds for trial in {*trials, *blend.trials}),
        )
        candidates.sort(key=lambda result: result.log_loss)
        return cls(
            candidates=candidates, chosen=chosen, beats_chance=_beats_chance(holdout, probabilities)
        )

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


def score_of(trial: Trial, share: float = 0.0) -> CandidateScore:
    """Return how a candidate did, given its share of the blend."""
    return _result(
        trial.holdout,
        trial.probabilities,
        name=trial.candidate.name,
        parameters=trial.members[0].model.size,
        share=share,
        seconds=trial.seconds,
    )


def _result(holdout: Holdout, probabilities: np.ndarray, **fields: object) -> CandidateScore:
    weights = holdout.data.weights_of(holdout.rows)
    error = float(np.average(holdout.answers(probabilities) != holdout.truth, weights=weights))
    design_effect = holdout.error(probabilities).assessment.design_effect
    interval = wilson_interval(error, weights.sum() ** 2 / (weights**2).sum() / design_effect)
    loss = log_loss(holdout, probabilities) / max(holdout.weights.sum(), 1e-300)
    return CandidateScore.model_validate(
        {"error": error, "interval": interval, "log_loss": loss, **fields}
    )


def _beats_chance(holdout: Holdout, probabilities: np.ndarray) -> bool:
    """Tell whether the Brier score beats that of the class frequencies by two standard errors."""
    if not holdout.weights.any():
        return False
    truth = holdout.truth[:, None] == np.arange(probabilities.shape[1])
    gains = brier_of_guessing(holdout) - holdout.weights * ((probabilities - truth) ** 2).sum(
        axis=1
    )
    return bool(gains.mean() > 2 * gains.std() / np.sqrt(len(gains)))
