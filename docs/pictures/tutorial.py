"""The picture of tutorial.md."""

from pathlib import Path

from demarcate import AutoClassifier, plots
from demarcate.datasets import sample


def make(folder: Path) -> None:
    X, y = sample("wine")
    X = X[["flavanoids", "color"]]
    model = AutoClassifier(random_state=0).fit(X, y)
    results = {result.name: result for result in model.report_.candidates}
    names = ["1 tied Gaussian", "2 full Gaussians, arcsinh", "tanh 32-32, decay 0.03"]
    panels = {f"{n}\nheld-out error {results[n].error:.1%}": model.candidates_[n] for n in names}
    plots.save_figure(plots.gallery_figure(panels, X, y), folder / "tutorial-compare.png", dpi=85)
