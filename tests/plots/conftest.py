import pytest
from matplotlib.figure import Figure

from demarcate import MixtureClassifier, NetworkClassifier
from demarcate.datasets import sample
from demarcate.trainers import Adam


@pytest.fixture
def ax():
    return Figure((7, 5), layout="constrained").subplots()


@pytest.fixture(scope="session")
def iris():
    return sample("iris")


@pytest.fixture(scope="session")
def fit():
    """Return a function that quickly fits a small model of either kind."""

    def fit(kind, X, y):
        if kind == "mixture":
            return MixtureClassifier(components=1, random_state=0).fit(X, y)
        trainer = Adam(steps=300, learning_rate=0.05)
        return NetworkClassifier(hidden=(12,), trainer=trainer, random_state=0).fit(X, y)

    return fit


@pytest.fixture(params=["network", "mixture"])
def kind(request):
    return request.param


@pytest.fixture
def drawn():
    """Return a function that finds the artists with a given id."""
    return lambda ax, gid: ax.findobj(lambda artist: artist.get_gid() == gid)


@pytest.fixture
def legend():
    """Return a function that lists the words in the legend of some axes."""
    return lambda ax: [text.get_text() for text in ax.get_legend().get_texts()]
