"""The round trip of `ask`: a small file goes out, and comes back with labels."""

import csv
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from demarcate import MixtureClassifier, load
from demarcate.tables import read_dataset

FIT = "fit rows.csv --components 1 --no-holdout"


@pytest.fixture
def truth(tmp_path):
    """Write rows.csv with long identifiers, a date, empty lines and a row without values."""
    rng = np.random.default_rng(0)
    kinds = rng.integers(2, size=300)
    table = pd.DataFrame(rng.normal(size=(300, 2)) + 5 * kinds[:, None], columns=["u", "v"])
    table["site"] = rng.choice(["+ve", "north"], 300)
    table.loc[3, ["u", "v", "site"]] = np.nan
    table.insert(0, "id", 1237648720142401611 + np.arange(300) * 65537)
    table.insert(1, "day", pd.date_range("2024-01-01", periods=300).astype(str))
    (tmp_path / "rows.csv").write_text(table.to_csv(index=False).replace("\n", "\n\n", 2))
    return np.array(["low", "high"])[kinds]


def fill(name, truth, most=None):
    form = pd.read_csv(name, dtype=str)
    form.loc[: most and most - 1, "label"] = pd.Series(truth[form.row.astype(int) - 1])
    form.to_csv(name, index=False)
    return form


def labels_of(*forms, data="rows.csv"):
    found = read_dataset(data, label_file=list(forms))
    return {row: x for row, x in zip(found.positions, found.y, strict=True) if x is not None}


def test_two_rounds_and_a_fit(run, truth):
    assert "fit rows.csv --label-file todo.csv" in run("ask rows.csv --no-label -n 10").err
    first = fill("todo.csv", truth, 8)
    assert list(first) == ["row", "id", "day", "u", "v", "site", "guess", "why", "label"]
    assert (first.id.astype(int) == 1237648720142401611 + (first.row.astype(int) - 1) * 65537).all()
    run("ask rows.csv -n 6 --label-file todo.csv")
    second = fill("todo-2.csv", truth)
    assert set(second.guess) <= {"low", "high"}
    assert not set(second.row) & set(first.row[:8])
    found = labels_of("todo.csv", "todo-2.csv")
    assert len(found) == 14
    assert all(truth[row] == label for row, label in found.items())
    run(f"{FIT} --label-file todo.csv --label-file todo-2.csv")
    assert load("model.json").score(pd.read_csv("rows.csv"), truth) > 0.97


@pytest.mark.parametrize("name", ["back.csv", "back.xlsx"])
def test_a_spreadsheet_may_sort_round_and_rewrite(run, truth, name):
    run("ask rows.csv --no-label")
    form, expected = fill("todo.csv", truth), labels_of("todo.csv")
    form = form.sort_values("u").assign(
        id=form.id.astype(float).map("{:.5E}".format).astype(float),
        day=pd.to_datetime(form.day).dt.strftime("%d.%m.%y"),
        u=form.u.astype(float).round(3),
        v=form.v.astype(float),
        note="seen twice",
    )
    form.iloc[0, -2] = f" {form.iloc[0, -2].upper()}"
    form.columns = [x.title() for x in form.columns]
    if name.endswith("xlsx"):
        form.to_excel(name, index=False)
    else:
        Path(name).write_text("My labels\n\n" + form.to_csv(index=False, sep=";", decimal=","))
    assert labels_of(name) == expected


def test_decimal_commas_and_names_like_the_forms_own(run):
    lines = [f"{i % 7},{i:03};{i % 5},5;{'ab'[i % 2]}" for i in range(60)]
    Path("rows.csv").write_text("\n".join(["row;why;label", *lines]))
    run("ask rows.csv --no-label -n 4")
    form = fill("todo.csv", np.array(["x", "y"] * 30))
    assert list(form)[1:4] == ["row (input)", "why (input)", "label (input)"]
    assert len(labels_of("todo.csv")) == 4


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda table: table.sample(frac=1, random_state=0), "has another"),
        (lambda table: table[1:], "has another"),
        (lambda table: table.assign(v=table.v + 0.5), 'has another "v"'),
        (lambda table: table.assign(site=table.site[::-1].to_numpy()), 'has another "site"'),
        (lambda table: table[:20], "has 20 rows"),
        (lambda table: table.add_prefix("other "), "lacks most of the columns"),
        (lambda table: table.rename(columns={"u": "a", "v": "b"}), "lacks most of the columns"),
    ],
)
def test_labels_of_other_data_are_refused(run, truth, change, message):
    run("ask rows.csv --no-label")
    fill("todo.csv", truth)
    change(pd.read_csv("rows.csv")).to_csv("rows.csv", index=False)
    error = run(f"{FIT} --label-file todo.csv", code=1).err
    assert "todo.csv belongs to other data" in error
    assert message in error


def test_forms_find_their_own_among_several_files(run, truth):
    table = pd.read_csv("rows.csv")
    table[:100].to_csv("a.csv", index=False)
    table[100:].to_csv("b.csv", index=False)
    run("ask b.csv --no-label")
    rows = fill("todo.csv", truth[100:]).row.astype(int) + 99
    assert labels_of("todo.csv", data=["a.csv", "b.csv"]) == {row: truth[row] for row in rows}


def test_no_work_is_lost_and_none_is_assumed(run, truth):
    run("ask rows.csv --no-label -o todo.csv")
    run("ask rows.csv --no-label -n 12 -o todo.csv")
    assert "No label has been typed" in run(f"{FIT} --label-file todo.csv", code=1).err
    form = fill("todo.csv", truth)
    form.rename(columns={"label": "kind"}).to_csv("todo.csv", index=False)
    assert "would be lost" in run("ask rows.csv --no-label -o todo.csv", code=1).err
    assert pd.read_csv("todo.csv").kind.tolist() == form.label.tolist()
    assert '"row", "why" and "label"' in run(f"{FIT} --label-file todo.csv", code=1).err
    form.assign(row=["", *form.row[1:]]).to_csv("todo.csv", index=False)
    assert "lacks its number" in run(f"{FIT} --label-file todo.csv", code=1).err


def test_text_stays_text(run, truth):
    run("ask rows.csv --no-label")
    fill("todo.csv", np.where(truth == "low", "=1+1", "-ve"))
    run("ask rows.csv --label-file todo.csv -o next.csv")
    with Path("next.csv").open() as file:
        rows = list(csv.DictReader(file))
    assert {row["guess"] for row in rows} == {"'=1+1", "'-ve"}
    pd.DataFrame(rows).assign(label=lambda form: form.guess).to_csv("next.csv", index=False)
    assert set(labels_of("todo.csv", "next.csv").values()) == {"=1+1", "-ve"}


def test_a_review_corrects_the_files_own_labels(run, blobs):
    right = blobs.kind.to_numpy(str)
    blobs.loc[5, "kind"] = "high"
    blobs.to_csv("blobs.csv", index=False)
    assert "--purpose review" in run("ask blobs.csv", code=1).err
    run("fit blobs.csv --components 1 --no-holdout")
    run("ask blobs.csv --purpose review --model model.json -n 3")
    assert fill("todo.csv", right, 1).iloc[0, [0, 3, 4]].tolist() == ["6", "high", "low"]
    data = read_dataset("blobs.csv", label_file="todo.csv")
    assert (data.features, data.label, data.y.tolist()) == (["u", "v"], "kind", right.tolist())


def test_labels_settle_a_drift(run, truth):
    table = pd.read_csv("rows.csv")[["u", "v"]].fillna(0)
    MixtureClassifier(1).fit(table, truth).save("model.json")
    (batch := 5 - table).to_csv("batch.csv", index=False)
    run("ask batch.csv --model model.json -n 8")
    fill("todo.csv", truth)
    run("adapt model.json batch.csv --label-file todo.csv -o moved.json")
    assert load("moved.json").score(batch, truth) > 0.97
    counts = run("count model.json batch.csv --adapt --label-file todo.csv --json").json
    assert counts[0]["rows"] == pytest.approx(np.sum(truth == "high"), abs=5)
    assert "Add --adapt" in run("count model.json batch.csv --label-file todo.csv", code=1).err
    assert "not drawn at random" in run("count model.json batch.csv --checked todo.csv", code=1).err


def test_a_checked_count(run, truth):
    table = pd.read_csv("rows.csv")
    MixtureClassifier(1).fit(table[["u", "v"]] + 2, truth).save("model.json")
    MixtureClassifier(1).fit(table[["u", "v"]] - 3, truth).save("other.json")
    ask = "ask rows.csv --model model.json --purpose check -n 40"
    run(f"{ask} -o first.csv")
    first = fill("first.csv", truth, 30)
    run(f"{ask} --label-file first.csv -o second.csv")
    assert not set(fill("second.csv", truth).row) & set(first.row[:30])
    checked = np.full(300, None)
    for row, label in labels_of("first.csv", "second.csv").items():
        checked[row] = label
    expected = load("model.json").count(table.drop(3), checked=np.delete(checked, 3))
    for flag in ("--checked", "--label-file"):
        line = f"count model.json rows.csv {flag} first.csv {flag} second.csv"
        found = pd.DataFrame(run(f"{line} --json").json)
        assert found[expected.columns].to_numpy() == pytest.approx(expected.to_numpy())
    assert found.checked.sum() == 70
    assert "Error on this batch " in run(line).out
    assert "another model" in run("count other.json rows.csv --checked first.csv", code=1).err
    assert "one data file" in run(f"{line} --medians", code=1).err
    pd.DataFrame({"label": checked}).to_csv("plain.csv", index=False)
    assert run("count model.json rows.csv --checked plain.csv --json").json[0]["checked"] > 20
