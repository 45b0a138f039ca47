"""A random sample of rows that arrive in blocks, in constant memory."""

import numpy as np
import pandas as pd


class Reservoir:
    """Keeps the `most` rows that drew the lowest lots. They stay in the order of arrival."""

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
