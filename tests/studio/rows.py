"""Made-up rows for several of the studio's tests."""

import numpy as np
import pandas as pd

CENTRES = np.array([[0, 0], [6, -1], [1, -7]])


def clouds(seed, shift=0.0, rows=900):
    """Three round classes in the columns i and q."""
    rng = np.random.default_rng(seed)
    labels = rng.choice(3, rows, p=[0.5, 0.3, 0.2])
    X = rng.normal(CENTRES[labels]) + shift
    return pd.DataFrame(X, columns=["i", "q"]).assign(label=labels)


def as_file(rows, name="rows.csv"):
    """Return a table as Playwright's set_input_files takes it."""
    return {"name": name, "mimeType": "text/csv", "buffer": rows.to_csv(index=False).encode()}
