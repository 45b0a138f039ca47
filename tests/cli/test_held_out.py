"""The errors that the commands report do not flatter a model."""

from pathlib import Path

import numpy as np
import pandas as pd

FLEXIBLE = "--hidden 32 --l2 0 --json"


def runs(count, length, spread):
    """Return runs of alike rows. Their labels are arbitrary, so a new run is a coin toss."""
    rng = np.random.default_rng(0)
    centres = np.repeat(rng.normal(size=(count, 6)), length, axis=0)
    table = pd.DataFrame(centres + spread * rng.normal(size=centres.shape), columns=[*"abcdef"])
    return table.assign(label=np.repeat(np.arange(count) % 2, length))


def test_labelled_files_are_held_out_whole(run):
    table, names = runs(24, 10, 0.05), [f"day{n}.csv" for n in range(12)]
    for n, name in enumerate(names):
        table[20 * n : 20 * n + 20].sample(frac=1, random_state=n).to_csv(name, index=False)
    told = run(f"fit {FLEXIBLE}", *names)
    assert told.json["held_out"]["method"].endswith("whole groups of file")
    assert told.json["held_out"]["method"] in told.err
    assert told.json["held_out"]["error"] > 0.25


def test_rows_in_time_order_are_held_out_in_stretches(run):
    runs(30, 20, 0.05).to_csv("log.csv", index=False)
    told = run(f"fit log.csv {FLEXIBLE}")
    assert "Held out by        5-fold cross-validation, in stretches" in told.err
    assert told.json["held_out"]["error"] > 0.25


def test_copies_of_a_row_are_held_out_together(run):
    runs(60, 4, 0).sample(frac=1, random_state=0).to_csv("copies.csv", index=False)
    told = run(f"fit copies.csv {FLEXIBLE}")
    assert "Held out by        5-fold cross-validation, with copies of a row kept" in told.err
    assert told.json["held_out"]["error"] > 0.25


def test_recall_counts_the_rows_without_an_answer(run, models):
    Path("new.csv").write_text("u,v,kind\n0,0,low\n2,2,low\n2.1,1.9,low\n0.1,0,low\n4,4,high\n")
    report = run("evaluate mixture.json new.csv --min-confidence 0.999 --json").json
    assert report["classes"]["low"] == {"rows": 4, "precision": 1, "recall": 0.5}
    assert (report["error"], report["coverage"]) == (0, 0.6)
