"""When short sums are worth sharing with worker threads, judged by the time that they take."""

import math
import os
from contextlib import suppress
from pathlib import Path

# All times are in seconds.
_SHORTEST_PAUSE, _LONGEST_RECHECK = 0.001, 0.02
_FIRST_CREDIT, _MOST_CREDIT = 0.002, 0.02
_PAUSE_PER_LOSS = 30


def has_idle_core() -> bool:
    """Tell whether fewer threads are running than there are cores. Only Linux says."""
    with suppress(OSError, ValueError, IndexError):
        running = int(Path("/proc/loadavg").read_bytes().split()[3].partition(b"/")[0])
        return running < (os.cpu_count() or 1)
    return True


class Backoff:
    """Keeps workers only while they save time, which they do not on a busy machine.

    The sums start with a pause, in which they are done alone and timed. If they fill most of it
    and a core is idle, the workers join. Once those have lost more time than they saved, the next
    pause begins, and is long enough to make that loss a small fraction.

    Attributes
    ----------
    shares : bool
        Whether the next sum should use the workers.
    """

    def __init__(self) -> None:
        self._credit = self._began = 0.0
        self._pause(_SHORTEST_PAUSE)

    def _pause(self, length: float) -> None:
        self.shares, self._length = False, length
        self._sums, self._summing, self._alone = 0, 0.0, math.inf

    def record(self, began: float, ended: float, sums: int = 1) -> None:
        """Take note of a call that did some sums."""
        if self.shares:
            self._credit = min(self._credit + sums * self._alone - (ended - began), _MOST_CREDIT)
            if self._credit < 0:
                self._pause(_PAUSE_PER_LOSS * (_FIRST_CREDIT - self._credit))
            return
        if not self._sums:
            self._began = began
        self._sums, self._summing = self._sums + sums, self._summing + ended - began
        self._alone = min(self._alone, (ended - began) / sums) if sums else self._alone
        if self._sums > 3 and ended - self._began > self._length:
            # Workers would mostly wait if there is much else to do between the sums.
            if 2 * self._summing < ended - self._began or not has_idle_core():
                self._pause(min(2 * self._length, _LONGEST_RECHECK))
            else:
                self.shares, self._credit = True, _FIRST_CREDIT
