"""A save that fails leaves the old file whole."""

import subprocess
import sys

import pytest

from demarcate import DemarcateError, storage

FULL_DISK = """
import resource, signal
signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))
write_text(sys.argv[1], "new" * 5000)
"""
KILLED = """
with atomic_write(sys.argv[1]) as file:
    file.write(b"new")
    file.flush()
    os.kill(os.getpid(), 9)
"""


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX limits and signals")
@pytest.mark.parametrize(("script", "words"), [(FULL_DISK, "Could not write"), (KILLED, "")])
def test_the_old_file_survives(script, words, tmp_path):
    path = tmp_path / "model.json"
    path.write_text("old")
    prelude = "import os, sys\nfrom demarcate.storage import atomic_write, write_text\n"
    done = subprocess.run(
        [sys.executable, "-c", prelude + script, path], capture_output=True, text=True
    )
    assert done.returncode
    assert words in done.stderr
    assert path.read_text() == "old"


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX links and modes")
def test_a_link_and_a_private_mode_are_kept(tmp_path):
    target, link = tmp_path / "target", tmp_path / "link"
    target.touch(mode=0o600)
    link.symlink_to(target)
    storage.write_text(link, "new")
    assert (link.is_symlink(), target.read_text(), target.stat().st_mode & 0o777) == (
        True,
        "new",
        0o600,
    )
    assert {path.name for path in tmp_path.iterdir()} == {"target", "link"}
    with pytest.raises(DemarcateError, match="is an input"):
        storage.check_output(link, [target])


def test_an_oversized_file_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(storage, "MAX_JSON_BYTES", 10)
    (tmp_path / "big.json").write_text("[" + "0," * 10 + "0]")
    with pytest.raises(DemarcateError, match="larger than a model file may be"):
        storage.read_json(tmp_path / "big.json", "model")
