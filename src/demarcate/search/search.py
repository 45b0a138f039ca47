"""The course of a search: rounds of cross-validation, then, on large data, more rows."""

from collections.abc import Generator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from demarcate.classifiers.assessment import MANY_GROUPS
from demarcate.data.arcsinh import fit_warp
from demarcate.data.inputs import Inputs, Scaling
from demarcate.data.training_set import TrainingSet
from demarcate.errors import DemarcateError
from demarcate.models.member import Member
from demarcate.search.blending import Blend
from demarcate.search.candidates import (
    Candidate,
    Chain,
    Effort,
    first_chains,
    sketch_chains,
)
from demarcate.search.recipes import Bench, NetworkRecipe
from demarcate.search.trials import Split, Trial, run_trials
from demarcate.sketch import Sketch
from demarcate.starts.bound_sketch import BoundSketch
from demarcate.training.jobs import Cancellation, local_threads

# A network goes on with lighter decay while its squared error is within this factor of the best.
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
    planned : int
        The number of candidates started so far.
    """

    examples: TrainingSet
    features: list[str]
    sketch: Sketch | None
    effort: Effort
    single: bool
    seed: int
    n_jobs: int | None
    trials: list[Trial] = field(default_factory=list)
    blend: Blend | None = None
    members: list[Member] = field(default_factory=list)
    planned: int = 0

    def run(self) -> Generator[None, None, None]:
        """Search, pausing whenever there is news."""
        rng = np.random.default_rng(self.seed)
        most, groups = int(_SAMPLING_PAYS * self.effort.rows), self.examples.groups
        labelled = len(self.examples.labelled())
        large = labelled > most
        if not large or (groups is not None and groups.max() < MANY_GROUPS):
            # One or two held-out groups would say little, however many rows they have.
            rows = self.examples.sample(most, rng) if large else self.examples
            yield from self._cross_validate(self._split(rows, self.effort.folds, rng))
            self.blend = Blend(self.trials, self.single)
        else:
            count = int(np.clip(labelled // _FINAL_TEST_ROWS, 5, 127))
            final = replace(self._split(self.examples, count, rng), count=1)
            sample = final.training(0).sample(self.effort.rows, rng, _LEAST_ROWS_OF_A_CLASS)
            yield from self._cross_validate(self._split(sample, self.effort.folds, rng))
            yield from self._try_finalists(final, rng)
        assert self.blend
        self.members = self.blend.members()
        if large or self.single:
            yield
            yield from self._train_on_every_row(self.blend)

    def _split(self, examples: TrainingSet, count: int, rng: np.random.Generator) -> Split:
        folds = examples.folds(count, rng)
        if folds.max() < 1:
            raise DemarcateError("It takes labelled rows in two or more groups to hold one out.")
        return Split(examples, folds, int(folds.max()) + 1)

    def _cross_validate(self, split: Split) -> Generator[None, None, None]:
        examples = split.examples
        X = examples.X[examples.order[:: -(-len(examples) // self.effort.rows)]]
        raw, (warp, gain) = Inputs(Scaling.standard(X)), fit_warp(X)
        warped = Inputs(Scaling.standard(np.arcsinh(warp(X))), warp) if warp else None
        first = sketch_chains(self.sketch, self.features, raw) if self.sketch else []
        # Any other candidate would move a boundary that the user has locked.
        if not (self.sketch and BoundSketch(self.sketch, self.features, examples).locked.any()):
            first += first_chains(examples, self.effort, raw, warped, gain)
        chains: Sequence[tuple[Chain, Trial | None]] = [(chain, None) for chain in first]
        for number in range(1 + self.effort.rounds):
            before = len(self.trials)
            self.planned += sum(len(chain) for chain, _ in chains)
            seed = self.seed, number
            for trial in run_trials(chains, split, self.effort.patience, seed, self.n_jobs):
                self.trials.append(trial)
                self.members = self.best.averaged()
                yield
            chains = self._lighter_chains(self.trials[before:])

    @property
    def best(self) -> Trial:
        """The trial whose held-out probabilities have the least squared error so far."""
        return min(self.trials, key=lambda trial: trial.brier)

    def _lighter_chains(self, latest: Sequence[Trial]) -> list[tuple[Chain, Trial | None]]:
        """Carry on with the networks that lighter decay has just brought among the best."""
        chains: list[tuple[Chain, Trial | None]] = []
        for trial in latest:
            recipe, previous = trial.candidate.recipe, trial.previous
            if (
                isinstance(recipe, NetworkRecipe)
                and recipe.loss == "cross_entropy"
                and recipe.hidden
            ):
                is_last = not any(other.previous is trial for other in latest)
                improved = trial.brier < previous.brier if previous else trial is self.best
                if is_last and improved and trial.brier <= _CONTENDING * self.best.brier:
                    chains.append(((Candidate(recipe.lighter(), trial.candidate.inputs),), trial))
        return chains

    def _try_finalists(self, final: Split, rng: np.random.Generator) -> Generator[None, None, None]:
        """Train the leading candidates on many more rows, and judge them on untouched ones."""
        leading = sorted(Blend(self.trials, False).chosen, key=lambda pair: -pair[0])[:_FINALISTS]
        # The largest network is the likeliest to gain from the rows that the search did not see.
        finalists = dict.fromkeys([*(trial for _, trial in leading), self.trials[0]])
        training = final.training(0).sample(_FINAL_TRAINING_ROWS, rng, _LEAST_ROWS_OF_A_CLASS)
        split = final.with_training(training)
        chains = [((trial.candidate,), trial) for trial in finalists]
        self.planned += len(chains)
        trials = []
        seed = self.seed, 1 + self.effort.rounds
        for trial in run_trials(chains, split, self.effort.patience, seed, self.n_jobs):
            trials.append(trial)
            yield
        self.blend = Blend(trials, self.single)

    def _train_on_every_row(self, blend: Blend) -> Generator[None, None, None]:
        patience = self.effort.patience * min(max(_FULL_STEPS_ROWS / len(self.examples), 0.1), 1)
        members, threads = [], local_threads(self.n_jobs)
        for number, (share, trial) in enumerate(blend.chosen):
            seed = self.seed, 2 + self.effort.rounds, number
            bench = Bench(self.examples, trial.candidate.inputs, patience, seed, threads)
            start = trial.members[0]
            member = trial.candidate.recipe.fit(bench, start, Cancellation())
            members.append(replace(member, share=share, gain=start.gain * blend.gain))
            yield
        self.members = members
