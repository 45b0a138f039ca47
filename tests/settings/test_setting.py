"""Settings as text, and the layout that they belong to."""

import ast
from collections import Counter
from pathlib import Path

import pytest

import demarcate
from demarcate import RandomWeights
from demarcate.classifiers.loading import CLASSIFIERS
from demarcate.classifiers.search.candidates import EFFORTS
from demarcate.kernels.elementary import ACTIVATIONS
from demarcate.settings.configurable import declared_settings
from demarcate.starts import parse_start

SETTINGS = {name: s for kind in CLASSIFIERS.values() for name, s in declared_settings(kind).items()}


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("hidden", ()),
        ("hidden", (8, 4)),
        ("l2", "auto"),
        ("l2", 1e-7),
        ("components", {"a, b": 2, 'say "c"': 5, "x=y": 1}),
        ("priors", (0.25, 0.75)),
        ("frozen", ("means", "weights")),
        ("scale", False),
        ("variance_floor", None),
    ],
)
def test_a_value_survives_being_written_as_text(name, value):
    declared = SETTINGS[name]
    declared.check(value, name)
    assert declared.parse(declared.text(value)) == value


def test_a_start_survives_being_written_as_text():
    start = RandomWeights((0.5, 1e21), -1.0)
    assert parse_start(start.spec()).get_params() == start.get_params()


def test_the_declared_choices_are_the_implemented_ones():
    assert set(SETTINGS["activation"].choices) == set(ACTIVATIONS)
    assert set(SETTINGS["effort"].choices) == set(EFFORTS)


def test_no_public_class_name_has_two_meanings():
    files = Path(demarcate.__file__).parent.rglob("*.py")
    nodes = (node for file in files for node in ast.parse(file.read_bytes()).body)
    names = Counter(node.name for node in nodes if isinstance(node, ast.ClassDef))
    assert [name for name, count in names.items() if count > 1 and name[0] != "_"] == []
