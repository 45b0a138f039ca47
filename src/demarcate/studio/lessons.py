"""The lessons: a sample, perhaps a drawing, and a few runs whose difference makes a point."""

from dataclasses import dataclass
from typing import Any

from demarcate.sketch import Ellipse, Polygon, Sketch
from demarcate.studio.document import Document
from demarcate.studio.settings import Choice, ClassifierChoice
from demarcate.studio.table import StudioTable

_AXES = ("x1", "x2")
_LOBES = (-0.75, -0.25, 0.25, 0.75)
_TRAPEZOIDS = Sketch(
    [
        Polygon(1, _AXES, ((-0.1, c - 0.25), (0.92, c - 0.08), (0.92, c + 0.08), (-0.1, c + 0.25)))
        for c in _LOBES
    ],
    otherwise=-1,
)
_ELLIPSES = Sketch(
    [Ellipse(1, _AXES, (0.55, c), (0.35, 0.12)) for c in _LOBES]
    + [Ellipse(-1, _AXES, (1.1, c), (0.5, 0.3)) for c in (-1, -0.5, 0, 0.5, 1)]
)


@dataclass(frozen=True)
class Act:
    """One run of a lesson."""

    title: str
    caption: str
    classifier: ClassifierChoice
    sketch: Sketch | None = None


@dataclass(frozen=True)
class Lesson:
    """Runs on one sample, and what to conclude from them."""

    title: str
    sample: str
    moral: str
    acts: tuple[Act, ...]

    def document(self, number: int) -> Document:
        """Return the document of the act at position `number`."""
        act = self.acts[number]
        document = Document.opening(StudioTable.sample(self.sample), act.classifier)
        return document if act.sketch is None else document.with_sketch(act.sketch)

    def outline(self) -> dict[str, Any]:
        """Return what the page says and does during the lesson, ready for JSON."""
        acts = [{"title": a.title, "caption": a.caption} for a in self.acts]
        return {"title": self.title, "moral": self.moral, "acts": acts}


_DESCENT = Choice(name="gradient-descent")
_EM = Choice(name="em")
_MCE = Choice(name="lbfgs", values={"loss": "mce", "steps": "300"})


def _mixture(*stages: Choice) -> ClassifierChoice:
    """Train the drawn Gaussians alone, with nothing to hold them near the drawing."""
    values = {"components": "0", "covariance": "diagonal", "pull": "0"}
    return ClassifierChoice(model="mixture", values=values, stages=[*stages])


LESSONS = (
    Lesson(
        "Descent or Adam",
        "spirals",
        "Same network, same start, same 1,000 steps. Only the trainer differs.",
        (
            Act(
                "Gradient descent",
                "One step size for every weight: it crawls.",
                ClassifierChoice(stages=[_DESCENT]),
            ),
            Act(
                "Adam",
                "Each weight gets a step size of its own, and the arms unwind.",
                ClassifierChoice(stages=[Choice(name="adam")]),
            ),
        ),
    ),
    Lesson(
        "Random or drawn",
        "hard2d",
        "Same trainer, same 1,000 steps. Four rough shapes are worth more than all of them.",
        (
            Act(
                "Random start",
                "From random weights, descent cannot find the four lobes.",
                ClassifierChoice(stages=[_DESCENT]),
            ),
            Act(
                "Drawn start",
                "From four rough shapes, it only has to move their edges.",
                ClassifierChoice(stages=[_DESCENT]),
                sketch=_TRAPEZOIDS,
            ),
        ),
    ),
    Lesson(
        "EM, then MCE",
        "hard2d",
        "EM fits where the points lie. MCE fits where the classes meet.",
        (
            Act(
                "Well placed",
                "Nine Gaussians, untrained, already give a good boundary.",
                _mixture(),
                sketch=_ELLIPSES,
            ),
            Act(
                "After EM",
                "EM spreads them over their classes. The loss falls, and the error rises.",
                _mixture(_EM),
                _ELLIPSES,
            ),
            Act(
                "After EM, then MCE",
                "A second stage lowers a smooth count of mistakes.",
                _mixture(_EM, _MCE),
                _ELLIPSES,
            ),
        ),
    ),
)
