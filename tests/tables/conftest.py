import numpy as np
import pytest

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

    def __init__(self, features=("a", "b"), classes=("high", "low"), label="kind"):
        self.features_ = list(features)
        self.classes_ = np.array(classes)
        self.label_name_ = label

    def predict_proba(self, X):
        assert list(X.columns) == self.features_
        first = np.where(X.iloc[:, 0] > X.iloc[:, -1], 0.75, 0.25)
        return np.column_stack([first, 1 - first])


@pytest.fixture
def model():
    return Threshold


@pytest.fixture
def small_blocks(monkeypatch):
    """Make a short text span many blocks, so that it takes the path of a large file."""
    monkeypatch.setattr("demarcate.tables.text.BLOCK", 200)
    monkeypatch.setattr("demarcate.tables.text.FOOTER", 100)
    monkeypatch.setattr("demarcate.tables.columns._MOST_SPELLINGS", 12)
