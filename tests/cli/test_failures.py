import errno
import subprocess
import sys
from pathlib import Path

import pytest

from demarcate.display import percent


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("fit missing.csv", "no file missing.csv"),
        ("fit blobs.csv --label nope", "nope"),
        ("fit one.csv --label kind", "only one class"),
        ("fit blobs.csv --no-label", "--sketch"),
        ("fit blobs.csv -o blobs.csv", "is an input"),
        ("fit blobs.csv --sketch sketch.json -o ./sketch.json", "is an input"),
        ("fit blobs.csv -o nowhere/m.json", "does not exist"),
        ("fit blobs.csv -o -", "Name a file"),
        ("fit blobs.csv -o a.png --plot a.png", "two outputs"),
        ("fit blobs.csv --plot a.gif", ".png"),
        ("fit blobs.csv --hidden 3 --components 2", "--components is for a mixture"),
        ("fit blobs.csv --model mixture --l2 0", "--l2 is for a network"),
        ("fit blobs.csv --model network --shared 0", "--shared is for a mixture"),
        ("fit blobs.csv --hidden 3 --trainer em", "mixture"),
        ("fit blobs.csv --hidden 3,x", "'x'"),
        ("fit blobs.csv --hidden 2.5", "hidden must"),
        ("fit blobs.csv --hidden 99999,99999", "limit"),
        ("fit blobs.csv --components many", "components must"),
        ("fit blobs.csv --priors low=1,low=2", "each name once"),
        ("fit blobs.csv --l2 nan", "l2 must"),
        ("fit blobs.csv --pull 5", "--sketch"),
        ("fit blobs.csv --jobs 0", "--jobs"),
        ("fit blobs.csv --trainer none --trainer adam", "no other trainer"),
        ("fit blobs.csv --sketch sketch.json --init-scale 2", "--init-scale"),
        ("fit blobs.csv --trainer gradient-descent:learning_rate=1e9", "diverged"),
        ("evaluate blobs.csv blobs.csv", "not a model file"),
        ("evaluate iris.json blobs.csv", "no such column"),
        ("predict network.json blobs.csv -o network.json", "is an input"),
        ("predict network.json blobs.csv --priors low=2", "leave nothing"),
        ("predict network.json blobs.csv --priors 0.3", "CLASS=NUMBER"),
        ("adapt network.json blobs.csv -o network.json", "is an input"),
        ("adapt sketch.json blobs.csv -o moved.json", "--reference"),
        ("count network.json blobs.csv --jobs 0", "--jobs"),
        ("plot network.json blobs.csv --ellipses", "belong to a mixture"),
        ("plot network.json blobs.csv --sketch-out network.json", "is an input"),
        ("plot iris.json iris --sketch-out s.json", "two columns"),
        ("plot iris.json iris --features 1,2", "--columns"),
        ("plot iris.json iris --hold nope=1", "nope"),
        ("export network.json --format c -o network.json", "is an input"),
        ("export network.json -o out", "--format"),
        ("export network.json -o out.onnx --name x", "--name"),
        ("lab spirals --hidden 3", "Only the hard2d lab"),
        ("studio --label kind", "data file"),
    ],
)
def test_bad_input_gets_one_line_and_changes_nothing(run, models, sketch, line, cause):
    Path("one.csv").write_text("u,v,kind\n1,2,a\n3,4,a\n")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    told = run(line, code=1)
    last = told.err.splitlines()[-1]
    assert last.startswith("Error: ")
    assert cause in last
    assert told.out == ""
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


@pytest.mark.parametrize(
    ("error", "line"),
    [(MemoryError(), "Out of memory."), (OSError(errno.EIO, "Bad disk", "f"), "f: Bad disk.")],
)
def test_trouble_with_the_machine_is_one_line(run, monkeypatch, error, line):
    def fail(path):
        raise error

    monkeypatch.setattr("demarcate.prediction.predictor.read_predictor", fail)
    told = run("show m.json", code=1)
    assert told.err.startswith(f"Error: {line}")
    assert told.err.count("\n") == 1


def test_names_and_labels_cannot_drive_the_terminal(run, blobs):
    name = "[bold]\x1b]0;x\x07.csv"
    hostile = blobs[:-1].replace({"low": "[/red]:smile:", "high": "\x1b[2Jz\x9b\u202e"})
    hostile.rename(columns={"u": "[link=x]\x1b[9Au"}).to_csv(name, index=False)
    model = "[b]\x1b[2J"
    outcomes = [
        run("describe", name, terminal=True),
        run("describe --json", name, terminal=True),
        run("fit --components 1", name, "-o", model, terminal=True),
        run("evaluate", model, name, terminal=True),
        run("predict", model, name, terminal=True),
        run("show", model, terminal=True),
    ]
    for told in outcomes:
        assert "[/red]:smile:" in told.out + told.err
    for told in [*outcomes, run("show", name, code=1, terminal=True)]:
        for sequence in ["\x1b]0;", "\x07", "\x1b[2J", "\x1b[9A", "\x9b", "\u202e"]:
            assert sequence not in told.out + told.err
    assert "\x1b[2Jz" in run("predict", model, name).out  # Data in a pipe stays as it was.


def test_a_few_among_many_never_read_as_none_or_all():
    shares = [0, 1e-5, 0.25, 1 - 2e-5, 1, float("nan")]
    assert list(map(percent, shares)) == ["0.0%", "0.001%", "25.0%", "99.998%", "100.0%", "-"]


def python(code):
    command = [sys.executable, "-c", f"from demarcate.cli import main\n{code}"]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


@pytest.mark.parametrize(
    ("line", "shown", "unneeded"),
    [
        ("fit --help", "For a mixture:\n  --components", "numpy"),
        ("describe blobs.csv", "low", "numba"),
        ("predict network.json blobs.csv", "p_high", "joblib"),
        ("predict mixture.json blobs.csv --min-confidence 0.9", "p_high", "joblib"),
        ("predict sketch.json blobs.csv", "prediction", "numba"),
        ("count mixture.json blobs.csv", "95% interval", ""),
        ("show sketch.json", "ellipse", "numba"),
        ("evaluate sketch.json blobs.csv", "Confusion matrix", ""),
        ("adapt sketch.json blobs.csv --reference blobs.csv", "Adapted", ""),
    ],
)
def test_a_command_loads_no_slow_library_in_vain(run, models, sketch, line, shown, unneeded):
    code = f"import sys\ntry: main({line.split()})\nfinally: print(*sys.modules, file=sys.stderr)"
    out, modules = python(code).communicate()
    assert shown in out
    assert not {"sklearn", "matplotlib", unneeded} & set(modules.split())


def test_a_closed_pipe_is_quiet(run, models):
    Path("long.csv").write_text("u,v\n" + "1.5,2.5\n" * 20_000)
    with python("main(['predict', 'network.json', 'long.csv'])") as process:
        assert process.stdout.readline().startswith("u,v,prediction")
        process.stdout.close()
        assert process.stderr.read() == ""
