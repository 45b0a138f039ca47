"""Text columns, gaps and wild values, from a file to a model and back."""

import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from demarcate import MixtureClassifier, NetworkClassifier, load

FIT = "fit parts.csv --hidden none --no-holdout -o m.json"


@pytest.fixture
def parts(tmp_path):
    """Write parts.csv. Steel breaks above a load of 60, and the other alloys above 40."""
    rng = np.random.default_rng(0)
    alloy, force = rng.choice(["brass", "steel", "zinc"], 300), rng.normal(50, 12, 300).round(2)
    broke = force > np.where(alloy == "steel", 60, 40)
    table = pd.DataFrame({"alloy": alloy, "load": force, "noise": rng.normal(size=300).round(3)})
    table = table.assign(serial=[f"s{n}" for n in range(300)], code=np.where(broke, "B", "H"))
    table["label"] = np.where(broke, "broke", "held")
    table.loc[:4, "noise"] = np.nan
    table.to_csv(tmp_path / "parts.csv", index=False)
    return table


def predicted(run, text, model="m.json"):
    Path("new.csv").write_text(text)
    told = run(f"predict {model} new.csv")
    return pd.read_csv(io.StringIO(told.out), keep_default_na=False, dtype=str), told.err


def test_describe_shows_gaps_and_categories(run, parts):
    parts.loc[:1, "alloy"] = [None, "tin"]
    parts.to_csv("parts.csv", index=False)
    lines = [line.split() for line in run("describe parts.csv").out.split("\n")]
    by_name = {line[0]: line[1:] for line in lines if line}
    assert (by_name["noise"][-1], by_name["load"][-1]) == ("5", "0")
    assert {word.strip(",") for word in by_name["alloy"][:3]} == {"brass", "steel", "zinc"}
    assert by_name["alloy"][3:] == ["3", "1", "1"]


def test_fit_uses_what_describe_shows_and_says_each_thing_once(run, parts):
    told = run(f"{FIT} --json")
    assert told.json["features"] == run("describe parts.csv --json").json["features"]
    assert told.json["features"] == load("m.json").features_ == ["alloy", "load", "noise"]
    assert (told.err.count('"serial"'), told.err.count('"code"')) == (1, 1)
    assert (told.json["left_out_rows"], told.json["train_error"] < 0.05) == (0, True)
    assert list(told.json["importances"]) == ["load", "alloy", "noise"]
    assert "Most important     load " in told.err


@pytest.mark.parametrize("option", ["--no-drop-leaks", "--features load,code"])
def test_a_column_that_restates_the_label_can_be_kept(run, parts, option):
    assert "restate" not in run(f"{FIT} {option}").err
    assert load("m.json").categories_["code"] == ["B", "H"]


def test_the_numeric_columns_alone_can_be_listed(run, parts):
    assert "Most important" not in run(f"{FIT} --features load,noise").err
    assert load("m.json").categories_ == {}


def test_gaps_and_unseen_categories_are_answered(run, parts):
    run(FIT)
    text = "load,noise,alloy\n50,0,steel\n50,0, Zinc\n90,0,tin\n10,oops,\n,,\n50,0,brass\n"
    table, notes = predicted(run, text)
    assert table["prediction"].tolist() == ["held", "broke", "broke", "held", "", "broke"]
    assert table["reason"].tolist() == [""] * 4 + ["every feature is missing", ""]
    assert "Rows answered in spite of gaps: 2." in notes
    assert '"tin"' in notes
    Path("new.csv").write_text("load,noise,alloy,label\n90,0,tin,broke\n10,,zinc,held\n")
    report = run("evaluate m.json new.csv --json").json
    assert (report["rows"], report["coverage"], report["error"]) == (2, 1, 0)


@pytest.mark.filterwarnings("ignore:Left out")
@pytest.mark.parametrize(
    ("steel", "spellings"),
    [
        (lambda x: x, ["TRUE", "false"]),
        (lambda x: x.astype("category"), ["true", "0"]),
        (lambda x: (x + 1).astype("category"), ["2.0", "1"]),
        (lambda x: (x + 0.5).astype("category"), ["1.50", ".5"]),
        (lambda x: x.map({True: "NA", False: "EU"}), ["NA", "EU"]),
    ],
)
def test_a_model_from_python_reads_its_categories_from_a_file(run, parts, steel, spellings):
    X = parts[["serial", "load"]].assign(steel=steel(parts["alloy"] == "steel"))
    NetworkClassifier((), random_state=0).fit(X, parts["label"]).save("m.json")
    text = "load,steel,label\n50,{},held\n50,{},broke\n".format(*spellings)
    table, notes = predicted(run, text)
    assert (table["prediction"].tolist(), notes) == (["held", "broke"], "")
    assert run("evaluate m.json new.csv --json").json["error"] == 0


def test_text_columns_without_names_are_matched_by_position(run, parts):
    parts[["serial", "alloy", "load", "label"]].to_csv("parts.csv", index=False, header=False)
    run(f"{FIT} --label 4")
    assert run("evaluate m.json parts.csv --json").json["error"] < 0.05
    table, _ = predicted(run, "t1,steel,50.5\nt2,zinc,50.5\n")
    assert table["prediction"].tolist() == ["held", "broke"]


def test_a_table_needs_no_numbers(run, parts):
    table = parts[["alloy", "label"]].assign(load=np.where(parts["load"] > 40, "high", "low"))
    table.to_csv("parts.csv", index=False)
    assert run(f"{FIT} --json").json["rows"] == 300
    assert predicted(run, "load,alloy\nhigh,zinc\n")[0]["prediction"].tolist() == ["broke"]


def test_a_column_of_codes_for_missing_gets_no_answer(run, blobs, models):
    blobs.assign(v=np.where(blobs.index % 4, blobs["v"], -999)).to_csv("coded.csv", index=False)
    table, _ = predicted(run, Path("coded.csv").read_text(), "network.json")
    wild = table[::4][["prediction", "p_low", "reason"]].drop_duplicates()
    assert wild.to_numpy().tolist() == [["", "", "v is far beyond the training data: -999"]]
    assert (table["prediction"] == table["kind"]).sum() == 60
    told = run("evaluate network.json coded.csv")
    assert '75.0% ("don\'t know" for 20 of 80 rows)' in told.out
    assert '20 rows in which "v" is far beyond the training data, such as -999' in told.err


def test_a_wild_value_is_named_where_it_is_answered_as_a_gap(run, blobs):
    X = blobs[["u", "v"]].assign(
        v=blobs["v"].mask(blobs.index % 8 == 0, -999).mask(blobs.index % 4 == 1)
    )
    with pytest.warns(UserWarning, match="far beyond the rest"):
        MixtureClassifier(1, random_state=0).fit(X, blobs["kind"]).save("m.json")
    table, notes = predicted(run, "u,v,kind\n0.5,-999,low\n0.5,5000,low\n", "m.json")
    assert table["prediction"].tolist() == ["low", ""]
    assert table["reason"][1] == "v is far beyond the training data: 5000"
    assert "-999" in notes
    assert "-999" in run("evaluate m.json new.csv").err


@pytest.mark.parametrize("model", ["network", "mixture"])
def test_a_class_with_a_gap_in_every_row_is_learnt(run, blobs, model):
    odd = blobs[:20].assign(u=blobs["u"][:20] - 5, v=np.nan, kind="odd")
    pd.concat([blobs, odd]).to_csv("gaps.csv", index=False)
    run(f"fit gaps.csv --model {model} --no-holdout")
    report = run("evaluate model.json gaps.csv --json").json
    assert report["classes"]["odd"] == {"rows": 20, "precision": 1, "recall": 1}
