"""Scoring the trials of a search and their blend, for its report."""

from collections.abc import Sequence

import numpy as np

from demarcate.classifiers.search.blending import Blend
from demarcate.classifiers.search.calibration import brier_of_guessing, log_loss
from demarcate.classifiers.search.trials import Trial
from demarcate.data.holdout import Holdout
from demarcate.prediction.search_report import CandidateScore, SearchReport


def report_of(trials: Sequence[Trial], blend: Blend) -> SearchReport:
    """Report on the trials of a search and on the blend that came of them."""
    importances = blend.importances
    blend_weights = {trial.candidate: weight for weight, trial in blend.chosen}
    folds = max(trial.holdout.count for trial in trials)
    # The weights are for the rows of every fold, and a trial that was dropped has the first ones.
    candidates = [
        score_of(
            trial,
            blend_weights.get(trial.candidate, 0.0),
            None if importances is None else importances[: len(trial.scores)],
            dropped=trial.holdout.count < folds,
        )
        for trial in trials
    ]
    holdout, probabilities = blend.trials[0].holdout, blend.held_out_probabilities
    chosen = _result(
        holdout,
        probabilities,
        importances,
        name="best single model" if len(blend.chosen) == 1 else "blend",
        parameters=sum(
            member.n_parameters(probabilities.shape[1]) for _, member in blend.final_starts()
        ),
        share=1.0,
        seconds=sum(trial.seconds for trial in {*trials, *blend.trials}),
    )
    candidates.sort(key=lambda result: (result.dropped, result.log_loss))
    return SearchReport(
        candidates=candidates,
        chosen=chosen,
        is_for_unlabelled=importances is not None,
        beats_chance=_beats_chance(holdout, probabilities, importances),
    )


def score_of(
    trial: Trial,
    blend_weight: float = 0.0,
    importances: np.ndarray | None = None,
    dropped: bool = False,
) -> CandidateScore:
    """Return how a candidate did, given its weight in the blend."""
    return _result(
        trial.holdout,
        trial.probabilities,
        importances,
        name=trial.candidate.name,
        parameters=trial.size,
        share=blend_weight,
        seconds=trial.seconds,
        dropped=dropped,
    )


def _result(
    holdout: Holdout, probabilities: np.ndarray, importances: np.ndarray | None, **fields: object
) -> CandidateScore:
    error, *interval = holdout.weighted_error(probabilities, importances)
    loss = log_loss(holdout, probabilities) / max(holdout.weights.sum(), 1e-300)
    return CandidateScore.model_validate(
        {"error": error, "interval": interval, "log_loss": loss, **fields}
    )


def _beats_chance(
    holdout: Holdout, probabilities: np.ndarray, importances: np.ndarray | None
) -> bool:
    """Tell whether the Brier score beats that of the class frequencies by two standard errors."""
    if not holdout.weights.any():
        return False
    truth = holdout.truth[:, None] == np.arange(probabilities.shape[1])
    improvements = brier_of_guessing(holdout) - holdout.weights * (
        (probabilities - truth) ** 2
    ).sum(axis=1)
    improvements *= 1 if importances is None else importances
    return bool(improvements.mean() > 2 * improvements.std() / np.sqrt(len(improvements)))
