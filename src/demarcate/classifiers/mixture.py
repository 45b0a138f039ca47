"""The Gaussian mixture classifier."""

import warnings
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import repeat
from typing import Any

import numpy as np
from scipy.special import log_softmax, softmax

from demarcate.classifiers.settings import finite_array, given_amount, per_class
from demarcate.classifiers.trainable import TrainableClassifier
from demarcate.data.classes import UNLABELLED, Classes
from demarcate.data.inputs import Scaling
from demarcate.data.packed_rows import PackedRows
from demarcate.data.training_set import TrainingSet
from demarcate.errors import DemarcateError, DemarcateWarning
from demarcate.models.mixture import Mixture, check_size
from demarcate.models.mixture_objective import Shrinkage
from demarcate.sketch import Sketch
from demarcate.starts.background import holding, with_background
from demarcate.starts.bound_sketch import BoundSketch
from demarcate.starts.drawn_mixture import DrawnMixture, locked_gaussians
from demarcate.starts.gaussians import (
    COUNTS_TO_TRY,
    ClassSamples,
    Gaussians,
    mixture_problem,
)
from demarcate.starts.sketch_prior import Pull
from demarcate.trainers import EM, Setting
from demarcate.trainers.base import POSITIVE
from demarcate.training.loop import Problem, Stage, Start

_SETTINGS = (
    Setting("covariance", str, "full", ("full", "diagonal")),
    Setting("shared", int, 0),
    Setting("background", bool, True),
    Setting("variance_floor", float, None, allowed=(POSITIVE, np.inf)),
)
_START_ROWS = 2000
_FEW_COLUMNS = 4


class MixtureClassifier(TrainableClassifier):
    """A mixture of Gaussians for each class, joined by Bayes' rule.

    Parameters
    ----------
    components : int, dict or "auto"
        The Gaussians of each class, or a count for each label. "auto" chooses each class's by
        the Bayesian information criterion.
    covariance : {"full", "diagonal"}
    shared : int
        Further Gaussians that all classes share, each class with a weight of its own.
    init : Gaussians or Sketch, optional
        The start; by default k-means within each class. Given Gaussians set the sizes; beside a
        sketch, `components` is spare capacity.
    trainer : Trainer or list of Trainer, optional
        The stages, `EM()` by default. An empty list keeps the start as it is.
    priors : "empirical", "equal", dict or sequence
    shrinkage : float or "auto"
        Each Gaussian counts this many imagined rows with the pooled covariance, which steadies
        those with few rows. "auto" is the number of features; 0 is plain maximum likelihood.
    variance_floor : float, optional
        The least variance, in the data's units. By default a millionth of the pooled variance.
    pull : float or "auto"
        The number of labelled rows that a sketch is worth, so that its say fades as labels grow.
    background : bool
        Whether unlabelled rows may belong to no class, so that strays do not inflate the classes.
        They go to a sketch's `otherwise`, or else to a hidden class that is never predicted.
    frozen : sequence of str
        Parameters that no stage moves: "means", "variances", "weights".

    The other parameters are those of `NetworkClassifier`. A mixture always trains in float64.

    Examples
    --------
    >>> from demarcate.datasets import sample
    >>> X, y = sample("iris")
    >>> MixtureClassifier(components=1).fit(X, y).means_.shape
    (3, 4)
    """

    _family = Mixture
    _start_settings = ("components", "priors", "init", "scale", *(s.name for s in _SETTINGS))
    _default_trainer = EM()

    def __init__(
        self,
        components: int | str | Mapping[Any, int] = "auto",
        covariance: str = "full",
        *,
        shared: int = 0,
        init: Any = None,
        trainer: Any = None,
        priors: Any = "empirical",
        shrinkage: float | str = "auto",
        variance_floor: float | None = None,
        pull: float | str = "auto",
        background: bool = True,
        frozen: Sequence[str] = (),
        restarts: int = 1,
        early_stopping: bool = False,
        validation_fraction: float = 0.2,
        patience: int = 50,
        warm_start: bool = False,
        class_weight: Any = None,
        scale: bool = True,
        n_jobs: int | None = -1,
        random_state: Any = None,
    ) -> None:
        self.components = components
        self.covariance = covariance
        self.shared = shared
        self.init = init
        self.trainer = trainer
        self.priors = priors
        self.shrinkage = shrinkage
        self.variance_floor = variance_floor
        self.pull = pull
        self.background = background
        self.frozen = frozen
        self.restarts = restarts
        self.early_stopping = early_stopping
        self.validation_fraction = validation_fraction
        self.patience = patience
        self.warm_start = warm_start
        self.class_weight = class_weight
        self.scale = scale
        self.n_jobs = n_jobs
        self.random_state = random_state

    @property
    def means_(self) -> np.ndarray:
        """The Gaussians' means in the data's units, shape (K, features)."""
        scaled, scaling = self._mixture.views(self._member.parameters).means, self._member.scaling
        scaled = scaled[self._shown]
        means = scaled * scaling.scale + scaling.center
        given = finite_array(self.init.means if isinstance(self.init, Gaussians) else (), "means")
        # A given mean that has not moved comes back exactly, not rounded by the scaling.
        return (
            np.where(scaling(given) == scaled, given, means)
            if given.shape == means.shape
            else means
        )

    @property
    def covariances_(self) -> np.ndarray:
        """The covariances in the data's units, shape (K, features, features), diagonal ones too."""
        scale = self._member.scaling.scale
        return self._mixture.covariances(self._member.parameters)[self._shown] * np.outer(
            scale, scale
        )

    @property
    def weights_(self) -> np.ndarray:
        """Each Gaussian's weight in each class, shape (K, classes). Columns sum to 1."""
        return self._mixture.weights(self._member.parameters)[self._shown, : len(self.classes_)]

    @property
    def priors_(self) -> np.ndarray:
        """The classes' priors, shape (classes,)."""
        return softmax(
            self._mixture.views(self._member.parameters).prior_logits[: len(self.classes_)]
        )

    @property
    def background_share_(self) -> float:
        """The share of the rows that the hidden background took; 0 if there is none."""
        return float(self._mixture.priors(self._member.parameters)[len(self.classes_) :].sum())

    def log_densities(self, X: Any) -> np.ndarray:
        """Return ln p(x | class) in the data's units, shape (rows, classes)."""
        member = self._member
        log_priors = log_softmax(self._mixture.views(member.parameters).prior_logits)
        scores = self._by_block(X, member.scores) - log_priors - np.log(member.scaling.scale).sum()
        return scores[:, : len(self.classes_)]

    @property
    def _mixture(self) -> Mixture:
        assert isinstance(self._member.model, Mixture)
        return self._member.model

    @property
    def _shown(self) -> np.ndarray:
        """Which Gaussians belong to a class, and not to the hidden background."""
        return np.flatnonzero(self._mixture.members[:, : len(self.classes_)].any(axis=1))

    def _pack(self, examples: TrainingSet, scaling: Scaling) -> PackedRows:
        return examples.pack(scaling)

    def _starts(
        self,
        examples: TrainingSet,
        scaling: Scaling,
        stages: Sequence[Stage],
        rng: np.random.Generator,
    ) -> Iterator[Start]:
        for setting in _SETTINGS:
            setting.check(getattr(self, setting.name), type(self).__name__)
        samples = ClassSamples(examples, scaling, _START_ROWS, rng)
        if isinstance(self.init, Gaussians):
            starts: Iterator[Start] = repeat(self._given_start(examples, scaling, samples))
        elif self.init is None:
            starts = self._cluster_starts(examples, samples, rng)
            if self._has_strays(examples):
                starts = (with_background(start, samples) for start in starts)
        elif isinstance(self.init, Sketch):
            drawing = BoundSketch(self.init, self.features_, examples)
            drawn = DrawnMixture(drawing, scaling, self.covariance == "full", rng)
            starts = (self._drawn_start(drawn, bool(stages)) for _ in repeat(None))
        else:
            raise DemarcateError(f"init must be Gaussians or a Sketch, not {self.init!r}.")
        if self.variance_floor is None:
            return starts
        floor = self.variance_floor / scaling.scale**2
        return (replace(start, model=replace(start.model, floor=floor)) for start in starts)

    def _has_strays(self, examples: TrainingSet) -> bool:
        return self.background and len(examples.of_class(UNLABELLED)) > 0

    def _drawn_start(self, drawn: DrawnMixture, trains: bool) -> Start:
        examples = drawn.drawing.examples
        spare = None if self.components == "auto" else self._counts(examples.classes)
        priors = None if str(self.priors) == "empirical" else self._priors(examples)
        return drawn.start(spare, self.shared, priors, self._has_strays(examples), trains)

    def _given_start(self, examples: TrainingSet, scaling: Scaling, samples: ClassSamples) -> Start:
        means, covariances, weights = self.init.arrays(scaling, examples.classes)
        full = self.covariance == "full"
        if not full and np.count_nonzero(covariances) > means.size:
            raise DemarcateError('The given covariances are not diagonal. Use covariance="full".')
        target, floor = samples.spread_around(means, weights > 0)
        # The floor gives way to a narrower Gaussian, so that the start is what was given.
        whitened = covariances / np.sqrt(np.outer(floor, floor))
        floor = floor * min(np.linalg.eigvalsh(whitened).min() / 2, 1)
        mixture = Mixture(weights > 0, full, floor)
        return Start(
            mixture, mixture.pack(means, covariances, weights, self._priors(examples)), target
        )

    def _cluster_starts(
        self, examples: TrainingSet, samples: ClassSamples, rng: np.random.Generator
    ) -> Iterator[Start]:
        full, priors, features = (
            self.covariance == "full",
            self._priors(examples),
            len(self.features_),
        )
        if self.components == "auto":
            # A thin, curved class gains nothing until there are enough Gaussians to follow it.
            # In many columns such counts are slow to try and seldom pay for their parameters.
            patience = len(COUNTS_TO_TRY) if features <= _FEW_COLUMNS else 2
            counts = samples.choose_counts(full, self._shrinkage(), rng, patience)
        else:
            counts = self._counts(examples.classes)
        check_size(int(np.minimum(counts, examples.counts).sum()) + self.shared, features, full)
        mixture, parameters, target = samples.start(counts, self.shared, full, priors, rng)
        self._warn_of_few_rows(examples, counts, mixture)
        while True:
            yield Start(mixture, parameters, target)
            # The first target serves every restart, so that their losses can be compared.
            mixture, parameters, _ = samples.start(counts, self.shared, full, priors, rng)

    def _counts(self, classes: np.ndarray) -> np.ndarray:
        counts, drawn = np.full(len(classes), np.nan), isinstance(self.init, Sketch)
        if isinstance(self.components, Mapping):
            counts = per_class(self.components, classes, "components", default=int(not drawn))
        elif isinstance(self.components, int | np.integer):
            counts[:] = min(int(self.components), 2**31)
        if not ((counts % 1 == 0) & (counts >= (0 if self.shared or drawn else 1))).all():
            raise DemarcateError(
                'components must be "auto", a whole number of at least 1, or a dict of such '
                f"numbers by label, not {self.components!r}."
            )
        return np.minimum(counts, 2**31).astype(int)

    def _warn_of_few_rows(self, examples: TrainingSet, asked: np.ndarray, mixture: Mixture) -> None:
        got = mixture.members[mixture.members.sum(axis=1) == 1].sum(axis=0)
        notes = []
        for label, rows, wanted, count in zip(
            examples.classes.tolist(), examples.counts, asked, got, strict=True
        ):
            subject = f"class {label!r} has only {rows} row{'' if rows == 1 else 's'}"
            if count < wanted:
                notes.append(f"{subject}, so it gets fewer Gaussians ({count}, not {wanted})")
            elif 0 < rows <= (mixture.features if mixture.full else 1) and self._shrinkage():
                notes.append(f"{subject}, so its covariance is shrunk toward the pooled one")
        if notes:
            warnings.warn(f"Few rows: {'; '.join(notes)}.", DemarcateWarning, stacklevel=2)

    def _priors(self, examples: TrainingSet) -> np.ndarray:
        classes = examples.classes
        if isinstance(self.priors, str):
            named = {"empirical": examples.class_mass, "equal": np.ones(len(classes))}
            priors = named.get(self.priors, np.empty(0))
        elif isinstance(self.priors, Mapping):
            priors = per_class(self.priors, classes, "priors", default=np.nan)
        else:
            priors = finite_array(self.priors, "priors")
        if priors.shape != classes.shape or not ((priors >= 0).all() and priors.sum() > 0):
            raise DemarcateError(
                'priors must be "empirical", "equal", or a number, zero or above, for each of the '
                f"classes {classes.tolist()}."
            )
        return priors / priors.sum()

    def _shrinkage(self) -> float:
        given = given_amount(self, "shrinkage")
        return float(len(self.features_)) if given is None else given

    def _learns_priors(self, examples: TrainingSet) -> bool:
        """With unlabelled rows, the labels alone no longer tell how common each class is."""
        return len(examples.of_class(UNLABELLED)) > 0 and str(self.priors) == "empirical"

    def _resumed(self, examples: TrainingSet) -> None:
        if not (self._learns_priors(examples) or isinstance(self.init, Sketch)):
            logits = self._mixture.views(self._member.parameters).prior_logits
            priors = np.maximum(self._priors(examples), np.finfo(float).tiny)
            logits[: len(priors)] = np.log(priors * (1 - self.background_share_))

    def _problem(
        self,
        start: Start,
        examples: TrainingSet,
        scaling: Scaling,
        rows: PackedRows,
        rng: np.random.Generator,
    ) -> Problem:
        mixture, target = start.model, start.anchor
        assert isinstance(mixture, Mixture)
        if target is None:
            samples = ClassSamples(examples, scaling, _START_ROWS, rng)
            target, _ = samples.spread_around(
                mixture.views(start.parameters).means, mixture.members
            )
        frozen = () if self._learns_priors(examples) else "priors"
        problem = mixture_problem(mixture, rows, Shrinkage(target, self._shrinkage()), frozen)
        if not isinstance(self.init, Sketch):
            return holding(problem, 0, broad=mixture.classes > len(examples.classes))
        drawing = BoundSketch(self.init, self.features_, examples)
        broad = mixture.classes > len(examples.classes) or drawing.otherwise is not None
        problem = holding(problem, locked_gaussians(drawing), broad)
        pull = Pull(
            mixture, start.parameters, Classes(examples.classes).positions(self.init.labels)
        )
        strength = given_amount(self, "pull")
        self.pull_ = (
            pull.automatic(problem, examples, scaling, rng) if strength is None else strength
        )
        return pull.applied(problem, self.pull_)
