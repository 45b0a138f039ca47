"""The user's work as plain data. It is immutable, and it is all that undo and saving keep."""

from collections.abc import Iterator
from typing import Any, Literal, Self

from pydantic import Field, SerializerFunctionWrapHandler, model_serializer

from demarcate.studio.editing.settings import ClassifierChoice, Strict

#: A shape's entry in a sketch file, which always has a "name", and an "id" that never changes.
ShapeEntry = dict[str, Any]
Pair = tuple[float, float]
Purpose = Literal["learn", "check", "review"]


class Reading(Strict):
    """How to read a file, where the user has said so. A label of "" means none.

    `keep` names columns that would be left out, had the user not drawn on them or asked for them.
    `words` gives a column, a word in it, and the number that this stands for, or None for a gap.
    """

    label: str | None = None
    header: bool | None = None
    decimal: Literal["point", "comma"] | None = None
    encoding: str | None = None
    sheet: str | None = None
    na_label: Literal["class", "gap"] | None = None
    keep: tuple[str, ...] | None = None
    words: tuple[tuple[str, str, float | None], ...] | None = None

    @model_serializer(mode="wrap")
    def _without_unset_keys(self, dump: SerializerFunctionWrapHandler) -> dict[str, Any]:
        """Saved runs are found by a digest of this, and older ones have no such keys in theirs."""
        later = "sheet", "words"
        return {key: x for key, x in dump(self).items() if key not in later or x is not None}


class Source(Strict):
    """Where rows come from. An upload's `key` is that of its content among the `Files`."""

    kind: Literal["sample", "blank", "upload", "given"]
    name: str
    key: str = ""
    reading: Reading = Reading()


class Stroke(Strict):
    """Rows painted at some places on two of the table's features."""

    label: str
    features: tuple[str, str]
    places: tuple[Pair, ...]


class Question(Strict):
    """A row that the user is asked to label, with the model's guess and why it was chosen."""

    row: int
    guess: str | None
    reason: str


class Round(Strict):
    """The rows that are being asked for, in the training data or in a `batch`.

    `passed` are those that were answered or skipped, in this round or in those that led to it.
    """

    purpose: Purpose
    batch: str | None
    questions: tuple[Question, ...]
    passed: tuple[int, ...] = ()


class Check(Strict):
    """A random sample and its labels, from which nothing learns.

    It holds only for a model or a drawing whose answers to all rows have the digest `answers`.
    """

    answers: str
    questions: tuple[Question, ...] = ()
    labels: dict[int, str] = {}


class BatchEntry(Strict):
    """Another file with the same columns, to which the model or the drawing is applied.

    It holds only what the user has decided. Where the shapes lie in it, `Scene` derives.

    Attributes
    ----------
    adapted, follows : bool
        Whether the model is adapted to it, and whether the drawing is.
    labels : dict
        The classes that the user has given to some rows, by row number, to guide the model.
    corrections : dict
        By a shape's id, where the user has put that shape in this batch.
    """

    id: str
    name: str
    source: Source
    adapted: bool = False
    follows: bool = False
    labels: dict[int, str] = {}
    check: Check | None = None
    corrections: dict[str, dict[str, Any]] = {}

    @property
    def has_own_shapes(self) -> bool:
        """Whether its shapes may lie elsewhere than they were drawn."""
        return self.follows or bool(self.corrections)


class Pin(Strict):
    """A pinned run. `card` and `run` are the keys of its picture and model among the `Files`."""

    id: str
    of_lesson: bool
    document: "Document"
    card: str
    run: str


class Document(Strict):
    """The data, the drawing, the choice of classifier, what the plot shows, and the pinned runs.

    Attributes
    ----------
    fingerprint : str
        That of the data given at launch, as it was when the document was last changed.
    classes : list of str
        The classes in the order of their colours. The file's other labels follow them.
    renamed : dict
        The class that a label of the file now stands for, or None if it was removed.
    labels : dict
        The classes that the user has given to rows of the file, by row number, over their own.
    all_columns : bool
        Whether the model learns from every column, or only from those shown or drawn on.
    left_out : list of str
        The columns that the user does not want it to learn from.
    held_out : float
        The fraction of each class that is held out from training.
    axes : dict
        The "axes" and "compensations" of a sketch file: those that the table does not bring.
    study : str
        The key among the `Files` of the sketch that was opened, if it has gates for each sample.
    drawn : bool
        Whether training starts from the shapes, in place of the classifier's start.
    otherwise : str, optional
        The class outside every shape, or "" for none. By default the first that has no shape.
    shown, within, batch
        The plot's two axes, the id of the shape whose rows it shows, and the id of its batch.
    of_lesson : bool
        Whether the data and the classifier are a lesson's.
    """

    source: Source
    fingerprint: str = ""
    classes: list[str] = []
    renamed: dict[str, str | None] = {}
    strokes: tuple[Stroke, ...] = ()
    labels: dict[int, str] = {}
    check: Check | None = None
    all_columns: bool = True
    left_out: list[str] = []
    held_out: float = Field(default=0.25, ge=0, le=0.99)
    axes: dict[str, Any] = {}
    shapes: list[ShapeEntry] = []
    study: str = ""
    drawn: bool = False
    otherwise: str | None = None
    classifier: ClassifierChoice = ClassifierChoice()
    batches: list[BatchEntry] = []
    shown: tuple[str, str]
    within: str | None = None
    batch: str | None = None
    asking: Round | None = None
    pins: list[Pin] = []
    of_lesson: bool = False

    @property
    def work(self) -> dict[str, Any]:
        """The fields that do not merely say what the plot shows."""
        of_view = "shown", "axes", "within", "batch", "asking"
        return {name: x for name, x in self if name not in of_view}

    def without_labels(self) -> Self:
        """Return the document without all that refers to the training rows by their numbers."""
        return self.but(labels={}, check=None, asking=None)

    def file_keys(self) -> Iterator[str]:
        """Yield the keys of the `Files` that it refers to."""
        sources = self.source, *(batch.source for batch in self.batches)
        yield from filter(None, [self.study, *(source.key for source in sources)])
        for pin in self.pins:
            yield from (pin.card, pin.run, *pin.document.file_keys())
