"""The Gaussian mixture classifier."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import log_softmax, logsumexp, softmax

from demarcate.classifiers.trainable import TrainableClassifier
from demarcate.data.inputs import Inputs, finite_array
from demarcate.data.packed_rows import PackedRows
from demarcate.data.steps import NUMBER
from demarcate.data.training_set import TrainingSet
from demarcate.models.member import Member
from demarcate.models.mixture import Mixture
from demarcate.models.mixture_objective import Shrinkage
from demarcate.settings.classifiers import MixtureSettings
from demarcate.settings.configurable import documented
from demarcate.sketch import Sketch
from demarcate.starts.background import with_frozen
from demarcate.starts.base import InitialModel, StartRequest
from demarcate.starts.class_samples import ClassSamples
from demarcate.starts.drawn.mixture import DrawnMixture
from demarcate.starts.gaussians import Gaussians
from demarcate.starts.k_means import KMeans
from demarcate.trainers import EM
from demarcate.trainers.problem import TrainingProblem, mixture_problem

# Without a floor, an indicator that is constant within a Gaussian would outweigh all else.
_INDICATOR_VARIANCE = 0.2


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

    _model_class = Mixture
    _default_start = KMeans()
    _drawn_start = DrawnMixture
    _default_trainer = EM()

    @property
    def means_(self) -> np.ndarray:
        """The Gaussians' means in the data's units, shape (K, features)."""
        scaled, scaling = (
            self._mixture.views(self._member.parameters).means,
            self._member.inputs.scaling,
        )
        scaled = scaled[self._shown]
        matrix, offset = self._member.inputs.drift
        means = (scaling.inverse(scaled) - offset) @ np.linalg.inv(matrix)
        given = finite_array(self.init.means if isinstance(self.init, Gaussians) else (), "means")
        # A given mean that has not moved comes back exactly, not rounded by the scaling.
        return (
            np.where(scaling(given) == scaled, given, means)
            if given.shape == means.shape and not self.adaptation_
            else means
        )

    @property
    def covariances_(self) -> np.ndarray:
        """The covariances in the data's units, shape (K, features, features), diagonal ones too."""
        scale = self._member.inputs.scaling.scale
        inverse = np.linalg.inv(self._member.inputs.drift[0])
        scaled = self._mixture.covariances(self._member.parameters)[self._shown]
        return inverse.T @ (scaled * np.outer(scale, scale)) @ inverse

    @property
    def weights_(self) -> np.ndarray:
        """Each Gaussian's weight in each class, shape (K, classes). Columns sum to 1."""
        return self._mixture.weights(self._member.parameters)[self._shown, : len(self.classes_)]

    @property
    def priors_(self) -> np.ndarray:
        """The classes' priors, shape (classes,)."""
        logits = self._mixture.views(self._member.parameters).prior_logits[: len(self.classes_)]
        factors = 1 if self.class_factors_ is None else self.class_factors_
        return softmax(logits + np.log(factors) / self.gain_)

    @property
    def gain_(self) -> float:
        """The factor on ln p(x, class) before the softmax: 1, unless the search calibrated it."""
        return self._member.gain

    @property
    def background_share_(self) -> float:
        """The share of the rows that the hidden background took; 0 if there is none."""
        return float(self._mixture.priors(self._member.parameters)[len(self.classes_) :].sum())

    def log_densities(self, X: Any) -> np.ndarray:
        """Return ln p(x | class) in the data's units, shape (rows, classes)."""
        member = self._member

        def log_scale(rows: np.ndarray) -> np.ndarray:
            # A turned pair of columns is present or missing as one, and has this much volume.
            gains = np.abs(np.linalg.qr(member.inputs.drift[0]).R.diagonal())
            present = ~np.isnan(member.inputs(rows))
            return present @ np.log(member.inputs.scaling.scale / gains)[:, None]

        log_priors = log_softmax(self._mixture.views(member.parameters).prior_logits)
        scores = self._by_block(X, member.scores) - log_priors - self._by_block(X, log_scale)
        return scores[:, : len(self.classes_)]

    def _describe(self) -> str:
        return self._mixture.describe(tied=self.covariance == "tied")

    @property
    def _mixture(self) -> Mixture:
        assert isinstance(self._member.model, Mixture)
        return self._member.model

    @property
    def _shown(self) -> np.ndarray:
        """Which Gaussians belong to a class, and not to the hidden background."""
        return np.flatnonzero(self._mixture.members[:, : len(self.classes_)].any(axis=1))

    def _pack(self, data: TrainingSet, inputs: Inputs, locks: Member | None) -> PackedRows:
        return data.pack(inputs)

    def _adjusted(self, initial: InitialModel, inputs: Inputs) -> InitialModel:
        assert isinstance(initial.model, Mixture)
        floor = initial.model.floor
        if self.variance_floor is not None:
            floor = self.variance_floor / inputs.scaling.scale**2
        floor = np.where(inputs.encoding.codes == NUMBER, floor, _INDICATOR_VARIANCE)
        return replace(initial, model=replace(initial.model, floor=floor))

    def _learns_priors(self, request: StartRequest) -> bool:
        """With unlabelled rows, the labels alone no longer tell how common each class is."""
        return request.has_unlabelled and str(self.priors) == "empirical"

    def _first_parameters(
        self, parameters: np.ndarray, problem: TrainingProblem, request: StartRequest, resumed: bool
    ) -> None:
        mixture = problem.model
        assert isinstance(mixture, Mixture)
        free = mixture.views(problem.free).log_variances[:, 0]
        if self.covariance == "tied" and free.any() and not hasattr(self, "_run"):
            mixture.tie(parameters, free)
        if resumed and not (self._learns_priors(request) or isinstance(self.init, Sketch)):
            priors = np.maximum(request.priors(), np.finfo(float).tiny)
            logits = mixture.views(parameters).prior_logits[: len(priors)]
            # The background, if there is one, keeps its share.
            logits[:] = np.log(priors) + (logsumexp(logits) if mixture.classes > len(priors) else 0)

    def _problem(
        self,
        initial: InitialModel,
        request: StartRequest,
        rows: PackedRows,
        rng: np.random.Generator,
    ) -> TrainingProblem:
        mixture, target = initial.model, initial.anchor
        assert isinstance(mixture, Mixture)
        if target is None:
            samples = ClassSamples(request.data, request.inputs, rng)
            target, _ = samples.spread_around(
                mixture.views(initial.parameters).means, mixture.members
            )
        frozen = () if self._learns_priors(request) else "priors"
        shrinkage = Shrinkage(target, request.shrinkage)
        problem = mixture_problem(mixture, rows, shrinkage, frozen, self.covariance == "tied")
        # The background's broad Gaussian comes last. Left free, it would shrink onto some cluster.
        return with_frozen(problem, [-1] if mixture.classes > len(request.data.classes) else [])
