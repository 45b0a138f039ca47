import numpy as np
import pandas as pd
import pytest

from demarcate import DemarcateError
from demarcate.data.axes import axis_values
from demarcate.sketch import (
    And,
    Axis,
    Box,
    Compensation,
    Ellipse,
    Ellipsoid,
    Line,
    Not,
    Or,
    Polygon,
    Scale,
    Sketch,
)

COLUMNS = ["a", 'say "b"; --', "c's */ $x\n", "step_1"]
TEXT = "class"
CATEGORIES = ["it's", '"); DROP', "\\", "é ☃"]
LABELS = ["plain", 'it\'s "x" \\', "*/ ??/ $f %s {0}", "two\nlines"]
MATRIX = Compensation(COLUMNS[:2], [[1, 0.2], [0.1, 1]])
AXES = [
    Axis("log", "a", scale=Scale("log", T=3, M=2)),
    Axis("floor", "step_1", scale="log", clip=(-0.2, None)),
    Axis("biex", "a", scale=Scale("biex", T=50, M=3)),
    Axis("arcsinh", COLUMNS[1], scale=Scale.arcsinh(1.5), compensation=MATRIX),
    Axis("logicle", COLUMNS[2], scale=Scale("logicle", T=50, W=1, M=3), clip=(0.1, None)),
    Axis("hyperlog", "a", scale=Scale("hyperlog", T=50, W=1, M=3)),
    Axis("ratio", "a", over="step_1", ratio=(1, 1, 0), clip=(-9, 9)),
    Axis("linear", "step_1", scale=Scale("linear", T=4, A=1)),
    Axis("kind", TEXT, categories=CATEGORIES[:3]),
    Axis("other kind", TEXT, categories=CATEGORIES[::-1]),
]


@pytest.fixture(scope="session")
def table():
    """Rows with gaps. Half lie on a grid, and so on borders and at zero."""
    rng = np.random.default_rng(0)
    values = np.vstack([rng.normal(1, 2, (150, 4)), rng.integers(-4, 8, (150, 4)) / 2])
    X = pd.DataFrame(np.where(rng.random(values.shape) < 0.04, np.nan, values), columns=COLUMNS)
    return X.assign(
        **{TEXT: pd.Series(rng.choice([*CATEGORIES, "new", None], len(X)), dtype=object)}
    )


def _random_shape(rng, kind, positions, **common):
    width = {Box: rng.integers(1, 4), Ellipsoid: 3}.get(kind, 2)
    features = rng.choice(positions.columns, width, replace=False).tolist()
    points = positions[features].dropna().sample(6, random_state=rng).to_numpy()
    # Rows can lie exactly on the border only where no function rounds their positions.
    points = points + 0.01 * rng.normal(size=points.shape) * ~np.isin(features, COLUMNS)
    common["features"] = features
    if kind is Box:
        low, high = np.where(rng.random((2, width)) < 0.4, None, np.sort(points[:2], axis=0))
        return Box(low=low.tolist(), high=high.tolist(), **common)
    if kind is Line:
        return Line(points=points[:2], **common)
    if kind is Polygon:
        even_odd = bool(common["within"] and rng.random() < 0.5)
        return Polygon(points=points[: rng.integers(3, 7)], even_odd=even_odd, **common)
    if kind is Ellipse:
        radii = points.std(axis=0) * rng.uniform(0.3, 1.5, 2)
        return Ellipse(center=points[0], radii=radii, angle=rng.uniform(0, 180), **common)
    return Ellipsoid(center=points[0], covariance=np.cov(points.T), distance_square=4, **common)


@pytest.fixture(scope="session")
def random_sketches(table):
    """Every kind of shape and axis. In a third, the nearest shape labels the rest."""
    axes = [*map(Axis, COLUMNS), *AXES]
    positions = pd.DataFrame(axis_values(axes, table), columns=[axis.name for axis in axes])
    rng, sketches = np.random.default_rng(1), []
    for number in range(24):
        is_nested, shapes = number % 3 > 0, []
        kinds = [Polygon, Ellipse, Line, *([Box, Box, Ellipsoid, And, Or, Not] * is_nested)]
        usable = positions if number % 2 else positions[COLUMNS]
        while len(shapes) < (7 if is_nested else 3):
            kind, names = kinds[rng.integers(len(kinds))], [shape.name for shape in shapes]
            common = {"label": LABELS[rng.integers(4)], "name": f"*/ {len(shapes)}", "within": None}
            if is_nested and names:
                common["within"] = str(rng.choice(names)) if rng.random() < 0.4 else None
                common["label"] = common["label"] if rng.random() < 0.7 else None
            try:
                if kind in (And, Or, Not):
                    of, negated = (rng.permutation(names)[:n].tolist() for n in (2, number % 2))
                    shapes.append(kind(of=of, negated=negated, **common))
                else:
                    shapes.append(_random_shape(rng, kind, usable, **common))
            except DemarcateError:
                continue
        sketches.append(Sketch(shapes, "rest" if number % 3 == 1 else None, AXES))
    return sketches
