"""What the search tries at each effort. Every candidate is an ordinary classifier."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np

from demarcate.classifiers import MixtureClassifier, NetworkClassifier
from demarcate.data.training_set import TrainingSet
from demarcate.sketch import Sketch
from demarcate.trainers import EM, LBFGS

# If an arcsinh gains this much log-likelihood a row in some column, raw columns are not tried.
_DECISIVE_GAIN = 0.5
_MOST_MIXTURE_PARAMETERS = 50_000
_ROWS_PER_GAUSSIAN = 8
_TOLERANCE = 1e-3
_MCE_SLOPE = 0.5


class Effort(NamedTuple):
    """How hard to search.

    Attributes
    ----------
    rows : int
        Larger data is sampled down to this for the search.
    step_factor : float
        A factor on every candidate's number of training steps.
    rounds : int
        How often one of the best networks may be trained further with less weight decay.
    counts : tuple of int
        The numbers of Gaussians per class to try.
    """

    folds: int
    rows: int
    step_factor: float
    rounds: int
    counts: tuple[int, ...]


EFFORTS = {
    "quick": Effort(folds=3, rows=2000, step_factor=0.5, rounds=1, counts=(1, 3)),
    "normal": Effort(folds=5, rows=6000, step_factor=1, rounds=2, counts=(1, 2, 4, 8)),
    "thorough": Effort(folds=8, rows=20_000, step_factor=2.5, rounds=3, counts=(1, 2, 3, 4, 8, 16)),
}


@dataclass(frozen=True, eq=False)
class Candidate:
    """An unfitted classifier, with its name in the report.

    A network's `l2` is given for the summed loss here. `for_rows` divides it by the row count.
    """

    description: str
    classifier: Any

    @property
    def name(self) -> str:
        return self.description + ", arcsinh" * self.classifier.arcsinh

    @property
    def is_drawn(self) -> bool:
        """Whether it starts from a sketch."""
        return isinstance(self.classifier.init, Sketch)

    def for_rows(self, data: TrainingSet, step_factor: float, **settings: Any) -> Any:
        """Return a copy of the classifier with the settings that suit this many rows."""
        classifier = self.classifier
        if self.is_drawn:
            return replace(classifier, **settings)
        steps = max(round(classifier.trainer.steps * step_factor), 5)
        if isinstance(classifier, NetworkClassifier):
            settings["l2"] = float(classifier.l2) / len(data)
        elif (
            most := np.maximum(data.counts // _ROWS_PER_GAUSSIAN, 1)
        ).min() < classifier.components:
            counts = np.minimum(most, classifier.components).tolist()
            settings["components"] = dict(zip(data.classes.tolist(), counts, strict=True))
        return replace(classifier, trainer=replace(classifier.trainer, steps=steps), **settings)

    def with_less_decay(self) -> Self | None:
        """Return the network that continues this one toward a sharper boundary, if there is one."""
        old = self.classifier
        if self.is_drawn or not getattr(old, "hidden", ()) or old.trainer.loss == "mce":
            return None
        return self.network(
            old.hidden, old.activation, old.l2 / 5, 2 * old.trainer.steps, old.arcsinh
        )

    @classmethod
    def network(
        cls,
        hidden: tuple[int, ...],
        activation: str,
        decay: float,
        steps: int,
        arcsinh: bool,
        mce: bool = False,
    ) -> Self:
        """Return a network under L-BFGS, on the cross-entropy or on the `mce` loss."""
        loss: dict[str, Any] = {"loss": "mce", "slope": _MCE_SLOPE} if mce else {}
        trainer = LBFGS(steps=steps, tol=_TOLERANCE, **loss)
        shape = f"{activation} {'-'.join(map(str, hidden))}" if hidden else "linear"
        classifier = NetworkClassifier(
            hidden, activation, l2=decay, trainer=trainer, arcsinh=arcsinh
        )
        return cls(f"{shape}, {'mce, ' * mce}decay {decay:.2g}", classifier)

    @classmethod
    def mixture(
        cls, count: int, form: str, features: int, arcsinh: bool, loss: str | None = None
    ) -> Self:
        """Return `count` Gaussians a class, under EM or, for another `loss`, under L-BFGS.

        `form` is a `covariance`, or "shrunk": full, with strong shrinkage toward the pooled one.
        """
        shrinkage = {"diagonal": 5, "full": features / 2, "shrunk": 4 * features + 10}
        classifier = MixtureClassifier(
            count,
            "full" if form == "shrunk" else form,
            shrinkage=shrinkage.get(form, "auto"),
            trainer=LBFGS(steps=25, loss=loss) if loss else EM(steps=20, tol=_TOLERANCE),
            arcsinh=arcsinh,
        )
        gaussians = f"{count} {form} Gaussian{'s' * (count > 1)}"
        return cls(f"{gaussians}, {loss}" if loss else gaussians, classifier)


#: Candidates of which each continues training from the model of the one before it.
Chain = tuple[Candidate, ...]


def first_chains(data: TrainingSet, effort: Effort, arcsinh_gain: float) -> list[Chain]:
    """Return the chains of the first round, the slowest first so that threads finish together.

    Where an arcsinh helps a little, half the networks get it: models that differ blend better.
    """
    helps, decisive, network = arcsinh_gain > 0, arcsinh_gain > _DECISIVE_GAIN, Candidate.network
    chains: list[Chain] = [
        (network((64, 32), "relu", 1.5, 150, helps),),
        (
            network((32, 32), "tanh", 0.3, 100, decisive),
            network((32, 32), "tanh", 0.03, 150, decisive),
        ),
        (
            network((32, 32), "relu", 1, 120, decisive),
            network((32, 32), "relu", 0.15, 80, decisive, mce=True),
        ),
        (network((32, 32), "silu", 3, 120, helps),),
        (network((32, 32), "relu", 4, 100, helps),),
        (network((), "tanh", 5, 50, helps),),
    ]
    for arcsinh in dict.fromkeys([decisive, helps]):
        chains += _mixture_chains(data, effort, arcsinh)
    return chains


def _mixture_chains(data: TrainingSet, effort: Effort, arcsinh: bool) -> Iterator[Chain]:
    features = data.X.shape[1]
    for count in effort.counts:
        if count > 1 and data.counts.max() < 12 * count:
            break
        mixture = partial(Candidate.mixture, count, features=features, arcsinh=arcsinh)
        if count * len(data.classes) * features**2 / 2 <= _MOST_MIXTURE_PARAMETERS:
            chain = mixture("tied" if count < 3 else "shrunk"), mixture("full")
            loss = {2: "cross_entropy", 3: "mce", 4: "mce"}.get(count)
            yield (*chain, mixture("shrunk", loss=loss)) if loss else chain
        if count in (1, 4):
            yield (mixture("diagonal"),)


def sketch_chains(sketch: Sketch) -> list[Chain]:
    """Return the candidates that start from a sketch, at their default settings."""
    classifiers = NetworkClassifier(init=sketch), MixtureClassifier(init=sketch)
    return [(Candidate(f"{each.name} from the sketch", each),) for each in classifiers]
