"""FlowJo workspaces in and out, medians and the report."""

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

from demarcate import Sketch
from demarcate.datasets import write_blood_fcs
from demarcate.sketch import Box, Sample
from demarcate.tables import read_dataset
from demarcate.tables.fcs.channels import write_fcs
from demarcate.tables.folders import count_files

from .rows import clouds

GATE = {"kind": "box", "features": ["PE-A", "APC-A"], "low": [1, -3], "high": [9, 9]}


@pytest.fixture
def tubes(tmp_path):
    """Three files, of which the last has a matrix of its own."""
    paths = [tmp_path / f"{name}.fcs" for name in "abc"]
    for seed, path in enumerate(paths):
        write_blood_fcs(path, 500, seed, 1.0)
    X = read_dataset(paths[2], no_label=True).X
    matrix = np.array(X.attrs["compensation"]["matrix"])
    own = X.attrs["compensation"] | {"matrix": (matrix + np.eye(len(matrix))) / 2}
    write_fcs(paths[2], list(X), X.to_numpy(), X.attrs | {"compensation": own})
    return paths


def test_a_workspace_goes_out_and_comes_in_with_each_files_gates(api, tubes, tmp_path):
    def add(path):
        return api.act("add_batch", path.read_bytes(), id=path.stem, file=path.name)

    api.upload(tubes[0].read_bytes(), "a.fcs")
    (shape,) = api.draw(GATE)["shapes"]
    for path, low in zip(tubes[1:], ([2, -3], [3, 0]), strict=True):
        add(path)
        api.act("move_shapes", shapes=[GATE | {"id": shape["id"], "low": low}], batch=path.stem)
    table = api.table("medians.csv")
    (workspace := tmp_path / "gates.wsp").write_bytes(api.download("gates.wsp"))
    expected = count_files(Sketch.load(workspace), tubes, medians=True, n_jobs=1).table
    figures = ["rows", "median_PE-A", "median_FSC-A"]
    np.testing.assert_allclose(table[figures], expected[figures])

    api.upload(tubes[0].read_bytes(), "a.fcs")
    add(tubes[1])
    api.act("open_sketch", workspace.read_bytes(), file="gates.wsp")
    assert [x["corrected"] for x in add(tubes[2])["batches"]] == [["Box 1"]] * 2
    again = api.table("shape-counts.csv")
    assert again.rows.tolist() == table.rows.tolist()
    api.act("show_scale", side=0, kind="log")
    (workspace := tmp_path / "again.wsp").write_bytes(api.download("gates.wsp"))
    assert count_files(Sketch.load(workspace), tubes, n_jobs=1).table.rows.equals(table.rows)
    assert "other gates" not in "".join(again.flag.dropna())


def test_gates_that_a_batch_cannot_be_given_are_flagged_and_no_name_opens_a_file(
    api, tmp_path, monkeypatch
):
    monkeypatch.setattr("demarcate.sketch.samples.file_keywords", pytest.fail)
    common, more = (Box(None, ["i"], low=[at], name=name) for at, name in ((0, "x"), (1, "y")))
    study = Sketch([common], samples=[Sample("b.csv", Sketch([common, more]))])
    study.save(tmp_path / "study.json")
    api.upload(clouds(0).to_csv(index=False))
    api.act("open_sketch", (tmp_path / "study.json").read_bytes(), file="study.json")
    for id in "12":
        api.act("add_batch", clouds(int(id)).to_csv(index=False), id=id, file="b.csv")
    assert api.table("medians.csv").flag.fillna("").tolist() == ["", "other gates", "other gates"]


def test_a_file_without_a_header_has_a_report(api):
    api.upload(clouds(0, rows=100).to_csv(index=False, header=False))
    api.draw({"kind": "box", "features": ["x2"], "low": [-4]})
    assert b"x2+ in rows.csv" in api.download("report.html")


def test_in_the_browser_a_study_leaves_as_a_workspace_medians_and_a_report(page, tubes, tmp_path):
    page.set_input_files("#file", tubes[:2])
    expect(page.locator("#batches")).to_contain_text("b.fcs")
    page.settled().draw_polygon([(0.15, 0.95), (0.5, 0.95), (0.5, 0.7)])
    report = page.download("report.html", tmp_path).read_text()
    assert "Polygon 1 in b.fcs" in report and "Medians" in report
    assert pd.read_csv(page.download("medians.csv", tmp_path)).file.tolist() == ["a.fcs", "b.fcs"]
    rows = page.locator("#shape-list .chip + span").inner_text()
    workspace = page.download("gates.wsp", tmp_path)
    page.locator("#undo").click()
    expect(page.locator("#shape-list")).to_be_hidden()
    page.set_input_files("#file", workspace)
    expect(page.locator("#shape-list .chip + span")).to_have_text(rows)
