"""Whole labs, at a reduced size."""

import json
import math
import re

import numpy as np
import pytest

from demarcate import DemarcateError
from demarcate.datasets import hard2d, spirals
from demarcate.labs import Claim, Finding, run_lab
from demarcate.labs.report import change
from demarcate.labs.spirals_trials import run_trial
from demarcate.labs.starts import PLACED_GAUSSIANS, STUDY_WEIGHTS, GaussiansFile, WeightsFile
from demarcate.trainers import GradientDescent

SMALL = {
    "report._DPI": 20,
    "hard2d.TRAINING_ROWS": 1000,
    "hard2d.TEST_ROWS": 4000,
    "hard2d_networks.SWEEPS": 100,
    "hard2d_networks.GRID_SWEEPS": 100,
    "spirals.TEST_ROWS_PER_CLASS": 500,
    "spirals_trials.SEEDS": 1,
    "spirals_claims.RATES": (0.1, 50.0),
    "spirals_claims.DEPTHS": (2, 3),
    "spirals_claims.SCALES": (0.25,),
}
GAUSSIAN = {"label": 1, "mean": [0, 0], "deviations": [1, 1]}


@pytest.fixture(scope="module", autouse=True)
def _small_labs():
    with pytest.MonkeyPatch.context() as patch:
        for name, value in SMALL.items():
            patch.setattr(f"demarcate.labs.{name}", value)
        yield


@pytest.fixture(scope="module")
def study(_small_labs, tmp_path_factory):
    return run_lab("hard2d", tmp_path_factory.mktemp("labs") / "new" / "folder")


def test_hard2d_gives_every_row_near_its_reference(study):
    errors = {result["name"]: result["test_error"] for result in study.to_json()["results"]}
    references = {
        "network-knowledge": 0.142,
        "network-knowledge-descent": 0.053,
        "mixture-knowledge": 0.071,
        "mixture-em-as-published": 0.3,
        "mixture-em-one-step": 0.09,
        "mixture-em": 0.092,
    }
    assert {name: errors[name] for name in references} == pytest.approx(references, abs=0.025)
    assert min(errors["network-random-descent"], errors["network-annealed-as-published"]) > 0.15
    assert errors["network-annealed"] < errors["network-annealed-as-published"]
    assert errors["network-annealed-grid"] < errors["network-knowledge"]
    assert errors["mixture-mce"] < errors["mixture-knowledge"]


def test_the_page_holds_each_figure_with_its_error_and_needs_no_other_file(study):
    page = study.path.read_text("utf-8")
    for result in study.results:
        assert re.search(f'id="{result.name}" alt="[^"]*{result.test_error:.1%} test', page)
        assert (study.folder / f"{result.name}.png").read_bytes().startswith(b"\x89PNG")
    assert set(re.findall(r'(?:src|href)="(#|data:|.)', page)) == {"#", "data:"}
    assert "this is a reconstruction" in page
    assert "two causes" in page


def test_the_written_data_and_templates_read_back_exactly(study):
    X, y = hard2d(1000)
    table = np.loadtxt(study.folder / "reconstruction.txt")
    np.testing.assert_array_equal(table, np.column_stack([y, X]))
    assert WeightsFile.read(study.folder / "weights.json", "weights") == STUDY_WEIGHTS
    assert GaussiansFile.read(study.folder / "gaussians.json", "Gaussians") == PLACED_GAUSSIANS


def test_own_files_are_used_and_never_written_over(tmp_path):
    X, _ = hard2d(200)
    y = np.where(X[:, 1] > 0, 1, 0)
    # Both starts are as wrong as can be, so the study's story runs backwards.
    inputs = {
        "report.html": "".join(f"{c} {a:.7e} {b:.7e}\n" for c, (a, b) in zip(y, X, strict=True)),
        "data.png": json.dumps({"U": [[0, 0, 5]], "V": [0, -1]}),
        "a&b.json": json.dumps(
            {"gaussians": [{**GAUSSIAN, "label": c, "mean": [0.5, -9 * c]} for c in (1, -1)]}
        ),
        "weights.json": "an edited template",
    }
    for name, text in inputs.items():
        (tmp_path / name).write_text(text)
    data, weights, gaussians, _ = (tmp_path / name for name in inputs)
    report = run_lab("hard2d", tmp_path, data=data, hidden=3, weights=weights, gaussians=gaussians)

    assert {name: (tmp_path / name).read_text() for name in inputs} == inputs
    assert {result.test_error for result in report.results} == {None}
    errors = {result.name: result.train_error for result in report.results}
    assert errors["network-knowledge"] == 1
    assert errors["mixture-em"] < 0.05 < 0.95 < errors["mixture-knowledge"]
    page = report.path.read_text("utf-8")
    for phrase in "Here −1 is 0, +1 is 1", "Now 3 hidden units", "from a&amp;b.json":
        assert phrase in page
    for phrase in "reconstruction", "two causes", "test error":
        assert phrase not in page


def test_spirals_gives_the_recipe_and_then_four_verdicts(tmp_path):
    sections = []
    report = run_lab("spirals", tmp_path, on_progress=sections.append)
    document = json.loads(json.dumps(report.to_json()))
    first = document["results"][0]
    assert (first["name"], first["train_error"]) == ("spirals-recipe", 0)
    assert first["test_error"] < 0.01
    assert len(document["claims"]) == sum(title.startswith("Claim") for title in sections) == 4
    holds = {f["statement"]: f["holds"] for c in document["claims"] for f in c["findings"]}
    assert holds["2-2-2 fails"]
    assert not holds["Descent needs 5,000 to 10,000 steps"]
    assert len(list(tmp_path.glob("*.png"))) == 5


def test_spirals_trains_on_every_labelled_row_of_a_file(tmp_path, monkeypatch):
    monkeypatch.setattr("demarcate.labs.spirals_claims.measure_claims", lambda report: None)
    X, y = spirals(20)
    rows = [f"{a},{b},{['<left>', 'right'][c]}" for (a, b), c in zip(X, y, strict=True)]
    (tmp_path / "arms.csv").write_text("\n".join(["a,b,class", *rows, "1,2,"]))
    report = run_lab("spirals", tmp_path, data=tmp_path / "arms.csv")
    assert report.results[0].test_error is None
    assert "of 40 training points" in report.path.read_text("utf-8")
    assert "Rows that lack a label or a number are left out: 1." in report.notes


def test_a_diverged_trial_counts_as_never_solved():
    trial = run_trial(0, {"trainer": GradientDescent(learning_rate=50.0)}, until_solved=True)
    assert trial.solved_at == trial.mistakes() == trial.roughness() == math.inf


def test_roughness_is_small_for_a_good_fit_and_a_half_for_a_line():
    assert run_trial(0, {}, until_solved=False).roughness() < 0.12
    assert run_trial(0, {"hidden": ()}, False).roughness() == pytest.approx(0.5, abs=0.05)


@pytest.mark.parametrize(
    ("held", "verdict"),
    [((True, True), "holds"), ((False, True), "partly holds"), ((False, False), "does not hold")],
)
def test_the_findings_decide_the_verdict(held, verdict):
    assert Claim("claim", [Finding("", "", holds) for holds in held]).verdict == verdict


def test_prose_follows_the_numbers():
    assert change(0.2, 0.0001) == "falls from 20.0% to 0.01%"
    assert change(0.1, 0.2) == "rises from 10.0% to 20.0%"
    assert change(0.1, 0.10001) == "stays at 10.0%"


@pytest.mark.parametrize(
    ("option", "content", "message"),
    [
        ("weights", {"U": [[0, 1, 2]], "V": [1]}, "V needs 2 numbers"),
        ("weights", {"U": [[0, 1]], "V": [1, 1]}, r"U\.0\.2"),
        ("weights", "1 2 3", "not JSON"),
        ("gaussians", {"gaussians": [GAUSSIAN]}, "one the label -1"),
        ("gaussians", {"gaussians": [{**GAUSSIAN, "deviations": [1, 0]}]}, "deviations"),
        ("data", "a,b,class\n" + "0.5,1.5,x\n0.1,2.5,y\n0.7,3.5,z\n" * 3, "has 2 and 3"),
    ],
)
def test_a_bad_file_is_refused_before_anything_is_made(option, content, message, tmp_path):
    (tmp_path / "given").write_text(content if isinstance(content, str) else json.dumps(content))
    with pytest.raises(DemarcateError, match=message):
        run_lab("hard2d", tmp_path / "out", **{option: tmp_path / "given"})
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("moons", {}, "no lab 'moons'"),
        ("spirals", {"hidden": 12}, "Only the hard2d lab"),
        ("hard2d", {"hidden": 10**6}, "hidden must be"),
        ("hard2d", {"seed": -1}, "seed must be"),
        ("hard2d", {}, "Could not make the folder"),
    ],
)
def test_bad_settings_say_what_is_wrong(name, options, message, tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(DemarcateError, match=message):
        run_lab(name, tmp_path / "file", **options)
