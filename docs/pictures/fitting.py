"""The picture of fitting.md."""

from pathlib import Path

from demarcate import AutoClassifier, plots
from demarcate.datasets import sample


def make(folder: Path) -> None:
    X, y = sample("wine")
    X = X[["flavanoids", "color"]]
    model = AutoClassifier("quick", race=False, random_state=0).fit(X, y)
    results = {result.name: result for result in model.report_.candidates}
    names = [
        next(name for name in results if name.startswith(start))
        for start in ("1 tied Gaussian", "3 full Gaussians", "tanh 32-32")
    ]
    panels = {f"{n}\nheld-out error {results[n].error:.1%}": model.candidates_[n] for n in names}
    plots.save_figure(plots.gallery_figure(panels, X, y), folder / "fitting-compare.png", dpi=85)
