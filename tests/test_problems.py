import pickle

import pytest

from demarcate.cli.wording import for_terminal
from demarcate.errors import DemarcateError
from demarcate.problems import Option, Phrase, Problem
from demarcate.studio.editing.wording import for_page, reading_choices

HEADER = Problem(
    "Line 1 is odd.", Phrase("Say {} or {}.", Option("header", True), Option("header", False))
)
DECAY = Problem("It collapsed.", Phrase("Lower {} (now {}).", Option("l2"), 9), "Or add rows.")
USERS_TEXT = 'a--b.csv: "x --label. {} `l2`" is odd.'


@pytest.mark.parametrize(
    ("problem", "python", "terminal", "page"),
    [
        (
            HEADER,
            "Line 1 is odd. Say `header=True` or `header=False`.",
            "Line 1 is odd. Say --header or --no-header.",
            "Line 1 is odd.",
        ),
        (
            DECAY,
            "It collapsed. Lower `l2` (now 9). Or add rows.",
            "It collapsed. Lower --l2 (now 9). Or add rows.",
            "It collapsed. Lower Weight decay (now 9). Or add rows.",
        ),
        (Problem(USERS_TEXT), USERS_TEXT, USERS_TEXT, USERS_TEXT),
    ],
)
def test_each_front_end_has_its_own_words(problem, python, terminal, page):
    assert (problem, for_terminal(problem), for_page(problem)) == (python, terminal, page)


def test_the_page_keeps_what_is_wrong_and_offers_the_choice():
    problem = Problem(Phrase("{} is too large.", Option("n_jobs")), *HEADER.remedies)
    assert for_page(problem).endswith("is too large.")
    assert reading_choices(problem) == ["header"]


def test_an_error_keeps_its_options_between_processes():
    error = pickle.loads(pickle.dumps(DemarcateError(DECAY.after("{a}.csv: "))))
    assert for_terminal(error.problem) == "{a}.csv: " + for_terminal(DECAY)
