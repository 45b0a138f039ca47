"""The pictures of labs.md."""

from pathlib import Path
from tempfile import TemporaryDirectory

from PIL import Image

from demarcate.labs import run_lab
from demarcate.storage import atomic_write

SHOWN = {
    "spirals": ["spirals-recipe"],
    "hard2d": ["network-knowledge", "network-annealed"],
}


def make(folder: Path) -> None:
    for lab, names in SHOWN.items():
        with TemporaryDirectory() as scratch:
            run_lab(lab, scratch)
            figures = [Image.open(Path(scratch, f"{name}.png")).convert("RGB") for name in names]
        width, height = figures[0].size
        row = Image.new("RGB", (width * len(figures), height))
        for place, figure in enumerate(figures):
            row.paste(figure, (place * width, 0))
        with atomic_write(folder / f"labs-{lab}.png") as file:
            row.quantize(128).save(file, "png", optimize=True)
