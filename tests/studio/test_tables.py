"""Tables with gaps, text columns, copies of rows, and rows in time order."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.path import Path

from demarcate.prediction.importance import ColumnEffects

AXES = ["x1", "x2"]
MIXTURE = {"model": "mixture", "stages": [{"name": "em"}]}
ELLIPSE = {"kind": "ellipse", "label": "yes", "features": AXES, "center": [1, 0], "radii": [1, 3]}


def drafted(*shapes):
    return {"name": "add_shapes", "shapes": [x | {"id": str(i)} for i, x in enumerate(shapes)]}


def copies():
    """300 rows whose labels are noise, each four times."""
    rng = np.random.default_rng(0)
    rows = pd.DataFrame(rng.normal(size=(300, 6))).add_prefix("c")
    rows["label"] = rng.choice(["a", "b"], 300)
    return rows.loc[rng.permutation(np.repeat(range(300), 4))]


def runs():
    """40 runs of 100 alike rows. A run's label is noise."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(40, 6)).repeat(100, axis=0) + rng.normal(0, 0.05, (4000, 6))
    return pd.DataFrame(X).add_prefix("c").assign(label=rng.choice(["a", "b"], 40).repeat(100))


@pytest.mark.parametrize(("make", "grouping"), [(copies, "copies"), (runs, "stretches")])
def test_the_held_out_error_on_noise_does_not_flatter(api, make, grouping):
    state = api.upload(make().to_csv(index=False))
    api.set({"values": {"l2": "1e-5"}})
    scores = api.train(120)["scores"]
    assert scores["training"] < 0.02 and scores["held_out"] > 0.25
    assert state["table"]["grouping"] == grouping


@pytest.mark.parametrize("make", [copies, runs])
def test_painting_moves_no_group_even_if_another_class_becomes_the_rarest(api, make):
    rows = make()
    api.upload(rows.to_csv(index=False))
    before, counts = api.points(), rows.label.value_counts()
    painted = int(counts.max() - counts.min()) + 100
    api.paint(places=[[0, 0]] * painted, label=counts.idxmin())
    after = api.points()
    np.testing.assert_array_equal(after[: len(rows)], before)
    assert after[len(rows) :, 3].mean() == pytest.approx(2.25, abs=0.02)


def test_it_trains_on_every_row_and_column_and_plots_those_that_it_can(api, mixed):
    api.open(mixed)
    state = api.set(shown=AXES)
    assert (state["table"]["rows"], [name for name, _ in state["axes"]]) == (400, [*AXES, "x3"])
    assert state["undrawn"] == "Not drawn: 10 rows with a gap in x1."
    assert "colour\xa0=\xa0red" in api.frame()["slice"]
    np.testing.assert_array_equal(api.points()[:, :2], mixed[AXES].dropna())
    scores = api.train(50)["scores"]
    assert scores["held_out"] < 0.15 and np.sum(scores["confusion"]) == pytest.approx(100, abs=2)
    assert api.classifier.categories_ == {"colour": ["blue", "green", "red"]}
    assert len(api.act("pin")["pins"]) == len(api.ask("cards")) == 1
    assert "columns of numbers" in api.attempt("show_axis", side=1, axis="colour")["refusal"]
    assert api.set(all_columns=False)["table"]["rows"] == 400
    assert len(api.points()) == 390  # A gap in a column that is not used drops no row.


def test_regions_hold_a_category_by_name_when_the_model_has_other_codes(api, mixed):
    api.open(mixed)
    held_out = api.scene.split.held_out[:2]
    mixed["colour"] = mixed.colour.cat.add_categories("amber")
    mixed.loc[held_out, "colour"] = "amber"
    api.open(mixed)
    api.set(shown=AXES)
    regions = api.train(50)["regions"]
    assert "amber" not in api.classifier.categories_["colour"]
    box = np.array(regions["box"])
    spots = ([[-0.7, 0], [0.7, 0]] - box[:, 0]) / np.diff(box).ravel() * regions["span"]
    (yes,) = (area["rings"] for area in regions["areas"] if area["code"] == 1)
    around = sum(Path(np.reshape(ring, (-1, 2))).contains_points(spots) for ring in yes)
    assert (around % 2).tolist() == [0, 1]


def test_the_view_ignores_implausible_values_and_a_copy_of_the_label(api, mixed):
    mixed.loc[2:4, "x2"] = -999
    api.open(mixed.assign(code=1.0 * (mixed.label == "no")))
    assert "code" not in api.scene.document.shown
    state = api.set(shown=AXES)
    assert state["home"][1][0] > -5
    assert "3 rows with an implausible value in x2" in state["undrawn"]


def test_a_painted_row_is_typical_in_the_other_columns(api, mixed):
    api.open(mixed)
    api.set(shown=AXES)
    api.paint(places=[[1, 2]], label="yes")
    X = api.scene.split.X
    assert X.iloc[-1].tolist() == [1, "red", 2, mixed.x3.median()]
    assert X.dtypes.equals(mixed.dtypes[:-1])


def test_painting_does_not_hide_that_a_column_restates_the_label(api, mixed):
    api.open(mixed.assign(code=1.0 * (mixed.label == "no"), file=mixed.label.astype("category")))
    for label in "yes", "no":
        api.paint(places=[[0, 0]] * 50, label=label)
    assert '"code" (restates the label), "file" (' in api.frame()["run"]["notes"][0]


@pytest.mark.parametrize("otherwise", ["no", ""])
@pytest.mark.parametrize("classifier", [{}, MIXTURE])
def test_a_drawing_starts_either_model(api, mixed, classifier, otherwise):
    api.open(mixed)
    shapes = [ELLIPSE, ELLIPSE | {"label": "no", "center": [-1, 0]}]
    api.set(classifier, shown=AXES, otherwise=otherwise)
    draft = api.frame(draft=drafted(*shapes))
    api.set(shapes=shapes, drawn=True)
    assert draft["scores"] == api.frame()["scores"]
    assert api.train(3)["run"]["problem"] == ""
    assert not otherwise or api.download("figure.png").startswith(b"\x89PNG")


def test_a_draft_measures_no_importances(api, monkeypatch):
    api.set(MIXTURE)
    monkeypatch.setattr(ColumnEffects, "measure", pytest.fail)
    assert api.frame(draft=drafted(ELLIPSE | {"label": "1"}))["gaussians"]


def test_a_mixture_that_leaves_an_axis_out_has_no_ellipses(api, mixed):
    api.open(mixed)
    api.set(MIXTURE | {"values": {"relevance": "true"}}, shown=AXES)
    assert api.train(3)["gaussians"] == []
    assert api.download("figure.png").startswith(b"\x89PNG")


def test_a_shape_without_rows_still_has_a_figure(api, mixed):
    api.open(mixed)
    (shape,) = api.set(shown=AXES, shapes=[ELLIPSE | {"center": [50, 0]}])["shapes"]
    api.act("show_inside", id=shape["id"])
    assert api.download("figure.svg").startswith(b"<?xml")


def test_predictions_answer_every_row(api, mixed):
    api.open(mixed)
    api.train(3)
    rows = api.table("predictions.csv")
    expected = api.classifier.predict_proba(mixed)
    np.testing.assert_allclose(rows[["p_no", "p_yes"]], expected)
    assert rows.colour.isna().equals(mixed.colour.isna())


def test_subjects_are_held_out_whole_until_their_column_is_asked_for(api):
    rng, subject = np.random.default_rng(0), np.arange(300) % 30
    rows = pd.DataFrame(rng.normal(size=(300, 2)) + rng.normal(size=(30, 2))[subject], columns=AXES)
    rows = rows.assign(host=[f"h{n}" for n in subject], label=subject % 2)
    table = api.upload(rows.to_csv(index=False))["table"]
    assert (table["grouping"], table["left_out"]) == ("groups", ["host"])
    assert set(subject[api.scene.split.held_out]).isdisjoint(subject[api.scene.split.training])
    table = api.act("use_column", column="host")["table"]
    assert (table["grouping"], table["left_out"]) == ("rows", [])
    assert api.train(30)["scores"]["held_out"] == 0


def test_one_click_brings_back_a_column_that_was_taken_for_a_counter(api):
    rows = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 2)), columns=AXES)
    rows = rows.assign(dose=np.arange(200), label=np.arange(200) // 50 % 2)
    assert api.upload(rows.to_csv(index=False))["table"]["left_out"] == ["dose"]
    assert api.act("use_column", column="dose")["table"]["left_out"] == []
    api.train(30)
    assert api.scene.features == (*AXES, "dose")


def test_a_sheet_can_be_chosen(api, tmp_path):
    with pd.ExcelWriter(tmp_path / "book.xlsx") as book:
        copies()[:60].to_excel(book, sheet_name="May", index=False)
        copies()[:40].to_excel(book, sheet_name="June", index=False)
    table = api.upload((tmp_path / "book.xlsx").read_bytes(), "book.xlsx")["table"]
    assert (table["rows"], table["sheets"]) == (60, ["May", "June"])
    table = api.act("read_again", reading={"sheet": "June"})["table"]
    assert (table["rows"], table["sheets"]) == (40, ["June", "May"])
