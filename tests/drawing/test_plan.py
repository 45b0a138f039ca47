"""What a fit does with each shape depends on the shapes and the rows, and on nothing else."""

from dataclasses import replace

import numpy as np
import pytest

from demarcate import AutoClassifier, MixtureClassifier, NetworkClassifier, Sketch, load
from demarcate.sketch import Box, Ellipse

BOTH = ("x1", "x2")
CIRCLES = [Ellipse(0, BOTH, (0, 0), (2, 2)), Ellipse(1, BOTH, (3, 0), (2, 2))]


def two_classes(shift, rows=1000, seed=0):
    rng = np.random.default_rng(seed)
    y = rng.integers(2, size=rows)
    return rng.normal(size=(rows, len(shift))) + np.outer(y, shift), y


def reasons(model):
    return [reason.value for reason in model.model_.plan.reasons]


@pytest.mark.parametrize("labelled", [False, True])
def test_naming_a_shape_changes_nothing(labelled):
    X, y = two_classes([3, 0, 2], 300)
    plain, named = (
        MixtureClassifier(init=Sketch(shapes), random_state=0).fit(X, y if labelled else None)
        for shapes in (CIRCLES, [replace(CIRCLES[0], name="left"), CIRCLES[1]])
    )
    np.testing.assert_array_equal(plain.predict_proba(X), named.predict_proba(X))


@pytest.mark.parametrize("kind", [MixtureClassifier, AutoClassifier])
def test_undrawn_noise_does_not_ruin_a_drawing(kind):
    X, y = two_classes([3, 0])
    X = np.c_[X, np.random.default_rng(1).lognormal(size=(len(X), 3))]
    start = {"sketch" if kind is AutoClassifier else "init": Sketch(CIRCLES)}
    assert kind(**start, random_state=0).fit(X, None).score(X, y) > 0.9


def test_each_shape_gets_its_own_reason_and_the_file_keeps_them(tmp_path):
    X, y = two_classes([6, 0])
    shapes = [
        Box(0, ["x1"], high=[1]),
        Box(1, ["x1"], low=[9], locked=True),
        Ellipse(2, BOTH, (0, 30), (1, 1)),
    ]
    model = NetworkClassifier(init=Sketch(shapes, otherwise=1), random_state=0).fit(X, y)
    assert reasons(model) == ["contradicted", "locked", "unseen"]
    model.save(tmp_path / "model.json")
    assert load(tmp_path / "model.json").model_.plan.to_list() == model.model_.plan.to_list()


def test_one_lock_leaves_the_other_gates_free_to_follow_a_batch():
    def rows(offset, rng=np.random.default_rng(0)):  # noqa: B008
        y = rng.integers(3, size=1500)
        return np.array([[0, 0], [6, 0], [0, 12]])[y] + rng.normal(size=(1500, 2)) + [offset, 0], y

    shapes = [
        Box(0, BOTH, (None, None), (3, 6)),
        Box(1, BOTH, (3, None), (None, 6)),
        Box(2, ["x2"], low=[6], locked=True),
    ]
    model = MixtureClassifier(init=Sketch(shapes, otherwise=2), random_state=0).fit(
        rows(0)[0], None
    )
    assert reasons(model) == ["uncontested", "uncontested", "locked"]
    Z, z = rows(2.5)
    assert np.mean(model.adapt(Z).predict(Z) != z) < 0.01


def test_alternating_labels_do_not_alias_with_the_sampling_of_rows():
    y = np.arange(15000) % 2
    X = np.random.default_rng(0).normal(size=(15000, 6)) + np.outer(y, [2, 0, 0, 0, 0, 0])
    assert len(MixtureClassifier(1, relevance=True, random_state=0).fit(X, y).input_names_) <= 2
