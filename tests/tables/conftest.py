import numpy as np
import pytest

from demarcate.data.answers import Answers
from demarcate.tables import read_dataset


@pytest.fixture
def read():
    """Read text or bytes as an uploaded file."""

    def read(content, name="data.csv", **options):
        data = content.encode() if isinstance(content, str) else content
        return read_dataset((name, data), **options)

    return read


class Threshold:
    """A model that answers its first class where its first feature is above its last."""

    compensates, classes_are_names = True, False

    def __init__(self, features=("a", "b"), classes=("high", "low"), label="kind"):
        self.features = list(features)
        self.classes = np.array(classes)
        self.label_name, self.categories = label, {}

    def columns(self, present=()):
        return self.features

    def check_thresholds(self, min_confidence, min_typicality):
        assert not (min_confidence or min_typicality)

    def answer(self, X, min_confidence, min_typicality):
        assert list(X.columns) == self.features
        first = np.where(X.iloc[:, 0] > X.iloc[:, -1], 0.75, 0.25)
        reasons = np.full(len(X), "", object)
        return Answers((first < 0.5).astype(int), reasons, np.column_stack([first, 1 - first]))

    def drifted(self, X):
        return False


@pytest.fixture
def model():
    return Threshold


@pytest.fixture
def small_blocks(monkeypatch):
    """Make a short text span many blocks, so that it takes the path of a large file."""
    monkeypatch.setattr("demarcate.tables.text.BLOCK", 200)
    monkeypatch.setattr("demarcate.tables.text.FOOTER", 100)
    monkeypatch.setattr("demarcate.tables.columns._MOST_SPELLINGS", 12)
