"""The pictures of tutorial.md, as that page's examples save them."""

from pathlib import Path

from _examples import examples
from PIL import Image

# The examples save at 150 dots an inch, which is too large for a page.
SHRINK = 0.55


def make(folder: Path) -> None:
    with examples("tutorial.md"):
        for path in Path().glob("*.png"):
            with Image.open(path) as picture:
                size = (round(SHRINK * picture.width), round(SHRINK * picture.height))
                smaller = picture.resize(size, Image.Resampling.LANCZOS)
            smaller.save(folder / f"tutorial-{path.name}")
