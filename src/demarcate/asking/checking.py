"""The rows that check a count: a random sample, stratified by the model's answers."""

from demarcate.asking.questions import Questions, Request, guesses_of
from demarcate.data.classes import UNLABELLED
from demarcate.drift.checking import CHECK, rows_to_check
from demarcate.errors import DemarcateError
from demarcate.prediction.predictor import Predictor
from demarcate.problems import Option, Phrase


def to_check(request: Request, predictor: Predictor | None) -> Questions:
    """Draw rows that have no label yet."""
    if predictor is None:
        raise DemarcateError(Phrase("A check needs the {} that will count.", Option("model")))
    answers = predictor.answer(request.X)
    rows = rows_to_check(answers, request.labels()[1] != UNLABELLED, request.n, request.rng)
    return Questions(rows, guesses_of(predictor.classes, answers.index[rows]), [CHECK] * len(rows))
