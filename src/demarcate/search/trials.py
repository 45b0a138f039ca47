"""Training candidates on folds, and what the held-out rows say of each."""

import time
from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from itertools import islice

import numpy as np
from scipy.optimize import minimize_scalar

from demarcate.data.inputs import Inputs, Scaling
from demarcate.data.training_set import TrainingSet
from demarcate.models.member import Member, softmax_rows
from demarcate.search.candidates import Candidate, Chain
from demarcate.search.recipes import Bench, MixtureRecipe, NetworkRecipe
from demarcate.training.jobs import Cancellation, started

# A prior on ln(gain), in rows, so that a few rows without a mistake do not breed certainty.
_GAIN_PRIOR = 2.0


@dataclass(frozen=True, eq=False)
class Split:
    """Examples dealt to folds, of which the first `count` are held out in turn."""

    examples: TrainingSet
    folds: np.ndarray
    count: int

    @cached_property
    def _tested(self) -> list[np.ndarray]:
        labelled = self.examples.labels[self.examples.order] >= 0
        return [np.flatnonzero((self.folds == fold) & labelled) for fold in range(self.count)]

    @cached_property
    def stranded(self) -> np.ndarray:
        """Which classes lie in one held-out fold alone. They train there too, unjudged."""
        labels, counts = self.examples.labels[self.examples.order], self.examples.counts
        held = [np.bincount(labels[rows], minlength=len(counts)) for rows in self._tested]
        return (np.max(held, axis=0) == counts) & (counts > 0)

    def training(self, fold: int) -> TrainingSet:
        """Return the examples that train the models of one fold."""
        labels = self.examples.labels[self.examples.order]
        return self.examples.subset((self.folds != fold) | np.append(self.stranded, False)[labels])

    def with_training(self, training: TrainingSet) -> "Split":
        """Return a split that holds out this one's first fold, and trains on other examples."""
        tested = self.examples.subset(self._tested[0]).compacted()
        both = TrainingSet.joined(tested, training.compacted())
        return Split(both, (both.order >= len(tested)).astype(np.int8), 1)

    def held_out(self, fold: int) -> np.ndarray:
        """Return the features of one fold's labelled rows."""
        return self.examples.X[self.examples.order[self._tested[fold]]]

    @cached_property
    def rows(self) -> np.ndarray:
        """The held-out rows, fold after fold: the order of every array of held-out results."""
        return self.examples.order[np.concatenate(self._tested)]

    @cached_property
    def truth(self) -> np.ndarray:
        """The held-out rows' classes."""
        return self.examples.labels[self.rows].astype(np.intp)

    @cached_property
    def weights(self) -> np.ndarray:
        """The held-out rows' weights in choosing between models."""
        return self.examples.weights_of(self.rows) * ~self.stranded[self.truth]

    @cached_property
    def parts(self) -> np.ndarray:
        """Parts of the held-out rows, each to be judged by a blend made without it."""
        if self.count > 1:
            return np.repeat(np.arange(self.count), [len(rows) for rows in self._tested])
        groups = self.examples.groups
        return (np.arange(len(self.rows)) if groups is None else groups[self.rows]) % 4

    def log_loss(self, probabilities: np.ndarray) -> float:
        """Return the summed loss. No row counts as rarer than one among all held-out rows."""
        count, classes = probabilities.shape
        own = probabilities[np.arange(count), self.truth]
        return -float((self.weights * np.log((own * count + 1 / classes) / (count + 1))).sum())

    def best_gain(self, probabilities_at: Callable[[float], np.ndarray]) -> float:
        """Return the factor on the scores that makes the held-out rows likeliest."""

        def cost(log_gain: float) -> float:
            return self.log_loss(probabilities_at(np.exp(log_gain))) + _GAIN_PRIOR * log_gain**2

        return float(np.exp(minimize_scalar(cost, bounds=(-4, 2), options={"xatol": 0.05}).x))


@dataclass(frozen=True, eq=False)
class Trial:
    """A candidate's model for each fold, and their calibrated verdicts on the held-out rows.

    Attributes
    ----------
    scores : ndarray of shape (held-out rows, classes)
        Already multiplied by the members' gain.
    previous : Trial, optional
        The trial that this one carried on from.
    """

    candidate: Candidate
    split: Split
    members: list[Member]
    scores: np.ndarray
    seconds: float
    previous: "Trial | None"

    def averaged(self) -> list[Member]:
        """Return the folds' models with equal shares."""
        return [replace(member, share=1 / len(self.members)) for member in self.members]

    @cached_property
    def probabilities(self) -> np.ndarray:
        return softmax_rows(self.scores.copy(order="K"))

    @cached_property
    def misses(self) -> np.ndarray:
        """The probabilities minus the truth, scaled so that their squares sum to `brier`."""
        misses = self.probabilities.copy(order="K")
        misses[np.arange(len(misses)), self.split.truth] -= 1
        return misses * np.sqrt(self.split.weights)[:, None]

    @cached_property
    def brier(self) -> float:
        """The summed squared error of the probabilities."""
        return float((self.misses**2).sum())


@dataclass(frozen=True, eq=False)
class _Job:
    """One object, because Dask would scatter large arguments, and lose them with their worker."""

    chain: Chain
    bench: Bench
    start: Member | None
    held_out: np.ndarray


@cache
def _load_kernels() -> None:
    """Compile or load the kernels before the clock starts, so that no candidate pays for it."""
    X, labels, identity = np.arange(32.0)[:, None], np.arange(32) // 16, Scaling.identity(1)
    examples = TrainingSet(X, labels, None, np.arange(2), np.arange(32))
    for recipe in (NetworkRecipe((), "tanh", 1, 5), MixtureRecipe(2, "full")):
        recipe.fit(Bench(examples, Inputs(identity), 0, (0,)), None, Cancellation()).scores(X)


def _run(job: _Job, stop: Cancellation) -> list[tuple[Member, np.ndarray, float]]:
    # A copy, so that the packed rows are freed with this call and a repeated job repeats exactly.
    bench, member, results = replace(job.bench), job.start, []
    _load_kernels()
    for candidate in job.chain:
        if stop.is_set():
            break
        began = time.perf_counter()
        member = candidate.recipe.fit(bench, member, stop)
        scores = member.scores(job.held_out)[:, : len(bench.examples.classes)]
        results.append((member, scores, time.perf_counter() - began))
    return results


def run_trials(
    chains: Sequence[tuple[Chain, Trial | None]],
    split: Split,
    patience: float,
    seed: tuple[int, ...],
    n_jobs: int | None,
) -> Generator[Trial, None, None]:
    """Train each chain on each fold, from its earlier trial's models if it has one."""
    folds = [(split.training(fold), split.held_out(fold)) for fold in range(split.count)]
    jobs = [
        (
            _Job(
                chain,
                Bench(training, chain[0].inputs, patience, (*seed, number, fold)),
                previous.members[fold] if previous else None,
                held_out,
            ),
        )
        for number, (chain, previous) in enumerate(chains)
        for fold, (training, held_out) in enumerate(folds)
    ]
    with started(_run, jobs, n_jobs) as results:
        for chain, previous in chains:
            by_fold = list(islice(results, split.count))
            for candidate, *outcomes in zip(chain, *by_fold, strict=True):
                previous = _judge(candidate, split, outcomes, previous)
                yield previous


def _judge(
    candidate: Candidate,
    split: Split,
    outcomes: Sequence[tuple[Member, np.ndarray, float]],
    previous: Trial | None,
) -> Trial:
    members, parts, seconds = zip(*outcomes, strict=True)
    # Column-major, because NumPy reduces over a few classes far faster that way.
    scores = np.asfortranarray(np.vstack(parts))
    gain = split.best_gain(lambda gain: softmax_rows(gain * scores))
    calibrated = [replace(member, gain=gain) for member in members]
    return Trial(candidate, split, calibrated, gain * scores, sum(seconds), previous)
