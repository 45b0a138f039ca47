"""The default fit beside another version's: python benchmarks/default_fit.py OTHER_SRC FILE...

OTHER_SRC is the `src` folder of another checkout. Each FILE is a table whose last column is the
label, of which up to 3,000 rows are fitted. The versions take turns, and the times are medians.
"""

import argparse
import multiprocessing
import sys
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from statistics import median

ROWS, ROUNDS = 3000, 3


def use_source(folder: str) -> None:
    sys.path.insert(0, folder)
    warnings.simplefilter("ignore")


def seconds(path: Path, seed: int) -> float:
    import pandas as pd

    from demarcate import AutoClassifier

    table = pd.read_csv(path)
    table = table.sample(min(ROWS, len(table)), random_state=0)
    began = time.perf_counter()
    AutoClassifier(random_state=seed).fit(table.iloc[:, :-1], table.iloc[:, -1].astype(str))
    return time.perf_counter() - began


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("other")
    parser.add_argument("files", nargs="+", type=Path)
    arguments, totals = parser.parse_args(), [0.0, 0.0]
    pool = partial(ProcessPoolExecutor, 1, multiprocessing.get_context("spawn"), use_source)
    print("| table | this | other | ratio |\n| --- | ---: | ---: | ---: |")
    with pool((str(Path(__file__).parents[1] / "src"),)) as this, pool((arguments.other,)) as other:
        for path in arguments.files:
            rounds = [
                [version.submit(seconds, path, seed).result() for version in (this, other)]
                for seed in range(ROUNDS)
            ]
            ours, its = map(median, zip(*rounds, strict=True))
            totals = [totals[0] + ours, totals[1] + its]
            print(f"| {path.stem} | {ours:.2f} s | {its:.2f} s | {ours / its:.2f} |", flush=True)
    print(f"| all | {totals[0]:.1f} s | {totals[1]:.1f} s | {totals[0] / totals[1]:.2f} |")


if __name__ == "__main__":
    main()
