"""The pictures of drawing.md."""

import runpy
from pathlib import Path

from matplotlib.figure import Figure

from demarcate import MixtureClassifier, NetworkClassifier, Sketch, plots
from demarcate.datasets import hard2d, sample
from demarcate.sketch import Ellipse

BENCHMARK = Path(__file__).parents[2] / "benchmarks" / "drawing.py"


def make(folder: Path) -> None:
    benchmark = runpy.run_path(str(BENCHMARK))
    refining(benchmark["trapezoids"](), folder / "drawing-refined.png")
    without_labels(folder / "drawing-unlabelled.png")


def refining(sketch: Sketch, path: Path) -> None:
    figure = Figure((12, 4.2), layout="constrained")
    first, *others = figure.subplots(1, 3)
    X, y = hard2d(1500, seed=1)
    plots.plot_sketch(sketch, X, y, title="The drawing", legend=False, ax=first)
    for ax, labels in zip(others, (30, 300), strict=True):
        network = NetworkClassifier(init=sketch, random_state=0).fit(*hard2d(labels))
        title = f"Refined by {labels} labels: {{error}} error"
        plots.plot_regions(
            network, X, y, sketch=sketch, title=title, legend=ax is others[-1], ax=ax
        )
    plots.save_figure(figure, path, dpi=80)


def without_labels(path: Path) -> None:
    petals = ("petal_length", "petal_width")
    X, y = sample("iris")
    X = X[list(petals)]
    sketch = Sketch(
        [
            Ellipse("setosa", petals, (1.8, 0.5), (1.0, 0.4)),
            Ellipse("versicolor", petals, (3.6, 1.2), (0.9, 0.3)),
            Ellipse("virginica", petals, (5.6, 1.9), (1.3, 0.5)),
        ]
    )
    mixture = MixtureClassifier(init=sketch, random_state=0).fit(X, None)
    figure = Figure((11, 4.2), layout="constrained")
    left, right = figure.subplots(1, 2)
    plots.plot_sketch(
        sketch, X, title="The drawing, and rows without labels", legend=False, ax=left
    )
    plots.plot_regions(mixture, X, y, ellipses=True, sketch=sketch, ax=right)
    plots.save_figure(figure, path, dpi=80)
