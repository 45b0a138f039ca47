"""The picture of performance.md. The benchmark also prints that page's table."""

import subprocess
import sys
from pathlib import Path


def make(folder: Path) -> None:
    benchmark = Path(__file__).resolve().parents[2] / "benchmarks" / "speed.py"
    subprocess.run([sys.executable, benchmark, "--plot", folder / "speed.png"], check=True)
