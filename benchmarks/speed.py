"""demarcate beside its peers: python benchmarks/speed.py [--rounds N] [--plot FILE] [WORK...]

Each peer runs in a process confined to one core and in one with all cores, in each precision, and
its best counts. demarcate runs at its defaults. The rounds are interleaved, and the times are
medians over them.
"""

import argparse
import multiprocessing
import os
import time
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial
from importlib.util import find_spec
from statistics import median

SINGLE, DOUBLE = ("float32",), ("float64",)
BOTH = SINGLE + DOUBLE
TITLES = {
    "adam": "2-32-64-32-1 ReLU, 400 rows, 1,000 Adam steps",
    "one-step": "the same, one step",
    "descent": "2-24-1 tanh, 5,000 rows, 1,000 descent steps",
    "em-diagonal": "EM, diagonal, 200,000 rows, 20 steps",
    "em-full": "EM, full, 200,000 rows, 20 steps",
    "annealing": "97,000 annealing moves, 5,000 rows",
    "predict": "predict_proba, a million rows",
    "matmul": "2,000 × 2,000 matrix product",
}


@cache
def table():
    """Map each work and contender to its maker, its precisions and a factor on its time."""
    import speed_contenders as c

    found = {}
    for name, work in {"adam": c.ADAM, "descent": c.DESCENT}.items():
        found[name, "demarcate"] = partial(c.our_training, work), SINGLE, 1
        if find_spec("jax") and find_spec("optax"):
            found[name, "JAX"] = partial(c.jax_training, work), SINGLE, 1
        if find_spec("torch"):
            found[name, "PyTorch"] = partial(c.torch_training, work), SINGLE, 1
    found["one-step", "demarcate"] = partial(c.our_training, c.ADAM, steps=1), SINGLE, 1
    found["adam", "scikit-learn"] = partial(c.sklearn_training, c.ADAM), BOTH, 1
    for covariance in ("diagonal", "full"):
        found[f"em-{covariance}", "demarcate"] = partial(c.our_em, covariance), SINGLE, 1
        found[f"em-{covariance}", "scikit-learn"] = partial(c.sklearn_em, covariance), BOTH, 1
    found["annealing", "demarcate"] = c.our_annealing, SINGLE, 1
    for peer, dtypes in {"NumPy": SINGLE, "NumPy, float64": DOUBLE}.items():
        found["annealing", peer] = c.numpy_annealing, dtypes, c.OUR_SWEEPS / c.NUMPY_SWEEPS
    found["predict", "demarcate"] = c.our_prediction, SINGLE, 1
    found["predict", "scikit-learn"] = c.sklearn_prediction, SINGLE, 1
    found["predict", "scikit-learn, float64"] = c.sklearn_prediction, DOUBLE, 1
    found["matmul", "NumPy"] = c.matrix_product, SINGLE, 1
    return found


def confine(one_core):
    """Set a worker's cores before it loads any library that counts them."""
    # Any of these could hold a peer back, such as to the instructions of an older processor.
    for name in [*os.environ]:
        if name.startswith(("OPENBLAS_", "OMP_", "MKL_", "XLA_", "NPY_DISABLE_")):
            del os.environ[name]
    if one_core:
        os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", MKL_NUM_THREADS="1")
        if hasattr(os, "sched_setaffinity"):
            os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})


@cache
def prepared(work, contender, dtype):
    run = table()[work, contender][0](dtype)
    run()
    return run


def seconds(work, contender, dtype):
    run = prepared(work, contender, dtype)
    time.sleep(0.2)  # Idle BLAS threads of the last contender spin for a while.
    began = time.perf_counter()
    run()
    return (time.perf_counter() - began) * table()[work, contender][2]


def loss_from_common_start(work, contender):
    make = table()[work, contender][0]
    return make("float32", steps=100)(make.args[0].start("float32"))


def measure(works, rounds, workers):
    """Return the median seconds of each (work, contender, precision, cores)."""
    entries = [
        (work, contender, dtype, cores)
        for (work, contender), (_, dtypes, _) in table().items()
        for dtype in dtypes
        for cores in (["all cores"] if contender == "demarcate" else workers)
        if work in works
    ]
    times = {entry: [] for entry in entries}
    for _ in range(rounds):
        for entry in entries:
            times[entry].append(workers[entry[3]].submit(seconds, *entry[:3]).result())
    return {entry: median(each) for entry, each in times.items()}


def report(times):
    """Print the table, and return each peer's time as a multiple of ours."""
    print("| work | demarcate | peer | its best | at | ratio |\n|" + " --- |" * 6)
    ratios = {}
    for work, peer in sorted(
        {entry[:2] for entry in times}, key=lambda e: (list(TITLES).index(e[0]), e)
    ):
        ours = times.get((work, "demarcate", "float32", "all cores"))
        if ours and peer != "demarcate":
            best = min((entry for entry in times if entry[:2] == (work, peer)), key=times.get)
            ratios[f"{TITLES[work]}: {peer}"] = ratio = times[best] / ours
            cells = TITLES[work], f"{ours:.3f} s", peer, f"{times[best]:.3f} s", ", ".join(best[2:])
            print("|", " | ".join(cells), f"| {ratio:.1f}× |")
    return ratios


def report_rate(times):
    import speed_contenders

    ours = speed_contenders.ADAM.operations / times["adam", "demarcate", "float32", "all cores"]
    for cores in ("one core", "all cores"):
        peak = 2 * 2000**3 / times["matmul", "NumPy", "float32", cores]
        share = f"{ours / peak:.0%} of BLAS's {peak / 1e9:.0f} on {cores}"
        print(f"First row: {ours / 1e9:.0f} GFLOP/s, {share}")


def plot(ratios, path):
    from matplotlib.figure import Figure

    figure = Figure((9, 0.36 * len(ratios) + 0.9), layout="constrained")
    ax = figure.subplots()
    bars = ax.barh(list(ratios), [ratio - 1 for ratio in ratios.values()], left=1, color="#0072b2")
    ax.bar_label(bars, [f"{ratio:.1f}×" for ratio in ratios.values()], padding=4)
    ax.set(xscale="log", xlim=(1, 2 * max(ratios.values())), xlabel="The peer's time over ours")
    ax.invert_yaxis()
    ax.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, dpi=90)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("works", nargs="*", default=list(TITLES), help=", ".join(TITLES))
    parser.add_argument("--rounds", type=int, default=11)
    parser.add_argument("--plot")
    arguments = parser.parse_args()
    pool = partial(ProcessPoolExecutor, 1, multiprocessing.get_context("spawn"), confine)
    with pool((True,)) as one, pool((False,)) as every:
        times = measure(arguments.works, arguments.rounds, {"one core": one, "all cores": every})
        ratios = report(times)
        if {"adam", "one-step"} <= {*arguments.works}:
            step, steps = (
                times[x, "demarcate", *SINGLE, "all cores"] for x in ("one-step", "adam")
            )
            print(f"First row: a fit of one step takes {step * 1000:.1f} ms, or {step / steps:.0%}")
        if {"adam", "matmul"} <= {*arguments.works}:
            report_rate(times)
        for work in sorted({"adam", "descent"} & {*arguments.works}):
            names = [name for name in ("demarcate", "JAX", "PyTorch") if (work, name) in table()]
            losses = {n: every.submit(loss_from_common_start, work, n).result() for n in names}
            print(
                f"Loss after 100 {work} steps from one start:",
                *(f"{n} {v:.6f}" for n, v in losses.items()),
            )
            if max(losses.values()) > 1.002 * min(losses.values()):
                raise SystemExit(
                    "The losses differ, so the contenders are not doing the same work."
                )
    if arguments.plot:
        plot(ratios, arguments.plot)


if __name__ == "__main__":
    main()
