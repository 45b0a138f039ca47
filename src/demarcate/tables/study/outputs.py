"""What a counted study is saved as: a row for each file, each file's gates, and populations."""

import os
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path, PurePath

import pandas as pd

from demarcate.data.axes import FILE, Compensation, is_stored
from demarcate.data.columns import find_name
from demarcate.errors import DemarcateError, listed, quoted
from demarcate.sketch import Sample, Sketch
from demarcate.sketch.samples import find_sample, with_matrix
from demarcate.storage import PathLike
from demarcate.tables.fcs.channels import write_fcs
from demarcate.tables.sources import open_table
from demarcate.tables.study.medians import applied_matrix
from demarcate.tables.study.tubes import Tube, short_names
from demarcate.tables.table import ReadOptions, distinct


def wide_table(table: pd.DataFrame, tubes: Sequence[Tube]) -> pd.DataFrame:
    """Return a row for each file, with a column "CLASS | NAME" for each figure of each class."""
    long = pd.DataFrame(table).set_index("file")
    first = long.columns.get_loc("class")
    figures = long.iloc[:, first + 1 :].drop(columns=["parent", "flag"], errors="ignore")
    figures = figures.astype({name: "Int64" for name in figures if name.startswith("rows")})
    about = long.iloc[:, :first][~long.index.duplicated()]
    parts = [about.assign(flag=[", ".join(tube.flags) for tube in tubes])]
    for name in long["class"].unique():
        parts.append(figures[long["class"] == name].add_prefix(f"{name} | "))
    return pd.concat(parts, axis=1).copy().reset_index()  # The copy joins the many parts.


def study_sketch(sketch: Sketch, tubes: Sequence[Tube]) -> Sketch:
    """Return the sketch with a sample for each tube, which has the gates that counted it.

    Its other samples stay, so that a workspace loses none of them.
    """
    counted, replaced = [], set()
    for tube, name in zip(tubes, short_names(tubes), strict=True):
        assert tube.gates
        gates = Sketch(tube.gates.shapes, tube.gates.otherwise, tube.gates.axes)
        with open_table(tube.source, ReadOptions(**tube.reading)) as table:
            channels = table.channels
        if channels and channels.detectors:
            own = Compensation(tuple(channels.detectors), channels.spillover.tolist())
            gates = with_matrix(gates, FILE, own)
        elif not any(is_stored(axis, table.names) for axis in gates.axes):
            gates = with_matrix(gates, FILE, None)
        known = find_sample(sketch.samples, tube.name, channels.keywords if channels else {})
        replaced.add(id(known))
        sample = known or Sample(name, gates)
        path = tube.name if isinstance(tube.source, tuple) else os.path.abspath(tube.name)  # noqa: PTH100
        keywords = {**sample.keywords, **(channels.keywords if channels else {})}
        counted.append(replace(sample, gates=gates, path=path, keywords=keywords))
    others = [sample for sample in sketch.samples if id(sample) not in replaced]
    return replace(sketch, samples=(*counted, *others))


def population_named(sketch: Sketch, name: str) -> str:
    """Return the name of a population as the sketch spells it."""
    known = [
        *dict.fromkeys(x for own in (sketch, *(s.gates for s in sketch.samples)) for x in own.named)
    ]
    if (at := find_name(name, known)) is None:
        raise DemarcateError(f"There is no population {quoted(name)}. Use: {listed(known, 40)}.")
    return known[at]


def population_files(
    tubes: Sequence[Tube], populations: Sequence[str], folder: PathLike
) -> list[tuple[Tube, dict[str, Path]]]:
    """Return each tube with a path in the folder for each of the populations that it has."""
    stems = [PurePath(name.replace("/", "_")).stem for name in short_names(tubes)]
    words = (re.sub(r"[^\w+.-]+", "_", f"{stem}_{x}") for stem in stems for x in populations)
    paths = iter(Path(folder, f"{name}.fcs") for name in distinct(words))
    every = [(tube, {name: next(paths) for name in populations}) for tube in tubes]
    return [
        (
            tube,
            {name: path for name, path in own.items() if tube.gates and name in tube.gates.named},
        )
        for tube, own in every
    ]


def write_populations(tube: Tube, paths: dict[str, Path]) -> None:
    """Write the events of some populations as FCS, as measured, with the matrix that was used."""
    assert tube.gates
    X = tube.events()
    members, attrs = tube.gates.members(X), X.attrs
    if (matrix := applied_matrix(tube.gates, X)) and matrix.outputs == matrix.detectors:
        attrs = attrs | {"compensation": matrix.to_dict()}
    for name, path in paths.items():
        write_fcs(path, list(X.columns), X[members[name]].to_numpy(float), attrs)
