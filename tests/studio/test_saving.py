"""The work is saved as it changes, and a later launch resumes it."""

import json
import shutil
import sqlite3
import stat
from pathlib import Path

import pytest

from demarcate.studio.editing.archive import Archive
from demarcate.studio.editing.document import Document
from demarcate.studio.workspace import Workspace

FIXTURES = Path(__file__).parents[1] / "fixtures"
LINE = {"kind": "line", "label": "yes", "features": ["x1", "x2"], "points": [[0, 0], [0, 1]]}
ADAM = {"stages": [{"name": "adam", "values": {"steps": "10"}}]}


def test_all_work_comes_back_from_the_files_that_a_killed_server_leaves(api, mixed, state_folder):
    api.start(folder=state_folder)
    api.upload(mixed.to_csv(index=False))
    api.set(ADAM, shapes=[LINE], shown=["x1", "x2"])
    api.paint([[1, 2]], "no")
    api.step(), api.act("pin"), api.step()
    before = api.scene.document, api.frame(), api.download("model.json"), api.ask("cards")
    left = shutil.copytree(state_folder, state_folder.with_name("left"))
    whole = api.train() and api.download("model.json")

    assert "is back" in api.start(folder=left)["greeting"]
    assert (api.scene.document, api.frame(), api.download("model.json"), api.ask("cards")) == before
    assert api.train() and api.download("model.json") == whole
    assert api.act("undo")["pins"] == []


def test_only_the_user_can_read_it(api, state_folder):
    api.start(folder=state_folder)
    api.act("add_layer")
    modes = {stat.S_IMODE(path.stat().st_mode) for path in state_folder.iterdir()}
    assert (stat.S_IMODE(state_folder.stat().st_mode), modes) == (0o700, {0o600})


def test_starting_afresh_can_be_undone_and_forgetting_leaves_nothing(api, mixed, state_folder):
    def is_kept():
        return any(b"yes\n" in path.read_bytes() for path in state_folder.iterdir())

    api.start(folder=state_folder)
    api.upload(mixed.to_csv(index=False))
    api.act("start_afresh")
    assert api.start(folder=state_folder)["doc"]["source"]["name"] == "spirals"
    assert api.act("undo")["source"]["name"] == "rows.csv" and is_kept()
    api.act("forget")
    assert not is_kept()
    state = api.start(folder=state_folder)
    assert (state["greeting"], state["can_undo"], state["untouched"]) == ("", False, True)


def test_each_file_has_its_own_work_and_a_changed_file_loses_only_the_run(api, mixed, state_folder):
    one, other = (state_folder.with_name(name) for name in ("one.csv", "other.csv"))
    for path in one, other:
        mixed.to_csv(path, index=False)
    api.open(mixed, state_folder, str(one))
    api.draw(LINE), api.step()
    assert api.open(mixed, state_folder, str(other))["shapes"] == []
    assert api.open(mixed, state_folder, str(one))["shapes"] and api.frame()["run"]["step"] == 1
    assert api.open(mixed[:300], state_folder, str(one))["shapes"]
    assert api.frame()["run"]["step"] == 0 and "has changed" in api.state["greeting"]
    assert api.open(mixed.drop(columns="x1"), state_folder, str(one))["shapes"] == []
    assert "does not fit" in api.state["greeting"]
    assert api.open(mixed, state_folder, str(one))["shapes"] and api.frame()["run"]["step"] == 1


def test_a_run_that_could_not_start_is_not_taken_for_a_change_of_the_data(api, state_folder):
    api.start(folder=state_folder)
    api.set({"values": {"hidden": "100,100", "restarts": "10"}}, shapes=[LINE | {"label": "1"}])
    assert api.step()["run"]["problem"]
    assert api.start(folder=state_folder)["greeting"].endswith("Restarts. No model is trained.")


def test_two_studios_at_once_do_not_overwrite_each_other(api, state_folder):
    api.start(folder=state_folder)
    api.act("add_layer")
    other = Workspace(folder=state_folder)
    other.answer("act", {"page": "", "number": 0, "action": {"name": "remove_layer"}})
    other.close()
    state = api.start(folder=state_folder)  # The work that was changed last comes first.
    assert state["has_other_work"] and len(state["doc"]["classifier"]["layers"]) == 1
    assert [len(api.act("resume_other")["classifier"]["layers"]) for _ in range(3)] == [3, 1, 3]
    assert len(api.start(folder=state_folder)["doc"]["classifier"]["layers"]) == 3


@pytest.mark.parametrize("damage", ["file", "document"])
def test_work_that_cannot_be_read_is_set_aside(api, state_folder, damage):
    (archive,) = Archive.free(state_folder, "samples")
    archive.write({"index-": b'{"version": 99}'})
    archive.close()
    if damage == "file":
        archive.path.write_text("no database" * 100)
    assert "could not be read" in api.start(folder=state_folder)["greeting"]
    assert archive.path.with_suffix(".unreadable").exists()
    api.act("add_layer")
    assert api.start(folder=state_folder)["can_undo"]


def test_the_page_is_told_if_the_work_cannot_be_saved(api, state_folder, monkeypatch):
    def full(*_):
        raise sqlite3.OperationalError("database or disk is full")

    state_folder.touch()
    assert "cannot be saved" in api.start(folder=state_folder)["unsaved"]
    api.start(folder=state_folder.with_name("other"))
    monkeypatch.setattr(Archive, "write", full)
    answer = api.attempt("add_layer")
    assert "disk is full" in answer["unsaved"] and answer["can_undo"]


def resume_fixture(api, state_folder, version):
    """Open saved work, check its steps of undo and of training, and return what else to expect."""
    shutil.copytree(FIXTURES / f"studio-{version}", state_folder)
    expected = json.loads((state_folder / "expected.json").read_text())
    for _ in range(2):  # The second time, it has been saved in the present version.
        api.start(folder=state_folder)
        history = api.workspace.history
        assert (len(history.past), len(history.future)) == (expected["undo"], expected["redo"])
        assert api.workspace.run.snapshot.step == expected["step"]
    return expected


def test_work_of_version_1_opens_whole(api, state_folder):
    expected = resume_fixture(api, state_folder, 1)
    assert api.classifier.predict_proba(api.scene.split.X)[:, 1] == pytest.approx(expected["p_b"])
    assert api.table("shape-counts.csv")["rows"].tolist() == expected["shape_counts"]
    (batch,) = api.scene.document.batches
    assert (batch.follows, batch.adapted, list(batch.corrections)) == (True, True, ["s2"])


def test_work_of_version_2_opens_whole(api, state_folder):
    expected = resume_fixture(api, state_folder, 2)
    assert api.scene.document == Document(**expected["document"])
    probabilities = api.classifier.predict_proba(api.scene.split.X[:10])
    assert probabilities[:, 0] == pytest.approx(expected["p"])
