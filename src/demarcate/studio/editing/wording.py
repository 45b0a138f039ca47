"""The library's messages and warnings, in the words of the page."""

import threading
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from pydantic import ValidationError

from demarcate.errors import DemarcateError, DemarcateWarning, DriftWarning, problem_of
from demarcate.problems import Option, Problem
from demarcate.studio.editing.settings import MODELS, offered

#: The page's word for a name of the library, where spacing and a capital do not give it.
CAPTIONS = {
    "l2": "Weight decay",
    "components": "Per class",
    "hidden": "Layers",
    "pull": "Drawing's pull",
    "early_stopping": "Stop early",
    "frozen": "Freeze",
    "dtype": "Precision",
    "basis": "Extra inputs",
    "bias_mean": "Mean bias",
    "GradientDescent": "Gradient descent",
    "LBFGS": "L-BFGS",
    "k-means": "k-means",
    "means,weights": "Means and weights",
    "mce": "MCE",
    "cross_entropy": "Cross-entropy",
    "relu": "ReLU",
    "silu": "SiLU",
    "tanh": "tanh",
    "mixture": "Gaussians",
}

#: The options of a file, for which the page shows a choice in place of a sentence.
_READING_OPTIONS = ("label", "header", "decimal", "encoding", "na_label", "sheet", "words")

#: What a value must be, by pydantic's name for the check that it has failed.
_DEMANDS = {
    "int_parsing": "be a whole number",
    "int_from_float": "be a whole number",
    "int_parsing_size": "be smaller",
    "float_parsing": "be a number, such as 0.5",
    "finite_number": "be a number, such as 0.5",
    "greater_than_equal": "be {ge:,} or more",
    "less_than": "be less than {lt:,}",
    "less_than_equal": "be {le:,} or less",
    "string_too_short": "not be empty",
    "string_too_long": "have {max_length} characters at most",
    "too_long": "be {max_length} at most",
}
#: The page's word for an argument of an action.
_ARGUMENTS = {"to": "A name", "label": "A name", "width": "The width", "words": "A word's value"}


def title(name: str) -> str:
    """Turn one of the library's names, such as learning_rate, into a caption."""
    return CAPTIONS.get(name) or name[:1].upper() + name[1:].replace("_", " ")


def for_page(message: str) -> str:
    """Return an error or a note in the page's words, without the remedies that it cannot offer."""
    return Problem(message).worded(lambda option: title(option.name), _is_offered)


def _is_offered(option: Option) -> bool:
    """Tell whether an option has a control of its own on the page, into which a value is typed."""
    has_control = bool(option.of) or any(option.name in offered(kind) for kind in MODELS.values())
    return has_control and option.value is None


def reading_choices(problem: Problem) -> list[str]:
    """Return the fields of `Reading` that a problem asks the user to set."""
    names = dict.fromkeys(option.name for option in problem.options)
    return [name for name in names if name in _READING_OPTIONS]


def refusal(error: DemarcateError | ValidationError) -> dict[str, Any]:
    """Return the answer to a request that is refused, with any choices that would settle it."""
    if isinstance(error, DemarcateError):
        values = {x.name: x.value for x in error.problem.options}
        choices = reading_choices(error.problem)
        options = {name: values[name] for name in choices if isinstance(values[name], list)}
        return {"refusal": for_page(error.problem), "choices": choices, "options": options}
    first = error.errors()[0]
    name = [part for part in ("request", *first["loc"]) if isinstance(part, str)][-1]
    subject = _ARGUMENTS.get(name) or title(name)
    if demand := _DEMANDS.get(first["type"]):
        return {"refusal": f"{subject} must {demand.format(**first.get('ctx', {}))}."}
    return {"refusal": f"{subject} is missing or not valid. Reload the page and try again."}


class _Collector:
    """Sends each thread's warnings to its own list. `catch_warnings` alone is for one thread."""

    def __init__(self) -> None:
        self._lock, self._caught = threading.Lock(), ExitStack()
        self._lists: dict[int, list[list[str]]] = {}

    @contextmanager
    def __call__(self) -> Iterator[list[str]]:
        thread, notes = threading.get_ident(), list[str]()
        with self._lock:
            if not self._lists:
                self._caught.enter_context(warnings.catch_warnings())
                for category in DemarcateWarning, DriftWarning:
                    warnings.simplefilter("always", category)
                self._show_others, warnings.showwarning = warnings.showwarning, self._show
            self._lists.setdefault(thread, []).append(notes)
        try:
            yield notes
        finally:
            with self._lock:
                self._lists[thread].pop()
                self._lists = {key: lists for key, lists in self._lists.items() if lists}
                if not self._lists:
                    self._caught.close()

    def _show(self, message: Any, category: type[Warning], *place: Any, **more: Any) -> None:
        if not (lists := self._lists.get(threading.get_ident())):
            self._show_others(message, category, *place, **more)
        elif category is DemarcateWarning:
            lists[-1].append(for_page(problem_of(message)))


#: A context that gives a list, to which the library's warnings in this thread are added.
collected_notes = _Collector()
