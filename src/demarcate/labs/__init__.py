"""Two studies, each reproduced by a short program that uses the library. See docs/labs.md."""

import warnings
from collections.abc import Callable
from pathlib import Path

from demarcate.errors import DemarcateError, DemarcateWarning
from demarcate.labs.hard2d import hard2d_lab
from demarcate.labs.report import Claim, Finding, LabReport, ModelErrors
from demarcate.labs.spirals import spirals_lab
from demarcate.limits import MAX_LAB_UNITS
from demarcate.settings.setting import Setting
from demarcate.storage import PathLike

__all__ = ["Claim", "Finding", "LabReport", "ModelErrors", "run_lab"]

_SEED = Setting("seed", 0, "", int, low=0, below=2**32)
_HIDDEN = Setting("hidden", None, "", int, low=1, below=MAX_LAB_UNITS + 1, optional=True)


def run_lab(
    name: str,
    folder: PathLike,
    seed: int = 0,
    data: PathLike | None = None,
    hidden: int | None = None,
    weights: PathLike | None = None,
    gaussians: PathLike | None = None,
    on_progress: Callable[[str], None] | None = None,
) -> LabReport:
    """Run a lab, and write its figures and its HTML report into `folder`.

    Parameters
    ----------
    name : {"spirals", "hard2d"}
    folder : path
        Created if missing. An earlier run's output is replaced; an input file never is.
    seed : int
        Seeds the generated data and the random starts.
    data : path, optional
        A file of two columns and two classes. All rows are for training: no test error is given.
    hidden : int, optional
        hard2d only: the width of the networks that start at random, by default 24.
    weights, gaussians : path, optional
        hard2d only: your own initial parameters, in the format of the files that the lab writes.
    on_progress : callable, optional
        Called with the title of each section as work on it begins.
    """
    if name not in ("spirals", "hard2d"):
        raise DemarcateError(f"There is no lab {name!r}. Choose spirals or hard2d.")
    if name == "spirals" and (hidden, weights, gaussians) != (None, None, None):
        raise DemarcateError("Only the hard2d lab takes hidden, weights and gaussians.")
    _SEED.check(seed, name)
    _HIDDEN.check(hidden, name)
    inputs = [Path(path) for path in (data, weights, gaussians) if path is not None]
    report = LabReport(name, int(seed), Path(folder), inputs, on_progress)
    if name == "spirals":
        with warnings.catch_warnings():
            # The claims try networks that fail on purpose, and the report counts them.
            warnings.filterwarnings("ignore", "Training collapsed", DemarcateWarning)
            spirals_lab(report, data)
    else:
        hard2d_lab(report, data, hidden, weights, gaussians)
    report.write()
    return report
