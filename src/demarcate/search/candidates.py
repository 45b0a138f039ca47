"""What is tried, at each effort."""

from dataclasses import dataclass
from typing import NamedTuple

from demarcate.classifiers.mixture import MixtureClassifier
from demarcate.classifiers.network import NetworkClassifier
from demarcate.data.inputs import Inputs
from demarcate.data.training_set import TrainingSet
from demarcate.search.recipes import MixtureRecipe, NetworkRecipe, Recipe, SketchRecipe
from demarcate.sketch import Sketch

# A warp that gains this many nats a row on some column leaves little hope for the raw columns.
_DECISIVE_WARP = 0.5
_MOST_MIXTURE_PARAMETERS = 50_000


class Effort(NamedTuple):
    """How hard to search.

    Attributes
    ----------
    rows : int
        Larger data is sampled down to this for the search.
    patience : float
        A factor on the number of training steps.
    rounds : int
        How often a leading network may go on with lighter decay.
    counts : tuple of int
        The numbers of Gaussians a class to try.
    """

    folds: int
    rows: int
    patience: float
    rounds: int
    counts: tuple[int, ...]


EFFORTS = {
    "quick": Effort(folds=3, rows=2000, patience=0.5, rounds=1, counts=(1, 3)),
    "normal": Effort(folds=5, rows=6000, patience=1, rounds=2, counts=(1, 2, 4, 8)),
    "thorough": Effort(folds=8, rows=20_000, patience=2.5, rounds=3, counts=(1, 2, 3, 4, 8, 16)),
}


@dataclass(frozen=True, eq=False)
class Candidate:
    """A recipe on raw or on warped columns."""

    recipe: Recipe
    inputs: Inputs

    @property
    def name(self) -> str:
        return self.recipe.name + (", warped" if self.inputs.warp else "")


# Each candidate of a chain starts where the one before it ended.
Chain = tuple[Candidate, ...]


def first_chains(
    examples: TrainingSet, effort: Effort, raw: Inputs, warped: Inputs | None, warp_gain: float
) -> list[Chain]:
    """Return the chains of the first round, the slowest first so that threads end together.

    Where a warp helps somewhat, half the networks get it: models that differ blend better.
    """
    bent = warped or raw
    plain = bent if warp_gain > _DECISIVE_WARP else raw
    networks = [
        (bent, [NetworkRecipe((64, 32), "relu", 1.5, 150)]),
        (
            plain,
            [NetworkRecipe((32, 32), "tanh", 0.3, 100), NetworkRecipe((32, 32), "tanh", 0.03, 150)],
        ),
        (
            plain,
            [
                NetworkRecipe((32, 32), "relu", 1, 120),
                NetworkRecipe((32, 32), "relu", 0.15, 80, "mce"),
            ],
        ),
        (bent, [NetworkRecipe((32, 32), "silu", 3, 120)]),
        (bent, [NetworkRecipe((32, 32), "relu", 4, 100)]),
        (bent, [NetworkRecipe((), "tanh", 5, 50)]),
    ]
    chains = [tuple(Candidate(recipe, inputs) for recipe in chain) for inputs, chain in networks]
    for inputs in dict.fromkeys([plain, bent]):
        chains += [
            tuple(Candidate(r, inputs) for r in chain) for chain in _mixtures(examples, effort)
        ]
    return chains


def _mixtures(examples: TrainingSet, effort: Effort) -> list[list[MixtureRecipe]]:
    features, chains = examples.X.shape[1], []
    for count in effort.counts:
        if count > 1 and examples.counts.max() < 12 * count:
            break
        gaussians = count * len(examples.classes)
        if gaussians * features**2 / 2 <= _MOST_MIXTURE_PARAMETERS:
            chain = [
                MixtureRecipe(count, "tied" if count < 3 else "shrunk"),
                MixtureRecipe(count, "full"),
            ]
            refined = {2: "cross_entropy", 3: "mce", 4: "mce"}.get(count)
            chains.append([*chain, MixtureRecipe(count, "shrunk", refined)] if refined else chain)
        if count in (1, 4):
            chains.append([MixtureRecipe(count, "diagonal")])
    return chains


def sketch_chains(sketch: Sketch, features: list[str], raw: Inputs) -> list[Chain]:
    """Return the candidates that start from a sketch."""
    families = NetworkClassifier, MixtureClassifier
    return [(Candidate(SketchRecipe(family, sketch, features), raw),) for family in families]
