"""The course of a search: rounds of cross-validation, then, on large data, more rows."""

from collections.abc import Generator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from sklearn.base import clone

from demarcate.data.arcsinh import fit_arcsinh
from demarcate.data.holdout import Holdout, has_many_groups, with_groups
from demarcate.data.inputs import Inputs
from demarcate.data.training_set import TrainingSet
from demarcate.models.member import Member
from demarcate.search.blending import Blend
from demarcate.search.candidates import (
    Chain,
    Effort,
    first_chains,
    sketch_chains,
)
from demarcate.search.trials import Job, Trial, run_trials
from demarcate.sketch import Sketch
from demarcate.training.jobs import Cancellation, local_threads

# A network is continued with less decay while its Brier score is within this factor of the best.
_CONTENDING = 1.1
# Up to this many times the effort's rows, cross-validating them all is no slower than sampling.
_SAMPLING_PAYS = 2.5
_FINALISTS = 4
_FINAL_TRAINING_ROWS = 100_000
_FINAL_TEST_ROWS = 20_000
_LEAST_ROWS_OF_A_CLASS = 200
# Past this many rows, the last training takes fewer steps: it starts from a good model.
_FULL_STEPS_ROWS = 100_000


@dataclass(eq=False)
class Search:
    """One search for a model.

    Attributes
    ----------
    trials : list of Trial
        The candidates that have been cross-validated so far.
    blend : Blend or None
        The final choice, once it is made.
    members : list of Member
        The best model so far.
    chosen : NetworkClassifier, MixtureClassifier or None
        The classifier of the final model, if that is a single one.
    planned : int
        The number of candidates started so far.
    """

    data: TrainingSet
    inputs: Inputs
    sketch: Sketch | None
    effort: Effort
    single: bool
    seed: int
    n_jobs: int | None
    trials: list[Trial] = field(default_factory=list)
    blend: Blend | None = None
    members: list[Member] = field(default_factory=list)
    chosen: Any = None
    planned: int = 0
    _fitted_inputs: dict[bool, Inputs] = field(default_factory=dict)

    def run(self) -> Generator[None, None, None]:
        """Search, yielding after each candidate."""
        rng = np.random.default_rng(self.seed)
        most, self.data = int(_SAMPLING_PAYS * self.effort.rows), with_groups(self.data)
        labelled = len(self.data.labelled())
        large = labelled > most
        if not (large and has_many_groups(self.data)):
            # One or two held-out groups would say little, however many rows they have.
            rows = self.data.sample(most, rng) if large else self.data
            yield from self._cross_validate(Holdout.k_fold(rows, self.effort.folds, rng))
            self.blend = Blend(self.trials, self.single)
        else:
            count = int(np.clip(labelled // _FINAL_TEST_ROWS, 5, 127))
            final = Holdout.k_fold(self.data, count, rng).first_fold()
            sample = final.training(0).sample(self.effort.rows, rng, _LEAST_ROWS_OF_A_CLASS)
            yield from self._cross_validate(Holdout.k_fold(sample, self.effort.folds, rng))
            yield from self._try_finalists(final, rng)
        assert self.blend
        self.members = self.blend.members()
        if large or self.single:
            yield
            yield from self._train_on_every_row(self.blend)

    def _cross_validate(self, holdout: Holdout) -> Generator[None, None, None]:
        data = holdout.data
        X = data.X[data.order[:: -(-len(data) // self.effort.rows)]]
        arcsinh, gain = fit_arcsinh(X)
        self._fitted_inputs = {
            used: self.inputs.fitted(X, True, arcsinh if used else None) for used in (False, True)
        }
        first = sketch_chains(self.sketch) if self.sketch else []
        # Any other candidate would move a boundary that the user has locked.
        if not (self.sketch and any(shape.locked for shape in self.sketch.shapes)):
            first += first_chains(data, self.effort, gain)
        chains: Sequence[tuple[Chain, Trial | None]] = [(chain, None) for chain in first]
        for number in range(1 + self.effort.rounds):
            before = len(self.trials)
            for trial in self._trials(chains, holdout, number):
                self.trials.append(trial)
                self.members = self.best.averaged()
                yield
            chains = self._continued(self.trials[before:])

    def _trials(
        self, chains: Sequence[tuple[Chain, Trial | None]], holdout: Holdout, round_number: int
    ) -> Generator[Trial, None, None]:
        self.planned += sum(len(chain) for chain, _ in chains)
        seed, step_factor = (self.seed, round_number), self.effort.step_factor
        return run_trials(chains, holdout, self._fitted_inputs, step_factor, seed, self.n_jobs)

    @property
    def best(self) -> Trial:
        """The trial whose held-out probabilities have the least squared error so far."""
        return min(self.trials, key=lambda trial: trial.brier)

    def _continued(self, latest: Sequence[Trial]) -> list[tuple[Chain, Trial | None]]:
        """Return the networks that less decay has just brought among the best, with still less."""
        chains: list[tuple[Chain, Trial | None]] = []
        for trial in latest:
            following, previous = trial.candidate.with_less_decay(), trial.previous
            is_last = not any(other.previous is trial for other in latest)
            improved = trial.brier < previous.brier if previous else trial is self.best
            if following and is_last and improved and trial.brier <= _CONTENDING * self.best.brier:
                chains.append(((following,), trial))
        return chains

    def _try_finalists(
        self, final: Holdout, rng: np.random.Generator
    ) -> Generator[None, None, None]:
        """Train the leading candidates on many more rows, and judge them on untouched ones."""
        leading = sorted(Blend(self.trials, False).chosen, key=lambda pair: -pair[0])[:_FINALISTS]
        # The largest network is the likeliest to gain from the rows that the search did not see.
        largest = next((t for t in self.trials if not t.candidate.is_drawn), self.trials[0])
        finalists = dict.fromkeys([*(trial for _, trial in leading), largest])
        training = final.training(0).sample(_FINAL_TRAINING_ROWS, rng, _LEAST_ROWS_OF_A_CLASS)
        holdout = final.with_training(training)
        chains = [((trial.candidate,), trial) for trial in finalists]
        trials = []
        number = 1 + self.effort.rounds
        for trial in self._trials(chains, holdout, number):
            trials.append(trial)
            yield
        self.blend = Blend(trials, self.single)

    def _train_on_every_row(self, blend: Blend) -> Generator[None, None, None]:
        factor = self.effort.step_factor * min(max(_FULL_STEPS_ROWS / len(self.data), 0.1), 1)
        members, threads = [], local_threads(self.n_jobs)
        for number, (share, trial) in enumerate(blend.chosen):
            seed, start = (self.seed, 2 + self.effort.rounds, number), trial.members[0]
            job = Job(
                (trial.candidate,), self.data, start.inputs, factor, seed, start, None, threads
            )
            (classifier,) = job.fit(Cancellation())
            members.append(
                replace(classifier.members_[0], share=share, gain=start.gain * blend.gain)
            )
            yield
        self.members, self.chosen = members, clone(classifier) if len(members) == 1 else None
