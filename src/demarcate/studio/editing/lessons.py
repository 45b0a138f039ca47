"""The lessons: each compares a few training runs on one sample dataset."""

from dataclasses import dataclass
from typing import Any

from demarcate.sketch import Ellipse, Polygon, Sketch
from demarcate.studio.editing.settings import Choice, ClassifierChoice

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
class LessonRun:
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
    conclusion: str
    runs: tuple[LessonRun, ...]

    def outline(self) -> dict[str, Any]:
        """Return the lesson's texts, ready for JSON."""
        runs = [{"title": run.title, "caption": run.caption} for run in self.runs]
        return {"title": self.title, "conclusion": self.conclusion, "runs": runs}


_DESCENT = ClassifierChoice(stages=[Choice(name="gradient-descent")])
_ADAM = ClassifierChoice(stages=[Choice(name="adam")])
_EM = Choice(name="em")
_MCE = Choice(name="lbfgs", values={"loss": "mce", "steps": "300"}, id="second")


def _mixture_run(title: str, caption: str, *stages: Choice) -> LessonRun:
    """Return a run that trains only the drawn Gaussians, with no regularisation toward them."""
    values = {"components": "0", "covariance": "diagonal", "pull": "0"}
    mixture = ClassifierChoice(model="mixture", values=values, stages=[*stages])
    return LessonRun(title, caption, mixture, _ELLIPSES)


LESSONS = (
    Lesson(
        "Descent or Adam",
        "spirals",
        "Same network, same start, same 1,000 steps. Only the trainer differs.",
        (
            LessonRun(
                "Gradient descent", "With one step size for all weights, it is slow.", _DESCENT
            ),
            LessonRun("Adam", "With a step size for each weight, it learns the spirals.", _ADAM),
        ),
    ),
    Lesson(
        "Random or drawn",
        "hard2d",
        "Same trainer, same 1,000 steps. Starting from four rough shapes gives a far lower error.",
        (
            LessonRun("Random start", "Gradient descent does not find the four lobes.", _DESCENT),
            LessonRun("Drawn start", "Training only adjusts the shapes.", _DESCENT, _TRAPEZOIDS),
        ),
    ),
    Lesson(
        "EM, then MCE",
        "hard2d",
        "EM fits each class's density. MCE (minimum classification error) fits the boundary.",
        (
            _mixture_run("Well placed", "Nine Gaussians, untrained, already give a good boundary."),
            _mixture_run("After EM", "They spread out. The loss falls, but the error rises.", _EM),
            _mixture_run("After EM, then MCE", "MCE minimises a smoothed error rate.", _EM, _MCE),
        ),
    ),
)
