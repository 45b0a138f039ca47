"""What the search found, as it is shown to users and stored in the model file."""

from collections.abc import Sequence
from typing import Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from demarcate.classifiers.assessment import HeldOut, wilson_interval
from demarcate.search.blending import Blend
from demarcate.search.trials import Split, Trial


class Result(BaseModel):
    """How one candidate, or the blend, did on held-out rows.

    Attributes
    ----------
    error, interval, log_loss
        Weighted like the rows. The interval is the error's, at 95%.
    parameters : int
        The size of one fold's model; for the blend, of all its members.
    share : float
        Its part in the blend.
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


class Report(BaseModel):
    """The outcome of `AutoClassifier`'s search.

    Attributes
    ----------
    candidates : list of Result
        All that were tried, by rising log loss. On large data they were judged on a sample.
    chosen : Result
        The final model, judged on rows that had no say in which candidates it uses.
    beats_chance : bool
        Whether its held-out probabilities are clearly better than the classes' frequencies.
    """

    model_config = ConfigDict(extra="forbid", frozen=True)

    candidates: list[Result]
    chosen: Result
    beats_chance: bool

    @classmethod
    def of(cls, trials: Sequence[Trial], blend: Blend) -> Self:
        """Report on the trials of a search and on the blend that came of them."""
        shares = {trial.candidate: share for share, trial in blend.chosen}
        candidates = [
            _result(
                trial.split,
                trial.probabilities,
                name=trial.candidate.name,
                parameters=trial.members[0].model.size,
                share=shares.get(trial.candidate, 0.0),
                seconds=trial.seconds,
            )
            for trial in trials
        ]
        split, probabilities = blend.trials[0].split, blend.fair_probabilities
        folds = 1 if blend.single else split.count
        chosen = _result(
            split,
            probabilities,
            name="best single model" if blend.single else "blend",
            parameters=folds * sum(trial.members[0].model.size for _, trial in blend.chosen),
            share=1.0,
            seconds=sum(trial.seconds for trial in {*trials, *blend.trials}),
        )
        candidates.sort(key=lambda result: result.log_loss)
        return cls(
            candidates=candidates, chosen=chosen, beats_chance=_beats_chance(split, probabilities)
        )


def held_out(split: Split, probabilities: np.ndarray) -> HeldOut:
    """Count the answers that held-out probabilities give. A stranded class's rows are mistakes."""
    examples = split.examples
    groups = None if examples.groups is None else examples.groups[split.rows]
    answers = _answers(split, probabilities)
    labels, stranded = examples.classes.tolist(), np.flatnonzero(split.stranded).tolist()
    return HeldOut.of(labels, split.truth, answers, groups, split.count, stranded)


def _answers(split: Split, probabilities: np.ndarray) -> np.ndarray:
    given_away = (split.truth[:, None] == np.arange(len(split.stranded))) & split.stranded
    return np.where(given_away, -1, probabilities).argmax(axis=1)


def _result(split: Split, probabilities: np.ndarray, **fields: object) -> Result:
    weights = split.examples.weights_of(split.rows)
    error = float(np.average(_answers(split, probabilities) != split.truth, weights=weights))
    design_effect = held_out(split, probabilities).assessment.design_effect
    interval = wilson_interval(error, weights.sum() ** 2 / (weights**2).sum() / design_effect)
    log_loss = split.log_loss(probabilities) / max(split.weights.sum(), 1e-300)
    return Result.model_validate(
        {"error": error, "interval": interval, "log_loss": log_loss, **fields}
    )


def _beats_chance(split: Split, probabilities: np.ndarray) -> bool:
    """Tell whether the squared error is below the frequencies' by two standard errors."""
    if not split.weights.any():
        return False
    truth = split.truth[:, None] == np.arange(probabilities.shape[1])
    frequencies = np.average(truth, axis=0, weights=split.weights)
    gains = split.weights * ((frequencies - truth) ** 2 - (probabilities - truth) ** 2).sum(axis=1)
    return bool(gains.mean() > 2 * gains.std() / np.sqrt(len(gains)))
