"""Which rows are kept from which fit. Every held-out error and validation loss comes from here."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from demarcate.data.assessment import Assessment, wilson_interval
from demarcate.data.classes import UNLABELLED, Classes
from demarcate.data.copies import first_copies
from demarcate.data.near_copies import first_near_copies
from demarcate.data.stretches import in_time_order, stretches
from demarcate.data.training_set import TrainingSet
from demarcate.display import Displayed, Summary, percent, with_interval
from demarcate.errors import DemarcateError

_MANY_GROUPS = 100
_NEVER_HELD_OUT = -1
_GOLDEN_RATIO = (5**0.5 - 1) / 2


@dataclass(frozen=True)
class HeldOutError(Displayed):
    """How a classifier did on rows that it was not trained on.

    Attributes
    ----------
    fits : int
        The number of folds that were held out in turn; 1 for a single split.
    stranded : list
        The classes whose rows all lay in one fold. A model that is trained without that fold
        cannot know them, so their rows count as mistakes.
    grouping : {"rows", "copies", "stretches", "groups"}
        What was held out together.
    among_unlabelled : (error, low, high) or None
        If most rows have no label, the estimate for those, with its 95% interval. It allows for
        labelled rows that were chosen near the boundary, whose own error is far higher.
    """

    assessment: Assessment
    fits: int
    stranded: list[Any]
    grouping: str
    among_unlabelled: tuple[float, float, float] | None = None

    def facts(self, group_name: object = None) -> list[tuple[str, object]]:
        """Return how the rows were held out, after any estimate for the unlabelled rows."""
        facts: list[tuple[str, object]] = [("Held out by", self.method(group_name))]
        if self.among_unlabelled:
            error, *interval = self.among_unlabelled
            facts.insert(
                0, ("On unlabelled rows", with_interval(f"about {percent(error)} wrong", interval))
            )
        return facts

    def method(self, group_name: object = None) -> str:
        """Name the split, and the rows that it kept together."""
        split = "one split" if self.fits == 1 else f"{self.fits}-fold cross-validation"
        together = {
            "rows": "",
            "copies": ", with copies of a row kept together",
            "stretches": ", in stretches, because consecutive rows are alike",
            "groups": ", whole groups" if group_name is None else f", whole groups of {group_name}",
        }
        return split + together[self.grouping]

    def to_summary(self) -> Summary:
        """Return the assessment's summary, with how its rows were held out."""
        summary = self.assessment.to_summary()
        return summary._replace(facts=[*summary.facts, *self.facts()])


@dataclass(frozen=True, eq=False)
class Holdout:
    """A training set divided into folds, stratified by class and with each group in one fold.

    Attributes
    ----------
    folds : ndarray of shape (len(data),)
        The fold of each row in `data.order`.
    count : int
        The folds 0 to `count` − 1 are held out in turn. Other rows are always trained on.
    """

    data: TrainingSet
    folds: np.ndarray
    count: int

    @classmethod
    def k_fold(cls, data: TrainingSet, count: int, rng: np.random.Generator) -> Self:
        """Divide the labelled rows at random into `count` folds, or fewer if they are too few."""
        data = with_groups(data)
        strata, of_row = _strata(data)
        order = np.flatnonzero(strata != UNLABELLED)
        if len(order) < 2:
            raise DemarcateError("It takes labelled rows in two or more groups to hold one out.")
        rng.shuffle(order)
        order = order[np.argsort(strata[order], stable=True)]
        folds = np.full(len(strata), _NEVER_HELD_OUT, np.int8)
        for fold in range(count):
            folds[order[fold::count]] = fold
        return cls(data, folds[of_row], min(count, len(order)))

    @classmethod
    def fraction(
        cls, data: TrainingSet, fraction: float, rng: np.random.Generator | None = None
    ) -> Self:
        """Hold out `fraction` of each class, and of the unlabelled rows, but never all of one.

        Without `rng` the choice follows the order of the rows, so that adding rows at the end
        moves no earlier row to the other side.
        """
        data = with_groups(data)
        strata, of_row = _strata(data)
        lots: np.ndarray = np.arange(len(strata))
        if rng is not None:
            # Drawn in the table's order, so that renaming the labels cannot change the split.
            lots = rng.random(len(data.X) if data.groups is None else len(strata), np.float32)
            lots = lots[data.order] if data.groups is None else lots
        order = np.lexsort((lots, strata))
        ranks = np.arange(len(order)) - np.searchsorted(strata[order], strata[order])
        folds = np.full(len(strata), _NEVER_HELD_OUT, np.int8)
        # Multiples of the golden ratio spread evenly, and match no period in the rows' order.
        turns = ranks * _GOLDEN_RATIO % 1
        folds[order[turns > 1 - fraction]] = 0
        if fraction and folds.max() < 0 and data.groups is not None and turns.any():
            folds[order[turns.argmax()]] = 0  # Each of a few groups is more than the fraction.
        return cls(data, folds[of_row], 1)

    def first_fold(self) -> Self:
        """Return the single split that holds out only the first fold."""
        return replace(self, count=1)

    def with_training(self, training: TrainingSet) -> Self:
        """Return a single split that tests on this one's first fold and trains on other rows."""
        tested = self.testing(0).compacted()
        both = TrainingSet.joined(tested, training.compacted())
        return type(self)(both, (both.order >= len(tested)).astype(np.int8), 1)

    def training(self, fold: int) -> TrainingSet:
        """Return the rows to train on while `fold` is held out.

        They include the `stranded` classes, because a model's settings may name every class.
        """
        stranded = np.append(self.stranded, False)[self.data.labels[self.data.order]]
        return self.data.subset((self.folds != fold) | stranded)

    def validation(self, fold: int) -> TrainingSet:
        """Return the rows of one fold, with or without a label."""
        return self.data.subset(self.folds == fold)

    def testing(self, fold: int) -> TrainingSet:
        """Return the labelled rows of one fold."""
        return self.validation(fold).labelled()

    @cached_property
    def _tested(self) -> list[TrainingSet]:
        return [self.testing(fold) for fold in range(self.count)]

    @cached_property
    def stranded(self) -> np.ndarray:
        """A mask of the classes whose rows all lie in one held-out fold."""
        held = np.max([fold.counts for fold in self._tested], axis=0)
        return (held == self.data.counts) & (held > 0)

    @cached_property
    def rows(self) -> np.ndarray:
        """The numbers of the tested rows, fold after fold. All held-out results have this order."""
        return np.concatenate([fold.order for fold in self._tested])

    @cached_property
    def truth(self) -> np.ndarray:
        """The classes of the tested rows."""
        return self.data.labels[self.rows].astype(np.intp)

    @cached_property
    def weights(self) -> np.ndarray:
        """The weights of the tested rows in comparing models: zero for a stranded class."""
        return self.data.weights_of(self.rows) * ~self.stranded[self.truth]

    @cached_property
    def parts(self) -> np.ndarray:
        """A part for each tested row, to cross-validate a choice that is made on those rows."""
        if self.count > 1:
            return np.repeat(np.arange(self.count), [len(fold) for fold in self._tested])
        groups = self.data.groups
        return (np.arange(len(self.rows)) if groups is None else groups[self.rows]) % 4

    def answers(self, probabilities: np.ndarray) -> np.ndarray:
        """Return the tested rows' predicted classes. A stranded class's rows never get theirs."""
        leaked = (self.truth[:, None] == np.arange(len(self.stranded))) & self.stranded
        return np.where(leaked, -1, probabilities).argmax(axis=1)

    def weighted_error(
        self, probabilities: np.ndarray, importances: np.ndarray | None = None
    ) -> tuple[float, float, float]:
        """Return the error under the weights and any `importance_weights`, with its interval."""
        weights = self.data.weights_of(self.rows) * (1 if importances is None else importances)
        error = float(np.average(self.answers(probabilities) != self.truth, weights=weights))
        rows = weights.sum() ** 2 / (weights**2).sum()
        effect = self.error(probabilities).assessment.design_effect
        return error, *wilson_interval(error, rows / effect)

    def error(
        self, probabilities: np.ndarray, importances: np.ndarray | None = None
    ) -> HeldOutError:
        """Score the probabilities, shape (rows, classes), that the tested rows were given."""
        classes, groups = self.data.classes, self.data.groups
        groups = None if groups is None else groups[self.rows]
        assessment = Assessment.of(classes, self.truth, self.answers(probabilities), groups=groups)
        if self.count > 1:
            # The folds' models share most of their training rows, so their mistakes are
            # correlated. This is the correction of Nadeau and Bengio (2003).
            effect = assessment.design_effect * (1 + self.count / (self.count - 1))
            assessment = replace(assessment, design_effect=min(effect, len(self.rows)))
        stranded = [assessment.labels[position] for position in np.flatnonzero(self.stranded)]
        among = None if importances is None else self.weighted_error(probabilities, importances)
        return HeldOutError(assessment, self.count, stranded, self.data.grouping or "rows", among)

    def error_of_all_rows(self, probabilities: np.ndarray, importances: np.ndarray) -> HeldOutError:
        """Like `error`, but with the confusion matrix of all rows, by `importance_weights`."""
        found, rows = self.error(probabilities), len(self.data)
        confusion = np.zeros(found.assessment.confusion.shape)
        np.add.at(confusion, (self.truth, self.answers(probabilities)), importances)
        effective = importances.sum() ** 2 / (importances**2).sum() / found.assessment.design_effect
        confusion = np.rint(confusion * rows / importances.sum()).astype(int)
        projected = replace(found.assessment, confusion=confusion, design_effect=rows / effective)
        return replace(found, assessment=projected)


def with_groups(data: TrainingSet) -> TrainingSet:
    """Return the set with groups for the rows that are not independent of one another.

    A copy of a row joins that row's group. Unless there are groups already, rows in time order
    are grouped into stretches, and other rows with their near copies.
    """
    if data.grouping:
        return data
    groups, grouping, first = data.groups, "groups", first_copies(data)
    if groups is None:
        # Unlabelled rows are no class, so those of a table sorted by class would seem ordered.
        rows = data.labelled().order if data.counts.any() else data.order
        originals = np.sort(rows if first is None else np.unique(first[rows]))
        X = data.X if len(originals) == len(data.X) else data.X[originals]
        if in_time_order(X, data.labels[originals]):
            groups, grouping = np.zeros(len(data.X), np.int32), "stretches"
            groups[originals] = stretches(X, data.labels[originals])
            groups = np.maximum.accumulate(groups)
        elif (near := first_near_copies(X, data.labels[originals])) is not None:
            groups, grouping = np.arange(len(data.X)), "copies"
            groups[originals] = originals[near]
            groups = pd.factorize(groups)[0]
        elif first is None:
            return replace(data, grouping="rows")
        else:
            groups, grouping = np.arange(len(data.X)), "copies"
    groups = groups if first is None else pd.factorize(groups[first])[0]
    return replace(data, groups=groups, grouping=grouping)


def dependent_rows(values: np.ndarray, labels: Classes, truth: np.ndarray) -> np.ndarray | None:
    """Return numbers that are equal for copies of a row or for a stretch of time, or else None."""
    order = np.argsort(truth, kind="stable")
    return with_groups(TrainingSet(values, truth, None, labels, order)).groups


def has_many_groups(data: TrainingSet) -> bool:
    """Tell whether a single held-out fold would have enough groups to estimate an error."""
    return data.groups is None or data.groups.max() >= _MANY_GROUPS


def _strata(data: TrainingSet) -> tuple[np.ndarray, Any]:
    """Return each group's stratum, and the index that turns values by group into values by row.

    A group's stratum is its rarest class, so that rare classes are spread over the folds first.
    Without groups, each row is a group.
    """
    by_rarity = np.argsort(np.argsort(-data.counts, stable=True))
    by_row = np.append(by_rarity, UNLABELLED).astype(np.int16)[data.labels[data.order]]
    if data.groups is None:
        return by_row, slice(None)
    present, of_row = np.unique(data.groups[data.order], return_inverse=True)
    strata = np.full(len(present), UNLABELLED, np.int16)
    np.maximum.at(strata, of_row, by_row)
    return strata, of_row
