"""Fonts for names in scripts that Matplotlib's own font lacks, such as Chinese."""

from functools import cache

from matplotlib import font_manager
from matplotlib.figure import Figure
from matplotlib.text import Text


def add_missing_fonts(figure: Figure) -> None:
    """Let each text of a figure fall back on installed fonts that have its characters."""
    for text in figure.findobj(Text):
        own = font_manager.findfont(text.get_fontproperties())
        missing = set(map(ord, text.get_text().replace("\n", ""))) - _characters(own)
        if families := {family for code in missing if (family := _family_with(code))}:
            text.set_fontfamily([*text.get_fontfamily(), *sorted(families)])


@cache
def _characters(path: str) -> frozenset[int]:
    return frozenset(font_manager.get_font(path).get_charmap())


@cache
def _family_with(code: int) -> str | None:
    # Matplotlib's font of last resort has a box for every character.
    fonts = (x for x in font_manager.fontManager.ttflist if not x.name.startswith("Last Resort"))
    upright = sorted((x.name, x.fname) for x in fonts if (x.style, x.weight) == ("normal", 400))
    return next((name for name, path in upright if code in _characters(path)), None)
