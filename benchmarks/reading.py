"""Time reading and predicting on generated files of a million rows.

Run `python benchmarks/reading.py [ROWS]`. Each figure is the median CPU time of five runs.
"""

import statistics
import sys
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import ClassVar

import numpy as np
import pandas as pd

from demarcate.data.answers import Answers
from demarcate.tables import read_dataset, write_predictions


class ConstantModel:
    """A model that takes no time, so that only reading and writing are measured."""

    classes = np.array(["ash", "oak"])
    label_name = "kind"
    categories: ClassVar[dict[str, list[str]]] = {}
    compensates = False

    def columns(self, present: Sequence[str] = ()) -> list[str]:
        return list("abcd")

    def check_thresholds(self, min_confidence: float, min_typicality: float) -> None:
        pass

    def drifted(self, X: pd.DataFrame) -> bool:
        return False

    def answer(self, X: pd.DataFrame, min_confidence: float, min_typicality: float) -> Answers:
        first = 1 / (1 + np.exp(X["a"].to_numpy()))
        probabilities = np.column_stack([first, 1 - first])
        return Answers(probabilities.argmax(axis=1), np.full(len(X), "", object), probabilities)


def write_files(folder: Path, rows: int) -> list[Path]:
    """Write one table of four features and a label in several dialects."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(rows, 4)).round(6), columns=list("abcd"))
    frame["kind"] = rng.choice(["ash", "oak"], rows)
    with_gaps = frame.assign(a=frame["a"].mask(rng.random(rows) < 0.05))
    frame.to_csv(folder / "plain.csv", index=False)
    frame.to_csv(folder / "decimal-comma.csv", index=False, sep=";", decimal=",")
    frame.to_csv(folder / "spaces.txt", index=False, sep=" ")
    frame.to_csv(folder / "quoted-text.csv", index=False, quoting=2)
    with_gaps.to_csv(folder / "gaps.csv", index=False)
    frame.assign(name=[f"leaf {n}" for n in range(rows)]).to_csv(folder / "names.csv", index=False)
    frame.to_parquet(folder / "typed.parquet")
    return sorted(folder.iterdir())


def cpu_seconds(job: Callable[[], object]) -> float:
    """Return the median CPU time of a job."""
    times = []
    for _ in range(5):
        start = time.process_time()
        job()
        times.append(time.process_time() - start)
    return statistics.median(times)


def main(rows: int) -> None:
    """Print a line for each file."""
    print(f"{'file':20}{'read':>8}{'predict':>10}")
    with TemporaryDirectory() as folder:
        for path in write_files(Path(folder), rows):
            predict = partial(write_predictions, path, ConstantModel(), Path(folder, "out.csv"))
            reading = cpu_seconds(partial(read_dataset, path))
            print(f"{path.name:20}{reading:7.2f}s{cpu_seconds(predict):9.2f}s")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 1_000_000)
