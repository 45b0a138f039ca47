import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

from demarcate import MixtureClassifier
from demarcate.cli.arguments import class_number_text, class_numbers


def write_case(names):
    rng = np.random.default_rng(0)
    codes = rng.integers(len(names), size=600)
    table = pd.DataFrame(rng.normal(size=(600, 2)) + codes[:, None], columns=["u", "v"])
    table["kind"] = np.array(names)[codes]
    model = MixtureClassifier(1).fit(table[["u", "v"]][:300], table["kind"][:300])
    model.save("m.json")
    table[300:].to_csv("new.csv", index=False)
    return model, table[300:]


@pytest.mark.parametrize(
    "names", [["a, b", "c"], ["x=1", "$y$", 'say "it\'s"'], [-1, 1], ["<=50K", ">50K"]]
)
@pytest.mark.parametrize("target", ["--recall 0.99", "--precision 0.6 --min-typicality 0.01"])
def test_a_printed_threshold_gives_the_printed_figures(run, names, target):
    write_case(names)
    printed = run(f"evaluate m.json new.csv {target}").out.splitlines()
    options = [line.removeprefix("Apply with") for line in printed if line.startswith("Apply")]
    cuts = run(f"evaluate m.json new.csv {target} --json").json["thresholds"]
    assert len(cuts) == len(names)
    for words, cut in zip(map(shlex.split, options), cuts, strict=True):
        assert words[1] == cut["min_confidence"]
        again = run("evaluate m.json new.csv --json", *words).json["classes"][cut["class"]]
        assert (again["precision"], again["recall"]) == (cut["precision"], cut["recall"])
        run("predict m.json new.csv -o out.csv", *words)
        table = pd.read_csv("out.csv", dtype=str)
        found, own = (table[column] == cut["class"] for column in ("prediction", "kind"))
        assert (own[found].mean(), found[own].mean()) == (cut["precision"], cut["recall"])


def test_areas_log_loss_points_and_plot(run):
    model, table = write_case(["a", "b"])
    own, scores = table["kind"] == "b", model.predict_proba(table[["u", "v"]])[:, 1]
    area, loss = metrics.roc_auc_score(own, scores), metrics.log_loss(own, scores)
    report = run("evaluate m.json new.csv --json --curves c.csv --plot c.png").json
    assert (report["roc_auc"]["b"], report["log_loss"]) == pytest.approx((area, loss))
    assert sum(report["calibration"]["b"]["rows"]) == 300
    points = pd.read_csv("c.csv").query("`class` == 'b'")
    assert metrics.auc(points["false_positive_rate"], points["recall"]) == pytest.approx(area)
    assert Path("c.png").read_bytes().startswith(b"\x89PNG")
    text = run("evaluate m.json new.csv").out
    assert f"{area:.3f}" in text
    assert f"Log loss           {loss:.3f}" in text


def test_a_target_out_of_reach_says_so(run, models):
    Path("new.csv").write_text("u,v,kind\n0,0,low\n1e9,0,low\n4,4,high\n")
    told = run("evaluate mixture.json new.csv --recall low=0.9")
    assert "The best is 50%" in told.err
    assert "out of reach" in told.out


@pytest.mark.parametrize(
    ("options", "cause", "code"),
    [
        ("--min-confidence nope=0.5", 'no class "nope"', 1),
        ("--min-confidence low=2", "between 0 and 1", 1),
        ("--min-confidence low=0,5", "CLASS=NUMBER", 1),
        ("--min-confidence low=0.5 --min-confidence low=0.6", "each name once", 1),
        ("--min-confidence 2", "from 0 to 1", 2),
        ("--recall low=99", "at most 1", 1),
        ("--precision low", "CLASS=NUMBER", 2),
        ("--plot c.gif", ".png", 1),
        ("--curves blobs.csv", "is an input", 1),
        ("--plot c.png --curves c.json", ".csv", 1),
    ],
)
def test_bad_options(run, models, options, cause, code):
    assert cause in run(f"evaluate mixture.json blobs.csv {options}", code=code).err
    assert not Path("c.png").exists()


def test_any_class_and_number_survive_the_option():
    rng = np.random.default_rng(0)
    for _ in range(200):
        names = ("".join(rng.choice([*"a1,=$\"' -é"], 5)).strip() or "b" for _ in range(3))
        wanted = {name: rng.random() ** 40 for name in names}
        text = ",".join(class_number_text(*pair) for pair in wanted.items())
        assert class_numbers(text, "--priors") == wanted
