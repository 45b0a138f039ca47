"""A batch's gates are the drawing, its move and the corrections, whatever is done in what order."""

import json
import random

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

from demarcate import Sketch
from demarcate.datasets import write_blood_fcs
from demarcate.tables import read_dataset
from demarcate.tables.fcs.channels import write_fcs

from .rows import CENTRES, as_file, clouds

SAMPLES = {None: clouds(0, rows=400), "b": clouds(1, 2, 400), "c": clouds(2, -1.5, 400)}
AXES = ["i", "q"]


def box(centre, reach=2.5):
    low, high = np.subtract(centre, reach).tolist(), np.add(centre, reach).tolist()
    return {"kind": "box", "features": AXES, "low": low, "high": high}


def sketch_in(api, batch):
    api.act("show_batch", id=batch)
    return Sketch.from_dict(json.loads(api.download("sketch.json")))


def review(api, at=0):
    return api.ask("review", key=api.state["doc"]["batches"][at]["review_key"])


@pytest.fixture
def study(api):
    api.upload(SAMPLES[None].to_csv(index=False), "None.csv")
    for name in "bc":
        doc = api.act("add_batch", SAMPLES[name].to_csv(index=False), id=name, file=f"{name}.csv")
    assert doc["batch"] is None
    return api


def random_action(api, rng):
    document = api.scene.document
    shape, batch = rng.choice(document.shapes), rng.choice("bc")
    place = box(rng.choice(CENTRES) + rng.uniform(-1, 1), rng.uniform(2, 3))
    new = {"shapes": [place | {"id": str(rng.random()), "label": rng.choice("012")}]}
    moved = {"shapes": [place | {"id": shape["id"]}]}
    return rng.choice(
        [
            ("add_shapes", new | {"within": rng.choice([None, None, shape["id"]])}),
            ("add_shapes", new | {"batch": batch}),
            ("move_shapes", moved),
            ("move_shapes", moved | {"batch": batch}),
            ("set_shape", {"id": shape["id"], "key": "locked", "value": not shape.get("locked")}),
            ("remove_shape", {"id": document.shapes[-1]["id"] if document.shapes[1:] else ""}),
            ("adapt_drawing", {"id": batch}),
            ("adapt_drawing", {"id": batch}),
            ("restore_batch", {"id": batch}),
            ("paint", {"label": "0", "features": AXES, "places": [[0, 0]]}),
            ("undo", {}),
            ("redo", {}),
        ]
    )


def test_after_any_actions_the_page_and_the_table_count_as_the_library_does(study):
    api, rng = study, random.Random(0)
    api.draw(box(CENTRES[0]))
    api.act("adapt_drawing", id="b")
    for _ in range(14):
        name, details = random_action(api, rng)
        api.attempt(name, **details)
        if not api.scene.document.shapes:
            api.act("redo")
        drawn, table = sketch_in(api, None), api.table("shape-counts.csv").set_index("file")
        ids = [entry["id"] for entry in api.scene.document.shapes]
        for batch in None, *api.scene.document.batches:
            id = batch and batch.id
            rows, shown, own = SAMPLES[id], sketch_in(api, id), table.loc[[f"{id}.csv"]]
            moved = drawn.adapt(rows, SAMPLES[None]) if batch and batch.follows else drawn
            for key, shape, expected in zip(ids, shown.shapes, moved.shapes, strict=True):
                assert shape == expected or key in batch.corrections
            assert all(
                ("corrected" in str(x)) == bool(batch and batch.corrections) for x in own.flag
            )
            frame = api.frame()
            counts = shown.members(rows).sum().tolist()
            assert own.rows.tolist() == [frame["counts"][key] for key in ids] == counts
            before = [(frame["unadapted"] or frame["counts"])[key] for key in ids]
            assert own.get("rows_unadapted", own.rows).tolist() == before
            assert before == drawn.members(rows).sum().tolist()


def test_after_any_actions_a_check_is_the_librarys_for_the_gates_that_drew_it_or_none(study):
    api, rng, drawn_for, outcomes = study, random.Random(1), {}, set()
    api.draw(box(CENTRES[0]) | {"label": "0"})
    for _ in range(10):
        id = rng.choice([None, "b"])
        rows, gates = SAMPLES[id], sketch_in(api, id)
        if id not in drawn_for or rng.random() < 0.4:
            api.act("stop_asking")
            api.answer("check", rows.label, 2)
            drawn_for[id, api.scene.sample.check.answers] = drawn_for[id] = gates.predict(rows)
        name, details = random_action(api, rng)
        api.attempt(name, **details)
        if not api.scene.document.shapes:
            api.act("redo")
        gates, check = sketch_in(api, id), api.scene.sample.check
        assert not api.scene.sample.labels
        if check and check.labels:
            shown = api.frame()["check"]
            holds = (gates.predict(rows) == drawn_for[id, check.answers]).all()
            outcomes.add(holds)
            assert ("classes" in shown) == holds
            if holds:
                counts = gates.count(rows, checked=pd.Series(check.labels).reindex(rows.index))
                assert sorted(x["high"] for x in shown["classes"]) == sorted(counts.high)
    assert outcomes == {True, False}


def test_a_gate_drawn_on_a_batch_stays_there_and_finds_its_cluster_in_the_others(study):
    drawn = box(CENTRES[1] + 2) | {"id": "gate"}
    study.act("show_batch", id="b")
    study.act("add_shapes", shapes=[drawn], batch="b")
    for name in "bc":
        study.act("adapt_drawing", id=name)
    assert sketch_in(study, "b").shapes[0].low == tuple(drawn["low"])
    for name, rows in SAMPLES.items():
        inside = sketch_in(study, name).masks(rows)[:, 0]
        assert np.mean(inside == (rows.label == 1)) > 0.97


def test_corrections_outlast_adapting_and_the_text_has_only_the_moves_that_were_made(study):
    lines = [{"kind": "box", "features": [name], "low": [at]} for name, at in (("i", 3), ("q", -4))]
    first, _ = study.draw(*lines)["shapes"]
    study.act("adapt_drawing", id="b")
    assert [text[:2] for text in review(study)["moves"][:2]] == ["i:", "q:"]
    study.act("move_shapes", shapes=[lines[0] | {"id": first["id"], "low": [4]}], batch="b")
    study.act("adapt_drawing", id="b")
    assert sketch_in(study, "b").shapes[0].low == (4,)
    assert not [text for text in review(study)["moves"] if text.startswith(("i:", "Rows of"))]
    study.act("drop_corrections", id="b")
    assert sketch_in(study, "b").shapes[0].low[0] == pytest.approx(5, abs=0.4)


def test_a_lock_is_never_shown_beside_a_start_that_ignores_it(study):
    (shape,) = study.draw(box(CENTRES[0]) | {"label": "0"})["shapes"]
    study.act("choose_start", start="random")
    assert study.act("set_shape", id=shape["id"], key="locked", value=True)["starts_drawn"]
    assert 'Unlock "Box 1"' in study.attempt("choose_start", start="random")["refusal"]
    moved = [box(CENTRES[1]) | {"id": shape["id"]}]
    assert "is locked" in study.attempt("move_shapes", shapes=moved, batch="b")["refusal"]


def test_a_batch_that_was_measured_otherwise_is_flagged_wherever_it_is_counted(api, tmp_path):
    write_blood_fcs(path := tmp_path / "a.fcs", 500, 0, 1.0)
    X = read_dataset(path, no_label=True).X
    api.upload(path.read_bytes(), "a.fcs")
    api.draw({"kind": "box", "features": ["PE-A"], "low": [8]})
    matrix = X.attrs["compensation"]
    changes = [
        ("", {}),
        ("no matrix", {"compensation": None}),
        ("no matrix", {"compensation": matrix | {"matrix": np.eye(len(matrix["detectors"]))}}),
        ("other markers", {"markers": X.attrs["markers"] | {"PE-A": "CD25"}}),
    ]
    for at, (flag, change) in enumerate(changes):
        write_fcs(path, list(X), X.to_numpy(), X.attrs | change)
        api.act("add_batch", path.read_bytes(), id=str(at), file=f"{at}.fcs")
        assert "".join(review(api, at)["warnings"]) == flag
    flags = api.table("shape-counts.csv").flag.fillna("").tolist()
    assert flags[1:] == [flag for flag, _ in changes]


def test_in_the_browser_an_edit_reaches_the_batch_and_locked_quadrants_stay_whole(page, tmp_path):
    def counts():
        table = pd.read_csv(page.settled().download("shape-counts.csv", tmp_path))
        assert table.groupby("file").rows.sum().tolist() == [400, 400]
        return table.rows.to_numpy().reshape(2, 4)

    page.open_rows(as_file(SAMPLES[None], "a.csv"), 400)
    page.set_input_files("#batch-files", as_file(SAMPLES["b"], "b.csv"))
    page.press_button("Quadrants")
    page.mouse.click(*page.at(0.1, 0.1))
    page.press_button("Adapt drawing to all")
    page.settled().drag((0.1, 0.1), (0.55, 0.55))
    moved = counts()
    assert moved.max() < 250 and abs(moved[0] - moved[1]).max() < 40

    page.locator("#shape-list .chip").last.click()
    page.settled().get_by_title("Lock: ").click()
    page.settled().locator("#shape-list .chip").first.click()
    expect(page.locator("#hint")).to_contain_text("Unlock")
    expect(page.locator(".handle")).to_have_count(0)
    page.locator("#overlay").press("ArrowLeft")
    assert counts()[0].tolist() == moved[0].tolist()
