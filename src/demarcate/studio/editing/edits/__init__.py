"""The named actions that change the document. Each takes a scene and returns another.

They address shapes, stages, batches and pins by id, and change only what they name, so that
one from a page that is out of date does what its user meant, or is refused.
"""

from demarcate.studio.editing.edits import batches, classes, classifier, data, labels, plot, shapes
from demarcate.studio.editing.edits.base import EDITS, Name, checking, find

__all__ = [
    "EDITS",
    "Name",
    "batches",
    "checking",
    "classes",
    "classifier",
    "data",
    "find",
    "labels",
    "plot",
    "shapes",
]
