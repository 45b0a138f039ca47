import io
import signal
from pathlib import Path

import numpy as np
import pytest

from demarcate import AutoClassifier, MixtureClassifier, NetworkClassifier, RandomWeights, load
from demarcate.trainers import EM, LBFGS, Adam

pytestmark = pytest.mark.usefixtures("blobs")


def test_the_report_says_what_was_used_and_how_well_it_went(run, blobs):
    blobs.loc[3, "u"] = np.nan
    blobs.insert(0, "remark", [f"row {n}" for n in range(80)])
    blobs.to_csv("gaps.csv", index=False)
    told = run("fit gaps.csv")
    assert told.out == ""
    for part in [
        "Rows with gaps, which are used all the same: 1.",
        "u, v",
        '"remark"',
        "Training error",
        "95% interval",
        "Baseline",
    ]:
        assert part in told.err
    assert "\x1b" not in told.err
    assert load("model.json").features_ == ["u", "v"]


def test_json_holds_the_errors_as_fractions(run):
    report = run("fit iris --model mixture --json").json
    assert report["train_error"] == pytest.approx(0.02)
    unseen = report["held_out"]
    assert unseen["interval"][0] < unseen["error"] < unseen["interval"][1] < 0.12
    assert (unseen["rows"], unseen["baseline_error"]) == (150, pytest.approx(2 / 3))
    assert run("fit iris --no-holdout --json").json["held_out"] is None


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ("", AutoClassifier()),
        ("--model network", NetworkClassifier()),
        ("--model mixture", MixtureClassifier()),
        ("--hidden none --l2 0 --no-scale", NetworkClassifier((), l2=0, scale=False)),
        ("--trainer em:steps=3", MixtureClassifier(trainer=EM(steps=3))),
        ("--components low=2,high=1", MixtureClassifier({"low": 2, "high": 1})),
        ("--priors low=0.9,high=0.1", MixtureClassifier(priors=[0.1, 0.9])),
        (
            "--hidden 4,3 --activation relu --init-scale 0.5 --bias-mean 1,0,-1 --trainer none",
            NetworkClassifier((4, 3), "relu", init=RandomWeights(0.5, [1, 0, -1]), trainer=[]),
        ),
        (
            "--trainer adam:steps=5 --trainer lbfgs --freeze layer1,biases --float64 --jobs 1",
            NetworkClassifier(
                trainer=[Adam(steps=5), LBFGS()], frozen=["layer1", "biases"], dtype="float64"
            ),
        ),
        (
            "--restarts 2 --early-stopping --class-weight low=3",
            NetworkClassifier(restarts=2, early_stopping=True, class_weight={"low": 3}),
        ),
        (
            "--covariance diagonal --shared 1 --shrinkage 0 --variance-floor 2",
            MixtureClassifier(covariance="diagonal", shared=1, shrinkage=0, variance_floor=2),
        ),
    ],
)
def test_the_saved_model_is_the_librarys_on_every_row(run, blobs, options, expected):
    run(f"fit blobs.csv {options}")
    X = blobs[["u", "v"]]
    expected.set_params(random_state=0).fit(X, blobs["kind"])
    np.testing.assert_allclose(load("model.json").predict_proba(X), expected.predict_proba(X), 1e-4)


def test_a_sketch_without_labels_makes_a_mixture(run, blobs, sketch):
    blobs[["u", "v"]].to_csv("bare.csv", index=False)
    for options in ["bare.csv", "blobs.csv --no-label --no-background"]:
        report = run(f"fit {options} --sketch sketch.json -o m.json --json").json
        assert (report["train_error"], report["held_out"]) == (None, None)
        assert load("m.json").background == ("--no-background" not in options)
        assert run("evaluate m.json blobs.csv --json").json["error"] < 0.05


def test_a_sketch_with_few_labels_is_judged_on_those(run, blobs, sketch):
    blobs.assign(kind=blobs["kind"].where(blobs.index % 10 == 0)).to_csv("few.csv", index=False)
    report = run(
        "fit few.csv --sketch sketch.json --pull 5 --trainer lbfgs:steps=10 --plot fit.svg --json"
    ).json
    assert load("model.json").pull == 5
    assert report["held_out"]["rows"] == 8
    assert "drawing" in Path("fit.svg").read_text()


def test_a_failed_estimate_does_not_lose_the_model(run, blobs):
    blobs.assign(site="one").to_csv("sites.csv", index=False)
    told = run("fit sites.csv --label kind --group site --model network")
    assert "could not be estimated" in told.err
    assert load("model.json").features_ == ["u", "v"]


def test_a_warning_is_one_plain_note(run, blobs):
    blobs.loc[80] = [9, -9, "odd"]
    blobs.to_csv("odd.csv", index=False)
    told = run("fit odd.csv --model mixture")
    assert told.err.count("Note: Few rows") == 1
    assert "held-out mistakes: odd" in told.err
    assert "Warning" not in told.err


def test_only_a_file_that_was_named_is_replaced(run):
    Path("model.json").write_text("mine")
    assert "goes to model-2.json" in run("fit blobs.csv").err
    assert Path("model.json").read_text() == "mine"
    run("fit blobs.csv -o model.json")
    assert Path("model.json").read_bytes() == Path("model-2.json").read_bytes()
    run("fit blobs.csv -o model.json --seed 1")
    assert Path("model.json").read_bytes() != Path("model-2.json").read_bytes()


def test_progress_shows_on_a_terminal(run, monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    assert " loss " in run("fit blobs.csv", terminal=True).err


@pytest.fixture
def ctrl_c(monkeypatch):
    """Press Ctrl-C once some fit has taken some steps."""

    def press(fit, step):
        fits, real = [], NetworkClassifier.iter_fit

        def iter_fit(self, *args):
            fits.append(self)
            for progress in real(self, *args):
                if (len(fits), progress.step) == (fit, step + 1):
                    signal.raise_signal(signal.SIGINT)
                yield progress

        monkeypatch.setattr(NetworkClassifier, "iter_fit", iter_fit)

    usual = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield press
    signal.signal(signal.SIGINT, usual)


@pytest.mark.parametrize("fit", [1, 3], ids=["training", "holding out"])
def test_ctrl_c_saves_the_best_so_far_and_replaces_nothing(run, ctrl_c, blobs, fit):
    older = [Path("m.json"), Path("m-interrupted.json")]
    for path in older:
        path.write_text("older")
    ctrl_c(fit, step=5)
    assert "m-interrupted-2.json" in run("fit blobs.csv --model network -o m.json", code=130).err
    assert [path.read_text() for path in older] == ["older", "older"]
    assert load("m-interrupted-2.json").score(blobs[["u", "v"]], blobs["kind"]) > 0.9


@pytest.mark.parametrize(("answer", "saved"), [("\n", True), ("n\n", False)])
def test_ctrl_c_asks_on_a_terminal(run, ctrl_c, monkeypatch, answer, saved):
    keyboard = type("Keyboard", (io.StringIO,), {"isatty": lambda self: True})
    monkeypatch.setattr("sys.stdin", keyboard(answer))
    ctrl_c(1, step=5)
    assert (
        "Save the best model so far"
        in run("fit blobs.csv --model network", code=130, terminal=True).err
    )
    assert Path("model-interrupted.json").exists() == saved


def test_ctrl_c_before_the_first_step_saves_nothing(run, ctrl_c):
    ctrl_c(1, step=0)
    run("fit blobs.csv --model network", code=130)
    assert list(Path().iterdir()) == [Path("blobs.csv")]


def test_a_fit_no_better_than_chance_says_so_once(run, blobs):
    twins = blobs.loc[blobs.index.repeat(2)].assign(kind=["p", "q"] * len(blobs))
    twins.to_csv("noise.csv", index=False)
    report = run("fit noise.csv --effort quick").err
    assert (report.count("Note:"), report.count("better than chance")) == (1, 1)
