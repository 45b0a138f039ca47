"""What a command leaves on the disk, and how it spells the next command."""

import os
import signal
from pathlib import Path

import pandas as pd
import pytest

from demarcate import Sketch, storage
from demarcate.display import shell_line
from demarcate.errors import DemarcateError


@pytest.mark.parametrize(
    "command",
    [
        "fit blobs.csv --model mixture --no-holdout",
        "adapt mixture.json blobs.csv",
        "export mixture.json --format c",
        "export mixture.json --format onnx",
    ],
)
def test_an_output_replaces_only_a_file_of_its_own_kind(run, models, sketch, command):
    Path("day2.csv").write_text("u,v\n1,2\n")
    for name in "day2.csv", "sketch.json":
        before = Path(name).read_bytes()
        assert "exists and is not" in run(f"{command} -o {name}", code=1).err
        assert Path(name).read_bytes() == before
    for _ in range(2):
        run(f"{command} -o own.out")


def test_a_sketch_replaces_only_a_sketch(tmp_path, models, sketch):
    drawing = Sketch.load(tmp_path / "sketch.json")
    drawing.save(tmp_path / "sketch.json")
    for name in "blobs.csv", "mixture.json":
        with pytest.raises(DemarcateError, match="is not a sketch"):
            drawing.save(tmp_path / name)


@pytest.mark.skipif(os.name == "nt", reason="Windows ends a process without a signal")
def test_a_terminated_command_leaves_no_draft(run, models, monkeypatch):
    before = set(Path().iterdir())
    monkeypatch.setattr(storage.os, "fsync", lambda _: signal.raise_signal(signal.SIGTERM))
    run("predict mixture.json blobs.csv -o out.csv", code=143)
    assert set(Path().iterdir()) == before
    assert signal.getsignal(signal.SIGTERM) is signal.SIG_DFL


@pytest.mark.parametrize(
    ("platform", "line"),
    [
        ("linux", r"""fit 'C:\data\a.csv' 'my files\' 'R&D' a,b"""),
        ("win32", r'''fit C:\data\a.csv "my files\\" "R&D" "a,b"'''),
    ],
)
def test_commands_are_quoted_for_the_systems_shell(monkeypatch, platform, line):
    monkeypatch.setattr("sys.platform", platform)
    assert shell_line(["fit", r"C:\data\a.csv", "my files\\", "R&D", "a,b"]) == line


def test_a_sheet_can_be_chosen(run, blobs, models):
    with pd.ExcelWriter("book.xlsx") as book:
        blobs.to_excel(book, sheet_name="May", index=False)
        blobs[::2].to_excel(book, sheet_name="June", index=False)
    assert "Choose another with --sheet" in run("describe book.xlsx").err
    for command in "describe", "fit --model mixture", "evaluate mixture.json":
        assert run(f"{command} book.xlsx --sheet june --json").json["rows"] == 40
    assert len(run("predict mixture.json book.xlsx --sheet 2").out.splitlines()) == 41
    assert '"May", "June"' in run("describe book.xlsx --sheet July", code=1).err
