"""The colours, markers, axes and legends of all figures. Users' text is never parsed as TeX."""

import colorsys
import io
import math
import textwrap
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.colors import to_hex, to_rgb
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from numpy.typing import NDArray

INK = "#222222"
MUTED = "#666666"
UNLABELLED_COLOR = "#b0b0b0"

# Six of Okabe and Ito's colours. Each later one is the farthest in CIELAB from those before it
# and from the grey, under normal vision, protanopia and deuteranopia.
_COLORS = (
    "#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00",
    "#443300", "#332288", "#cc2244", "#bbcc77", "#9988ff", "#661144",
)  # fmt: skip
_MARKERS = "os^DvP<X>ph"
_LEGEND_ROWS = 20
_LEGEND_ENTRIES = 40

#: A legend's entries: a symbol and its text.
Entries = list[tuple[Artist, str]]


def class_colors(n: int) -> list[str]:
    """Return `n` distinct colours as "#rrggbb". A class's colour does not depend on `n`.

    The first twelve are distinct to colour-blind readers. Beyond them, figures rely on markers too.
    """
    golden = (5**0.5 - 1) / 2
    further = (
        to_hex(colorsys.hls_to_rgb(i * golden % 1, (0.3, 0.45, 0.62)[i % 3], 0.65))
        for i in range(len(_COLORS), n)
    )
    return [*_COLORS[:n], *further]


def class_marker(position: int) -> str:
    """Return the marker of the class at `position`."""
    return _MARKERS[position % len(_MARKERS)]


def class_entries(classes: Sequence[object]) -> Entries:
    """Return a legend entry for each class."""
    colors = class_colors(len(classes))
    return [(symbol(class_marker(i), colors[i]), shorten(label)) for i, label in enumerate(classes)]


def symbol(marker: str, color: str, **style: Any) -> Line2D:
    """Return a marker without a line, for a legend."""
    return Line2D([], [], linestyle="", marker=marker, color=color, **style)


def darker(color: str) -> str:
    """Return a darker shade, which is visible on a pale background of the same colour."""
    red, green, blue = to_rgb(color)
    return to_hex((0.65 * red, 0.65 * green, 0.65 * blue))


def tints(n: int) -> NDArray[np.float64]:
    """Return white minus each class's RGB colour, as (n, 3), with dark colours toned down."""
    ink = 1 - np.array([to_rgb(color) for color in class_colors(n)])
    return ink * np.minimum(1, 0.6 / ink.mean(axis=1, keepdims=True))


def shorten(words: object, width: int = 28) -> str:
    """Return one printable line. A long one loses its middle, as names often differ at the end."""
    text = "".join(c if c.isprintable() else " " for c in str(words))
    keep = (width - 1) // 2
    return text if len(text) <= width else f"{text[:keep]}…{text[-keep:]}"


def axes_or_new(ax: Axes | None) -> Axes:
    """Return `ax`, or else new axes from pyplot, which a notebook or `plt.show()` will display."""
    if ax is not None:
        return ax
    from matplotlib import pyplot

    return pyplot.subplots(figsize=(6.8, 5), layout="constrained")[1]


def frame(
    ax: Axes,
    names: Sequence[str],
    limits: NDArray | None = None,
    categories: Mapping[str, Sequence[str]] | None = None,
    width: int = 44,
    ticks: int = 8,
) -> None:
    """Label the two axes, and set their limits if given as [[left, right], [bottom, top]].

    An axis whose name is in `categories` gets those as its ticks. `width` is about the number of
    characters that fit along an axis, and `ticks` the most intervals on an axis of numbers.
    """
    ax.set_xlabel(shorten(names[0], width), parse_math=False)
    ax.set_ylabel(shorten(names[1], width), parse_math=False)
    ax.locator_params(nbins=ticks, steps=[1, 2, 5, 10])
    ax.ticklabel_format(scilimits=(-3, 5), useMathText=True)
    ax.tick_params(labelsize="small", color=MUTED, length=3)
    for axis, name in zip((ax.xaxis, ax.yaxis), names, strict=True):
        axis.get_offset_text().set_fontsize("small")
        if own := (categories or {}).get(name):
            codes = range(0, len(own), math.ceil(2 * len(own) / width))
            words = [shorten(own[code]) for code in codes]
            crowded = axis is ax.xaxis and len(words) * max(map(len, words)) > 1.2 * width
            axis.set_ticks(codes, words, parse_math=False)
            tilt = 40 if width > 20 else 90  # Slanted names would push small panels apart.
            for label in axis.get_ticklabels() if crowded else ():
                label.set(rotation=tilt, ha="right", va="center", rotation_mode="anchor")
    if limits is not None:
        ax.set(xlim=limits[0], ylim=limits[1])
    ax.spines[:].set_color(MUTED)


def add_title(ax: Axes, title: str, width: int = 56) -> None:
    """Set a title, wrapped to `width` characters."""
    lines = (textwrap.fill(shorten(line, 4 * width), width) for line in title.splitlines())
    ax.set_title("\n".join(lines), parse_math=False, fontsize="medium")


def add_note(place: Axes | Figure, *sentences: str, width: int = 84) -> None:
    """Write remarks in small type under some axes or a whole figure. Empty ones are skipped."""
    if not any(sentences):
        return
    text = textwrap.fill(" ".join(filter(None, sentences)), width)
    style: dict[str, Any] = {"fontsize": "x-small", "color": MUTED, "parse_math": False}
    if isinstance(place, Figure):
        place.supxlabel(text, **style)
    else:
        style |= {"xycoords": place.xaxis.label, "textcoords": "offset points"}
        place.annotate(text, (0.5, 0), (0, -6), ha="center", va="top", **style)


def add_legend(place: Axes | Figure, entries: Entries, title: object = None) -> None:
    """Add a legend: beside the plot where a layout engine makes room for it, else inside."""
    if not entries:
        return
    if len(entries) > _LEGEND_ENTRIES:
        left_out = (symbol("", INK), f"and {len(entries) - _LEGEND_ENTRIES + 1} more")
        entries = [*entries[: _LEGEND_ENTRIES - 4], left_out, *entries[-3:]]
    style: dict[str, Any] = {"loc": "upper right"}
    if isinstance(place, Figure):
        style = {"loc": "outside right upper", "frameon": False}
    elif place.figure.figure.get_layout_engine() is not None:
        style = {"loc": "upper left", "bbox_to_anchor": (1, 1), "frameon": False}
    columns = -(-len(entries) // _LEGEND_ROWS)
    # The labels are set afterwards, because Matplotlib may drop those that begin with "_".
    legend = place.legend(
        [handle for handle, _ in entries],
        ["entry"] * len(entries),
        title=None if title is None else shorten(title, 20),
        fontsize="small",
        title_fontsize="small",
        alignment="left",
        handlelength=1.4,
        handletextpad=0.5,
        columnspacing=1,
        ncols=columns,
        **style,
    )
    legend.get_title().set_parse_math(False)
    for text, (_, words) in zip(legend.get_texts(), entries, strict=True):
        text.set(text=shorten(words, 28 // columns), parse_math=False)


class NotebookFigure(Figure):
    """A figure with constrained layout that shows itself in a notebook, without pyplot."""

    def __init__(self, size: tuple[float, float]) -> None:
        super().__init__(size, layout="constrained")

    def _repr_png_(self) -> bytes:
        picture = io.BytesIO()
        self.savefig(picture, format="png", dpi=100)
        return picture.getvalue()
