"""The Gaussian mixture classifier."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import logsumexp

from demarcate.classifiers.trainable import TrainableClassifier
from demarcate.classifiers.training import Checkpoint, Training
from demarcate.classifiers.unlabelled_weight import automatic_weight
from demarcate.data.classes import UNLABELLED
from demarcate.data.inputs import Inputs
from demarcate.data.packed_rows import PackedRows
from demarcate.data.steps import NUMBER
from demarcate.data.training_set import TrainingSet
from demarcate.errors import DemarcateError
from demarcate.models.mixture import Mixture
from demarcate.models.mixture_objective import Shrinkage
from demarcate.prediction.readable import ReadableMixture
from demarcate.settings.classifiers import MixtureSettings
from demarcate.settings.configurable import documented
from demarcate.sketch.locks import Locks
from demarcate.starts.background import with_frozen
from demarcate.starts.base import InitialModel
from demarcate.starts.class_samples import ClassSamples
from demarcate.starts.drawn.mixture import DrawnMixture
from demarcate.starts.k_means import KMeans
from demarcate.trainers import EM
from demarcate.trainers.problem import TrainingProblem, mixture_problem

# Without a floor, an indicator that is constant within a Gaussian would outweigh all else.
_INDICATOR_VARIANCE = 0.2


class MixtureTraining(Training):
    """The training of a mixture: on all rows, with its covariances shrunk toward the pooled one."""

    model_class = Mixture
    default_start = KMeans()
    drawn_start = DrawnMixture
    default_trainer = EM()

    def _weighted(self, data: TrainingSet, inputs: Inputs) -> TrainingSet:
        weight = self.settings.unlabelled_weight
        if not len(data.of_class(UNLABELLED)):
            return data
        if weight == "auto" and self.settings.trains:
            weight = automatic_weight(type(self), self.settings, data, inputs)
        if not weight and not data.counts.any():
            raise DemarcateError("No row has a label, so unlabelled_weight must be above 0.")
        return data if isinstance(weight, str) else data.with_unlabelled_mass(weight)

    def _pack(self, data: TrainingSet, locks: Locks | None) -> PackedRows:
        return data.pack(self.inputs)

    def _adjusted(self, initial: InitialModel) -> InitialModel:
        assert isinstance(initial.model, Mixture)
        floor = initial.model.floor
        if self.settings.variance_floor is not None:
            floor = self.settings.variance_floor / self.inputs.scaling.scale**2
        floor = np.where(self.inputs.encoding.codes == NUMBER, floor, _INDICATOR_VARIANCE)
        return replace(initial, model=replace(initial.model, floor=floor))

    @property
    def _learns_priors(self) -> bool:
        """With unlabelled rows, the labels alone no longer tell how common each class is."""
        return self._request.has_unlabelled and str(self.settings.priors) == "empirical"

    def _set_first_parameters(self, parameters: np.ndarray, problem: TrainingProblem) -> None:
        mixture = problem.model
        assert isinstance(mixture, Mixture)
        free = mixture.views(problem.free).log_variances[:, 0]
        is_tied_already = isinstance(self.previous, Checkpoint)
        if self.settings.covariance == "tied" and free.any() and not is_tied_already:
            mixture.tie(parameters, free)
        if self.previous and not (self._learns_priors or self.plan):
            priors = np.maximum(self._request.priors(), np.finfo(float).tiny)
            logits = mixture.views(parameters).prior_logits[: len(priors)]
            has_background = mixture.classes > len(priors)  # It keeps its prior.
            logits[:] = np.log(priors) + (logsumexp(logits) if has_background else 0)

    def _problem(
        self, initial: InitialModel, rows: PackedRows, rng: np.random.Generator
    ) -> TrainingProblem:
        mixture, target, request = initial.model, initial.anchor, self._request
        assert isinstance(mixture, Mixture)
        if target is None:
            means = mixture.views(initial.parameters).means
            samples = ClassSamples(request.data, request.inputs, rng)
            target, _ = samples.spread_around(means, mixture.component_mask)
        frozen = () if self._learns_priors else "priors"
        shrinkage, is_tied = (
            Shrinkage(target, request.shrinkage),
            self.settings.covariance == "tied",
        )
        problem = mixture_problem(mixture, rows, shrinkage, frozen, is_tied)
        # The background's broad Gaussian comes last. Left free, it would shrink onto some cluster.
        return with_frozen(problem, [-1] if mixture.classes > len(request.rows.classes) else [])


@documented
class MixtureClassifier(MixtureSettings, TrainableClassifier):
    """A mixture of Gaussians for each class, joined by Bayes' rule. It trains in float64.

    Examples
    --------
    >>> from demarcate.datasets import sample
    >>> X, y = sample("iris")
    >>> MixtureClassifier(components=1).fit(X, y).means_.shape
    (3, 4)
    """

    training_class = MixtureTraining

    @property
    def means_(self) -> np.ndarray:
        """The Gaussians' means in the data's units, shape (K, features)."""
        return ReadableMixture(self.fitted_model()).means

    @property
    def covariances_(self) -> np.ndarray:
        """The covariances in the data's units, shape (K, features, features), diagonal ones too."""
        return ReadableMixture(self.fitted_model()).covariances

    @property
    def weights_(self) -> np.ndarray:
        """Each Gaussian's weight in each class, shape (K, classes). Columns sum to 1."""
        return ReadableMixture(self.fitted_model()).weights

    @property
    def priors_(self) -> np.ndarray:
        """The classes' priors, shape (classes,)."""
        return ReadableMixture(self.fitted_model()).priors

    @property
    def gain_(self) -> float:
        """The factor on ln p(x, class) before the softmax: 1, unless the search calibrated it."""
        return ReadableMixture(self.fitted_model()).member.inverse_temperature

    @property
    def background_share_(self) -> float:
        """The fraction of the rows that the hidden background took; 0 if there is none."""
        return ReadableMixture(self.fitted_model()).background_fraction

    @property
    def unlabelled_weight_(self) -> float:
        """The number of labelled rows that the unlabelled ones were worth in the fit."""
        if (weight := self.fitted_model().history.unlabelled_weight) is None:
            raise AttributeError("A model that was loaded from a file does not know that weight.")
        return weight

    def log_densities(self, X: Any) -> np.ndarray:
        """Return ln p(x | class) in the data's units, shape (rows, classes)."""
        model = self.fitted_model()
        return model.in_blocks(model.select(X), ReadableMixture(model).log_densities)
