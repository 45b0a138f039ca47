from pathlib import Path

import numpy as np

from demarcate import Sketch
from demarcate.sketch import Box


def test_a_model_becomes_rules_in_every_format(run, blobs):
    run("fit blobs.csv --model mixture --no-holdout -o m.json")
    report = run("simplify m.json blobs.csv --cuts 1 --json --plot cuts.png").json
    sketch = Sketch.load(report["output"])
    assert report["cuts"] == 1 and report["error"] < 0.05 and report["rules"] == sketch.rules()
    assert sketch.rules().splitlines()[0] in run("show m-cuts.json").out
    for language in ("sql", "python", "latex"):
        assert run(f"export m-cuts.json --format {language}").out == sketch.rules(language) + "\n"
    for output in ("r.sql", "r.sql", "r.txt", "r.txt", "r.h", "r.onnx"):
        run(f"export m-cuts.json -o {output}")
    assert Path("r.sql").read_text() == sketch.rules("sql") + "\n"
    assert "demarcate simplify" in run("export m.json --format sql", code=1).err
    assert "demarcate refine" in run("simplify m-cuts.json blobs.csv", code=1).err
    Path("paper.tex").write_text("my paper")
    assert "is not a sketch's rules" in run("export m-cuts.json -o paper.tex", code=1).err


def test_refine_holds_out_groups_and_keeps_locks(run, blobs):
    blobs.assign(site=np.arange(80) % 4).to_csv("sites.csv", index=False)
    Sketch([Box("high", ["u", "v"], [4, -9])], "low").save("s.json")
    assert "whole groups" in run("refine s.json sites.csv --group site --lock v").out
    u, v = Sketch.load("s-refined.json").shapes[0].low
    assert 1 < u < 3 and v == -9


def test_a_sketch_of_one_class_knows_every_other_label(run, blobs):
    Sketch([Box("hot", ["u"], [9], [None])], otherwise="not hot").save("hot.json")
    outcome = run("evaluate hot.json blobs.csv --label kind --json")
    assert outcome.json["error"] == 0
    assert "not trained" not in outcome.err
