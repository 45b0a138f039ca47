"""The second process compiles what a fit needs, and only when that is missing."""

import subprocess
import sys

from demarcate import MixtureClassifier
from demarcate.datasets import spirals
from demarcate.kernels import precompile


def test_a_fit_uses_the_signatures_and_then_needs_no_process(monkeypatch):
    X, y = spirals()
    MixtureClassifier(2, random_state=0).fit(X, y).predict(X)
    for dispatcher, signature in precompile.SIGNATURES.items():
        assert signature in dispatcher.signatures
    started = []
    monkeypatch.setattr(subprocess, "Popen", lambda command, **_: started.append(command))
    with precompile.precompiling_mixtures():
        assert not started


def test_the_process_ignores_the_working_folder_and_ends_with_the_block(monkeypatch, tmp_path):
    (tmp_path / "numba.py").write_text("raise SystemExit(3)")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("demarcate.kernels.cache._BUILD", "edited")
    processes, popen = [], subprocess.Popen

    def noted(command, **streams):
        processes.append(popen(command, **streams))
        return processes[-1]

    monkeypatch.setattr(subprocess, "Popen", noted)
    with precompile.precompiling_mixtures():
        assert processes[0].wait() == 0
    with precompile.precompiling_mixtures():
        assert processes[1].poll() is None
    assert processes[1].poll() is not None


def test_a_process_that_cannot_start_is_no_error(monkeypatch, tmp_path):
    monkeypatch.setattr("demarcate.kernels.cache._BUILD", "edited")
    monkeypatch.setattr(sys, "executable", str(tmp_path / "missing"))
    X, y = spirals()
    with precompile.precompiling_mixtures():
        assert MixtureClassifier(2, random_state=0).fit(X, y).score(X, y) > 0.5
