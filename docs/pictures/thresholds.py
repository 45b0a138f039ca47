"""The picture of thresholds.md."""

from pathlib import Path

import numpy as np

from demarcate import Curves, MixtureClassifier, plots


def make(folder: Path) -> None:
    rng = np.random.default_rng(0)
    faulty = rng.random(6000) < 0.1
    X, y = rng.normal(size=(6000, 2)) + 1.7 * faulty[:, None], np.where(faulty, "faulty", "sound")
    model = MixtureClassifier(components=1, random_state=0).fit(X[:3000], y[:3000])
    curves = Curves(model, X[3000:], y[3000:])
    figure = plots.curves_figure(curves, [curves.cut("faulty", recall=0.95)])
    plots.save_figure(figure, folder / "thresholds-curves.png", dpi=80)
