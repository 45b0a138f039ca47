"""How each kind of candidate is trained on one set of rows."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from demarcate.classifiers.mixture import MixtureClassifier
from demarcate.classifiers.network import NetworkClassifier
from demarcate.data.inputs import Inputs
from demarcate.data.packed_rows import PackedRows
from demarcate.data.training_set import TrainingSet
from demarcate.models.member import Member, Model
from demarcate.models.mixture import Mixture
from demarcate.models.mixture_objective import Shrinkage
from demarcate.models.network import Network
from demarcate.sketch import Sketch
from demarcate.starts.gaussians import ClassSamples, mixture_problem
from demarcate.starts.weights import RandomWeights, network_problem
from demarcate.trainers import EM, LBFGS, Trainer
from demarcate.training.jobs import Cancellation
from demarcate.training.loop import Problem, Run, plan_stages

_START_ROWS = 1000
_ROWS_PER_GAUSSIAN = 8
_TOLERANCE = 1e-3
_MCE_SLOPE = 0.5


@dataclass(eq=False)
class Bench:
    """The rows that one job trains on, and what its recipes share.

    Attributes
    ----------
    patience : float
        A factor on every recipe's number of steps.
    """

    examples: TrainingSet
    inputs: Inputs
    patience: float
    seed: tuple[int, ...]
    threads: int = 1

    @cached_property
    def rng(self) -> np.random.Generator:
        return np.random.default_rng(self.seed)

    @cached_property
    def labelled(self) -> TrainingSet:
        return self.examples.labelled()

    @cached_property
    def single_rows(self) -> PackedRows:
        return self.labelled.pack(self.inputs, np.float32)

    @cached_property
    def double_rows(self) -> PackedRows:
        return self.labelled.pack(self.inputs)

    @cached_property
    def samples(self) -> ClassSamples:
        return ClassSamples(self.labelled, self.inputs, _START_ROWS, self.rng)

    def train(
        self, problem: Problem, start: np.ndarray, trainer: Trainer, stop: Cancellation
    ) -> Member:
        """Return the model after one stage."""
        trainer.steps = max(round(trainer.steps * self.patience), 5)
        run, stages = (
            Run(start.copy(), self.rng),
            plan_stages([trainer], problem.model.default_loss),
        )
        stop.exhaust(run.steps(problem, stages, self.threads))
        return Member(problem.model, run.parameters, self.inputs.scaling, self.inputs.warp)


@dataclass(frozen=True)
class NetworkRecipe:
    """A network under L-BFGS. Its weight decay is `decay` divided by the number of rows."""

    hidden: tuple[int, ...]
    activation: str
    decay: float
    steps: int
    loss: str = "cross_entropy"

    @property
    def name(self) -> str:
        shape = f"{self.activation} {'-'.join(map(str, self.hidden))}" if self.hidden else "linear"
        return f"{shape}, {'mce, ' * (self.loss == 'mce')}decay {self.decay:.2g}"

    def lighter(self) -> "NetworkRecipe":
        """Return the recipe that carries this one on toward a sharper boundary."""
        return replace(self, decay=self.decay / 5, steps=2 * self.steps)

    def fit(self, bench: Bench, start: Member | None, stop: Cancellation) -> Member:
        """Train from `start`, or from random weights."""
        examples = bench.labelled
        shape = examples.X.shape[1], self.hidden, len(examples.classes), self.activation
        network = Network.for_classes(*shape)
        parameters = start.parameters if start else RandomWeights().draw(network, bench.rng)
        problem = network_problem(network, bench.single_rows, self.decay / len(examples))
        trainer = LBFGS(steps=self.steps, loss=self.loss, slope=_MCE_SLOPE, tol=_TOLERANCE)
        return bench.train(problem, parameters, trainer, stop)


@dataclass(frozen=True)
class MixtureRecipe:
    """Up to `count` Gaussians a class, under EM or, for another `loss`, under L-BFGS.

    `covariance` is "diagonal", "full", "shrunk" (far toward the pooled one) or "tied" (to it).
    """

    count: int
    covariance: str
    loss: str = "likelihood"

    @property
    def name(self) -> str:
        gaussians = f"{self.count} {self.covariance} Gaussian{'s' * (self.count > 1)}"
        return gaussians if self.loss == "likelihood" else f"{gaussians}, {self.loss}"

    def fit(self, bench: Bench, start: Member | None, stop: Cancellation) -> Member:
        """Train from `start`, or from k-means."""
        examples, features = bench.labelled, bench.examples.X.shape[1]
        model: Model
        if start is None:
            counts = np.clip(examples.counts // _ROWS_PER_GAUSSIAN, 1, self.count)
            priors, full = (
                examples.class_mass / examples.class_mass.sum(),
                self.covariance != "diagonal",
            )
            model, parameters, target = bench.samples.start(counts, 0, full, priors, bench.rng)
        else:
            model, parameters = start.model, start.parameters
            assert isinstance(model, Mixture)
            target, _ = bench.samples.spread_around(model.views(parameters).means, model.members)
        strength = {"diagonal": 5, "full": features / 2, "shrunk": 4 * features + 10}
        shrinkage = Shrinkage(target, strength.get(self.covariance, 100 * len(examples)))
        trainer: Trainer = LBFGS(steps=25, loss=self.loss)
        if self.loss == "likelihood":
            trainer = EM(steps=20, tol=_TOLERANCE)
        return bench.train(
            mixture_problem(model, bench.double_rows, shrinkage), parameters, trainer, stop
        )


@dataclass(frozen=True, eq=False)
class SketchRecipe:
    """A network or a mixture that starts from a sketch, at its defaults."""

    family: type[NetworkClassifier] | type[MixtureClassifier]
    sketch: Sketch
    features: list[str]

    @property
    def name(self) -> str:
        return f"{self.family.__name__.removesuffix('Classifier').lower()} from the sketch"

    def fit(self, bench: Bench, start: Member | None, stop: Cancellation) -> Member:
        """Train from the sketch, whatever `start` is: its pull has to fit these rows."""
        seed = int(bench.rng.integers(2**31))
        model = self.family(init=self.sketch, n_jobs=bench.threads, random_state=seed)
        stop.exhaust(model.iter_fit_examples(bench.examples, self.features))
        return model.members_[0]


Recipe = NetworkRecipe | MixtureRecipe | SketchRecipe
