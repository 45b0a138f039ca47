"""A folder of tubes, from its gates to the table, the report and the saved files."""

import io
import re
from dataclasses import replace
from html import unescape
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binomtest

from demarcate import MixtureClassifier, Sketch, count_files
from demarcate.datasets import write_blood_fcs
from demarcate.errors import DemarcateError
from demarcate.sketch import Axis, Box, Compensation, Not, Sample, Scale
from demarcate.tables import read_dataset
from demarcate.tables.fcs.channels import write_fcs
from demarcate.tables.study.sheets import read_sample_sheet

SCALE = Scale("biex", W=1)
DETECTORS = ["FITC-A", "PE-A", "APC-A", "PerCP-A"]
HOSTILE = "<img src=x onerror=alert(1)>$x"


def gates(cut=1500):
    return Sketch(
        [
            Box(None, ["CD3"], [SCALE.forward(cut).item()], name="T"),
            Box(None, ["CD4", "FSC-A"], [SCALE.forward(1500).item(), 0], name="helper", within="T"),
            Not(None, "helper", name="rest", within="T"),
        ],
        axes=[Axis(name, scale=SCALE, compensation="file") for name in ("CD3", "CD4")],
    )


def events(path):
    return read_dataset(path, no_label=True, keep=["Time"]).X


def compensated(X, matrix=None):
    inverse = np.linalg.inv(X.attrs["compensation"]["matrix"] if matrix is None else matrix)
    return X.assign(**dict(zip(DETECTORS, (X[DETECTORS].to_numpy() @ inverse).T, strict=True)))


def copy_of(source, target, **attrs):
    X = events(source)
    write_fcs(target, list(X), X.to_numpy(), X.attrs | attrs)


def table_of(outcome):
    return pd.read_csv(io.StringIO(outcome.out), dtype={"donor": str})


@pytest.fixture(autouse=True)
def study(run):
    Path("tubes").mkdir()
    for seed, gain in (1, 1), (2, 1), (10, [0.3, 0.25, 0.3, 0.4]):
        write_blood_fcs(f"tubes/t{seed}.fcs", 1001, seed, gain)
    gates().save("gates.json")
    Path("tubes/sheet.csv").write_text("donor;File;share\n007;T10;0,5\n008;t1.fcs;2\n9;t7.fcs;1\n")


def test_the_table_has_the_sheet_intervals_and_numpys_medians(run):
    outcome = run("count gates.json tubes --medians --samples tubes/sheet.csv")
    table = table_of(outcome).set_index(["file", "class"])
    assert "t2.fcs: The sample sheet has no row" in outcome.err
    assert table["donor"].fillna("")[::3].tolist() == ["008", "", "007"]
    assert table["share (sheet)"].iloc[-1] == 0.5
    true = compensated(events("tubes/t2.fcs"))
    parent = true[true["FITC-A"] >= 1500]
    helper, row = parent[parent["PE-A"] >= 1500], table.loc[str(Path("tubes/t2.fcs")), "helper"]
    np.testing.assert_allclose(row.filter(like="median_").astype(float), np.median(helper, axis=0))
    interval = binomtest(len(helper), len(parent)).proportion_ci(method="wilson")
    assert [row["low_of_parent"], row["high_of_parent"]] == pytest.approx(interval, abs=1e-4)

    wide = table_of(run("count gates.json tubes --medians --samples tubes/sheet.csv --wide"))
    assert list(wide)[:5] == ["file", "donor", "share (sheet)", "flag", "T | rows"]
    assert wide["helper | median_PE-A"].tolist() == table["median_PE-A"][1::3].tolist()


def test_the_medians_after_spectral_unmixing_are_those_of_the_dyes():
    spectra = np.array([[1, 0.4, 0.1, 0], [0, 0.2, 1, 0.5]])
    axes = [Axis("green", compensation=Compensation(DETECTORS, spectra, ["green", "red"]))]
    sketch = Sketch([Box(None, ["green"], [-1e9], name="all")], axes=axes)
    row = count_files(sketch, "tubes/t1.fcs", medians=True).table.iloc[0]
    dyes, *_ = np.linalg.lstsq(spectra.T, events("tubes/t1.fcs")[DETECTORS].T, rcond=None)
    assert row[["median_green", "median_red"]].tolist() == pytest.approx(np.median(dyes, axis=1))
    assert "median_FSC-A" in row and "median_PE-A" not in row


def test_a_model_has_medians_and_a_report_and_an_empty_population_has_none(run):
    X = events("tubes/t1.fcs").drop(columns="Time")
    model = MixtureClassifier(1, random_state=0).fit(X, X["FSC-A"] > 5e4)
    model.save("model.json")
    rows = run("count model.json tubes/t1.fcs --medians --json --report r.html").json
    assert rows[1]["median_FSC-A"] == np.median(X["FSC-A"][model.predict(X)])
    assert f"n = {rows[1]['rows']}" in Path("r.html").read_text("utf-8")
    row = count_files(gates(1e6), "tubes/t1.fcs", medians=True).table.iloc[1]
    assert row[["median_PE-A", "share_of_parent", "low_of_parent"]].isna().all()


@pytest.mark.parametrize("form", ["named rows", "percent", "bare"])
def test_markers_and_a_matrix_replace_the_files_own(run, form):
    X, matrix = events("tubes/t1.fcs"), np.eye(4) + np.triu(np.full((4, 4), 0.1), 1)
    copy_of("tubes/t1.fcs", "plain.fcs", markers={}, compensation=None)
    pd.DataFrame(X).to_csv("plain.csv", index=False)
    Path("markers.csv").write_text("Marker,Channel\nCD3,FITC-A\nCD4,pe-a\nNA,APC-A\n")
    frame = pd.DataFrame(matrix, DETECTORS, DETECTORS)
    forms = {"named rows": frame[::-1], "percent": 100 * frame.add_suffix(" :: x"), "bare": frame}
    forms[form].to_csv("matrix.csv", index=form != "bare")
    line = "count gates.json plain.fcs plain.csv tubes/t1.fcs --medians"
    table = table_of(run(f"{line} --markers markers.csv --matrix matrix.csv"))
    true = compensated(X, matrix).query("`FITC-A` >= 1500")
    assert table["rows"][::3].tolist() == [len(true)] * 3
    np.testing.assert_allclose(table["median_APC-A"][::3], true["APC-A"].median())


@pytest.mark.filterwarnings("ignore:The data has no compensation")
@pytest.mark.parametrize("options", ["", "--adapt --reference tubes/t1.fcs"])
def test_every_tube_is_checked_and_named(run, options):
    markers = events("tubes/t1.fcs").attrs["markers"]
    copy_of("tubes/t1.fcs", "tubes/t3.fcs", compensation=None)
    copy_of("tubes/t1.fcs", "tubes/t4.fcs", markers=markers | {"APC-A": "CD25", "PE-A": "cd4"})
    copy_of(
        "tubes/t1.fcs", "tubes/t10.fcs", compensation={"detectors": DETECTORS, "matrix": np.eye(4)}
    )
    outcome = run(f"count gates.json tubes --json {options}")
    flags = [row["flag"].split(", ")[0] for row in outcome.json[::3]]
    assert flags == ["", "", "no matrix", "other markers", "no matrix"]
    assert "t10.fcs: It has no spillover matrix" in outcome.err
    assert (
        't4.fcs: Its markers are not those of most files: APC-A has "CD25" in place of "CD8".'
        in outcome.err
    )


def test_events_without_a_position_are_accounted_for(run):
    sides = [Box(None, ["CD4"], high=[3], name="dim"), Box(None, ["CD4"], [3], name="bright")]
    Sketch(sides, axes=[Axis("CD4", scale="log")]).save("log.json")
    outcome = run("count log.json tubes/t1.fcs --json")
    dim, bright = outcome.json
    assert dim["rows_off_axis"] == np.sum(events("tubes/t1.fcs")["PE-A"] < 0) > 0
    assert dim["rows"] + bright["rows"] + dim["rows_off_axis"] == 1001
    assert dim["flag"] == "off axis" and "t1.fcs: Some events have no position" in outcome.err


def test_a_files_own_gates_apply_in_every_command_and_are_not_adapted(run):
    replace(gates(), samples=[Sample("t2.fcs", gates(9000), groups=("late",))]).save("own.json")
    expected = gates(9000).members(events("tubes/t2.fcs"))["T"]
    outcome = run("count own.json tubes --adapt --reference tubes/t1.fcs --json")
    assert (outcome.json[3]["rows"], outcome.json[3]["groups"]) == (expected.sum(), "late")
    assert outcome.json[6]["rows"] > outcome.json[6]["rows_unadapted"]
    assert "t2.fcs: Its gates are not those of the reference" in outcome.err
    assert table_of(run("predict own.json tubes/t2.fcs --members"))["in_T"].sum() == expected.sum()
    assert "one at a time" in run("plot own.json tubes/t1.fcs tubes/t2.fcs", code=1).err
    assert "stay" in run("adapt own.json tubes/t2.fcs --reference tubes/t1.fcs", code=1).err


def test_a_model_starts_from_the_files_own_gates(run):
    def labelled(cut):
        return gates(cut).with_labels({"T": "T"}, "other")

    replace(labelled(1500), samples=[Sample("t2.fcs", labelled(5000))]).save("own.json")
    labelled(5000).save("plain.json")
    for name in "own", "plain":
        run(f"fit tubes/t2.fcs --no-label --sketch {name}.json --model mixture -o {name}-fit.json")
    own, plain = (run(f"predict {x}-fit.json tubes/t1.fcs").out for x in ("own", "plain"))
    assert own == plain
    assert "one at a time" in run("fit tubes/t1.fcs tubes/t2.fcs --sketch own.json", code=1).err


def test_a_tube_of_another_day_does_not_get_the_gates_of_its_namesake():
    Path("a.fcs").write_bytes(b"FCS3.1    " + b"%8d%8d%32d|$BTIM|09:15:00.25|" % (58, 76, 0))
    monday, tuesday = (
        Sample("a.fcs", gates(cut), keywords={"$BTIM": began})
        for cut, began in [(10, "14:00:31"), (20, "09:15:00")]
    )
    assert replace(gates(), samples=[monday]).for_sample("a.fcs") == gates()
    assert replace(gates(), samples=[monday, tuesday]).for_sample("a.fcs") == gates(20)


@pytest.mark.parametrize(
    ("sheet", "doses"),
    [
        ("mouse,file,dose\n2,1.fcs,5\n1,2.fcs,7", {"a/1.fcs": 5, "a/2.fcs": 7, "b/1.fcs": 5}),
        ("file,dose\na/1.fcs,5\n2.fcs,7", {"a/1.fcs": 5, "a/2.fcs": 7}),
        ("file,dose\nC:\\x\\b\\1.fcs,5\nC:\\x\\a\\1.fcs,7", {"a/1.fcs": 7, "b/1.fcs": 5}),
    ],
)
def test_a_row_of_the_sheet_goes_to_no_other_file(sheet, doses):
    files = ["a/1.fcs", "a/2.fcs", "b/1.fcs"]
    assert read_sample_sheet(("s.csv", sheet.encode()), files)["dose"].to_dict() == doses
    with pytest.raises(DemarcateError, match='"mouse", "tube" could name'):
        read_sample_sheet(("s.csv", b"mouse,tube\n2,1\n1,2"), files)


def test_adapted_gates_go_back_to_flowjo_and_a_population_to_fcs(run):
    line = "count gates.json tubes --adapt --reference tubes/t1.fcs --medians --json"
    adapted = run(f"{line} --sketch-out out.wsp --population HELPER --fcs-out helpers").json
    again = run("count out.wsp tubes --medians --json").json
    for key in "class", "rows", "median_PE-A":
        assert [row[key] for row in again] == [row[key] for row in adapted]
    helpers = compensated(events("helpers/t10_helper.fcs"))
    assert len(helpers) == adapted[7]["rows"] != adapted[7]["rows_unadapted"]
    assert helpers["PE-A"].median() == pytest.approx(adapted[7]["median_PE-A"])


def test_a_control_moves_the_gates_and_each_tube_keeps_its_matrix(run):
    run("count gates.json tubes --sketch-out out.wsp")
    assert Sketch.load("out.wsp").axes[0].compensation == "file"
    options = "--reference tubes/t1.fcs --control tubes/t10.fcs"
    plain, own = (run(f"count {x} tubes {options} --json").json for x in ("gates.json", "out.wsp"))
    assert [row["rows"] for row in own] == [row["rows"] for row in plain]
    members = table_of(run(f"predict out.wsp tubes/t10.fcs {options} --members"))
    assert members["in_helper"].sum() == own[7]["rows"] != own[7]["rows_unadapted"]


def test_the_report_stands_alone_with_flagged_tubes_first_and_text_as_text(run):
    copy_of(
        "tubes/t1.fcs", "tubes/t2.fcs", markers={"FITC-A": "CD3", "PE-A": "CD4", "APC-A": HOSTILE}
    )
    Path("tubes/t10.fcs").write_bytes(b"FCS3.1    ")
    Path("sheet.csv").write_text(f"file,{HOSTILE},lot\nt1.fcs,{HOSTILE},v2.0\n")
    line = "count gates.json tubes --medians --samples sheet.csv --report r.html --json"
    rows, page = run(line, code=1).json, Path("r.html").read_text("utf-8")
    assert HOSTILE not in page and HOSTILE in unescape(page) and "<td>v2.0<" in page
    assert page.index("Not counted") < page.index("Other markers") < page.index("t1.fcs")
    assert f"{rows[1]['share_of_parent']:.1%}" in page and f"{rows[1]['median_PE-A']:,.0f}" in page
    targets, ids = re.findall(r'href="([^"]*)"', page), re.findall(r' id="([^"]*)"', page)
    assert sum(x.startswith("data:image/png") for x in targets) == page.count("<use") / 2 == 4
    assert all(x.startswith("data:") or x[1:] in ids for x in targets)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--report r.pdf", ".html"),
        ("--sketch-out out.xml", ".wsp or .json"),
        ("--sketch-out gates.json", "is an input"),
        ("--population T", "--fcs-out"),
        ("--population B --fcs-out out", 'no population "B"'),
        ("--matrix tubes/sheet.csv", "spillover matrix"),
        ("--markers tubes/sheet.csv", "none of the channels"),
        ("--sheet tubes/sheet.csv", "--samples"),
        ("--samples twice.csv", "Several rows"),
        ("--samples others.csv", "No column has the files' names"),
    ],
)
def test_a_wrong_option_is_refused_and_nothing_is_written(run, options, message):
    Path("twice.csv").write_text("file,dose\nt1.fcs,1\nt1,2\n")
    Path("others.csv").write_text("file,dose\nu1.fcs,1\nu2.fcs,2\n")
    assert message in run(f"count gates.json tubes -o counts.csv {options}", code=1).err
    assert not Path("counts.csv").exists()
