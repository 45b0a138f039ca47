"""The course of a search: rounds of cross-validation, then, on large data, more rows."""

from collections.abc import Generator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from demarcate.classifiers.search.blending import Blend
from demarcate.classifiers.search.calibration import brier_of_guessing
from demarcate.classifiers.search.candidates import (
    Chain,
    ColumnView,
    Effort,
    flexible_chains,
    main_chains,
    probe_chains,
    sketch_chains,
    unlabelled_chains,
)
from demarcate.classifiers.search.cross_validation import CrossValidation, Job
from demarcate.classifiers.search.trials import Trial
from demarcate.data.holdout import Holdout, has_many_groups, with_groups
from demarcate.data.inputs import Inputs
from demarcate.data.training_set import TrainingSet
from demarcate.errors import DemarcateError
from demarcate.models.member import Member
from demarcate.problems import Option, Phrase
from demarcate.sketch import Sketch
from demarcate.sketch.locks import Locks
from demarcate.trainers.jobs import Cancellation, local_threads, started

# A network is continued with less decay while its Brier score is within this factor of the best.
_CONTENDING = 1.1
# Up to this many times the effort's rows, cross-validating them all is no slower than sampling.
_SAMPLING_PAYS = 2.5
_FINALISTS = 4
# On fewer rows a step is mostly Python, and threads only compete for the GIL.
_FEWEST_ROWS_FOR_THREADS = 700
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
    unnamed : Sketch, optional
        The sketch as it was given, if the labels have changed it into `sketch`.
    tried, trials : list of Trial
        The candidates so far, and those of them that were not dropped before the last fold.
    blend : Blend or None
        The final choice, once it is made.
    ensemble : tuple of Member
        The best model so far.
    chosen : NetworkSettings, MixtureSettings or None
        The settings of the final model, if that is a single one.
    planned : int
        The number of candidates started so far.
    """

    data: TrainingSet
    inputs: Inputs
    sketch: Sketch | None
    locks: Locks | None
    effort: Effort
    single: bool
    seed: int
    n_jobs: int | None
    unnamed: Sketch | None = None
    max_parameters: float = np.inf
    race: bool = True
    tried: list[Trial] = field(default_factory=list)
    trials: list[Trial] = field(default_factory=list)
    blend: Blend | None = None
    ensemble: tuple[Member, ...] = ()
    chosen: Any = None
    planned: int = 0
    _rounds: int = 0

    def run(self) -> Generator[None, None, None]:
        """Search, yielding after each candidate."""
        rng = np.random.default_rng(self.seed)
        most, self.data = int(_SAMPLING_PAYS * self.effort.rows), with_groups(self.data)
        labelled = len(self.data.labelled())
        self.n_jobs = (
            self.n_jobs
            if (len(self.data) if self.sketch else labelled) >= _FEWEST_ROWS_FOR_THREADS
            else 1
        )
        large = labelled > most
        if not (large and has_many_groups(self.data)):
            # One or two held-out groups would say little, however many rows they have.
            rows = self.data.sample(most, rng) if large else self.data
            yield from self._cross_validate(Holdout.k_fold(rows, self.effort.folds, rng))
            self.blend = self._blend_of(self.trials, self.single)
        else:
            count = int(np.clip(labelled // _FINAL_TEST_ROWS, 5, 127))
            final = Holdout.k_fold(self.data, count, rng).first_fold()
            sample = final.training(0).sample(self.effort.rows, rng, _LEAST_ROWS_OF_A_CLASS)
            yield from self._cross_validate(Holdout.k_fold(sample, self.effort.folds, rng))
            yield from self._try_finalists(final, rng)
        assert self.blend
        self.ensemble = tuple(member for _, member in self.blend.final_starts())
        yield
        yield from self._train_on_every_row(self.blend)

    def _cross_validate(self, holdout: Holdout) -> Generator[None, None, None]:
        folds = self._folds(holdout)
        # The first fold's training rows decide which candidates are worth trying.
        fitter = folds.fitters[0]
        yield from self._start(folds, probe_chains(fitter))
        # Leaving columns out has to earn its place. Rows that were chosen near the boundary fill
        # a thin slab, in which fewer columns seem to be enough.
        view = ColumnView.likeliest(fitter, self.trials[-1].clearly_beats(self.trials[0]))
        underfits = self.best.brier > brier_of_guessing(holdout).sum() / 2
        chains = main_chains(fitter, self.effort, view, underfits)
        chains += unlabelled_chains(fitter)
        chains += sketch_chains(self.sketch) if self.sketch else []
        yield from self._start(folds, chains)
        # The view rests on a smooth network and on single columns, which miss an intricate
        # boundary. So its rivals stay in the race, and one that takes the lead is tried in full.
        for rival in view.rivals():
            leader = self.best
            yield from self._start(folds, flexible_chains(fitter, rival))
            if self.best is not leader:
                yield from self._start(folds, main_chains(fitter, self.effort, rival, underfits))
        before = 0
        for _ in range(self.effort.rounds):
            latest, before = self.trials[before:], len(self.trials)
            yield from self._round(folds, self._continued(latest))

    def _folds(self, holdout: Holdout) -> CrossValidation:
        settings = self.effort.step_factor, self.n_jobs
        return CrossValidation(
            holdout, self.inputs, self.locks, *settings, self.sketch, self.unnamed
        )

    def _start(
        self, folds: CrossValidation, chains: Sequence[Chain]
    ) -> Generator[None, None, None]:
        """Cross-validate those of some chains that have not been tried yet."""
        tried = {trial.candidate.name for trial in self.tried}
        fitter, most = folds.fitters[0], self.max_parameters
        chains = [tuple(each.narrowed(fitter, most) for each in chain) for chain in chains]
        new = [(chain, None) for chain in chains if chain[0].name not in tried]
        if new:
            yield from self._round(folds, new)

    def _round(
        self, folds: CrossValidation, chains: Sequence[tuple[Chain, Trial | None]]
    ) -> Generator[None, None, None]:
        for trial in self._trials(folds, chains):
            self.tried.append(trial)
            if trial.holdout is folds.holdout:
                self.trials.append(trial)
                self.ensemble = self.best.ensemble
            yield

    def _trials(
        self, folds: CrossValidation, chains: Sequence[tuple[Chain, Trial | None]]
    ) -> Generator[Trial, None, None]:
        self.planned += sum(len(chain) for chain, _ in chains)
        self._rounds += 1
        return folds.run(chains, (self.seed, self._rounds), self._contenders)

    def _contenders(self, running: list[Trial]) -> list[Trial]:
        """Return the trials that may matter beside the finished ones, by the first folds."""
        if not (self.race and self.trials):
            return running  # The very first are compared with one another.
        rivals = [trial.on(running[0].holdout) for trial in self.trials]
        return Blend(self._small_enough([*rivals, *running]), False).contenders()

    @property
    def best(self) -> Trial:
        """The trial whose held-out probabilities have the lowest Brier score so far."""
        return min(self._small_enough(self.trials), key=lambda trial: trial.brier)

    def _continued(self, latest: Sequence[Trial]) -> list[tuple[Chain, Trial | None]]:
        """Return the networks that less decay has just brought among the best, with still less."""
        chains: list[tuple[Chain, Trial | None]] = []
        for trial in latest:
            following, previous = trial.candidate.with_less_decay(), trial.previous
            if following is None or any(other.previous is trial for other in latest):
                continue
            # Bins and Fourier features improve at different rates, so they are not compared.
            bases = "linear", following.classifier.basis
            best = min(
                t.brier
                for t in (trial, *self._small_enough(self.trials))
                if vars(t.candidate.classifier).get("basis", "linear") in bases
            )
            improved = trial.brier < previous.brier if previous else trial.brier == best
            if improved and trial.brier <= _CONTENDING * best:
                chains.append(((following,), trial))
        return chains

    def _try_finalists(
        self, final: Holdout, rng: np.random.Generator
    ) -> Generator[None, None, None]:
        """Train the leading candidates on many more rows, and judge them on untouched ones."""
        leading = sorted(self._blend_of(self.trials, False).chosen, key=lambda pair: -pair[0])[
            :_FINALISTS
        ]
        # The largest network is the likeliest to gain from the rows that the search did not see.
        largest = max(
            self._small_enough(self.tried),
            key=lambda t: sum(getattr(t.candidate.classifier, "hidden", None) or ()),
        )
        finalists = dict.fromkeys([*(trial for _, trial in leading), largest])
        training = final.training(0).sample(_FINAL_TRAINING_ROWS, rng, _LEAST_ROWS_OF_A_CLASS)
        holdout = final.with_training(training)
        chains = [((trial.candidate,), trial) for trial in finalists]
        trials = []
        for trial in self._trials(self._folds(holdout), chains):
            trials.append(trial)
            yield
        self.blend = self._blend_of(trials, self.single)

    def _blend_of(self, trials: Sequence[Trial], single: bool) -> Blend:
        check_size(min(trial.size for trial in self.tried), self.max_parameters)
        return Blend(self._small_enough(trials), single, self.max_parameters)

    def _small_enough(self, trials: Sequence[Trial]) -> list[Trial]:
        """Return the trials within `max_parameters`, or all until there is one."""
        return [trial for trial in trials if trial.size <= self.max_parameters] or list(trials)

    def _train_on_every_row(self, blend: Blend) -> Generator[None, None, None]:
        factor = self.effort.step_factor * min(max(_FULL_STEPS_ROWS / len(self.data), 0.1), 1)
        starts = blend.final_starts()
        # One job gets all threads, and several get one each.
        threads = local_threads(self.n_jobs) if len(starts) == 1 else 1
        jobs = [
            (
                Job(
                    (trial.candidate,),
                    self.data,
                    start.inputs,
                    factor,
                    (self.seed, 0, n),
                    start,
                    self.locks,
                    None,
                    threads,
                ),
            )
            for n, (trial, start) in enumerate(starts)
        ]
        ensemble = []
        with started(_fit_last, jobs, self.n_jobs) as results:
            for (trial, start), (trained, settings) in zip(starts, results, strict=True):
                member = replace(start, model=trained.model, parameters=trained.parameters)
                ensemble.append(member if _is_as_good(member, trial, self.locks) else start)
                self.chosen = settings if len(starts) == 1 else None
                yield
        self.ensemble = tuple(ensemble)


def check_size(smallest: int, max_parameters: float) -> None:
    """Refuse a limit that not even the smallest model keeps."""
    if smallest > max_parameters:
        raise DemarcateError(
            f"The smallest model of these rows has {smallest:,} parameters.",
            Phrase("Raise {}, or use fewer columns.", Option("max_parameters")),
        )


def _fit_last(job: Job, stop: Cancellation) -> tuple[Member, Any] | None:
    training = next(job.fit(stop), None)
    return None if training is None else (training.member(), training.settings)


def _is_as_good(member: Member, trial: Trial, locks: Locks | None) -> bool:
    """Check a model that was trained on every row against the trial that it continued.

    On rows that it has now seen, it has no reason to do worse. If it does, some row that the
    search did not see has spoilt it.
    """
    holdout = trial.holdout
    X = holdout.data.X[holdout.rows]
    own = replace(member, inverse_temperature=trial.fold_models[0].inverse_temperature)
    residuals = own.probabilities(X, len(holdout.stranded), locks.excluded(X) if locks else None)
    residuals[np.arange(len(X)), holdout.truth] -= 1
    return bool(holdout.weights @ (residuals**2).sum(axis=1) <= _CONTENDING * trial.brier + 1)
