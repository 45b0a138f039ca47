"""The report's sections."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from importlib.metadata import version
from importlib.resources import files
from string import Template
from typing import Any

import pandas as pd

from demarcate.display import counted
from demarcate.drift.adaptation import Adaptation
from demarcate.errors import DemarcateError
from demarcate.plots.gating import GatePanel
from demarcate.report import tables
from demarcate.report.markup import Html, tag, together
from demarcate.report.pictures import PIXELS, Picture, draw_tubes
from demarcate.report.tables import TableEntry
from demarcate.storage import PathLike, write_text
from demarcate.tables.folders import Counts
from demarcate.tables.study.tubes import short_names


def write_report(
    counts: Counts,
    path: PathLike,
    facts: Mapping[str, str] | None = None,
    on_progress: Callable[[int, int], None] = lambda done, files: None,
) -> None:
    """Write the result of `count_files` as HTML: flags, tables and, for a sketch, all gates.

    The files are read again for the pictures.

    Parameters
    ----------
    facts : dict, optional
        Lines for the top of the page, such as {"Reference": "control.fcs"}.
    on_progress : callable
        Called with the number of files that are drawn, and the number of all.
    """
    if not counts.tubes:
        raise DemarcateError("No file was counted, so there is nothing to report.")
    entries = sorted(_entries(counts), key=lambda entry: not entry.tube.flags)
    noun = "events" if any(tube.markers for tube in counts.tubes) else "rows"
    sections = {
        "Files to check": _checks(entries, counts),
        "Files": [tables.sample_table(entries, noun)],
        "Counts": _counts(entries, counts.table),
    }
    definitions = Html()
    if entries[0].tube.gates:
        pictures = draw_tubes([entry.tube for entry in entries], on_progress)
        definitions = _definitions(entries, pictures)
        sections["Each gate in all files"] = [*_by_gate(entries, pictures, noun)]
        sections["Each file's gates"] = [*_by_tube(entries, pictures, counts)]
    sections["Medians"] = _medians(entries, counts.table)
    sections = {heading: parts for heading, parts in sections.items() if parts}
    links = (tag("a", heading, href=f"#part{n}") for n, heading in enumerate(sections))
    body = (
        tag("section", tag("h2", heading), *parts, id=f"part{n}")
        for n, (heading, parts) in enumerate(sections.items())
    )
    stated = {**(facts or {}), "Made with": f"demarcate {version('demarcate')}"}
    page = Template(files(__package__).joinpath("page.html").read_text("utf-8")).substitute(
        title=f"Counts of {counted(len(entries), 'file')}",
        facts=together(tag("div", tag("dt", x), tag("dd", y)) for x, y in stated.items() if y),
        links=together(links),
        body=together([*body, definitions]),
    )
    write_text(path, page)


def _entries(counts: Counts) -> Iterator[TableEntry]:
    by_file = pd.DataFrame(counts.table).groupby("file")
    for at, (tube, name) in enumerate(zip(counts.tubes, short_names(counts.tubes), strict=True)):
        own = by_file.get_group(tube.name)
        sheet = own.loc[:, :"class"].iloc[0, 1:-1]
        about = {key: _cell(x) for key, x in sheet.items()}
        yield TableEntry(tube, name, f"file{at}", own.set_index("class").to_dict("index"), about)


def _cell(value: Any) -> str:
    """Return a cell of the sample sheet, in which a gap may have made floats of whole numbers."""
    if pd.isna(value):
        return ""
    return value if isinstance(value, str) else str(value).removesuffix(".0")


def _checks(entries: Sequence[TableEntry], counts: Counts) -> list[Html]:
    items = [
        tag("li", tag("b", name, kind="flagged"), tag("p", tag("b", "Not counted. "), reason))
        for name, reason in counts.failures.items()
    ]
    items += [tag("li", entry.link, *_reasons(entry)) for entry in entries if entry.tube.flags]
    return [tag("ul", *items, kind="checks") if items else tag("p", "No file is flagged.")]


def _reasons(entry: TableEntry) -> Iterator[Html]:
    for flag, reason in entry.tube.flags.items():
        yield tag("p", tag("b", f"{flag.capitalize()}. "), reason)


def _counts(entries: Sequence[TableEntry], table: pd.DataFrame) -> list[Html]:
    if entries[0].tube.gates:
        lead = "Each population as a share of its parent, with Wilson's 95% interval and its count."
    else:
        lead = "Each class's share, corrected for the model's mistakes, with a 95% interval."
    if "rows_unadapted" in table:
        lead += " Where adapting changed a count, the count before that is given too."
    return [tag("p", lead), *tables.count_tables(entries)]


def _medians(entries: Sequence[TableEntry], table: pd.DataFrame) -> list[Html]:
    if not (found := [*tables.median_tables(entries, table)]):
        return []
    if any(entry.tube.has_matrix for entry in entries):
        return [tag("p", "Medians of the compensated values, on no scale."), *found]
    return [tag("p", "Medians of the values as they are in the files."), *found]


def _definitions(entries: Sequence[TableEntry], pictures: list[dict[GatePanel, Picture]]) -> Html:
    """Return each picture once, for both places that show it."""
    images = (
        tag("image", id=f"{entry.anchor}-{n}", href=picture.url, width=PIXELS, height=PIXELS)
        for entry, own in zip(entries, pictures, strict=True)
        for n, picture in enumerate(own.values())
    )
    return tag("svg", tag("defs", *images), kind="definitions")


def _figure(
    entry: TableEntry, own: dict[GatePanel, Picture], panel: GatePanel, *caption: object
) -> Html:
    use = tag("use", href=f"#{entry.anchor}-{list(own).index(panel)}")
    label = tag("title", f"{own[panel].gates} in {entry.name}")
    picture = tag("svg", label, use, viewBox=f"0 0 {PIXELS} {PIXELS}", role="img")
    return tag("figure", tag("figcaption", *caption), picture)


def _by_gate(
    entries: Sequence[TableEntry], pictures: list[dict[GatePanel, Picture]], noun: str
) -> Iterator[Html]:
    lead = f"Percentages are of each panel's {noun}. Outliers are drawn at the edge."
    if any(entry.tube.gates and entry.tube.gates.adaptation for entry in entries):
        lead += " Red gates are the adapted ones, which were counted. Grey ones are as drawn."
    yield tag("p", lead)
    for panel, first in {x: y for own in pictures for x, y in own.items()}.items():
        figures = (
            _figure(
                x, own, panel, x.link, tag("small", x.described), tag("small", own[panel].title)
            )
            for x, own in zip(entries, pictures, strict=True)
            if panel in own
        )
        heading = tag("h3", first.gates, tag("span", f" in {panel.parent or f'all {noun}'}"))
        yield tag("article", heading, tag("div", *figures, kind="panels"))


def _moves(adaptation: Adaptation) -> list[str]:
    """Say how each axis has moved. The tables have the counts before and after."""
    if not adaptation.moved:
        return ["Adapting left the gates as drawn."]
    if adaptation.turned:
        return adaptation.sentences()
    moved = adaptation.columns.query("gain != 1 or offset != 0")
    return [
        f"{name}: gain {gain:.3g}, offset {offset:.4g}" for name, gain, offset in moved.itertuples()
    ]


def _by_tube(
    entries: Sequence[TableEntry], pictures: list[dict[GatePanel, Picture]], counts: Counts
) -> Iterator[Html]:
    for entry, own in zip(entries, pictures, strict=True):
        adaptation = entry.tube.gates and entry.tube.gates.adaptation
        moves = _moves(adaptation) if adaptation else []
        notes = dict.fromkeys([*moves, *counts.notes[entry.tube.name]])
        figures = (_figure(entry, own, panel, picture.title) for panel, picture in own.items())
        yield tag(
            "article",
            tag("h3", entry.link, tag("span", f" {entry.described}")),
            *_reasons(entry),
            tag("ul", *(tag("li", note) for note in notes), kind="notes"),
            tag("div", *figures, kind="panels"),
            id=entry.anchor,
        )
