"""Time and memory against rows: python benchmarks/scaling.py [--most-rows N]

Every measurement is a process of its own. Peak memory comes from the operating system (POSIX).
"""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory

from commands import run

COLUMNS = 8
MODELS = {
    "network, 20 Adam steps": "NetworkClassifier(trainer=Adam(steps=20))",
    "mixture of 4 a class, 20 EM steps": "MixtureClassifier(4, trainer=EM(steps=20, tol=0))",
    "automatic": "AutoClassifier()",
}
MAKE_DATA = f"""
import sys, time, numpy as np
from demarcate import AutoClassifier, MixtureClassifier, NetworkClassifier
from demarcate.trainers import EM, Adam
rng = np.random.default_rng(0)
X = rng.standard_normal((int(sys.argv[1]), {COLUMNS}))
y = (X[:, 0] * X[:, 1] + X[:, 2] > 0.3 * rng.standard_normal(len(X))).astype(np.int8)
"""
TIME_FIT = """
model = {}.set_params(random_state=0)
model.fit(X[:500], y[:500])
began = time.perf_counter()
model.fit(X, y)
print(time.perf_counter() - began)
"""
WRITE_FILES = """
NetworkClassifier(random_state=0).fit(X[:2000], y[:2000]).save("model.json")
np.savetxt("part.csv", X, "%.4f", ",")
"""


def fitting(sizes: list[int]) -> None:
    print("\n| fit | rows | seconds | µs a row | data, MB | peak, MB |\n| --- |" + " ---: |" * 5)
    for title, model in MODELS.items():
        for rows in sizes:
            _, peak, printed = run("-c", MAKE_DATA + TIME_FIT.format(model), rows)
            seconds, data = float(printed), rows * COLUMNS * 8 / 1e6
            cells = (
                f"{rows:,} | {seconds:.2f} | {1e6 * seconds / rows:.2f} | {data:.0f} | {peak:.0f}"
            )
            print(f"| {title} | {cells} |", flush=True)


def predicting(sizes: list[int], folder: Path) -> None:
    print("\n| `demarcate predict` on a CSV file | seconds | peak, MB |\n| --- | ---: | ---: |")
    run("-c", MAKE_DATA + WRITE_FILES, sizes[0], folder=folder)
    part = (folder / "part.csv").read_bytes()
    for rows in sizes[1:]:
        with (folder / "rows.csv").open("wb") as file:
            file.writelines([part] * (rows // sizes[0]))
        command = "-m demarcate predict model.json rows.csv -o out.csv"
        seconds, peak, _ = run(*command.split(), folder=folder)
        print(f"| {rows:,} rows | {seconds:.1f} | {peak:.0f} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--most-rows", type=int, default=10_000_000)
    most = parser.parse_args().most_rows
    sizes = [most // 100, most // 10, most]
    with TemporaryDirectory() as name:
        fitting(sizes)
        predicting(sizes, Path(name))


if __name__ == "__main__":
    main()
