"""Make the manual's pictures again: python docs/pictures [TOPIC...]

Each module here has a function `make(folder)`. The studio's needs Chromium, and those that run a
benchmark need an idle machine and the `benchmark` extra.
"""

import sys
from importlib import import_module
from pathlib import Path

HERE = Path(__file__).resolve().parent

if __name__ == "__main__":
    for topic in sys.argv[1:] or sorted(path.stem for path in HERE.glob("[!_]*.py")):
        print(topic, flush=True)
        import_module(topic).make(HERE.parent / "images")
