"""Training candidates on folds, and scoring them on the held-out rows."""

import time
from collections.abc import Callable, Collection, Generator, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from itertools import islice
from typing import Any

import numpy as np

from demarcate.classifiers.mixture import MixtureClassifier
from demarcate.classifiers.network import NetworkClassifier
from demarcate.classifiers.search.calibration import best_inverse_temperature
from demarcate.classifiers.search.candidates import Candidate, Chain
from demarcate.classifiers.search.trials import Trial
from demarcate.classifiers.training import Training, step_settings
from demarcate.data.fitting.step_fitting import StepFitter
from demarcate.data.holdout import Holdout
from demarcate.data.inputs import Inputs
from demarcate.data.training_set import TrainingSet
from demarcate.models.member import Member, softmax_rows
from demarcate.settings.classifiers import settings_of
from demarcate.sketch import Sketch
from demarcate.sketch.labelling import held_out_labels
from demarcate.sketch.locks import Locks
from demarcate.starts.drawn.bound_sketch import BoundSketch
from demarcate.trainers.jobs import Cancellation, started

_EXCLUDED_SCORE = -1e200
_FEWEST_ROWS_TO_DROP = 100


@dataclass(frozen=True, eq=False)
class Job:
    """Training a chain of candidates on some rows.

    It is one object, because Dask would scatter large arguments and lose them with their worker.

    Attributes
    ----------
    previous : Member or None
        The model that the first candidate continues from.
    tested : ndarray, optional
        The held-out rows.
    """

    chain: Chain
    data: TrainingSet
    inputs: Inputs
    step_factor: float
    seed: tuple[int, ...]
    previous: Member | None
    locks: Locks | None
    tested: np.ndarray | None = None
    threads: int = 1

    def fit(self, stop: Cancellation) -> Iterator[Training]:
        """Yield the training of each candidate once it has ended."""
        previous, seed = self.previous, int(np.random.default_rng(self.seed).integers(2**31))
        for candidate in self.chain:
            if stop.is_set():
                return
            data = self.data if candidate.uses_unlabelled else self.data.labelled()
            classifier = candidate.for_rows(
                data, self.step_factor, n_jobs=self.threads, random_state=seed
            )
            # A sketch starts anew on other rows, because the strength of its prior depends on them.
            start = None if candidate.is_drawn else previous
            training = classifier.training_class(
                settings_of(classifier), data, self.inputs, seed, start, self.locks
            )
            stop.exhaust(training.steps())
            previous = training.member()
            yield training


@cache
def _load_kernels() -> None:
    """Compile or load the kernels before the clock starts, so that no candidate pays for it."""
    X, y = np.arange(32.0)[:, None], np.arange(32) // 16
    for classifier in (NetworkClassifier((), n_jobs=1), MixtureClassifier(2, n_jobs=1)):
        classifier.set_params(random_state=0).fit(X, y).predict(X)


def _run(job: Job, stop: Cancellation) -> list[tuple[Member, np.ndarray, float]]:
    assert job.tested is not None
    _load_kernels()
    began, results = time.perf_counter(), []
    for training in job.fit(stop):
        member = training.member()
        scores = member.scores(job.tested)[:, : len(job.data.classes)]
        if job.locks:
            scores[job.locks.excluded(job.tested)] = _EXCLUDED_SCORE
        results.append((member, scores, time.perf_counter() - began))
        began = time.perf_counter()
    return results


@dataclass(eq=False)
class _Lane:
    """A chain in a race, with what `_run` has returned for each fold so far."""

    chain: Chain
    previous: Trial | None
    seed: tuple[int, ...]
    by_fold: list[Any] = field(default_factory=list)

    def folds_to_run(self, holdout: Holdout) -> range:
        return range(len(self.by_fold), holdout.count)


class CrossValidation:
    """Trains candidates on the folds of a holdout.

    Each fold fits its own inputs, since choosing columns by the held-out rows' labels would
    flatter the result. So would naming gates by them: `unnamed` is the sketch as it was given, if
    the labels have named it, and `sketch` is the result.
    """

    def __init__(
        self,
        holdout: Holdout,
        inputs: Inputs,
        locks: Locks | None,
        step_factor: float,
        n_jobs: int | None,
        sketch: Sketch | None = None,
        unnamed: Sketch | None = None,
    ) -> None:
        self.holdout, self.locks, self.step_factor, self.n_jobs = (
            holdout,
            locks,
            step_factor,
            n_jobs,
        )
        self.fitters = [StepFitter(inputs, holdout.training(fold)) for fold in range(holdout.count)]
        self._tested = [holdout.testing(fold).compacted().X for fold in range(holdout.count)]
        self._fitted_inputs = cache(lambda fold, **settings: self.fitters[fold].fit(**settings))
        self._renamed = np.empty(0, int), np.empty(0, int)
        if sketch and unnamed:
            features, folds = inputs.features, zip(self.fitters, self._tested, strict=True)
            own = np.hstack([held_out_labels(unnamed, features, f.data, X) for f, X in folds])
            named = BoundSketch(sketch, features, holdout.data).labels(np.vstack(self._tested))
            self._renamed = np.flatnonzero(own != named), own[own != named]

    def run(
        self,
        chains: Sequence[tuple[Chain, Trial | None]],
        seed: tuple[int, ...],
        contenders: Callable[[list[Trial]], Collection[Trial]],
    ) -> Generator[Trial, None, None]:
        """Train each chain on each fold, from the models of an earlier trial if it has one.

        It is a race (Maron and Moore, 1994). After the first folds, only the `contenders` go on,
        and the others are yielded with the folds that they have had.
        """
        lanes = [_Lane(chain, previous, (*seed, n)) for n, (chain, previous) in enumerate(chains)]
        for holdout in self._stages:
            is_last, by_lane = holdout is self.holdout, []
            todo = [(lane, fold) for lane in lanes for fold in lane.folds_to_run(holdout)]
            jobs = ((self._job(lane, fold),) for lane, fold in todo)
            with started(_run, jobs, self.n_jobs) as results:
                for lane in lanes:
                    lane.by_fold += islice(results, len(lane.folds_to_run(holdout)))
                    by_lane.append(self._judged(lane, holdout))
                    yield from by_lane[-1] if is_last else ()
            if is_last or not lanes:
                return
            going_on = contenders([trial for trials in by_lane for trial in trials])
            for lane, trials in zip(lanes, by_lane, strict=True):
                # A candidate needs those before it in its chain.
                length = max((n + 1 for n, x in enumerate(trials) if x in going_on), default=0)
                lane.chain = lane.chain[:length]
                yield from trials[length:]
            lanes = [lane for lane in lanes if lane.chain]

    @cached_property
    def _stages(self) -> list[Holdout]:
        """The first folds that have rows enough to judge by, then one more, and then all."""
        parts = (replace(self.holdout, count=count) for count in range(1, self.holdout.count))
        return [*islice((x for x in parts if len(x.rows) >= _FEWEST_ROWS_TO_DROP), 2), self.holdout]

    def _judged(self, lane: _Lane, holdout: Holdout) -> list[Trial]:
        trials, previous = [], lane.previous
        for number, candidate in enumerate(lane.chain):
            previous = _judge(candidate, holdout, [x[number] for x in lane.by_fold], previous)
            if candidate.is_drawn or self.locks:
                self._answer_as_the_folds_would(previous.scores)
            trials.append(previous)
        return trials

    def _answer_as_the_folds_would(self, scores: np.ndarray) -> None:
        """Overrule, in place, the scores of rows whose gate has its class only thanks to them."""
        rows, answers = (part[self._renamed[0] < len(scores)] for part in self._renamed)
        # A gate that the fold could not name answers wrongly, whichever class the row has.
        wrong = (self.holdout.truth[rows] + 1) % scores.shape[1]
        scores[rows] = 0
        scores[rows, np.where(answers < 0, wrong, answers)] = np.log(scores.shape[1])

    def _job(self, lane: _Lane, fold: int) -> Job:
        chain, seed = lane.chain, (*lane.seed, fold)
        start = lane.previous.fold_models[fold] if lane.previous else None
        inputs = (
            start.inputs
            if start
            else self._fitted_inputs(fold, **step_settings(chain[0].classifier))
        )
        data, tested = self.fitters[fold].data, self._tested[fold]
        return Job(chain, data, inputs, self.step_factor, seed, start, self.locks, tested)


def _judge(
    candidate: Candidate,
    holdout: Holdout,
    outcomes: Sequence[tuple[Member, np.ndarray, float]],
    previous: Trial | None,
) -> Trial:
    ensemble, parts, seconds = zip(*outcomes, strict=True)
    # Column-major, because NumPy reduces over a few classes far faster that way.
    scores = np.asfortranarray(np.vstack(parts))
    factor = best_inverse_temperature(holdout, lambda factor: softmax_rows(factor * scores))
    calibrated = [replace(member, inverse_temperature=factor) for member in ensemble]
    return Trial(candidate, holdout, calibrated, factor * scores, sum(seconds), previous)
