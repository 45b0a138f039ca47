"""One table, written in random dialects, gives the same numbers."""

import gzip
import random

import pytest


def random_table(rng):
    rows, width = rng.choice([8, 30, 120]), rng.randint(1, 5)
    scales = [10.0 ** rng.randint(-6, 5) for _ in range(width)]
    X = [[float(f"{rng.gauss(0, scale):.9g}") for scale in scales] for _ in range(rows)]
    classes = rng.choice([[0, 1], [-1, 1, 7], ["007", "010"], ["é", "naïve", "c"], ["a b", "c, d"]])
    return X, [classes[row % len(classes)] for row in range(rows)]


def write(rng, X, y):
    separator = rng.choice([",", ", ", ";", "\t", "|", " ", "   "])
    mark, quote_all = rng.choice(".,"), rng.random() < 0.2
    first, header = rng.random() < 0.5, rng.choice(["plain", "plain", "comment", None])
    trailing = rng.choice(["", "", separator])

    def line(features, label):
        cells = [str(label), *features] if first else [*features, str(label)]
        special = separator.strip() or separator[0]
        cells = [f'"{cell}"' if quote_all or special in cell else cell for cell in cells]
        return separator.join(cells) + trailing

    lines = [line([repr(v).replace(".", mark) for v in x], c) for x, c in zip(X, y, strict=True)]
    for _ in range(rng.randint(0, 2)):
        lines.insert(rng.randint(1, len(lines)), rng.choice(["", "# checked, again; fine"]))
    names = [f"m{position}" for position in range(len(X[0]))]
    if header:
        lines.insert(0, "% " * (header == "comment") + line(names, "kind"))
    if header == "plain":
        lines[:0] = rng.choice([[], ["Results"], ["Results of the trial, second of two runs", ""]])
    text = rng.choice(["\n", "\r\n", "\r"]).join(lines + [""] * rng.randint(0, 2))
    content = text.encode(rng.choice(["utf-8", "utf-8-sig", "utf-16", "cp1252"]))
    return gzip.compress(content) if rng.random() < 0.2 else content, header and names


@pytest.mark.parametrize("seed", range(150))
def test_any_dialect_gives_the_same_table(read, request, seed):
    rng = random.Random(seed)
    if seed % 2:
        request.getfixturevalue("small_blocks")
    X, y = random_table(rng)
    content, names = write(rng, X, y)
    data = read(content)
    assert data.X.to_numpy().tolist() == X
    assert data.y.tolist() == y
    assert data.features == (names or [f"x{n + 1}" for n in range(len(X[0]))])
