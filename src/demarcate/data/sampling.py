"""Random samples of rows. They are never every n-th row, which would alias with a period."""

import numpy as np
import pandas as pd


def sample_rows(count: int, most: int, rng: np.random.Generator | None = None) -> np.ndarray:
    """Return the sorted positions of at most `most` of `count` rows.

    Without `rng` they are the same each time, for decisions that belong to the rows alone.
    """
    if count <= most:
        return np.arange(count)
    rng = np.random.default_rng(0) if rng is None else rng
    return np.sort(rng.choice(count, most, replace=False))


def sampled(rows: np.ndarray, most: int, rng: np.random.Generator | None = None) -> np.ndarray:
    """Return the entries of an array that `sample_rows` chooses."""
    return rows if len(rows) <= most else rows[sample_rows(len(rows), most, rng)]


class Reservoir:
    """A sample of rows that arrive in blocks: the `most` that drew the lowest lots, in order."""

    def __init__(self, most: int) -> None:
        self.most, self.seen, self.rows = most, 0, pd.DataFrame()
        self._lots, self._rng = np.empty(0), np.random.default_rng(0)

    def add(self, frame: pd.DataFrame) -> None:
        """Offer it some rows."""
        lots = self._rng.random(len(frame))
        entering = lots < (self._lots.max() if len(self._lots) == self.most else 1)
        rows = pd.concat([self.rows, frame[entering]]) if self.seen else frame
        lots = np.append(self._lots, lots[entering])
        kept = np.sort(np.argsort(lots)[: self.most])
        self.rows, self._lots, self.seen = rows.iloc[kept], lots[kept], self.seen + len(frame)
