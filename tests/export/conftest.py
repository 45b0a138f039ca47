"""The models that both formats must reproduce, each with raw rows to try it on."""

import json
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest

from demarcate import AutoClassifier, MixtureClassifier, NetworkClassifier, Weights, load
from demarcate.classifiers import Classifier
from demarcate.data.inputs import Inputs
from demarcate.data.steps import Arcsinh, Scaling
from demarcate.errors import DemarcateWarning
from demarcate.models.member import Member
from demarcate.models.mixture import Mixture
from demarcate.sketch import Axis, Box, Ellipse, Polygon, Scale, Sketch
from demarcate.trainers import EM, LBFGS

FIXTURES = Path(__file__).parents[1] / "fixtures"
ACTIVATIONS = ["relu", "tanh", "sigmoid", "silu"]
UNITS = {"plain": (1.0, 0.0), "tiny": (1e-12, 0.0), "offset": (1.0, 1e9)}
AWKWARD_TEXT = ['say "a"', "back\\", "*/ x /*", "??/", "line\r\nend", "nul\0inside", "é1 ☃ $f %s"]


class Case(NamedTuple):
    classifier: Classifier
    rows: np.ndarray

    @property
    def far_rows(self):
        signs = np.random.default_rng(0).choice([-1, 0, 1], (12, self.rows.shape[1]))
        rows = np.where(np.isfinite(self.rows), self.rows, 0)
        return rows.mean(axis=0) + 1e6 * rows.std(axis=0) * signs

    @property
    def rows_with_gaps(self):
        """From complete rows to empty ones."""
        chances = np.linspace(0, 1, len(self.rows))[:, None]
        gaps = np.random.default_rng(0).random(self.rows.shape) <= chances
        return np.where(gaps, np.nan, self.rows)

    @property
    def odd_rows(self):
        """One column at a time on its limits, or at values that are no category's code."""
        limits, width = self.classifier.inputs_.table.limits, self.rows.shape[1]
        values = [-2, -1, 0.5, 99, *([] if limits is None else np.clip(limits, -1e12, 1e12))]
        return np.vstack([np.where(np.eye(width), value, self.rows[-1]) for value in values])


def blobs(classes, features=3):
    """Overlapping classes, so that most probabilities are far from both 0 and 1."""
    rng = np.random.default_rng(classes)
    y = np.arange(30 * classes) % classes
    X = rng.normal(size=(classes, features))[y] + rng.normal(size=(len(y), features))
    return X @ rng.normal(size=(features, features)), y


def network(hidden, activation="tanh", loss=None, **settings):
    trainer = LBFGS(steps=15, loss=loss)
    return NetworkClassifier(
        hidden, activation, trainer=trainer, l2=1e-3, random_state=0, **settings
    )


def mixture(components=2, covariance="full", **settings):
    trainer = EM(steps=5)
    return MixtureClassifier(components, covariance, trainer=trainer, random_state=0, **settings)


def with_members(classifier, members):
    return classifier.with_model(replace(classifier.model_, ensemble=tuple(members)))


def with_background(X, y):
    """Gaussian 0 is the background's alone, and Gaussian 3 is shared by all."""
    members = np.array([[0, 0, 1], [1, 0, 0], [0, 1, 0], [1, 1, 1], [0, 1, 0]], bool)
    model = Mixture(members, True, np.full(X.shape[1], 1e-6))
    parameters = np.random.default_rng(0).normal(size=model.size) / 2
    return with_members(
        mixture().fit(X, y),
        [Member(model, parameters, replace(Inputs.of(X)[0], steps=(Scaling.standard(X),)))],
    )


def blend(X, y):
    arcsinh, members = Arcsinh(X.mean(axis=0), X.std(axis=0)), []
    parts = [*(network((4,), a) for a in ACTIVATIONS), mixture(), mixture(1, "diagonal")]
    for number, part in enumerate(parts):
        first = (arcsinh,) if number % 2 == 0 else ()
        (member,) = part.fit(arcsinh(X) if first else X, y).model_.ensemble
        inputs = replace(member.inputs, steps=(*first, *member.inputs.steps))
        settings = {"inverse_temperature": 0.5 + number / 4, "blend_weight": (number + 1) / 21}
        members.append(replace(member, inputs=inputs, **settings))
    return with_members(parts[1], members)


def steep_case():
    """One very steep unit, with rows on its slope."""
    rng = np.random.default_rng(0)
    along = rng.normal(size=60)
    rows = np.column_stack([along, 5 - along + 1e-5 * rng.normal(size=60)])
    start = Weights([[[1e5], [1e5]], [[4.0]]], [[-5e5], [0.0]])
    X = rng.normal(size=(60, 2)) + np.array([0, 5])
    return Case(NetworkClassifier(init=start, trainer=[]).fit(X, X.sum(axis=1) > 5), rows)


def drawn_case():
    """A network compiled from a sketch, with some rows a hair's breadth from an edge."""
    rng, columns = np.random.default_rng(0), ["x1", "x2"]
    triangle = Polygon("a", columns, [[0, 0], [1, 0], [0, 1]])
    sketch = Sketch([triangle, Ellipse("b", columns, [2, 2], [1, 0.5], 30)], otherwise="c")
    X, along = rng.uniform(-1, 3, (200, 2)), rng.uniform(0, 1, 60)
    edge = np.column_stack([along, 1 - along + rng.normal(size=60) * np.logspace(-9, -2, 60)])
    classifier = NetworkClassifier(init=sketch, trainer=[]).fit(X, sketch.predict(X))
    return Case(classifier, np.vstack([X, edge]))


def cases_in(unit, offset):
    (X2, y2), (X3, y3), (X1, y1) = (
        (X * unit + offset, y) for X, y in (blobs(2), blobs(3), blobs(5, features=1))
    )
    for activation in ACTIVATIONS:
        yield activation, network((7, 5), activation).fit(X3, y3), X3
    yield "linear", network(()).fit(X2, y2), X2
    yield "squared", network((4,), loss="squared").fit(X2, 2 * y2 - 1), X2
    yield "one_column", network((3,), "silu").fit(X1, y1), X1
    yield "full", mixture({0: 1, 1: 3, 2: 2}).fit(X3, y3), X3
    yield "diagonal", mixture(2, "diagonal", shared=1).fit(X2, np.array(["no", "yes"])[y2]), X2
    yield "tied", mixture(1, "tied").fit(X3, y3), X3
    yield "tied_pairs", mixture(2, "tied").fit(X2, y2), X2
    yield "unscaled", mixture(1, scale=False).fit(X1, y1), X1
    yield "background", with_background(X2, y2), X2
    yield "blend", blend(X3, y3), X3


@pytest.fixture(scope="session")
def mixed_table():
    """Skewed and correlated numbers, categories and an identifier. Some columns have gaps."""
    rng, (X, y) = np.random.default_rng(0), blobs(3, features=4)
    X, y = np.tile(X, (3, 1)) + rng.normal(size=(270, 4)), np.tile(y, 3)
    frame = pd.DataFrame(X, columns=["often missing", "b", "c", "skewed"])
    frame["skewed"] = np.exp(1.5 * X[:, 3] / X[:, 3].std())
    frame["identifier"] = [f"row {n}" for n in range(len(y))]
    frame["colour"] = np.array(["red", "green", "blue", "dark red"])[y + rng.integers(2, size=270)]
    frame["answer"] = np.where(rng.random(len(y)) < 0.3 + 0.2 * y, "yes", "no")
    frame["awkward"] = rng.choice(AWKWARD_TEXT, len(y))
    frame["noise"] = rng.normal(size=len(y))
    frame.loc[rng.random(len(y)) < 0.05 + 0.2 * y, "often missing"] = np.nan
    frame.loc[rng.random(len(y)) < 0.1, "colour"] = None
    return frame, y


def mixed_cases(frame, y):
    classifiers = {
        "mixed_network": network((5,), arcsinh=True),
        "mixed_relevant": network((5,), "relu", relevance=True),
        "mixed_bins": network((4,), basis="bins"),
        "mixed_waves": network((2,), basis="fourier"),
        "mixed_full": mixture(arcsinh=True),
        "mixed_diagonal": mixture(2, "diagonal"),
    }
    for name, classifier in classifiers.items():
        with pytest.warns(DemarcateWarning, match="Left out"):
            classifier.fit(frame, y)
        yield name, Case(classifier, classifier.inputs_.select(frame))
    members = [
        replace(each.model_.ensemble[0], blend_weight=1 / 6) for each in classifiers.values()
    ]
    first = classifiers["mixed_network"]
    yield "mixed_blend", Case(with_members(first, members), first.inputs_.select(frame))
    # Columns with two values have no quantiles to cut at, so this network's Bins step is empty.
    bits = (blobs(2)[0] > 0).astype(float)
    yield "no_bins", Case(network((3,), basis="bins").fit(bits, blobs(2)[1]), bits)


def locked_cases():
    """Locks on two of three columns, with rows that lie inside a lock but beyond the limits."""
    rng, columns = np.random.default_rng(0), ["x1", "x3"]
    X = rng.normal(size=(200, 3))
    y = np.where(X[:, 0] + X[:, 1] > 0.5, "a", np.where(X[:, 2] > 0, "b", "c"))
    shapes = [
        Polygon("a", columns, [[0.5, -2], [900, -2], [900, 2], [0.5, 1]], locked=True),
        Ellipse("b", columns, [-1, 1], [1, 0.5], 30),
        Ellipse("b", columns, [-1, 2], [0.5, 0.5], 0, locked=True),
    ]
    sketch, beyond = Sketch(shapes, otherwise="c"), X[:20] + np.array([500, 0, 0])
    settings = {"init": sketch, "other_columns": "all", "random_state": 0}
    for name, classifier in {
        "locked_network": NetworkClassifier(trainer=LBFGS(steps=5), **settings),
        "locked_mixture": MixtureClassifier(trainer=EM(steps=5), **settings),
    }.items():
        classifier.fit(X, y)
        inputs = replace(classifier.inputs_, limits=np.tile([[-9.0], [9.0]], 3))
        limited = classifier.with_model(replace(classifier.model_, inputs=inputs))
        yield name, Case(limited, np.vstack([beyond, X]))


def adapted_cases():
    """A batch that has turned and has other shares, and in which one class has moved further."""
    rng, centres = np.random.default_rng(0), np.array([[0, 0], [5, 0], [0, 4], [7, 6]])
    y, new_y = rng.integers(4, size=800), rng.choice(4, 800, p=[0.5, 0.2, 0.2, 0.1])
    X, new = (centres[labels] + rng.normal(size=(800, 2)) for labels in (y, new_y))
    new = (new + np.outer(new_y == 1, [0, -1.5])) @ [[0.9, 0.4], [-0.4, 0.9]] + 30
    for name, classifier in {"network": network((4,)), "mixture": mixture(1)}.items():
        adapted = classifier.fit(X, y).adapt(new)
        assert adapted.adaptation_.turned and adapted.model_.prior_ratios is not None
        yield f"adapted_{name}", Case(adapted, new[:100])
    scattered = new + 3 * rng.normal(size=(4, 2))[new_y]
    labelled = network((4,)).fit(X, y).adapt(scattered, np.where(np.arange(800) < 40, new_y, None))
    assert labelled.adaptation_.label_weight and labelled.adaptation_.class_moves.any()
    yield "adapted_with_labels", Case(labelled, scattered[:100])
    gates = [
        Box(0, ["x1", "x2"], high=[2.5, 2]),
        Box(1, ["x1", "x2"], low=[2.5, None], high=[None, 3]),
        Ellipse(2, ["x1", "x2"], [28, 33], [1.5, 1], locked=True),
    ]
    drawn = MixtureClassifier(init=Sketch(gates, otherwise=3), random_state=0).fit(X, None)
    yield "adapted_locks", Case(drawn.adapt(new), new[:100])
    yield "adapted_blend", Case(blend(X, y).adapt(new), new[:100])
    X, y = blobs(3)
    yield "new_priors", Case(blend(X, y).with_priors({0: 0.01}), X)


def cases_on_axes():
    """Every kind of axis, beside a column of text and an unused one; and FCS data's defaults."""
    rng, names = np.random.default_rng(0), ["a", "unused", "b", "c"]
    X = pd.DataFrame(150 * np.sinh(rng.normal(1, 1.5, (200, 4))), columns=names)
    y = np.where(X.a + X.b > 500, "high", "low")
    spillover = {"detectors": ["a", "b", "c"], "matrix": [[1, 0.2, 0], [0.1, 1, 0], [0, 0.3, 1]]}
    X.attrs = {"compensation": spillover, "fluorescence": ["a", "b", "c"]}
    axes = [
        Axis("logicle", "a", scale=Scale("logicle", W=1, A=0.5), compensation="file"),
        Axis("hyperlog", "b", scale="hyperlog", compensation="file", clip=(0, 0.6)),
        Axis("arcsinh", "c", scale=Scale("arcsinh", T=1e4, M=2, A=1)),
        Axis("log", "c", scale=Scale("log", T=1000, M=3), clip=(-1, None)),
        Axis("biex", "b", scale=Scale("biex", W=1), compensation="file"),
        Axis("open log", "a", scale="log"),
        Axis("ratio", "a", over="c", ratio=(2, 10, -1e5), scale=Scale("linear", T=3, A=1)),
    ]
    sketch = Sketch([Box("high", [axis.name for axis in axes], [0.3, 0, *[-9] * 5])], "low", axes)
    drawn = MixtureClassifier(
        init=sketch, trainer=EM(steps=5), other_columns="none", random_state=0
    )
    yield "every_axis", Case(drawn.fit(X, y), X.to_numpy())
    X.insert(1, "site", rng.choice(["north", "south"], len(X)))
    fcs = network((4,)).fit(X, y)
    yield "fcs_network", Case(fcs, fcs.inputs_.table.select(X))
    gates = [
        Box(None, ["log"], low=[0], name="bright"),
        Box("high", ["logicle"], [0.4], within="bright"),
    ]
    nested = MixtureClassifier(init=Sketch(gates, "low", axes), random_state=0).fit(X, None)
    yield "locked_nested", Case(nested, nested.inputs_.table.select(X.assign(unused=0.0)))


def version_1_cases():
    rows = np.array(json.loads((FIXTURES / "expected.json").read_text())["rows"])
    for name in ["network", "mixture", "blend"]:
        yield f"old_{name}", Case(load(FIXTURES / f"{name}.json"), rows)


@pytest.fixture(scope="session")
def cases(mixed_table):
    """Map a C identifier, such as relu_tiny, to each case."""
    found = {
        f"{kind}_{units}": Case(classifier, rows)
        for units, (unit, offset) in UNITS.items()
        for kind, classifier, rows in cases_in(unit, offset)
    }
    X, y = blobs(len(AWKWARD_TEXT), features=len(AWKWARD_TEXT))
    awkward = network(()).fit(pd.DataFrame(X, columns=AWKWARD_TEXT), np.array(AWKWARD_TEXT)[y])
    found["awkward"] = Case(awkward, X)
    X, y = blobs(3)
    skewed = np.exp(X / X.std(axis=0))
    found["automatic"] = Case(AutoClassifier("quick", random_state=0).fit(skewed, y), skewed)
    found.update([*mixed_cases(*mixed_table), *locked_cases(), *version_1_cases()])
    found.update([*adapted_cases(), *cases_on_axes()])
    return {**found, "steep": steep_case(), "drawn": drawn_case()}
