"""Files that have gates of their own, and finding the one that a path means."""

import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from itertools import takewhile
from pathlib import Path
from typing import TYPE_CHECKING, Any

from demarcate.data.axes import FILE, Compensation
from demarcate.data.fcs_keywords import file_keywords
from demarcate.errors import DemarcateError, quoted
from demarcate.limits import MAX_SAMPLE_VERTICES, check_limit
from demarcate.storage import PathLike

if TYPE_CHECKING:
    from demarcate.sketch.sketch import Sketch


@dataclass(frozen=True)
class Sample:
    """A file of a study, with its own gates.

    Parameters
    ----------
    name : str
        What the workspace calls it, which is usually the file's name.
    gates : Sketch
    path : str, optional
        Where the file was. Its folders tell apart files of one name.
    groups : tuple of str
    keywords : dict
        Those of its FCS file, from which FlowJo takes the channels.
    """

    name: str
    gates: "Sketch"
    path: str = ""
    groups: tuple[str, ...] = ()
    keywords: Mapping[str, str] = field(default_factory=dict, hash=False)


def checked_samples(samples: Iterable[Sample]) -> tuple[Sample, ...]:
    """Return the samples as a tuple. None is read after the one that passes the limit."""
    kept, vertices = [], 0
    for sample in samples:
        if not isinstance(sample, Sample) or getattr(sample.gates, "samples", True):
            raise DemarcateError("Each sample must be a Sample, whose gates have no samples.")
        vertices += sum(shape.n_vertices for shape in sample.gates.shapes)
        check_limit(vertices, MAX_SAMPLE_VERTICES, "vertices in all samples", "Split the study.")
        kept.append(sample)
    return tuple(kept)


def find_sample(
    samples: Iterable[Sample], file: PathLike, keywords: Mapping[str, str] | None = None
) -> Sample | None:
    """Return the sample whose path ends most like a file's, or else the one of that name.

    Cytometers give the same names every day, so one that was recorded at another time is not it.
    Given the file's `keywords`, it is not opened.
    """
    parts = file_parts(file)
    began = _began(file_keywords(Path(file)) if keywords is None else keywords)

    def likeness(sample: Sample) -> tuple[int, bool]:
        return shared_parts(parts, sample.path), bool(shared_parts(parts, sample.name))

    possible = (x for x in samples if not began or _began(x.keywords) in ("", began))
    ranked = [(likeness(sample), sample) for sample in possible]
    best = max((rank for rank, _ in ranked), default=(0, False))
    found = [sample for rank, sample in ranked if rank == best and any(best)]
    if any(sample.gates != found[0].gates for sample in found):
        raise DemarcateError(
            f"Several samples with different gates are called {quoted(found[0].name)}. Put the "
            "file in a folder that is named as in the workspace."
        )
    return found[0] if found else None


def sample_gates(sketch: "Sketch", file: PathLike) -> "Sketch":
    """Return a file's gates. They can be adapted only if they are those drawn on the reference."""
    if not sketch.samples:
        return sketch
    found = find_sample(sketch.samples, file)
    gates = found.gates if found else replace(sketch, samples=(), reference=None)
    if sketch.reference and gates.shapes == sketch.reference.sketch.shapes:
        return replace(gates, reference=sketch.reference.on_axes_of(gates))
    return gates


def with_matrix(sketch: "Sketch", old: Compensation | str | None, new: Any = FILE) -> "Sketch":
    """Return the sketch with another compensation in place of `old`, or of any if that is None."""
    axes = (
        replace(x, compensation=new) if x.compensation and old in (None, x.compensation) else x
        for x in sketch.axes
    )
    samples = (replace(x, gates=with_matrix(x.gates, old, new)) for x in sketch.samples)
    return replace(sketch, axes=tuple(axes), samples=tuple(samples))


def _began(keywords: Mapping[str, str]) -> str:
    """Return the time of day at which a recording began, to the second, if it is known."""
    found = re.search(r"\d\d:\d\d:\d\d", keywords.get("$BTIM", ""))
    return found[0] if found else ""


def shared_parts(parts: list[str], path: str) -> int:
    """Return how many of a file's `parts` a path has too, from the name outward."""
    return sum(takewhile(bool, map(str.__eq__, parts, path_parts(path))))


def file_parts(file: PathLike) -> list[str]:
    """Return the `path_parts` of a file on this computer."""
    return path_parts(os.path.abspath(file))  # noqa: PTH100, as a link's own name counts


def path_parts(path: str) -> list[str]:
    """Return a file's name and then its folders outward, without case or the usual extensions."""
    stem = re.sub(r"(\.(fcs|lmd|csv|tsv|txt))?(\.gz)?\Z", "", path.strip().casefold(), count=1)
    return re.split(r"[/\\]", stem)[::-1]
