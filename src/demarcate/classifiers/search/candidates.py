"""What the search tries at each effort. Every candidate is an ordinary classifier."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np

from demarcate.classifiers import MixtureClassifier, NetworkClassifier
from demarcate.classifiers.training import step_settings
from demarcate.classifiers.unlabelled_weight import TEMPERED
from demarcate.data.fitting.step_fitting import StepFitter
from demarcate.data.importance_weights import unlabelled_sample
from demarcate.data.training_set import TrainingSet
from demarcate.display import counted
from demarcate.models.network import Network
from demarcate.sketch import Sketch
from demarcate.starts import Clusters
from demarcate.trainers import EM, LBFGS

# If an arcsinh adds this much log-likelihood a row in some column, most candidates get it.
_DECISIVE_LOG_LIKELIHOOD_RATIO = 0.5
# Columns differ in relevance if one has under this fraction of the most relevant one's effect.
_UNEQUAL_RELEVANCE = 0.1
_MOST_FOURIER_COLUMNS = 4
_MANY_GAPS = 0.2
# In more columns, tanh networks and several Gaussians a class are slow and seldom of use.
_MOST_COLUMNS_FOR_FINE_SHAPES = 20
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

    classifier: Any
    is_shrunk: bool = False

    @property
    def name(self) -> str:
        """The candidate in a few words, such as "relu 32-32, decay 1, arcsinh"."""
        own = self.classifier
        if self.is_drawn:
            return "the sketch as drawn" if own.trainer == [] else f"{own.name} from the sketch"
        if isinstance(own.init, Clusters):
            parts: list[str | None] = ["clusters of all rows"]
        elif isinstance(own, NetworkClassifier):
            shape = f"{own.activation} {'-'.join(map(str, own.hidden))}" if own.hidden else "linear"
            basis = {"bins": "bins", "fourier": f"fourier {own.frequency:g}"}.get(own.basis)
            parts = [shape, own.trainer.loss, f"decay {own.l2:.2g}", basis]
        else:
            form = "shrunk" if self.is_shrunk else own.covariance
            parts = [counted(own.components, f"{form} Gaussian"), own.trainer.loss]
            parts.append("with unlabelled rows" if own.unlabelled_weight else None)
        if own.arcsinh:
            parts.append("arcsinh")
        if own.relevance:
            parts.append("relevance")
        return ", ".join(filter(None, parts))

    @property
    def is_drawn(self) -> bool:
        """Whether it starts from a sketch."""
        return isinstance(self.classifier.init, Sketch)

    @property
    def uses_unlabelled(self) -> bool:
        """Whether it learns from unlabelled rows too."""
        return self.is_drawn or bool(vars(self.classifier).get("unlabelled_weight"))

    def for_rows(self, data: TrainingSet, step_factor: float, **settings: Any) -> Any:
        """Return a copy of the classifier with the settings that suit this many rows."""
        classifier = self.classifier
        if classifier.init is not None:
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

    def narrowed(self, fitter: StepFitter, most: float) -> Self:
        """Return a network with hidden layers narrow enough for `most` parameters, if any are."""
        own = self.classifier
        if np.isinf(most) or self.is_drawn or not getattr(own, "hidden", None):
            return self
        inputs, classes = fitter.fit(**step_settings(own)).width, len(fitter.data.classes)
        for first in range(own.hidden[0], 0, -1):
            hidden = tuple(min(width, first) for width in own.hidden)
            if Network.for_classes(inputs, hidden, classes, own.activation).size <= most:
                break
        return replace(self, classifier=replace(own, hidden=hidden))

    def with_less_decay(self) -> Self | None:
        """Return the network that continues this one toward a sharper boundary, if there is one."""
        old = self.classifier
        if self.is_drawn or not isinstance(old, NetworkClassifier) or old.trainer.loss == "mce":
            return None
        trainer = replace(old.trainer, steps=2 * old.trainer.steps)
        return type(self)(replace(old, l2=float(old.l2) / 5, trainer=trainer))


#: Candidates of which each continues training from the model of the one before it.
Chain = tuple[Candidate, ...]


def _network(
    hidden: tuple[int, ...],
    activation: str,
    decay: float,
    steps: int,
    mce: bool = False,
    **inputs: Any,
) -> Candidate:
    """Return a network under L-BFGS, on the cross-entropy or on the `mce` loss."""
    loss: dict[str, Any] = {"loss": "mce", "slope": _MCE_SLOPE} if mce else {}
    trainer = LBFGS(steps=steps, tol=_TOLERANCE, **loss)
    return Candidate(NetworkClassifier(hidden, activation, l2=decay, trainer=trainer, **inputs))


def _mixture(
    count: int,
    form: str,
    width: int,
    loss: str | None = None,
    unlabelled_weight: float = 0.0,
    **inputs: Any,
) -> Candidate:
    """Return `count` Gaussians a class, under EM or, for another `loss`, under L-BFGS.

    `form` is a `covariance`, or "shrunk": full, with strong shrinkage toward the pooled one.
    """
    shrinkage = {"diagonal": 5, "full": width / 2, "shrunk": 4 * width + 10}.get(form, "auto")
    trainer = LBFGS(steps=25, loss=loss) if loss else EM(steps=20, tol=_TOLERANCE)
    covariance = "full" if form == "shrunk" else form
    classifier = MixtureClassifier(
        count,
        covariance,
        shrinkage=shrinkage,
        unlabelled_weight=unlabelled_weight,
        background=False,
        trainer=trainer,
        **inputs,
    )
    return Candidate(classifier, is_shrunk=form == "shrunk")


class ColumnView(NamedTuple):
    """How most candidates get the columns: by `relevance` or all alike, transformed or raw."""

    relevance: bool
    arcsinh: bool

    @classmethod
    def likeliest(cls, fitter: StepFitter, relevance: bool) -> Self:
        """Return the view with an arcsinh if that makes some column far more Gaussian."""
        return cls(relevance, _arcsinh_evidence(fitter, relevance) > _DECISIVE_LOG_LIKELIHOOD_RATIO)

    def rivals(self) -> list[Self]:
        """Return the views that each do without one of this one's steps."""
        return [self._replace(**{step: False}) for step, is_on in self._asdict().items() if is_on]


def _used(fitter: StepFitter, relevance: bool) -> np.ndarray:
    return fitter.relevances > 0 if relevance else np.ones(len(fitter.relevances), bool)


def _arcsinh_evidence(fitter: StepFitter, relevance: bool) -> float:
    """Return the most log-likelihood a row that an arcsinh adds in any column in use."""
    return float(fitter.arcsinh[1][_used(fitter, relevance)].max())


def probe_chains(fitter: StepFitter) -> list[Chain]:
    """Return one network with and without `relevance`. The better one suggests the first view."""
    arcsinh = bool(fitter.arcsinh[1].any())
    options = (False, True) if fitter.relevances.min() < _UNEQUAL_RELEVANCE else (False,)
    return [(_network((32, 32), "relu", 4, 100, arcsinh=arcsinh, relevance=r),) for r in options]


def flexible_chains(fitter: StepFitter, view: ColumnView) -> list[Chain]:
    """Return the networks that can follow the finest boundaries, and so show what a view holds."""
    network = partial(_network, arcsinh=view.arcsinh, relevance=view.relevance)
    width = fitter.fit(for_network=False, relevance=view.relevance).width
    chains: list[Chain] = []
    if width <= _MOST_FOURIER_COLUMNS:
        chains.append((network((), "tanh", 0.1, 60, basis="fourier"),))
    if width <= _MOST_COLUMNS_FOR_FINE_SHAPES:
        chains.append((network((32, 32), "tanh", 0.3, 100), network((32, 32), "tanh", 0.03, 150)))
    chains.append(
        (network((32, 32), "relu", 1, 120), network((32, 32), "relu", 0.15, 80, mce=True))
    )
    return chains


def main_chains(
    fitter: StepFitter, effort: Effort, view: ColumnView, underfits: bool
) -> list[Chain]:
    """Return all chains of a view, the slowest first so that threads finish together.

    Where an arcsinh helps at all, half the networks get it: models that differ blend better.
    If the first network `underfits`, bins get more training.
    """
    relevance, used = view.relevance, _used(fitter, view.relevance)
    helps = _arcsinh_evidence(fitter, relevance) > 0
    network = partial(_network, arcsinh=helps, relevance=relevance)
    width = fitter.fit(for_network=False, relevance=relevance).width
    chains: list[Chain] = [(network((64, 32), "relu", 1.5, 150),)]
    if any(j not in fitter.inputs.categories for j in np.flatnonzero(used)):
        decay, steps = (1, 100) if underfits else (2, 60)
        chains.append((network((32, 32), "relu", decay, steps, basis="bins"),))
    chains += flexible_chains(fitter, view)
    chains += [(network((32, 32), "silu", 3, 120),), (network((), "tanh", 5, 50),)]
    # On rows with gaps a mixture is many times slower, so fewer are tried.
    complete = np.isnan(fitter.data.table()[:, used]).any(axis=1).mean() < _MANY_GAPS
    for arcsinh in dict.fromkeys([view.arcsinh, helps] if complete else [helps]):
        mixture = partial(
            _mixture, width=width, arcsinh=arcsinh, relevance=relevance and not used.all()
        )
        chains += _mixture_chains(mixture, fitter.data, effort, width, complete)
    return chains


def _mixture_chains(
    mixture: Callable[..., Candidate], data: TrainingSet, effort: Effort, width: int, refine: bool
) -> Iterator[Chain]:
    for count in effort.counts:
        if count > 1 and (data.counts.max() < 12 * count or width > _MOST_COLUMNS_FOR_FINE_SHAPES):
            break
        if count * len(data.classes) * width**2 / 2 <= _MOST_MIXTURE_PARAMETERS:
            chain = mixture(count, "tied" if count < 3 else "shrunk"), mixture(count, "full")
            loss = {2: "cross_entropy", 3: "mce", 4: "mce"}.get(count)
            yield (*chain, mixture(count, "shrunk", loss=loss)) if loss and refine else chain
        if count in (1, 4):
            yield (mixture(count, "diagonal"),)


def unlabelled_chains(fitter: StepFitter) -> list[Chain]:
    """Return the mixtures that learn from unlabelled rows, if those are the majority."""
    data, width = fitter.data, fitter.fit(for_network=False).width
    if not len(unlabelled_sample(data)):
        return []
    arcsinh, is_narrow = bool(fitter.arcsinh[1].any()), width <= _MOST_COLUMNS_FOR_FINE_SHAPES
    clusters = MixtureClassifier(
        covariance="full" if is_narrow else "diagonal",
        init=Clusters(),
        trainer=[],
        unlabelled_weight="all",
        arcsinh=arcsinh,
    )
    chains: list[Chain] = [(Candidate(clusters),)]
    if len(data.classes) * width**2 / 2 <= _MOST_MIXTURE_PARAMETERS:
        mixture = partial(_mixture, 1, width=width, unlabelled_weight=TEMPERED, arcsinh=arcsinh)
        chains.append((mixture("tied"), mixture("full")))
    return chains


def sketch_chains(sketch: Sketch) -> list[Chain]:
    """Return the candidates that start from a sketch."""
    classifiers = [
        NetworkClassifier(init=sketch),
        MixtureClassifier(init=sketch, unlabelled_weight="all"),
    ]
    if not sketch.is_unnested:
        # Nested gates make a deep network, which is slow to train but starts close to its goal.
        classifiers[0] = NetworkClassifier((16,), init=sketch, trainer=LBFGS(steps=120))
        # They are often better than any model that a few hundred labels can train.
        classifiers.append(NetworkClassifier(init=sketch, trainer=[]))
    return [(Candidate(each),) for each in classifiers]
