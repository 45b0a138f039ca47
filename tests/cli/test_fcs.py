import pandas as pd

from demarcate import Sketch
from demarcate.datasets import write_blood_fcs
from demarcate.sketch import Axis, Box


def test_from_fcs_files_to_predictions(run, tmp_path):
    for seed, gains in enumerate([1, [1, 1.2, 0.9, 1]]):
        types = write_blood_fcs(tmp_path / f"{seed}.fcs", 500, seed, gains)
        (tmp_path / f"{seed}.csv").write_text("\n".join(["type", *types]))
    assert "PE-A (CD4)" in run("describe 0.fcs").out
    assert "--label-file" in run("fit 0.fcs", code=1).err
    report = run("fit 0.fcs --label-file 0.csv --components 1 --no-holdout")
    assert "4 × asinh(compensated x / 150)" in report.out + report.err
    assert "asinh(compensated PE-A / 150)" in run("show model.json").out
    error = run("evaluate model.json 1.fcs --label-file 1.csv --json").json["error"]
    run("predict model.json 1.fcs -o out.csv")
    assert (pd.read_csv("out.csv").prediction != types).mean() == error < 0.03
    run("plot model.json 1.fcs --columns CD4,CD8 --hold CD3=5000")


def test_gates_on_time_and_markers_start_a_fit(run, tmp_path):
    write_blood_fcs(tmp_path / "a.fcs", 500)
    gates = [
        Box(None, ["Time"], low=[5], name="steady"),
        Box("T", ["CD3"], low=[0.5], within="steady"),
    ]
    Sketch(gates, axes=[Axis("CD3", scale="logicle", compensation="file")]).save("gates.json")
    write_blood_fcs(tmp_path / "b.fcs", 300, seed=1)
    run("fit a.fcs b.fcs --sketch gates.json")
    shown = run("show model.json --json").json
    assert (shown["input_names"], shown["classes"]) == (["Time", "CD3"], ["T", "ungated"])
    assert shown["left_out"] == ["FSC-A", "SSC-A"]
    run("fit a.fcs --sketch gates.json --features Time,CD3,CD4 -o more.json")
    assert run("show more.json --json").json["input_names"] == ["Time", "CD3", "PE-A"]
