"""How a drawing moves from one sample to another. It is computed when needed, and never stored."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from demarcate.drift.adaptation import Adaptation
from demarcate.errors import DemarcateError
from demarcate.sketch import Shape, Sketch
from demarcate.studio.editing.document import Source
from demarcate.studio.editing.files import Files
from demarcate.studio.editing.wording import for_page

_CACHED_MOVES = 1000  # They are small, and a table of counts needs one for each batch.


@dataclass(frozen=True, eq=False)
class Move:
    """The shapes that have moved, by name, and what the library says about that.

    Without an `adaptation` nothing has moved, and `problem` may say why.
    """

    shapes: dict[str, Shape] = field(default_factory=dict)
    adaptation: Adaptation | None = None
    problem: str = ""

    @property
    def flags(self) -> list[str]:
        """The reasons to check the result."""
        if self.problem:
            return ["not adapted"]
        return self.adaptation.flags if self.adaptation else []

    def without(self, names: set[str]) -> "Move":
        """Return the move of all shapes but some."""
        return replace(self, shapes={x: own for x, own in self.shapes.items() if x not in names})

    def sentences(self) -> list[str]:
        """Say how those axes have moved along which some shape has."""
        if not (found := self.adaptation):
            return [self.problem] if self.problem else []
        moving = {name for shape in self.shapes.values() for name in shape.features}
        is_moving = np.array([name in moving for name in found.features])
        made = replace(
            found,
            matrix=np.where(is_moving[:, None], found.matrix, np.eye(len(is_moving))),
            offset=np.where(is_moving, found.offset, 0),
            answered=found.answered[[0, 0]],  # The list of shapes has these, with corrections.
        )
        return list(map(for_page, made.sentences()))


def move(files: Files, sketch: Sketch, training: Source, origin: Source, target: Source) -> Move:
    """Move a sketch between two samples, each of which is the `training` data or a batch."""

    def rows(source: Source) -> Any:
        return (files.table(source) if source == training else files.batch(training, source)).X

    def moved() -> Move:
        try:
            key = training, origin, sketch
            drawn = files.cached("drawn", key, lambda: sketch.with_reference(rows(origin)))
            adapted = drawn.adapt(rows(target))
        except DemarcateError as error:
            return Move(problem=for_page(error.problem))
        pairs = zip(sketch.shapes, adapted.shapes, strict=True)
        return Move({str(new.name): new for old, new in pairs if new != old}, adapted.adaptation)

    return files.cached("move", (training, origin, target, sketch), moved, _CACHED_MOVES)
