import json
import re
from threading import Event

import numpy as np
import pandas as pd
import pytest
from matplotlib.path import Path

from demarcate import NetworkClassifier, Sketch, plots, starts, trainers
from demarcate.settings.configurable import declared_settings
from demarcate.studio.editing.files import Given
from demarcate.studio.editing.lessons import LESSONS
from demarcate.studio.editing.settings import MODELS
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
    assert [get()["run"]["step"] for get in (api.frame, api.step) * 2] == [0, 1, 1, 2]
    frame, split = api.train(), api.scene.split
    whole = NetworkClassifier(trainer=trainers.Adam(steps=30), random_state=0)
    whole.fit(*split.training_rows())
    np.testing.assert_array_equal(api.classifier.parameters_, whole.parameters_)
    unseen = split.X.iloc[split.held_out], split.y.iloc[split.held_out].astype(int)
    assert frame["scores"]["held_out"] == pytest.approx(1 - whole.score(*unseen))
    assert np.sum(frame["scores"]["confusion"], axis=1).tolist() == [50, 50]
    api.act("reset")
    assert api.frame()["run"]["step"] == 0


@pytest.mark.parametrize("name", trainers.available())
def test_every_trainer_is_offered_and_runs(api, name):
    assert name in api.ask("catalog")["trainers"]
    api.set({"model": "mixture", "values": {"components": "2"}, "stages": [stage(name, steps=2)]})
    frame = api.train()
    assert (frame["run"]["step"], frame["run"]["problem"]) == (2, "")
    assert sum(gaussian["share"] for gaussian in frame["gaussians"]) == pytest.approx(1)
    assert ("temperature" in frame["run"]["curves"][-1]) == (name == "annealing")


@pytest.mark.parametrize("model", ["network", "mixture"])
def test_the_catalog_lists_the_declared_settings_and_accepts_their_defaults(api, model):
    catalog = api.ask("catalog")
    listed = catalog["models"][model]["settings"]
    declared = {
        name for name, s in declared_settings(MODELS[model]).items() if s.option is not None
    }
    assert {s["name"] for s in listed} == declared - {
        "n_jobs",
        "compensate",
        "cofactor",
        "other_columns",
    }
    assert catalog["starts"].keys() == starts.available().keys()
    before = api.set({"model": model}) and api.repeat()
    api.set({"values": {s["name"]: s["default"] for s in listed if s["default"]}})
    assert api.repeat() == before


def test_a_mixture_with_arcsinh_has_regions_and_a_figure_but_no_ellipses(api):
    X = np.random.default_rng(0).lognormal(0, 3, (300, 2))
    api.upload(pd.DataFrame(X, columns=AXES).assign(label=X[:, 0] > 1).to_csv(index=False))
    api.set({"model": "mixture", "values": {"arcsinh": "true"}, "stages": [stage("em")]})
    frame = api.train()
    assert (frame["gaussians"], frame["run"]["problem"]) == ([], "")
    assert frame["regions"]["areas"] and frame["scores"]["held_out"] < 0.2
    assert api.download("figure.png").startswith(b"\x89PNG")


@pytest.mark.parametrize("unit", [1, 1e-5])
def test_regions_of_twelve_classes_agree_with_the_model(api, unit):
    rng = np.random.default_rng(0)
    labels = np.repeat(np.arange(12), 20)
    X = unit * (np.column_stack(np.divmod(labels, 4)) + rng.normal(0, 0.1, (240, 2)))
    api.upload(pd.DataFrame(X, columns=AXES).assign(label=labels).to_csv(index=False))
    home = np.array(api.set({"model": "mixture", "stages": [stage("em")]})["home"])
    regions, places = api.train()["regions"], rng.uniform(*home.T, (2000, 2))
    assert np.mean(painted_codes(regions, places) == api.classifier.predict_index(places)) > 0.99


def test_a_draft_shows_the_drawing_and_changes_nothing(api):
    before = api.state
    frame = api.frame(draft={"name": "add_shapes", "shapes": [TRIANGLE | {"id": "new"}]})
    sketch = Sketch.from_dict({"version": 1, "shapes": [TRIANGLE], "otherwise": "0"})
    X, y = api.scene.split.training_rows()
    drawn = sketch.predict(X).astype(int)
    assert frame["scores"]["training"] == pytest.approx(np.mean(drawn != y))
    assert np.mean(painted_codes(frame["regions"], X.to_numpy()) == drawn) > 0.97
    crossed = {"name": "add_shapes", "shapes": [BOW_TIE | {"id": "new"}]}
    assert "crosses" in api.ask("frame", box=before["doc"]["home"], draft=crossed)["invalid"]
    assert api.state == before


def test_a_refused_change_keeps_the_document_and_the_run(api):
    api.step()

    def typed(setting, text, of="model"):
        return api.attempt("set_value", setting=setting, text=text, of=of)

    refusals = {
        "crosses": api.attempt("add_shapes", shapes=[BOW_TIE | {"id": "a"}]),
        "no such label": api.attempt("add_shapes", shapes=[TRIANGLE | {"id": "a", "label": "7"}]),
        "no longer there": api.attempt("move_shapes", shapes=[TRIANGLE | {"id": "a"}]),
        "Steps must be": typed("steps", "-1", of="first"),
        "Weight decay must be": typed("l2", "plenty"),
        "Seed must be a whole number.": typed("seed", "0.5"),
        "no setting 'n_jobs'": typed("n_jobs", "2"),
        "cannot train this model": typed("loss", "error_rate", of="first"),
        "on that loss": api.attempt("choose_trainer", id="first", trainer="em"),
        "Unknown name": api.attempt("choose_start", start="lucky"),
        "notes.txt": api.attempt("open_file", "Dear diary", file="notes.txt"),
        "two columns": api.attempt("open_file", "x,label\n0.5,a\n1.5,b\n2.5,a\n", file="a.csv"),
        "a.json: This is not a sketch": api.attempt("open_sketch", "null", file="a.json"),
    }
    for words, answer in refusals.items():
        assert words in answer["refusal"]
    assert api.frame()["run"]["step"] == 1
    assert not api.state["can_undo"]


def test_an_action_that_is_sent_twice_is_applied_once(api):
    for _ in range(2):
        answer = api.ask("act", page="one", number=0, action={"name": "add_layer"})
    assert answer["doc"]["classifier"]["layers"] == ["32"] * 3


def test_one_undo_brings_back_what_a_lesson_replaced_with_its_run(api):
    api.paint([[0, 0]], "1")
    api.draw(TRIANGLE)
    api.step()
    mine, model = api.scene.document, api.download("model.json")
    for run in 0, 1:
        api.act("start_lesson", lesson=2, run=run, group="lesson")
        api.act("pin", lesson_title="A run", group="lesson")
    api.act("undo")
    assert (api.scene.document, api.download("model.json")) == (mine, model)
    assert api.act("redo")["source"]["name"] == "hard2d"


def test_undo_brings_back_a_run_that_then_ends_as_if_it_had_never_been_away(api):
    api.set({"stages": [stage("adam", steps=20)]})
    whole = api.train() and api.download("model.json")
    api.act("reset")
    assert api.act("undo") and api.frame()["run"]["step"] == 20
    assert api.act("redo") and api.frame()["run"]["step"] == 0
    api.step(), api.step()
    api.act("pin")
    api.step()
    api.act("undo")  # of the pin alone
    api.act("add_layer")
    api.act("undo")
    assert api.step()["run"]["step"] == 4
    assert api.train() and api.download("model.json") == whole


def test_a_lessons_settings_do_not_reach_later_work(api):
    api.act("start_lesson", lesson=2, run=1)
    assert "components" not in api.act("choose_start", start="k-means")["classifier"]["values"]
    assert api.step()["run"]["problem"] == ""
    assert api.act("open_sample", sample="iris")["classifier"]["values"] == {"hidden": "32,32"}


def test_lessons_have_room_when_twelve_runs_are_pinned(api):
    api.set({"values": {"hidden": "2"}})
    for _ in range(12):
        api.act("pin")
    assert "limit of 12" in api.attempt("pin")["refusal"]
    for _ in range(2):
        api.act("start_lesson", lesson=0, run=0)
        assert len(api.act("pin", lesson_title="Descent")["pins"]) == 13


def test_only_trainers_and_losses_that_work_are_offered(api):
    for model in "network", "mixture":
        for name, trainer in api.ask("catalog")["trainers"].items():
            for loss in trainer["losses"][model]:
                stages = [stage(name, steps=1, loss=loss)]
                api.set(
                    {"model": model, "values": {"hidden": "2", "components": "1"}, "stages": stages}
                )
                assert api.step()["run"]["problem"] == "", (model, name, loss)
    losses = {name: x["losses"]["network"] for name, x in api.ask("catalog")["trainers"].items()}
    assert (losses["em"], losses["adam"]) == ([], ["cross_entropy", "squared", "mce"])


@pytest.mark.parametrize("trainer", ["adam", "gradient-descent"])
@pytest.mark.parametrize("rate", [30, 1e3, 1e12])
def test_gaussians_that_diverge_break_neither_the_frames_nor_the_pins(api, trainer, rate):
    api.set({"model": "mixture", "stages": [stage(trainer, learning_rate=rate, steps=4)]})
    for _ in range(5):
        problem = api.step()["run"]["problem"]
        assert ("refusal" in api.attempt("pin")) == bool(problem)
    assert not re.search("_|LBFGS", problem) and (rate < 1e12 or "diverged" in problem)
    assert len(api.ask("cards")) == len(api.state["doc"]["pins"])


def test_a_step_that_takes_for_ever_keeps_no_request_waiting(api, monkeypatch):
    begun, released, run = Event(), Event(), trainers.LBFGS.run

    def slow(*arguments):
        begun.set()
        assert released.wait(60)
        return run(*arguments)

    start = api.download("model.json")
    monkeypatch.setattr(trainers.LBFGS, "run", slow)
    api.act("play")
    while not begun.is_set():
        assert api.frame()["run"]["step"] == 0
    assert not api.attempt("pause")["playing"]
    released.set()
    api.workspace.run.wait(60)
    assert api.frame()["run"]["step"] == 0 and api.download("model.json") == start
    assert api.step()["run"]["step"] == 1


def test_a_drawn_class_without_rows_is_explained_in_the_pages_words(api):
    api.act("add_class", label="new")
    api.draw(TRIANGLE | {"label": "new"})
    api.act("set_option", option="otherwise", value="0")
    assert 'Missing: "new". Present: "0", "1". Label some rows' in api.step()["run"]["problem"]
    api.act("start_afresh"), api.act("add_class", label="new")
    api.draw(TRIANGLE | {"label": "new", "points": [[50, 0], [51, 0], [50, 1]]})
    run = api.step()["run"]
    assert not run["problem"] and run["notes"][0].endswith("give that class a number.")


def test_a_download_is_refused_if_the_page_shows_something_else(api):
    shown = api.state["version"]
    api.step()
    assert "another tab" in api.ask("download", name="model.json", version=shown)["refusal"]


def test_painting_moves_no_row_into_or_out_of_the_held_out_part(api):
    before = api.points()
    api.act("add_class", label="new")
    api.paint(places=[[i, 20] for i in range(8)], label="new")
    after = api.points()
    np.testing.assert_array_equal(after[:400], before)
    assert after[400:, :3].tolist() == [[i, 20, 2] for i in range(8)]
    assert 1 <= np.sum(after[400:, 3] == 3) <= 3 and after[400:, 3].min() == 2
    assert len(api.train(60)["regions"]["areas"]) == 3


def test_other_axes_keep_the_run_unless_it_learns_from_them_alone(api):
    api.act("open_sample", sample="iris")
    api.step()
    api.set(shown=["sepal_width", "sepal_length"])
    assert "petal_length\xa0=\xa04.35" in api.frame()["slice"]
    assert api.frame()["run"]["step"] == 1
    api.set(all_columns=False)
    assert api.frame()["slice"] == ""
    assert api.frame()["run"]["step"] == 0
    assert api.classifier.features_ == ["sepal_length", "sepal_width"]


def test_a_doubtful_label_is_left_to_the_user(api, tmp_path):
    text = "sex,site,x,y\n" + "".join(
        f"{'mf'[i % 2]},{'abc'[i % 3]},{i * 7 % 30}.5,0.{i}\n" for i in range(30)
    )
    table = api.upload(text)["table"]
    assert (table["label"], table["columns"]) == (None, ["sex", "site", "x", "y"])
    assert api.act("read_again", reading={"label": "site"})["classes"] == ["a", "b", "c"]

    (path := tmp_path / "rows.csv").write_text(text.replace(",", ";").replace(".", ","))
    options = {"label": "site", "decimal": "comma"}
    api.start(Given(read_dataset(path, **options), str(path), options))
    assert api.act("read_again", reading={"label": "sex"})["classes"] == ["f", "m"]


def test_the_label_of_a_file_without_a_header_can_be_changed(api):
    doc = api.upload("".join(f"{i % 2},{i * 7 % 30}.5,0.{i},{'abc'[i % 3]}\n" for i in range(30)))
    for column, classes in ("column 1", ["0", "1"]), ("column 4", ["a", "b", "c"]):
        assert column in doc["table"]["columns"]
        doc = api.act("read_again", reading={"label": column})
        assert (doc["table"]["label"], doc["classes"]) == (column, classes)


@pytest.mark.parametrize(
    ("text", "reading"),
    [
        ("x;y;label\n1,234;5,678;a\n2,345;1,111;b\n3,456;2,222;a\n", {"decimal": "comma"}),
        ("400,500,600,700\n" + "0.5,0.1,0.7,0.6\n0.2,0.4,0.3,0.9\n" * 20, {"header": True}),
        ("x,y,label\n" + "0.5,0.1,EU\n0.2,0.4,NA\n0.3,0.9,AS\n" * 2, {"na_label": "class"}),
    ],
)
def test_a_doubt_about_a_file_is_a_choice_and_names_no_flag(api, text, reading):
    answer = api.attempt("open_file", text, file="rows.csv")
    assert answer["choices"] == list(reading) and "--" not in answer["refusal"]
    assert api.act("open_file", text, file="rows.csv", reading=reading)["table"]["rows"] >= 3


def test_another_encoding_can_be_chosen(api):
    doc = api.upload(("x,y,label\n" + "0.5,0.1,żółć\n0.2,0.4,b\n" * 3).encode("cp1250"))
    assert "--" not in "".join(doc["table"]["notes"])
    assert "żółć" in api.act("read_again", reading={"encoding": "cp1250"})["classes"]


def test_classes_are_renamed_joined_and_removed(api):
    api.act("open_sample", sample="iris")
    first, second, third = api.paint([[1, 1]], "setosa")["classes"]
    api.draw(TRIANGLE | {"label": first, "features": api.scene.document.shown})
    doc = api.act("rename_class", label=first, to="small")
    assert (doc["classes"], doc["shapes"][0]["label"]) == (["small", second, third], "small")
    assert api.act("rename_class", label=third, to=second)["classes"] == ["small", second]
    rows = pd.concat([api.table("training.csv"), api.table("held-out.csv")])
    assert rows.species.value_counts().to_dict() == {second: 100, "small": 51}
    doc = api.act("rename_class", label="small", to=None)
    assert (doc["classes"], doc["shapes"][0]["label"], doc["table"]["rows"]) == (
        [second],
        None,
        150,
    )
    assert np.sum(api.points()[:, 2] < 0) == 50


@pytest.mark.parametrize("model", ["network", "mixture"])
def test_the_figure_has_the_pages_colours(api, monkeypatch, model):
    api.act("choose_model", model=model)
    api.act("rename_class", label="0", to="z")
    for label in "unused", "a":
        api.act("add_class", label=label)
    doc, figures = api.paint([[0, 20 + i] for i in range(8)], "a"), []
    monkeypatch.setattr(plots, "save_figure", lambda x, path: (figures.append(x), path.touch()))
    api.download("figure.png")
    legend = figures[0].axes[0].get_legend() or figures[0].legends[0]
    shown = {
        x.get_text(): mark for x, mark in zip(legend.texts, legend.legend_handles, strict=True)
    }
    assert [shown[label].get_color() for label in doc["classes"]] == doc["colors"]


def test_large_data_is_scored_on_a_sample_only_while_it_moves(api):
    X = np.random.default_rng(0).normal(size=(30_000, 2))
    api.upload(pd.DataFrame(X, columns=AXES).assign(label=X[:, 0] > 0).to_csv(index=False))
    api.act("play")
    moving = api.frame()["scores"]
    api.act("pause")
    still = api.frame()["scores"]
    assert (moving["sampled"], still["sampled"]) == (True, False)
    assert np.sum(still["confusion"]) == pytest.approx(7500, abs=3)


def test_a_pin_keeps_its_moment_describes_it_and_gives_it_back(api):
    stages = [stage("adam", learning_rate=0.1), stage("lbfgs") | {"id": "second"}]
    api.set({"seed": 7, "stages": stages, "values": {"l2": "0.5", "components": "3"}})
    scores, model = api.step()["scores"], api.download("model.json")
    first, second = (pin["id"] for pin in api.act("pin") and api.act("pin")["pins"])
    api.act("open_sample", sample="wine")
    card = api.ask("cards")[first]
    assert (card["scores"], card["heading"]) == (scores, "Network, Adam")
    assert card["details"].startswith(
        "1 step of Adam (Cross-entropy, learning rate 0.1), unfinished. "
        "Start: random; seed 7; weight decay 0.5. On spirals, 25% held out. 2-32-32-1"
    )
    assert api.act("open_pin", id=first)["source"]["name"] == "spirals"
    assert api.download("model.json") == model
    for _ in range(2):
        assert [pin["id"] for pin in api.act("remove_pin", id=first)["pins"]] == [second]
    assert len(api.act("undo")["pins"]) == 2


def test_candidates_arrive_one_by_one_and_the_columns_are_ranked(api, mixed):
    api.open(mixed)
    api.act("choose_model", model="auto")
    api.act("set_value", setting="effort", text="quick")
    assert "regions" not in api.frame()
    assert [len(api.step()["run"]["candidates"]) for _ in range(2)] == [1, 2]
    assert api.download("model.json") and api.frame()["regions"]
    frame = api.train()
    assert sum(candidate["share"] for candidate in frame["run"]["candidates"]) == pytest.approx(1)
    assert {name for name, _ in frame["importances"][:2]} == {"x1", "colour"}


def test_downloads_describe_the_run(api):
    api.act("open_sample", sample="iris")
    frame = api.train(5)
    rows, unseen = api.table("predictions.csv"), api.table("held-out.csv")
    assert len(rows) == 150
    assert np.mean(unseen.prediction != unseen.species) == pytest.approx(
        frame["scores"]["held_out"]
    )
    assert api.download("figure.png").startswith(b"\x89PNG")


def test_a_sketch_file_comes_back_as_it_went_in(api):
    content = {"version": 1, "otherwise": "0", "shapes": [TRIANGLE | {"locked": True}]}
    assert api.act("open_sketch", json.dumps(content), file="sketch.json")["drawn"]
    assert json.loads(api.download("sketch.json")) == content


def test_the_lessons_show_what_they_claim(api):
    def errors(number):
        for act in range(len(LESSONS[number].runs)):
            api.act("start_lesson", lesson=number, run=act)
            yield api.train()["scores"]["held_out"]

    descent, adam = errors(0)
    assert descent > 0.25 and adam < 0.03
    random, drawn = errors(1)
    assert random > 2 * drawn
    placed, after_em, after_mce = errors(2)
    assert after_em > 1.5 * placed and after_mce < placed
