"""The library's messages and warnings, in the words of the page."""

import re
import threading
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from demarcate.errors import DemarcateWarning, DriftWarning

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
    "k-means": "Clusters",
    "means,weights": "Means and weights",
    "mce": "MCE",
    "cross_entropy": "Cross-entropy",
    "relu": "ReLU",
    "silu": "SiLU",
    "tanh": "tanh",
    "mixture": "Gaussians",
}
_READING_FLAGS = re.compile(r" --(?:no-)?(label|header|decimal|encoding|na-label)(?![\w-])")
_QUOTED = re.compile(r'"[^"]*"')
_CODE = r"(?:[ (]--[a-z]|\w=[\[A-Z]|\w\(X)"
_CLAUSE = re.compile(rf", or (?=[^.]*{_CODE})[^.]*")
_OWNER = re.compile(r"^(?:\w+Classifier|network|mixture|auto|[a-z-]+): (\w+)(?= must be)")
_NAME = re.compile(r"\b(?:l2|LBFGS|GradientDescent|learning_rate|early_stopping|variance_floor)\b")
_REWORDED = {
    r"the data has no such label\. Missing: (.*)\. Present: .*": (
        r"no row has the class \1. Paint some rows of it, or choose another class."
    ),
    r"The sketch's label (.*) is text and those of y .*": (
        r"The class \1 is text, so the model's classes are all text."
    ),
    "Fit a mixture, which needs": "Choose Gaussians, which need",
}


def title(name: str) -> str:
    """Turn one of the library's names, such as learning_rate, into a caption."""
    return CAPTIONS.get(name) or name[:1].upper() + name[1:].replace("_", " ")


def for_page(message: object) -> str:
    """Return a message without its advice on options and code, and with the page's captions."""
    quotes = _QUOTED.findall(text := str(message))  # Users' own text stays as it is.
    numbers = iter(range(len(quotes)))
    text = _QUOTED.sub(lambda _: f'"{next(numbers)}"', text)
    sentences = (_CLAUSE.sub("", sentence) for sentence in re.split(r"(?<=\.) (?=[A-Z])", text))
    text = " ".join(x for x in sentences if not re.search(_CODE, x)) or text
    text = _OWNER.sub(lambda found: title(found[1]), text)
    text = _NAME.sub(lambda found: title(found[0]), text)
    for words, own in _REWORDED.items():
        text = re.sub(words, own, text)
    return _QUOTED.sub(lambda found: quotes[int(found[0][1:-1])], text)


def reading_choices(message: object) -> list[str]:
    """Return the fields of `Reading` that a message asks the user to set."""
    flags = _READING_FLAGS.findall(_QUOTED.sub("", str(message)))
    return list(dict.fromkeys(flag.replace("-", "_") for flag in flags))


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
            lists[-1].append(for_page(message))


#: A context that gives a list, to which the library's warnings in this thread are added.
collected_notes = _Collector()
