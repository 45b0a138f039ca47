"""What a fit gains from threads, on an idle and on a busy machine: python benchmarks/threads.py

The table has each fit's time on all cores as a multiple of its time on one, by medians of
interleaved rounds. A busy machine has other processes that keep one core or all cores occupied.
It needs Linux.
"""

import argparse
import os
import subprocess
import sys
import time
from contextlib import ExitStack
from statistics import median

from demarcate import MixtureClassifier, NetworkClassifier
from demarcate.datasets import hard2d, spirals
from demarcate.trainers import EM, LBFGS, Adam, Annealing

FITS = {
    "2-32-64-32-1, 400 rows, Adam": (NetworkClassifier((32, 64, 32), trainer=Adam()), spirals()),
    "2-24-1, 5,000 rows, L-BFGS": (NetworkClassifier((24,), trainer=LBFGS(tol=0)), hard2d()),
    "the same, with early stopping": (
        NetworkClassifier((24,), trainer=Adam(), early_stopping=True, patience=1000),
        hard2d(),
    ),
    "the same, in mini-batches": (
        NetworkClassifier((24,), trainer=Adam(steps=300, batch_size=2500)),
        hard2d(),
    ),
    "the same, annealing": (NetworkClassifier((24,), trainer=Annealing(steps=300)), hard2d()),
    "9 Gaussians a class, 20,000 rows, EM": (
        MixtureClassifier(9, trainer=EM(steps=200, tol=0)),
        hard2d(20_000),
    ),
}


def seconds(model, data, n_jobs):
    began = time.perf_counter()
    model.set_params(n_jobs=n_jobs, random_state=0).fit(*data)
    return time.perf_counter() - began


def ratio(model, data, busy_cores, rounds):
    with ExitStack() as stack:
        for core in busy_cores:
            other = stack.enter_context(subprocess.Popen([sys.executable, "-c", "while 1: pass"]))
            stack.callback(other.kill)
            # Or the times would depend on where the system happens to put these processes.
            os.sched_setaffinity(other.pid, {core})
        seconds(model, data, 1)
        times = [(seconds(model, data, -1), seconds(model, data, 1)) for _ in range(rounds)]
    many, one = map(median, zip(*times, strict=True))
    return many / one


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=11)
    rounds, cores = parser.parse_args().rounds, sorted(os.sched_getaffinity(0))
    print("| fit | idle | one core busy | all cores busy |\n| --- | ---: | ---: | ---: |")
    for title, (model, data) in FITS.items():
        cells = (f"{ratio(model, data, busy, rounds):.2f}" for busy in ([], cores[:1], cores))
        print(f"| {title} |", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
