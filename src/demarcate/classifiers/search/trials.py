"""Training candidates on folds, and scoring them on the held-out rows."""

import time
from collections.abc import Generator, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from itertools import islice

import numpy as np

from demarcate.classifiers.mixture import MixtureClassifier
from demarcate.classifiers.network import NetworkClassifier
from demarcate.classifiers.search.calibration import best_inverse_temperature
from demarcate.classifiers.search.candidates import Candidate, Chain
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


@dataclass(frozen=True, eq=False)
class Trial:
    """A candidate's model for each fold, and their calibrated scores on the held-out rows.

    Attributes
    ----------
    scores : ndarray of shape (held-out rows, classes)
        Already multiplied by the models' inverse temperature.
    previous : Trial, optional
        The trial whose models this one continued from.
    """

    candidate: Candidate
    holdout: Holdout
    fold_models: list[Member]
    scores: np.ndarray
    seconds: float
    previous: "Trial | None"

    @cached_property
    def ensemble(self) -> tuple[Member, ...]:
        """The folds' models, with equal weights."""
        return tuple(replace(x, blend_weight=1 / len(self.fold_models)) for x in self.fold_models)

    def fold_scores(self, fold: int, X: np.ndarray) -> np.ndarray:
        """Return the calibrated scores that one fold's model gives some other rows."""
        member = self.fold_models[fold]
        return member.inverse_temperature * member.scores(X)[:, : self.scores.shape[1]]

    @cached_property
    def probabilities(self) -> np.ndarray:
        return softmax_rows(self.scores.copy(order="K"))

    @cached_property
    def residuals(self) -> np.ndarray:
        """The probabilities minus the truth, scaled so that their squares sum to `brier`."""
        residuals = self.probabilities.copy(order="K")
        residuals[np.arange(len(residuals)), self.holdout.truth] -= 1
        return residuals * np.sqrt(self.holdout.weights)[:, None]

    @cached_property
    def row_errors(self) -> np.ndarray:
        """Each held-out row's part of `brier`."""
        return (self.residuals**2).sum(axis=1)

    @cached_property
    def brier(self) -> float:
        """The Brier score: the summed squared error of the probabilities."""
        return float(self.row_errors.sum())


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
        self, chains: Sequence[tuple[Chain, Trial | None]], seed: tuple[int, ...]
    ) -> Generator[Trial, None, None]:
        """Train each chain on each fold, from the models of an earlier trial if it has one."""
        folds = range(self.holdout.count)
        jobs = [
            (self._job(chain, previous, fold, (*seed, number, fold)),)
            for number, (chain, previous) in enumerate(chains)
            for fold in folds
        ]
        with started(_run, jobs, self.n_jobs) as results:
            for chain, previous in chains:
                by_fold = list(islice(results, len(folds)))
                for candidate, *outcomes in zip(chain, *by_fold, strict=True):
                    previous = _judge(candidate, self.holdout, outcomes, previous)
                    if candidate.is_drawn or self.locks:
                        self._answer_as_the_folds_would(previous.scores)
                    yield previous

    def _answer_as_the_folds_would(self, scores: np.ndarray) -> None:
        """Overrule, in place, the scores of rows whose gate has its class only thanks to them."""
        rows, answers = self._renamed
        # A gate that the fold could not name answers wrongly, whichever class the row has.
        wrong = (self.holdout.truth[rows] + 1) % scores.shape[1]
        scores[rows] = 0
        scores[rows, np.where(answers < 0, wrong, answers)] = np.log(scores.shape[1])

    def _job(self, chain: Chain, previous: Trial | None, fold: int, seed: tuple[int, ...]) -> Job:
        start = previous.fold_models[fold] if previous else None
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
