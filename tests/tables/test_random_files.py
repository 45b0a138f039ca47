"""A table written with random habits comes back whole, and every line is accounted for."""

import gzip
import random
import re

import pytest

from demarcate.errors import DemarcateError

CLASSES = [[0, 1], [-1, 1, 7], ["007", "010"], ["é", "naïve", "c"], ["a b", "c, d"]]
TITLES = ["Results", "Results of the trial, second of two runs", "Run 12 of May", "[Data]", "====="]
FOOTERS = ["End of data", "Source: our lab, 2020", "(30 rows)", "Checked by Ann on 3 May 2020"]
COMMENTS = ["# checked, and then again; all is fine", '% used the 5" probe', "// paused", '# 1, "2']
KEYS = ["Rate", "Gain", "Offset", "Range", "Delay", "Serial", "Samples", "Trigger"]


class RandomFile:
    def __init__(self, seed):
        self.rng = rng = random.Random(seed)
        rows, width = rng.choice([12, 30, 120]), rng.randint(1, 5)
        scales = [10.0 ** rng.randint(-6, 5) for _ in range(width)]
        self.X = [[float(f"{rng.gauss(0, scale):.9g}") for scale in scales] for _ in range(rows)]
        classes = rng.choice(CLASSES)
        self.y = [classes[row % len(classes)] for row in range(rows)]
        self.separator = rng.choice([",", ", ", ";", "\t", "|", " ", "   "])
        self.mark, self.quote_all = rng.choice(".,"), rng.random() < 0.2
        self.label_first = rng.random() < 0.5
        self.header = rng.choice(["plain", "plain", "plain", "comment", None])
        self.names = [f"{'m' if self.header else 'x'}{n}" for n in range(1, width + 1)]
        self.end = rng.choice(["none", "none", "separator", "some separators", "remarks"])
        if self.end == "remarks" and self.header != "plain":
            self.end = "none"
        self.lines = [*self.preamble(), *self.heading(), *self.body(), *self.footer()]

    def joined(self, cells):
        special = self.separator.strip() or self.separator[0]
        return self.separator.join(f'"{x}"' if self.quote_all or special in x else x for x in cells)

    def line(self, features, label, remark=None):
        cells = [str(label), *features] if self.label_first else [*features, str(label)]
        ends = self.end == "separator" or (
            self.end == "some separators" and self.rng.random() < 0.3
        )
        return self.joined(cells + [remark] * bool(remark)) + self.separator * ends

    def preamble(self):
        rng, lines = self.rng, []
        if self.header == "plain":
            for key in rng.sample(KEYS, rng.choice([0, 0, 2, 8])):
                values = [str(rng.randint(4, 999)) for _ in range(rng.randint(1, len(self.names)))]
                lines.append(self.joined([key, *values]))
        lines += rng.sample([*TITLES, *COMMENTS, ""], rng.randint(0, 3))
        rng.shuffle(lines)
        return lines

    def heading(self):
        if not self.header:
            return []
        names = self.line(self.names, "kind", "remark" if self.end == "remarks" else None)
        if self.header == "comment":
            return ["# " + names]
        count = len(self.names)
        below = [
            self.line(["[cm]"] * count, "[-]"),
            self.line(["float"] * count, "string"),
            self.joined([str(n) for n in range(1, count + 2)]) if count > 1 else "",
            "-" * 20,
        ]
        return [names, *self.rng.sample(below, self.rng.choice([0, 0, 1]))]

    def body(self):
        rng, lines = self.rng, []
        for x, label in zip(self.X, self.y, strict=True):
            remark = "bent" if self.end == "remarks" and rng.random() < 0.3 else None
            lines.append(self.line([repr(v).replace(".", self.mark) for v in x], label, remark))
        for _ in range(rng.randint(0, 3)):
            lines.insert(rng.randint(1, len(lines)), rng.choice(["", *COMMENTS]))
        return lines

    def footer(self):
        rng = self.rng
        total = self.line([f"12{self.mark}5"] * len(self.names), "Total")
        lines = rng.sample([*FOOTERS, *COMMENTS, total], rng.randint(0, 2))
        return [""] * rng.randint(0, 1) + lines

    def content(self):
        text = "".join(line + "\n" for line in self.lines)
        text = text.replace("\n", self.rng.choice(["\n", "\r\n", "\r"]))
        content = text.encode(self.rng.choice(["utf-8", "utf-8-sig", "utf-16", "cp1252"]))
        return gzip.compress(content) if self.rng.random() < 0.2 else content


def comes_back_whole(read, file):
    """Return False if the file is refused with its cause; fail if it is misread."""
    content, label = file.content(), 1 if file.label_first else len(file.names) + 1
    try:
        data = read(content, label=label)
        if not file.header and any("header=False" in note for note in data.notes):
            data = read(content, label=label, header=False)  # as the note advises
    except DemarcateError as error:
        assert re.search(r"[Ll]ine \d+", str(error))
        return False
    assert data.X.to_numpy().tolist() == file.X
    assert data.y.tolist() == file.y
    assert data.features == file.names
    skipped = sum(int(n) for note in data.notes for n in re.findall(r"^Skipped (\d+) line", note))
    assert data.rows + bool(file.header) + skipped == len(file.lines)
    return True


@pytest.mark.parametrize("first_seed", range(0, 400, 50))
def test_a_table_comes_back_whole_or_is_refused_with_its_cause(read, request, first_seed):
    if first_seed % 100:
        request.getfixturevalue("small_blocks")
    seeds = range(first_seed, first_seed + 50)
    assert sum(comes_back_whole(read, RandomFile(seed)) for seed in seeds) >= 45
