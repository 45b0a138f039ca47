"""Made-up rows for several of the studio's tests, and labelling them."""

import numpy as np
import pandas as pd
from playwright.sync_api import expect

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


def label_on_page(page, root, truth, count):
    """Answer so many questions of the studio in `root` by key, and return their rows."""
    rows, asked = [], root.locator("#asked-row")
    for _ in range(count):
        text = asked.inner_text()
        rows.append(int(text.removeprefix("Row ").replace(",", "")) - 1)
        label, known = str(truth[rows[-1]]), root.locator("#labelling .chip span").all_inner_texts()
        if label in known:
            page.keyboard.press(root.locator("#labelling kbd").nth(known.index(label)).inner_text())
        else:
            page.keyboard.type(f"n{label}\n")
            expect(root.locator("#labelling .chip")).to_have_count(len(known) + 1)
        expect(asked).not_to_have_text(text)
    return rows
