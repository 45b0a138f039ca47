"""A batch under a model or a sketch, before and after adapting to it."""

from collections.abc import Sequence
from typing import Any

from matplotlib.figure import Figure

from demarcate.plots import style
from demarcate.plots.data import row_entries
from demarcate.plots.gating import gating_figure
from demarcate.plots.points import read_points
from demarcate.plots.regions import draw_model, slice_notes
from demarcate.plots.slices import slice_through
from demarcate.prediction.predictor import as_predictor
from demarcate.sketch import Sketch

_MOST_SENTENCES = 6


def adaptation_figure(
    before: Any,
    after: Any,
    X: Any,
    features: Sequence[str] | None = None,
    *,
    title: str | None = None,
) -> Figure:
    """Return a batch in the regions of a model, and in those of the model adapted to it.

    Each row has the colour of the class that it is given. For a sketch, the figure is that of
    `gating_figure`, under `title`, with the old outlines in grey. `features` are those to show.
    """
    if isinstance(after, Sketch):
        return gating_figure(after, X, features, title=title, before=before)
    from demarcate.classifiers.loading import classifier_of  # A sketch is spared scikit-learn.

    before, after = (classifier_of(as_predictor(each)) for each in (before, after))
    figure = style.NotebookFigure((11.0, 5.4))
    adaptation = after.adaptation_
    both = [read_points(X, clf.classes_[clf.predict_index(X)], clf) for clf in (before, after)]
    plane = slice_through(both[1], features or (adaptation and adaptation.turned) or None, None)
    box = both[1].limits(plane.shown)
    panels = zip(figure.subplots(1, 2), (before, after), both, ("Before", "After"), strict=True)
    for ax, clf, points, heading in panels:
        draw_model(ax, clf, points, plane, box, heading)
    sentences = adaptation.sentences() if adaptation else []
    if (more := len(sentences) - _MOST_SENTENCES) > 0:
        sentences[_MOST_SENTENCES:] = [f"and {more} more"]
    moved = "; ".join(sentence.rstrip(".") for sentence in sentences).replace(":;", ":")
    if moved:
        moved += "."
    style.add_note(figure, moved, *slice_notes(both[1], plane, box), width=150)
    style.add_legend(figure, row_entries(both[1]), "answer")
    return figure
