"""Figures of data, models and sketches.

`plot_*` functions take and return Matplotlib axes. `*_figure` functions return a whole figure,
made without pyplot. Nothing here changes Matplotlib's settings or backend.
"""

from demarcate.plots.adaptation import adaptation_figure
from demarcate.plots.curves import (
    curves_figure,
    plot_calibration,
    plot_precision_recall,
    plot_roc,
)
from demarcate.plots.cuts import cuts_figure
from demarcate.plots.data import plot_data
from demarcate.plots.figures import (
    data_figure,
    figure_format,
    fit_figure,
    gallery_figure,
    save_figure,
)
from demarcate.plots.gating import gating_figure
from demarcate.plots.history import plot_history
from demarcate.plots.importances import plot_importances
from demarcate.plots.regions import plot_regions
from demarcate.plots.sketches import plot_sketch
from demarcate.plots.style import class_colors
from demarcate.plots.tracing import regions_to_sketch

__all__ = [
    "adaptation_figure",
    "class_colors",
    "curves_figure",
    "cuts_figure",
    "data_figure",
    "figure_format",
    "fit_figure",
    "gallery_figure",
    "gating_figure",
    "plot_calibration",
    "plot_data",
    "plot_history",
    "plot_importances",
    "plot_precision_recall",
    "plot_regions",
    "plot_roc",
    "plot_sketch",
    "regions_to_sketch",
    "save_figure",
]
