"""Data to try things on: the built-in samples, a simulated catalogue and a simulated cytometer."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from demarcate.data.samples import (
    HARD2D_U,
    HARD2D_V,
    SAMPLES,
    hard2d,
    hard2d_labels,
    sample,
    spirals,
)
from demarcate.storage import PathLike
from demarcate.tables.fcs.channels import write_fcs

__all__ = [
    "HARD2D_U",
    "HARD2D_V",
    "SAMPLES",
    "catalogue",
    "hard2d",
    "hard2d_labels",
    "sample",
    "spirals",
    "write_blood_fcs",
]

_BLOOD_MARKERS = {"FITC-A": "CD3", "PE-A": "CD4", "APC-A": "CD8", "PerCP-A": "CD19"}
# Each type's fraction of the events, then its median FSC-A, SSC-A, CD3, CD4, CD8 and CD19.
_BLOOD_CELLS = {
    "CD4 T": (0.34, 80_000, 20_000, 9_000, 12_000, 0, 0),
    "CD8 T": (0.18, 80_000, 22_000, 8_000, 0, 15_000, 0),
    "B": (0.10, 75_000, 19_000, 0, 0, 0, 6_000),
    "NK": (0.08, 85_000, 25_000, 0, 0, 400, 0),
    "monocyte": (0.18, 140_000, 70_000, 0, 1_500, 0, 0),
    "debris": (0.12, 25_000, 9_000, 0, 0, 0, 0),
}
_BLOOD_SPILLOVER = np.array(
    [[1, 0.25, 0, 0.04], [0.02, 1, 0.01, 0.2], [0, 0, 1, 0.03], [0, 0.01, 0.12, 1]]
)


def catalogue(rows: int = 5000, seed: int = 0) -> tuple[pd.DataFrame, NDArray[np.str_]]:
    """Simulate the colours u-g and g-r of stars (80%), quasars (16%) and white dwarfs (4%)."""
    generator = np.random.default_rng(seed)
    kinds = generator.choice(3, rows, p=[0.8, 0.16, 0.04])
    # Stars lie along a bent line from hot to cool, and white dwarfs along a short one.
    coolness, age = generator.beta(1.6, 2.4, rows), generator.uniform(size=rows)
    stars = [0.75 + 1.9 * np.sin(coolness * np.pi / 2) ** 1.5, 0.15 + 1.3 * coolness]
    quasars = [generator.gamma(2.5, 0.14, rows) - 0.05, generator.normal(0.2, 0.12, rows)]
    dwarfs = [0.1 + 0.4 * np.sqrt(age), -0.45 + 0.45 * age]
    colours = np.array([stars, quasars, dwarfs])[kinds, :, np.arange(rows)]
    colours += generator.normal(0, [0.08, 0.05], (rows, 2))
    names = np.array(["star", "quasar", "white dwarf"])
    return pd.DataFrame(colours.round(3), columns=["u-g", "g-r"]), names[kinds]


def write_blood_fcs(
    path: PathLike, events: int = 5000, seed: int = 0, gains: ArrayLike = 1.0
) -> NDArray[np.str_]:
    """Write an FCS file of simulated blood cells, and return the type of each event.

    The channels are Time, FSC-A, SSC-A, FITC-A (CD3), PE-A (CD4), APC-A (CD8) and PerCP-A (CD19).
    The types are "CD4 T", "CD8 T", "B", "NK", "monocyte" and "debris", in fractions that vary with
    the seed. `gains`, one number or four, multiply the fluorescence detectors as another setting
    of the instrument would, and the file's spillover matrix follows. Needs the `cytometry` extra.
    """
    generator = np.random.default_rng(seed)
    cells, gain = np.array([*_BLOOD_CELLS.values()]), np.broadcast_to(gains, 4)
    types = generator.choice(len(cells), events, p=generator.dirichlet(200 * cells[:, 0]))
    values = cells[types, 1:] * generator.lognormal(0, [0.14, 0.2] + [0.4] * 4, (events, 6))
    light = values[:, 2:] @ _BLOOD_SPILLOVER
    values[:, 2:] = gain * generator.normal(light, np.sqrt(80**2 + 3 * light))
    time = np.sort(generator.uniform(0, 60, events))
    spillover = _BLOOD_SPILLOVER * gain / gain[:, None]
    compensation = {"detectors": [*_BLOOD_MARKERS], "matrix": spillover}
    attrs = {"markers": _BLOOD_MARKERS, "range": 2**18, "compensation": compensation}
    write_fcs(path, ["Time", "FSC-A", "SSC-A", *_BLOOD_MARKERS], np.c_[time, values], attrs)
    return np.array([*_BLOOD_CELLS])[types]
