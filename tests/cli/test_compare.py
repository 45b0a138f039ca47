"""`compare`, and the automatic choice in `fit`."""

from pathlib import Path

import pytest

from demarcate import AutoClassifier, load


def test_compare_ranks_the_candidates_and_draws_them(run):
    results = run("compare iris --effort quick --json").json["candidates"]
    blend, *candidates = results
    assert blend["name"] == "blend"
    assert blend["interval"][0] <= blend["error"] < 0.08
    assert [c["log_loss"] for c in candidates] == sorted(c["log_loss"] for c in candidates)
    assert sum(c["share"] for c in candidates) == pytest.approx(1)
    assert all(c["seconds"] > 0 and c["parameters"] > 0 for c in results)
    assert Path("compare.png").read_bytes().startswith(b"\x89PNG")


def test_compare_by_group(run, blobs):
    blobs.assign(site=[f"s{n % 5}" for n in range(80)]).to_csv("sites.csv", index=False)
    told = run("compare sites.csv --label kind --group site --effort quick -o g.svg").out
    assert "whole groups of site" in told
    assert "log loss" in told


def test_fit_chooses_automatically_and_says_what(run):
    told = run("fit iris --single --effort quick").err
    model = load("model.json")
    assert isinstance(model, AutoClassifier)
    assert model.summary() in told
    assert model.report_.candidates[-1].name in run("show model.json --all").out


@pytest.mark.parametrize("options", ["--model auto --trainer adam", "--single --hidden 3"])
def test_options_for_one_model_are_not_ignored(run, options):
    assert "Leave one out" in run(f"fit iris {options}", code=1).err
