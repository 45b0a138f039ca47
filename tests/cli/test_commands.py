import io
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import create_autospec

import numpy as np
import pandas as pd
import pytest

from demarcate import Sketch, labs
from demarcate.settings.configurable import declared_settings
from demarcate.trainers import available

pytestmark = pytest.mark.usefixtures("models")


def test_describe_says_what_was_read(run):
    assert run("describe blobs.csv --json").json == {
        "rows": 80,
        "features": ["u", "v"],
        "label": "kind",
        "classes": {"high": 40, "low": 40},
    }
    assert run("describe blobs.csv --features 2 --no-label --json").json["features"] == ["v"]
    told = run("describe iris --features 1,2 --plot iris.png")
    assert ["sepal_length", "4.3", "5.8", "7.9", "0"] in [
        line.split() for line in told.out.split("\n")
    ]
    assert "demarcate fit iris --features 1,2" in told.err
    assert Path("iris.png").read_bytes().startswith(b"\x89PNG")


def test_evaluate_counts_unknown_labels_as_mistakes(run):
    Path("new.csv").write_text("kind,v,u\nlow,0,0\nlow,4,4\nhigh,4,4\nother,0,0\n,0,0\nlow,,\n")
    told = run("evaluate mixture.json new.csv --json")
    assert "count as mistakes: 1 row." in told.err
    assert (told.json["error"], told.json["rows"], told.json["left_out_rows"]) == (0.5, 4, 1)
    assert told.json["confusion"] == [[1, 0], [1, 1], [0, 1]]
    assert told.json["classes"]["other"] == {"rows": 1, "precision": None, "recall": 0}
    lines = [line.split() for line in run("evaluate mixture.json new.csv").out.split("\n")]
    assert ["low", "1", "(50.0%)", "1", "(50.0%)"] in lines
    assert ["high", "1", "50.0%", "100.0%"] in lines


def test_evaluate_reports_coverage_even_when_there_is_none(run):
    Path("new.csv").write_text("u,v,kind\n0,0,low\n-5,9,low\n")
    report = run("evaluate mixture.json new.csv --min-typicality 0.001 --json").json
    assert (report["coverage"], report["error"]) == (0.5, 0)
    assert run("evaluate mixture.json new.csv --min-typicality 1 --json").json["error"] is None
    assert "0.0%" in run("evaluate mixture.json new.csv --min-typicality 1").out


def test_predict_keeps_every_row_and_says_why_one_has_no_answer(run, models):
    Path("new.csv").write_text("name,v,u\na,0,0\nb,,\nc,2,2\nd,9,-5\n")
    plain = pd.read_csv(io.StringIO(run("predict mixture.json new.csv").out))
    expected = models["mixture"].predict_proba([[0, 0], [2, 2], [-5, 9]])
    np.testing.assert_allclose(plain[["p_high", "p_low"]].dropna(), expected)
    run("predict mixture.json new.csv --min-confidence 0.99 --min-typicality 0.001 -o out.csv")
    table = pd.read_csv("out.csv", keep_default_na=False)
    assert table["name"].tolist() == ["a", "b", "c", "d"]
    assert table["prediction"].tolist() == ["low", "", "", ""]
    for reason, part in zip(table["reason"][1:], ["missing", "confidence", "far"], strict=True):
        assert part in reason


def test_predict_reads_standard_input(run, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(b"u,v\n4,4\n")))
    assert run("predict network.json - -o -").out.split("\n")[1].startswith("4,4,high,")


def test_plot_shows_the_slice_that_was_asked_for(run):
    run("plot iris.json iris --columns 3,petal_width --hold sepal_length=6.25 --ellipses -o a.svg")
    drawn = Path("a.svg").read_text()
    assert "6.25" in drawn
    assert 'id="ellipses"' in drawn


def test_plot_goes_from_a_sketch_and_back(run, models, blobs, sketch):
    run("plot network.json blobs.csv --lines --sketch sketch.json --sketch-out back.json")
    X = blobs[["u", "v"]]
    assert (Sketch.load("back.json").predict(X) == models["network"].predict(X)).all()
    assert Path("plot.png").read_bytes().startswith(b"\x89PNG")


def test_show_prints_parameters_in_the_datas_units(run, models, blobs):
    means = blobs.groupby("kind")[["u", "v"]].mean().to_numpy()
    np.testing.assert_allclose(sorted(run("show mixture.json --json").json["means"]), means[::-1])
    text = run("show mixture.json").out
    assert all(f"{x:.6g}" in text for x in [*means.flat, *models["mixture"].covariances_.flat])
    network, lines = models["network"], run("show network.json").out.split("\n")
    unit = [f"{x:.6g}" for x in [network.biases_[0][1], *network.weights_[0][:, 1]]]
    assert ["h1.2", *unit] in [line.split() for line in lines]


def test_trainers_lists_every_setting(run):
    text = run("trainers").out
    for name, kind in available().items():
        assert f"{name}: " in text
        assert all(setting.summary in text for setting in declared_settings(kind).values())


def test_export_writes_both_formats(run):
    assert "bytes of flash" in run("export network.json --format c -o out.txt --name blob").err
    assert "blob_predict" in Path("out.txt").read_text()
    run("export mixture.json -o out.onnx")
    assert pytest.importorskip("onnx").load("out.onnx").graph.node


def test_studio_is_given_the_data(run, monkeypatch):
    calls = []
    monkeypatch.setattr("demarcate.studio.serve", lambda *arguments: calls.append(arguments))
    run("studio")
    run("studio blobs.csv --features v --port 8123 --no-browser --no-save")
    assert calls[0][:4] == (None, None, None, True)
    assert (calls[1][0].features, *calls[1][1:4]) == (["v"], "blobs.csv", 8123, False)
    assert (calls[0][-1], calls[1][-1], calls[1][-2]["features"]) == (True, False, ["v"])


def test_lab_passes_its_options_and_spares_an_older_folder(run, monkeypatch):
    results, claims = [labs.ModelErrors("descent", 0.25, None)], [labs.Claim("depth", [])]
    report = SimpleNamespace(results=results, claims=claims, notes=[], path="r.html", to_json=dict)
    run_lab = create_autospec(labs.run_lab, return_value=report)
    monkeypatch.setattr(labs, "run_lab", run_lab)
    Path("hard2d-lab").mkdir()
    told = run("lab hard2d --seed 3 --hidden 8 --data blobs.csv")
    assert ["descent", "25.0%", "-"] in [line.split() for line in told.out.split("\n")]
    assert run_lab.call_args.args == ("hard2d", Path("hard2d-lab-2"))
    given = {"seed": 3, "hidden": 8, "data": Path("blobs.csv"), "weights": None}
    assert given.items() <= run_lab.call_args.kwargs.items()
    assert run("lab spirals --json").json == {}


def test_an_empty_label_column_is_called_so(run, blobs):
    blobs[["u", "v"]].assign(label="").to_csv("new.csv", index=False)
    outcome = run("describe new.csv")
    assert "label (empty)" in outcome.out
    assert "demarcate studio new.csv" in outcome.err


def test_a_single_choice_shows_what_it_is_made_of(run, blobs):
    run("fit blobs.csv --single --effort quick -o one.json")
    shown = run("show one.json --json").json
    assert {"weights", "candidates"} <= shown.keys()


@pytest.mark.parametrize(
    "command",
    ["describe", "evaluate mixture.json", "predict mixture.json", "plot mixture.json -o p.png"],
)
def test_the_encoding_can_be_named(run, command):
    Path("wide.csv").write_bytes(Path("blobs.csv").read_text().encode("utf-16-le"))
    assert "--encoding" in run(f"{command} wide.csv", code=1).err
    assert "not UTF-8" not in run(f"{command} wide.csv --encoding utf-16-le").err
