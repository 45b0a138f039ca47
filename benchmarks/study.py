"""Time a study of many tubes, from FCS files to counts and medians, beside FlowKit.

    python benchmarks/study.py [--flowkit PYTHON] [--tubes N] [--events N]

Each program runs in a process of its own on one core, and reads the same FlowJo workspace. FlowKit
needs an older pandas, so it runs in the interpreter that --flowkit names. It takes one tube at a
time, and computes nothing twice. Times are those of the processor, and include the imports.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from gating import CHANNELS, make_sketch

from demarcate.sketch import Sample, Scale, Sketch
from demarcate.tables.fcs.channels import write_fcs

GATES = 12
PEER = """
import sys, pathlib, flowkit, numpy as np, pandas as pd
workspace, folder, output = sys.argv[1:]
samples, rows = flowkit.parse_wsp(workspace)["samples"], []
for path in sorted(pathlib.Path(folder).iterdir()):
    own, sample = samples[path.name], flowkit.Sample(path, sample_id=path.name, subsample=0)
    results = own["gating_strategy"].gate_sample(sample, cache_events=True)
    own["gating_strategy"].clear_cache()
    values = own["compensation"]["matrix"].apply(sample)
    for name, _ in own["gating_strategy"].get_gate_ids():
        held = values[results.get_gate_membership(name)]
        rows.append([path.name, name, len(held), *np.median(held, axis=0)])
names = ["file", "class", "rows", *(f"median_{x}" for x in sample.pnn_labels)]
pd.DataFrame(rows, columns=names).to_csv(output, index=False)
"""


def write_study(folder: Path, tubes: int, events: int) -> None:
    """Write the tubes, and a workspace with a tree of gates for each."""
    rng = np.random.default_rng(0)
    spillover = np.eye(12) + rng.uniform(0, 0.05, (12, 12)) * (1 - np.eye(12))
    gates = make_sketch(spillover, [None, *((number - 1) // 2 for number in range(1, GATES))])
    attrs = {"compensation": {"detectors": CHANNELS, "matrix": spillover}}
    names = [f"tube{number:04}.fcs" for number in range(tubes)]
    (folder / "tubes").mkdir()
    for name in names:
        values = Scale("logicle").inverse(rng.normal(0.55, 0.1, (events, 12))) @ spillover
        write_fcs(folder / "tubes" / name, CHANNELS, values, attrs)
    samples = [Sample(name, gates) for name in names]
    Sketch(gates.shapes, axes=gates.axes, samples=samples).save(folder / "study.wsp")


def measured(*command: object) -> str:
    """Run a command, and return its processor time and its peak memory."""
    one_core = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
    # A child starts with its parent's peak memory, so a small process starts and measures it.
    watcher = (
        "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True); "
        "used = resource.getrusage(resource.RUSAGE_CHILDREN); "
        "print(f'{used.ru_utime + used.ru_stime:.1f} s, {used.ru_maxrss / 1024:.0f} MiB')"
    )
    words = [sys.executable, "-c", watcher, *map(str, command)]
    return subprocess.check_output(words, env=one_core, text=True).splitlines()[-1]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--flowkit", metavar="PYTHON", help="an interpreter that has FlowKit")
    parser.add_argument("--tubes", type=int, default=100)
    parser.add_argument("--events", type=int, default=50_000)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_study(folder, options.tubes, options.events)
        workspace, tubes = folder / "study.wsp", sorted((folder / "tubes").iterdir())
        count = [sys.executable, "-m", "demarcate", "count", workspace, "--medians", "--jobs", 1]
        for number in max(options.tubes // 10, 1), options.tubes:
            used = measured(*count, *tubes[:number], "-o", folder / "ours.csv")
            print(f"demarcate, {number} tubes: {used}")
        if options.flowkit:
            used = measured(
                options.flowkit, "-c", PEER, workspace, folder / "tubes", folder / "x.csv"
            )
            print(f"FlowKit, {options.tubes} tubes: {used}")
            ours, theirs = (pd.read_csv(folder / name) for name in ("ours.csv", "x.csv"))
            ours["file"] = [Path(file).name for file in ours["file"]]
            ours, theirs = (x.set_index(["file", "class"]).sort_index() for x in (ours, theirs))
            differences = abs(ours[theirs.columns] / theirs - 1)
            print(f"largest relative difference: counts {differences['rows'].max():.1g}, ", end="")
            print(f"medians {differences.drop(columns='rows').max(axis=None):.1g}")


if __name__ == "__main__":
    main()
