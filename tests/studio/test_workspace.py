import io

import numpy as np
import pandas as pd
import pytest
from matplotlib.path import Path

from demarcate import NetworkClassifier, Sketch, starts, trainers
from demarcate.studio.lessons import LESSONS
from demarcate.studio.settings import MODELS
from demarcate.studio.table import StudioTable
from demarcate.tables import read_dataset

AXES = ["x1", "x2"]
TRIANGLE = {
    "kind": "polygon",
    "label": "1",
    "features": AXES,
    "points": [[-9, -9], [9, -9], [0, 9]],
}
BOW_TIE = TRIANGLE | {"points": [[0, 0], [1, 1], [1, 0], [0, 1]]}


def stage(trainer, **values):
    return {"name": trainer, "values": {name: str(value) for name, value in values.items()}}


def painted_codes(regions, places):
    """Return the class that the page would paint at each place, by the even-odd rule."""
    box = np.array(regions["box"])
    spots = (places - box[:, 0]) / np.diff(box).ravel() * regions["span"]
    codes = np.full(len(places), -1)
    for area in regions["areas"]:
        around = sum(Path(np.reshape(r, (-1, 2))).contains_points(spots) for r in area["rings"])
        codes[around % 2 == 1] = area["code"]
    return codes


def test_stepping_and_pausing_give_the_librarys_own_fit(api):
    api.set({"stages": [stage("adam", steps=30)]})
    assert [api.frame(steps=n)["run"]["step"] for n in (0, 1, 0, 1)] == [0, 1, 1, 2]
    frame, split = api.train(), api.workspace.document.split
    whole = NetworkClassifier(trainer=trainers.Adam(steps=30), random_state=0)
    whole.fit(*split.training_rows())
    np.testing.assert_array_equal(api.workspace.run.classifier().parameters_, whole.parameters_)
    unseen = split.X.iloc[split.held_out], split.y.iloc[split.held_out].astype(int)
    assert frame["scores"]["held_out"] == pytest.approx(1 - whole.score(*unseen))
    assert np.sum(frame["scores"]["confusion"], axis=1).tolist() == [50, 50]
    api.post("reset")
    assert api.frame()["run"]["step"] == 0


@pytest.mark.parametrize("name", trainers.available())
def test_every_trainer_is_offered_and_runs(api, name):
    assert name in api.get("catalog").json()["trainers"]
    api.set({"model": "mixture", "values": {"components": "2"}, "stages": [stage(name, steps=2)]})
    frame = api.train()
    assert (frame["run"]["step"], frame["run"]["problem"]) == (2, "")
    assert sum(gaussian["share"] for gaussian in frame["gaussians"]) == pytest.approx(1)
    assert ("temperature" in frame["curves"][-1]) == (name == "annealing")


@pytest.mark.parametrize("model", ["network", "mixture"])
def test_the_catalog_lists_the_declared_settings_and_accepts_their_defaults(api, model):
    catalog = api.get("catalog").json()
    listed = catalog["models"][model]["settings"]
    declared = {name for name, s in MODELS[model].settings().items() if s.option is not None}
    assert {s["name"] for s in listed} == declared - {
        "n_jobs",
        "compensate",
        "cofactor",
        "other_columns",
    }
    assert catalog["starts"].keys() == starts.available().keys()
    before = api.set({"model": model}) and api.get("repeat").json()
    api.set({"values": {s["name"]: s["default"] for s in listed if s["default"]}})
    assert api.get("repeat").json() == before


def test_a_mixture_with_arcsinh_has_regions_and_a_figure_but_no_ellipses(api):
    X = np.random.default_rng(0).lognormal(0, 3, (300, 2))
    api.upload(pd.DataFrame(X, columns=AXES).assign(label=X[:, 0] > 1).to_csv(index=False))
    api.set({"model": "mixture", "values": {"arcsinh": "true"}, "stages": [stage("em")]})
    frame = api.train()
    assert (frame["gaussians"], frame["run"]["problem"]) == ([], "")
    assert frame["regions"]["areas"] and frame["scores"]["held_out"] < 0.2
    assert api.get("downloads/figure.png").content.startswith(b"\x89PNG")


@pytest.mark.parametrize("unit", [1, 1e-5])
def test_regions_of_twelve_classes_agree_with_the_model(api, unit):
    rng = np.random.default_rng(0)
    labels = np.repeat(np.arange(12), 20)
    X = unit * (np.column_stack(np.divmod(labels, 4)) + rng.normal(0, 0.1, (240, 2)))
    api.upload(pd.DataFrame(X, columns=AXES).assign(label=labels).to_csv(index=False))
    home = np.array(api.set({"model": "mixture", "stages": [stage("em")]})["home"])
    regions, places = api.train()["regions"], rng.uniform(*home.T, (2000, 2))
    assert np.mean(painted_codes(regions, places) == api.workspace.run.shown.predict(places)) > 0.99


def test_a_draft_shows_the_drawing_and_changes_nothing(api):
    before = api.get("state").json()
    frame = api.frame(draft=[TRIANGLE], still=False)
    sketch = Sketch.from_dict({"version": 1, "shapes": [TRIANGLE], "otherwise": "0"})
    X, y = api.workspace.document.split.training_rows()
    drawn = sketch.predict(X).astype(int)
    assert frame["scores"]["training"] == pytest.approx(np.mean(drawn != y))
    assert np.mean(painted_codes(frame["regions"], X.to_numpy()) == drawn) > 0.97
    assert "crosses" in api.frame(draft=[BOW_TIE])["invalid"]
    assert api.get("state").json() == before


def test_a_refused_change_keeps_the_document_and_the_run(api):
    api.frame(steps=1)
    refusals = {
        "crosses": api.attempt(shapes=[BOW_TIE]),
        "no such label": api.attempt(shapes=[TRIANGLE | {"label": "7"}]),
        "two different": api.attempt(axes=["x1", "x1"]),
        "learning_rate must be": api.attempt({"stages": [stage("adam", learning_rate=-1)]}),
        "l2 must be": api.attempt({"values": {"l2": "plenty"}}),
        "no setting 'n_jobs'": api.attempt({"values": {"n_jobs": "2"}}),
        "Unknown name": api.attempt({"starts": {"network": {"name": "lucky"}}}),
        "notes.txt": api.upload("Dear diary", "notes.txt"),
        "two columns": api.upload("x,label\n0.5,a\n1.5,b\n2.5,a\n"),
        "not a sketch": api.http.post("/api/sketch", json={"content": None}),
        "cannot show this sketch": api.http.post(
            "/api/sketch", json={"content": {"version": 2, "shapes": [TRIANGLE | {"name": "a"}]}}
        ),
    }
    for words, response in refusals.items():
        assert (response.status_code, words in response.text) == (400, True), response.text
    assert api.frame()["run"]["step"] == 1
    assert not api.get("state").json()["can_undo"]


def test_undo_brings_back_what_a_lesson_replaced(api):
    api.post("paint", places=[[0, 0]], label="1")
    mine = api.set(shapes=[TRIANGLE])
    api.post("lessons/2/0")
    back = api.post("undo")
    assert (back["settings"], back["table"]["rows"]) == (mine["settings"], 401)
    assert api.post("redo")["table"]["name"] == "hard2d"


def test_painting_moves_no_row_into_or_out_of_the_held_out_part(api):
    before = api.workspace.points()
    api.post("class", name="new")
    api.post("paint", places=[[i, 20] for i in range(8)], label="new")
    after = np.frombuffer(api.get("points").content).reshape(-1, 4)
    np.testing.assert_array_equal(after[:400], before)
    assert after[400:, :3].tolist() == [[i, 20, 2] for i in range(8)]
    assert 1 <= after[400:, 3].sum() <= 3
    assert len(api.train()["regions"]["areas"]) == 3


def test_other_axes_keep_the_run_unless_it_learns_from_them_alone(api):
    api.post("sample", name="iris")
    api.frame(steps=1)
    state = api.set(axes=["sepal_width", "sepal_length"])
    assert "petal_length\xa0=\xa04.35" in state["slice"]
    assert api.frame()["run"]["step"] == 1
    assert api.set(all_columns=False)["slice"] == ""
    assert api.frame()["run"]["step"] == 0
    assert api.workspace.run.classifier().features_ == ["sepal_length", "sepal_width"]


def test_a_doubtful_label_is_left_to_the_user(api, tmp_path):
    text = "sex,site,x,y\n" + "".join(
        f"{'mf'[i % 2]},{'abc'[i % 3]},{i * 7 % 30}.5,0.{i}\n" for i in range(30)
    )
    table = api.upload(text).json()["table"]
    assert (table["label"], sorted(table["columns"])) == (None, ["sex", "site", "x", "y"])
    assert api.post("label", name="site")["table"]["classes"] == ["a", "b", "c"]

    (path := tmp_path / "rows.csv").write_text(text)
    api.workspace.open(StudioTable.given(read_dataset(path, "site"), str(path)))
    assert api.post("label", name="sex")["table"]["classes"] == ["f", "m"]


def test_large_data_is_scored_on_a_sample_only_while_it_moves(api):
    X = np.random.default_rng(0).normal(size=(30_000, 2))
    api.upload(pd.DataFrame(X, columns=AXES).assign(label=X[:, 0] > 0).to_csv(index=False))
    moving, still = (api.frame(still=still)["scores"] for still in (False, True))
    assert (moving["sampled"], still["sampled"]) == (True, False)
    assert np.sum(still["confusion"]) == pytest.approx(7500, abs=3)


def test_a_pin_keeps_its_moment_and_gives_its_settings_back(api):
    home = api.set({"seed": 7})["home"]
    scores = api.frame(steps=1)["scores"]
    for _ in range(2):
        api.post("pins", view=home, title="replaced by its namesake")
    api.post("sample", name="wine")
    assert [pin["scores"] for pin in api.get("pins").json()] == [scores]
    assert api.post("pins/0/open")["table"]["name"] == "spirals"
    assert api.post("pins/0/remove")["pins"] == 0


def test_downloads_describe_the_run(api):
    api.post("sample", name="iris")
    frame = api.train()
    rows = pd.read_csv(io.BytesIO(api.get("downloads/predictions.csv").content))
    unseen = rows[rows.held_out]
    assert len(rows) == 150
    assert np.mean(unseen.prediction != unseen.species) == pytest.approx(
        frame["scores"]["held_out"]
    )
    assert api.get("downloads/figure.png").content.startswith(b"\x89PNG")


def test_a_sketch_file_comes_back_as_it_went_in(api):
    content = {"version": 1, "otherwise": "0", "shapes": [TRIANGLE | {"locked": True}]}
    assert api.post("sketch", content=content)["settings"]["drawn"]
    assert api.get("downloads/sketch.json").json() == content


def test_the_lessons_show_what_they_claim(api):
    def errors(number):
        for act in range(len(LESSONS[number].runs)):
            api.post(f"lessons/{number}/{act}")
            yield api.train()["scores"]["held_out"]

    descent, adam = errors(0)
    assert descent > 0.25 and adam < 0.03
    random, drawn = errors(1)
    assert random > 2 * drawn
    placed, after_em, after_mce = errors(2)
    assert after_em > 1.5 * placed and after_mce < placed
