"""The pictures of the README and of tutorial.md."""

from pathlib import Path

from matplotlib.figure import Figure

from demarcate import AutoClassifier, plots
from demarcate.datasets import sample


def make(folder: Path) -> None:
    wine, cultivar = sample("wine")
    wine = wine[["flavanoids", "color"]]
    figure = Figure((12, 3.7), layout="constrained")
    problems = {"spirals": sample("spirals"), "hard2d": sample("hard2d"), "wine": (wine, cultivar)}
    for ax, (name, (X, y)) in zip(figure.subplots(1, 3), problems.items(), strict=True):
        model = AutoClassifier(random_state=0).fit(X, y)
        title = f"{name}: held-out error {model.report_.chosen.error:.1%}"
        plots.plot_regions(model, X, y, title=title, legend=False, ax=ax)
    plots.save_figure(figure, folder / "overview.png", dpi=90)

    results = {result.name: result for result in model.report_.candidates}
    names = ["1 tied Gaussian", "2 full Gaussians, arcsinh", "tanh 32-32, decay 0.03"]
    panels = {f"{n}\nheld-out error {results[n].error:.1%}": model.candidates_[n] for n in names}
    plots.save_figure(plots.gallery_figure(panels, X, y), folder / "tutorial-compare.png", dpi=85)
