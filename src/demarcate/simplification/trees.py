"""A tree of cuts, grown best leaf first and improved by tree alternating optimisation.

That refits one cut at a time, on the rows for which its two branches differ, while all the others
are held (Carreira-Perpiñán and Tavallali, 2018).
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from demarcate.simplification.cuts import Cut, Membership, Node, is_slanted
from demarcate.simplification.imitation import Imitation
from demarcate.simplification.rounding import rounded

_ROWS_OF_A_TREE = 3000
# A new cut is refitted at once, with its nearest ancestors.
_REFITTED_LEVELS = 3
# A new cut is judged by its gain now plus this much of its gain in purity. Trees take turns.
_PURITY_WEIGHTS = 0.3, 100.0
# A leaf's best cut is sought again once the number of its rows has changed by this fraction.
_STALE = 0.1


class _Proposal(NamedTuple):
    cut: Cut | None
    worth: float
    rows: int


class Tree:
    """A tree together with the rows that reach each of its nodes."""

    def __init__(self, data: Imitation, root: Node | None = None) -> None:
        self.root, self._data = root or Node(), data
        self._masks = {x: x.cut.holds(data.columns) for x in self.root.nodes() if x.cut}
        self._rows: dict[Node, np.ndarray] = {}
        self._proposals: dict[Node, _Proposal] = {}
        self._route(self.root, np.arange(len(data)))

    @property
    def gain(self) -> float:
        """The gain over the best single answer."""
        return self._gains(self.root, self._rows[self.root]).sum() - self._data.baseline

    def grow(self, cuts: int, purity_weight: float) -> Iterator[float]:
        """Add up to so many cuts, and yield the `gain` after each."""
        for _ in range(cuts):
            leaves = [node for node in self.root.nodes() if node.cut is None]
            leaf = max(leaves, key=lambda node: self._proposal(node, purity_weight).worth)
            cut, worth, _ = self._proposals[leaf]
            if cut is None or worth <= 0:
                return
            leaf.children = Node(leaf.label), Node(leaf.label)
            self._set_cut(leaf, cut)
            path = [node for node in self.root.nodes() if leaf in node.nodes()]
            for node in reversed(path[-_REFITTED_LEVELS:]):
                self._refit(node)
            yield self.gain

    def refit(self) -> None:
        """Refit every cut once, from the root down."""
        for node in list(self.root.nodes()):
            if node.cut:
                self._refit(node)

    def tidy(self) -> None:
        """Round the cuts, remove those that then do not earn their price, and turn the others."""
        for node in self.root.nodes():
            if node.cut and len(rows := self._rows[node]):
                columns = self._data.columns.take(rows, axis=1)
                cut = rounded(node.cut, columns, self._advantages(node), self._data.price)
                self._set_cut(node, cut)
        for node in reversed(list(self.root.nodes())):
            if node.cut:
                self._prune(node)
        self._orient(self.root, self._best_label(self._rows[self.root]), set())

    def _proposal(self, leaf: Node, purity_weight: float) -> _Proposal:
        rows, known = self._rows[leaf], self._proposals.get(leaf)
        if known and abs(len(rows) - known.rows) <= _STALE * known.rows:
            return known
        self._proposals[leaf] = _Proposal(None, 0.0, len(rows))
        if split := self._data.purest_split(rows):
            gains = self._data.gains.take(rows, axis=1)
            total, held = gains.sum(axis=1), gains @ split.cut.holds(self._data.columns)[rows]
            now = held.max() + (total - held).max() - total.max()
            self._proposals[leaf] = _Proposal(
                split.cut, now + purity_weight * split.gain, len(rows)
            )
        return self._proposals[leaf]

    def _refit(self, node: Node) -> None:
        rows, advantages, price = self._rows[node], self._advantages(node), self._data.price
        if not (split := self._data.best_split(rows, advantages)):
            return
        held = advantages @ split.cut.holds(self._data.columns)[rows]
        if_swapped = advantages.sum() - held
        before = advantages @ self._masks[node][rows] - price * is_slanted(node.cut)
        if max(held, if_swapped) - price * is_slanted(split.cut) > before:
            node.children = node.children[:: -1 if if_swapped > held else 1]
            self._set_cut(node, split.cut)

    def _prune(self, node: Node) -> None:
        rows = self._rows[node]
        kept = max(node.children, key=lambda child: self._gains(child, rows).sum())
        if (self._gains(node, rows) - self._gains(kept, rows)).sum() <= self._data.price:
            node.label, node.cut, node.children = kept.label, kept.cut, kept.children
            if kept.cut:
                self._masks[node] = self._masks[kept]
            self._route(node, rows)

    def _orient(self, node: Node, label: int, present: set[int]) -> None:
        """Where no row has a gap to learn from, turn the cuts so that a gap leads to `label`.

        That is the best answer for the rows that have come so far. No gap can be in the columns
        `present`, and a cut there keeps the label too, so that its two ends make a range.
        """
        if node.cut is None:
            return
        rows = self._rows[node]
        columns = self._data.columns.take(rows, axis=1)
        if not np.isnan(columns[node.cut.columns]).any():

            def suitability(child: Node) -> tuple[bool, int]:
                leaves = [x for x in child.nodes() if x.cut is None and x.label == label]
                return child in leaves, sum(len(self._rows[leaf]) for leaf in leaves)

            if suitability(node.children[1]) > suitability(node.children[0]):
                node.children = node.children[::-1]
                cut = node.cut.opposite()
                self._set_cut(node, cut.narrowed(columns) if isinstance(cut, Membership) else cut)
        fails, holds = node.children
        self._orient(fails, label, present)
        present = present.union(node.cut.columns)
        if holds.cut and not present.issuperset(holds.cut.columns):
            label = self._best_label(self._rows[holds])
        self._orient(holds, label, present)

    def _best_label(self, rows: np.ndarray) -> int:
        return int(self._data.gains.take(rows, axis=1).sum(axis=1).argmax())

    def _set_cut(self, node: Node, cut: Cut) -> None:
        node.cut, self._masks[node] = cut, cut.holds(self._data.columns)
        self._route(node, self._rows[node])

    def _route(self, node: Node, rows: np.ndarray) -> None:
        """Send rows down from a node, and give each leaf the best label for those that reach it."""
        self._rows[node] = rows
        if node.cut:
            holds = self._masks[node][rows]
            self._route(node.children[0], rows[~holds])
            self._route(node.children[1], rows[holds])
        elif len(rows):
            node.label = self._best_label(rows)

    def _gains(self, node: Node, rows: np.ndarray) -> np.ndarray:
        """Return what each row would gain if it were sent to a node."""
        if node.cut is None:
            return self._data.gains[node.label][rows]
        fails, holds = (self._gains(child, rows) for child in node.children)
        return np.where(self._masks[node][rows], holds, fails)

    def _advantages(self, node: Node) -> np.ndarray:
        """Return how much more each of a node's rows gains if the cut holds it."""
        fails, holds = (self._gains(child, self._rows[node]) for child in node.children)
        return holds - fails


def gains_by_size(data: Imitation, most: int) -> np.ndarray:
    """Return the gain of trees of 1 to `most` cuts, or fewer if no more are of use."""
    data = data.subset(np.arange(min(len(data), _ROWS_OF_A_TREE)))
    paths = [list(Tree(data).grow(most, weight)) or [0.0] for weight in _PURITY_WEIGHTS]
    return np.max([np.pad(path, (0, most - len(path)), "edge") for path in paths], axis=0)


def fit_tree(data: Imitation, cuts: int, tries: int, rng: np.random.Generator) -> Node:
    """Return the best of several trees, each grown on a sample, since growing is greedy."""
    trees = []
    for purity_weight in np.resize(_PURITY_WEIGHTS, tries):
        tree = Tree(data.subset(rng.permutation(len(data))[:_ROWS_OF_A_TREE]))
        list(tree.grow(cuts, purity_weight))
        tree.refit()
        trees.append(Tree(data, tree.root))
    best = max(trees, key=lambda tree: tree.gain)
    best.refit()
    best.tidy()
    return best.root
