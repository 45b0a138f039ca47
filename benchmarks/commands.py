"""Whole commands, from start to exit: python benchmarks/commands.py [--rounds N] [predict] [first]

predict: `demarcate predict` takes turns with a script that reads the file with pyarrow, asks
scikit-learn's default MLP, and writes the same columns with pyarrow. The script checks nothing, and
holds the whole table.
first: commands with an empty cache of kernels take turns with the same ones run again.

All figures are medians. Peak memory comes from the operating system (POSIX).
"""

import argparse
import os
import subprocess
import sys
import time
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

TRAINING_ROWS, FEW, MANY = 5000, 100, 1_000_000
LINES = ("--help", "fit iris --model network", "fit iris", "fit spirals")
# These could hold a library back, or have Python compile every module at every start.
LIMITS = ("OPENBLAS_", "OMP_", "MKL_", "NPY_DISABLE_", "PYTHONDONTWRITEBYTECODE")
# In a process of its own, as a child's peak memory is at least that of its parent.
MAKE_FILES = f"""
import pickle, sys
import numpy as np, pyarrow as pa, pyarrow.csv
from sklearn.neural_network import MLPClassifier

rng, names = np.random.default_rng(0), list("abcdefgh")
for rows in map(int, sys.argv[1:]):
    with pa.csv.CSVWriter(f"{{rows}}.csv", pa.schema(dict.fromkeys(names, pa.float64()))) as writer:
        for start in range(0, rows, 100_000):
            X = rng.standard_normal((min(rows - start, 100_000), len(names))).round(4)
            writer.write(pa.table(list(X.T), names))
X = rng.standard_normal(({TRAINING_ROWS}, len(names))).round(4)
a, b, c, d, e, f, g, h = X.T
smooth = a * b + c - 0.3 * rng.standard_normal(len(X))
rough = smooth + np.sin(2 * d) + abs(e) - 0.8 + np.tanh(f * g) - 0.4 * (h > 0)
for name, score in [("rough", rough), ("smooth", smooth)]:
    y = np.where(score > 0, "yes", "no")
    pa.csv.write_csv(pa.table([*X.T, y], [*names, "label"]), f"{{name}}.csv")
with open("model.pickle", "wb") as file:
    pickle.dump(MLPClassifier(random_state=0).fit(X, y), file)
"""
PRINT_SIZE = "import demarcate; print(demarcate.load('model.json').n_parameters_)"
SCRIPT = """
import pickle, sys
import numpy as np, pyarrow as pa, pyarrow.csv

with open("model.pickle", "rb") as file:
    model = pickle.load(file)
table = pa.csv.read_csv(sys.argv[1])
probabilities = model.predict_proba(np.column_stack([x.to_numpy() for x in table.columns]))
table = table.append_column("prediction", pa.array(model.classes_).take(probabilities.argmax(1)))
for label, column in zip(model.classes_, probabilities.T):
    table = table.append_column(f"p_{label}", pa.array(column))
pa.csv.write_csv(table, "out.csv")
"""


def run(*words, folder=None, **environment) -> tuple[float, float, str]:
    """Run Python, and return its seconds, its peak megabytes and what it printed."""
    environment = {k: v for k, v in os.environ.items() if not k.startswith(LIMITS)} | environment
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL, "text": True}
    began, command = time.perf_counter(), [sys.executable, *map(str, words)]
    with subprocess.Popen(command, cwd=folder, env=environment, **streams) as process:
        printed = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"This failed: {command}")
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6
    return time.perf_counter() - began, peak, printed


def predict(folder: Path, rounds: int) -> None:
    def measured(*words) -> tuple[float, float]:
        (folder / "out.csv").unlink(missing_ok=True)
        return run(*words, folder=folder)[:2]

    run("-c", MAKE_FILES, FEW, MANY, folder=folder)
    print("| rows | parameters | demarcate | script | ratio | demarcate's peak | script's peak |")
    print("|" + " ---: |" * 7)
    # The default model is as large as the boundary needs. The script's has one size.
    for boundary, rows in [("smooth", FEW), ("smooth", MANY), ("rough", MANY)]:
        measured("-m", "demarcate", "fit", f"{boundary}.csv", "-o", "model.json")
        size = int(run("-c", PRINT_SIZE, folder=folder)[2])
        ours = ["-m", "demarcate", "predict", "model.json", f"{rows}.csv", "-o", "out.csv"]
        measured(*ours)  # It may have to compile.
        results = [
            [*measured(*ours), *measured("-c", SCRIPT, f"{rows}.csv")] for _ in range(rounds)
        ]
        seconds, peak, its_seconds, its_peak = map(median, zip(*results, strict=True))
        times = f"{seconds:.2f} s | {its_seconds:.2f} s | {its_seconds / seconds:.2f}×"
        peaks = f"{peak:,.0f} MB | {its_peak:,.0f} MB"
        print(f"| {rows:,} | {size:,} | {times} | {peaks} |", flush=True)


def first(folder: Path, rounds: int) -> None:
    def first_and_later(line: str) -> list[float]:
        with TemporaryDirectory() as cache:
            words = "-m", "demarcate", *line.split()
            return [run(*words, folder=folder, NUMBA_CACHE_DIR=cache)[0] for _ in range(2)]

    print("| command | first run | later runs | ratio |\n| --- |" + " ---: |" * 3)
    for line in LINES:
        results = [first_and_later(line) for _ in range(rounds)]
        cold, warm = map(median, zip(*results, strict=True))
        times = f"{cold:.2f} s | {warm:.2f} s | {cold / warm:.1f}×"
        print(f"| `demarcate {line}` | {times} |", flush=True)


def main() -> None:
    tables = {"predict": predict, "first": first}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", default=list(tables), help=", ".join(tables))
    parser.add_argument("--rounds", type=int, default=7)
    options = parser.parse_args()
    for table in options.tables:
        with TemporaryDirectory() as name:
            tables[table](Path(name), options.rounds)
        print()


if __name__ == "__main__":
    main()
