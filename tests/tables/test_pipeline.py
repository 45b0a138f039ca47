import threading
from itertools import count, islice

import pytest

from demarcate.tables.pipeline import pipelined


@pytest.mark.parametrize("length", [0, 1, 2, 50])
def test_calls_and_results_keep_their_order(length):
    calls = count()
    results = pipelined(lambda item: (item, next(calls)), range(length))
    assert list(results) == [(item, item) for item in range(length)]


def test_it_reads_only_a_few_items_ahead():
    items, threads = count(), threading.active_count()
    results = pipelined(str, items)
    assert [*islice(results, 10)][-1] == "9"
    results.close()
    assert next(items) <= 12
    assert threading.active_count() == threads


@pytest.mark.parametrize(
    ("function", "source"), [(lambda x: 1 / (x - 5), abs), (abs, lambda x: 1 / (x - 5))]
)
def test_an_error_on_either_thread_is_raised_and_ends_the_work(function, source):
    threads = threading.active_count()
    with pytest.raises(ZeroDivisionError):
        list(pipelined(function, map(source, range(20))))
    assert threading.active_count() == threads
