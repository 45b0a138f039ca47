"""The manual's examples run, and its links lead somewhere."""

import doctest
import re
import shlex
from importlib import import_module
from pathlib import Path

import pytest

from demarcate import AutoClassifier, MixtureClassifier, NetworkClassifier, Sketch, trainers
from demarcate.cli import main

ROOT = Path(__file__).resolve().parents[1]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
BLOCK = re.compile(r"^```(python|sh|json)\n(.*?)^```", re.MULTILINE | re.DOTALL)


def text_of(page):
    return page.read_text(encoding="utf-8")


@pytest.mark.parametrize(
    "page", [p for p in PAGES if BLOCK.search(text_of(p))], ids=lambda p: p.name
)
@pytest.mark.filterwarnings("ignore:.*usual with few labels")
def test_examples(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    for language, code in BLOCK.findall(text_of(page)):
        if language == "python":
            exec(compile(code, page.name, "exec"), names)
        elif language == "json" and '"shapes"' in code:
            Path("sketch.json").write_text(code)
            assert Sketch.load("sketch.json").shapes
        for line in re.findall(
            r"(?:^|bin/)demarcate (.*)", code * (language == "sh"), re.MULTILINE
        ):
            with pytest.raises(SystemExit) as stop:
                main(shlex.split(line, comments=True))
            assert stop.value.code == 0, line


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    for path, anchor in re.findall(
        r"\]\((?!http)([^)#]*)#?([^)]*)\)", BLOCK.sub("", text_of(page))
    ):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", text_of(target), re.MULTILINE)
            assert anchor in {re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings}


@pytest.mark.parametrize(
    "kind", [AutoClassifier, MixtureClassifier, NetworkClassifier, *trainers.available().values()]
)
def test_docstring_examples(kind):
    outcome = doctest.testmod(import_module(kind.__module__))
    assert outcome.attempted > outcome.failed == 0
