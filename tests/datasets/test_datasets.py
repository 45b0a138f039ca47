import numpy as np
import pytest

from demarcate import datasets
from demarcate.errors import DemarcateError


def test_spirals_share_their_angles_and_wind_clockwise():
    X, y = datasets.spirals(per_class=5000)
    first, second = (X[y == label] @ [1, 1j] for label in (0, 1))
    np.testing.assert_allclose(first / abs(first), -second / abs(second), atol=1e-12)
    noise = np.angle(first * np.exp(1j * (abs(first) - 2)))
    assert noise.mean() == pytest.approx(0, abs=0.02)
    assert noise.std() == pytest.approx(0.25, abs=0.01)
    assert (abs(first) - abs(second)).std() == pytest.approx(0.25 * np.sqrt(2), abs=0.02)
    assert abs(first).mean() == pytest.approx(2 + 1.75 * np.pi, abs=0.15)


def test_hard2d_has_the_studys_area_and_its_network_the_studys_error():
    X, y = datasets.hard2d(rows=200_000)
    np.testing.assert_allclose([X.min(axis=0), X.max(axis=0)], [[0, -1], [1, 1]], atol=1e-3)
    assert np.mean(y == 1) == pytest.approx(0.704, abs=0.004)
    U, V = datasets.HARD2D_U, datasets.HARD2D_V
    output = V[0] + np.tanh(U[:, 0] + X @ U[:, 1:].T) @ V[1:]
    assert np.mean(np.sign(output) != y) == pytest.approx(0.142, abs=0.004)


@pytest.mark.parametrize("generate", [datasets.spirals, datasets.hard2d])
def test_the_seed_decides_the_points(generate):
    np.testing.assert_array_equal(generate(seed=1)[0], generate(seed=1)[0])
    assert not np.array_equal(generate(seed=1)[0], generate(seed=2)[0])


@pytest.mark.parametrize(
    ("name", "shape", "label_name", "first_label"),
    [
        ("spirals", (400, 2), "label", 0),
        ("hard2d", (5000, 2), "label", -1),
        ("iris", (150, 4), "species", "setosa"),
        ("wine", (178, 13), "cultivar", "cultivar_1"),
    ],
)
def test_samples(name, shape, label_name, first_label):
    X, y = datasets.sample(name)
    assert (X.shape, len(y), y.name, y.min()) == (shape, shape[0], label_name, first_label)


def test_an_unknown_sample_lists_the_known_ones():
    with pytest.raises(DemarcateError, match="spirals, hard2d, iris, wine"):
        datasets.sample("moons")
