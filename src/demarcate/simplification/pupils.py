"""Fitting cuts to one teacher, on one set of rows."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from demarcate.data.classes import UNLABELLED
from demarcate.data.training_set import TrainingSet
from demarcate.limits import MAX_CUTS
from demarcate.simplification.cuts import Node
from demarcate.simplification.gates import Aim, GateFitter
from demarcate.simplification.imitation import Imitation
from demarcate.simplification.teachers import Teacher
from demarcate.simplification.trees import fit_tree, gains_by_size

# Left to choose, it takes the fewest cuts that keep this fraction of what the most would gain.
_KEPT_FRACTION = 0.99
_MOST_GATES = 6


class Pupil:
    """Learns trees of any size, and gates for any class, from one labelling by a teacher."""

    def __init__(self, teacher: Teacher, data: TrainingSet, seed: int) -> None:
        self.rows, self._labels = data.table(), data.table_labels()
        self._teacher, self._seed = teacher, seed
        self._probabilities = teacher.probabilities(self.rows)
        rng = np.random.default_rng(seed)
        self.imitation = Imitation.of(teacher, self.rows, self._probabilities, rng)

    def tree(self, cuts: int, aim: Aim | None, tries: int) -> Node:
        """Return a tree of at most so many cuts. For an `aim`, its labels are 1 and 0."""
        if aim:
            return self.gate_fitter(aim).best(cuts).tree()
        return fit_tree(self._with_costs, cuts, tries, np.random.default_rng(self._seed))

    def fewest_cuts(self, aim: Aim | None) -> int:
        """Return the fewest cuts that lose little against many."""
        if aim:
            fitter = self.gate_fitter(aim)
            gains = np.array([fitter.best(cuts).merit for cuts in range(1, _MOST_GATES + 1)])
        else:
            most = min(2 * len(self._teacher.classes) + 6, MAX_CUTS)
            gains = gains_by_size(self._with_costs, most)
        enough = gains.max() - (1 - _KEPT_FRACTION) * abs(gains.max())
        return 1 + int(np.argmax(gains >= enough))

    def answers(self, tree: Node, rows: np.ndarray) -> np.ndarray:
        """Return the labels that one of its trees gives to some of the model's rows."""
        return tree.answers(rows.T[self.imitation.features])

    def gate_fitter(self, aim: Aim) -> GateFitter:
        """Return the fitter that judges gates by the rows' labels, or else by the teacher."""
        membership = np.where(
            self._labels == UNLABELLED,
            self._probabilities[:, aim.target],
            self._labels == aim.target,
        )
        return GateFitter(self.imitation, aim, self.rows.T[self.imitation.features], membership)

    @cached_property
    def _with_costs(self) -> Imitation:
        return replace(self.imitation, gains=self.imitation.gains * self._teacher.costs[:, None])
