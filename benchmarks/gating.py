"""Time a million events through 20 nested gates, beside FlowKit, and compare their members.

    python benchmarks/gating.py [--flowkit PYTHON] [--events N]

FlowKit needs an older pandas, so it runs in the interpreter that --flowkit names. Both read the
same Gating-ML file, which FlowKit checks against the standard's schema. The times are the best of
five, from events in memory to every gate's members, compensation and scales included.
"""

import argparse
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

from demarcate.sketch import Axis, Box, Compensation, Ellipse, Polygon, Scale, Sketch

CHANNELS = [f"FL{number}-A" for number in range(1, 13)]
GATES, REPEATS = 20, 5
PEER = """
import sys, time, flowkit, numpy as np
folder, repeats, *channels = sys.argv[1:]
sample = flowkit.Sample(np.load(f"{folder}/events.npy"), sample_id="s", channel_labels=channels)
times = []
for _ in range(int(repeats)):
    strategy = flowkit.parse_gating_xml(f"{folder}/gates.xml")
    start = time.perf_counter()
    results = strategy.gate_sample(sample, cache_events=True)
    times.append(time.perf_counter() - start)
names = [f"gate{number}" for number in range(len(strategy.get_gate_ids()))]
np.save(f"{folder}/members.npy", np.column_stack([results.get_gate_membership(x) for x in names]))
print(flowkit.__version__, min(times))
"""


def make_sketch(spillover: np.ndarray, parents: list[int | None]) -> Sketch:
    """Return polygons, boxes and ellipses on logicle axes. Each keeps most of its parent's rows."""
    matrix = Compensation(CHANNELS, spillover)
    axes = [Axis(name, scale=Scale("logicle"), compensation=matrix) for name in CHANNELS]
    turns = np.linspace(0, 2 * np.pi, 12, endpoint=False)
    ring = 0.55 + 0.26 * np.column_stack([np.cos(turns), np.sin(turns)])
    shapes = []
    for number, parent in enumerate(parents):
        pair = CHANNELS[number % 12], CHANNELS[(number + 1 + number // 12) % 12]
        names = {"name": f"gate{number}", "within": None if parent is None else f"gate{parent}"}
        kinds = [
            Polygon(None, pair, ring, **names),
            Box(None, pair, (0.33, 0.33), (0.8, None), **names),
            Polygon(None, pair, ring * (1.02, 0.98), **names),
            Ellipse(None, pair, (0.55, 0.55), (0.3, 0.24), 30, **names),
        ]
        shapes.append(kinds[number % 4])
    return Sketch(shapes, axes=axes)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--flowkit", metavar="PYTHON", help="an interpreter that has FlowKit")
    parser.add_argument("--events", type=int, default=1_000_000)
    options = parser.parse_args()
    rng = np.random.default_rng(0)
    spillover = np.eye(12) + rng.uniform(0, 0.05, (12, 12)) * (1 - np.eye(12))
    events = Scale("logicle").inverse(rng.normal(0.55, 0.1, (options.events, 12))) @ spillover
    frame = pd.DataFrame(events, columns=CHANNELS)
    layouts = {
        "a chain": [None, *range(GATES - 1)],
        "a binary tree": [None, *((number - 1) // 2 for number in range(1, GATES))],
    }
    for layout, parents in layouts.items():
        with tempfile.TemporaryDirectory() as folder:
            make_sketch(spillover, parents).save(Path(folder, "gates.xml"))
            sketch, times = Sketch.load(Path(folder, "gates.xml")), []
            for _ in range(REPEATS):
                start = time.perf_counter()
                members = sketch.members(frame).to_numpy()
                times.append(time.perf_counter() - start)
            print(f"{layout}, whose last gate holds {members[:, -1].mean():.0%} of the events")
            print(f"  demarcate      {min(times):.2f} s")
            if options.flowkit:
                np.save(Path(folder, "events.npy"), events)
                command = [options.flowkit, "-c", PEER, folder, str(REPEATS), *CHANNELS]
                version, seconds = subprocess.check_output(command, text=True).split()[-2:]
                differing = np.sum(members != np.load(Path(folder, "members.npy")))
                print(f"  FlowKit {version:6} {float(seconds):.2f} s, {differing} members differ")


if __name__ == "__main__":
    main()
