"""A damaged or unwritable cache costs a compilation and nothing else."""

import errno
import os
import runpy
import tempfile
from pathlib import Path

import numba
import pytest

SOURCE = """
from demarcate.kernels.compilation import kernel

@kernel
def shifted(x):
    return x + 0x1122334455667788
"""
SHIFT = 0x1122334455667788

DAMAGE = {
    "empty": lambda content: b"",
    "truncated": lambda content: content[: len(content) // 2],
    "zeroed": lambda content: bytes(len(content)),
    # This still unpickles and runs, but adds the wrong number.
    "altered code": lambda content: content.replace(
        SHIFT.to_bytes(8, "little"), (SHIFT + 1).to_bytes(8, "little")
    ),
}


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def define(tmp_path, folder):
    """Return a function that defines the kernel anew, as another process would."""
    path = tmp_path / "tiny.py"
    path.write_text(SOURCE)
    return lambda: runpy.run_path(str(path), run_name=__name__)["shifted"]


def files(folder):
    return sorted(path for path in folder.rglob("*") if path.is_file())


def refuse(code):
    def refusing(*_, **__):
        raise OSError(code, os.strerror(code))

    return refusing


@pytest.mark.parametrize("damage", DAMAGE.values(), ids=DAMAGE)
def test_a_damaged_cache_is_repaired(define, folder, damage):
    define()(1)
    for path in files(folder):
        path.write_bytes(damage(path.read_bytes()))
    compiled, loaded = define(), define()
    assert compiled(1) == loaded(1) == SHIFT + 1
    assert compiled.stats.cache_misses and loaded.stats.cache_hits


def test_the_code_of_another_signature_is_not_loaded(define, folder):
    first = define()
    expected = first(1), first(0.5)
    one, other = (path for path in files(folder) if path.suffix == ".nbc")
    content = one.read_bytes()
    one.write_bytes(other.read_bytes())
    other.write_bytes(content)
    second = define()
    assert (second(1), second(0.5)) == expected
    assert not second.stats.cache_hits


def test_a_file_that_can_be_neither_read_nor_replaced(define, folder):
    define()(1)
    for path in files(folder):
        path.unlink()
        path.mkdir()
    assert define()(1) == SHIFT + 1
    assert not files(folder)


@pytest.mark.parametrize("code", [errno.ENOSPC, errno.EROFS], ids=["full", "read-only"])
def test_a_failed_write_leaves_no_file(define, folder, monkeypatch, code):
    function = define()
    monkeypatch.setattr(os, "replace", refuse(code))
    monkeypatch.setattr(Path, "replace", refuse(code))
    assert function(1) == SHIFT + 1
    assert not files(folder)


def test_no_writable_folder(define, folder, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(tempfile, "TemporaryFile", refuse(errno.EROFS))
        function = define()
    assert function(1) == SHIFT + 1
    assert not files(folder)


def test_an_edit_to_any_kernel_source_recompiles(define, monkeypatch):
    define()(1)
    monkeypatch.setattr("demarcate.kernels.cache._BUILD", "edited")
    function = define()
    assert function(1) == SHIFT + 1
    assert not function.stats.cache_hits
