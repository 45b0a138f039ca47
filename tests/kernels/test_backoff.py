"""The choice between summing alone and with workers, on made-up times."""

import pytest

from demarcate.kernels.backoff import Backoff

ALONE = 1e-4


@pytest.fixture(autouse=True)
def running(monkeypatch):
    """Return a function that sets how many threads run on a machine of four cores. At first, 3."""

    def set_running(count):
        content = b"0.52 0.58 0.59 %d/467 9021\n" % count
        monkeypatch.setattr("pathlib.Path.read_bytes", lambda _: content)

    monkeypatch.setattr("os.cpu_count", lambda: 4)
    set_running(3)
    return set_running


def time_against_one_thread(shared, between=1e-5, sums=20_000):
    """`shared` gives the time of a sum with workers, from the sum's number."""
    backoff, now = Backoff(), 0.0
    for number in range(sums):
        taken = shared(number) if backoff.shares else ALONE
        backoff.record(now, now + taken)
        now += taken + between
    return now / (sums * (ALONE + between))


def test_workers_stay_through_a_rare_stall():
    assert time_against_one_thread(lambda n: 0.004 if n % 2000 == 1999 else ALONE / 2) < 0.6


@pytest.mark.parametrize(
    "shared",
    [lambda n: 0.004, lambda n: 1.5 * ALONE, lambda n: ALONE / 2 if n % 20 else 0.004],
    ids=["always stalled", "a little slower", "often stalled"],
)
def test_workers_that_do_not_help_cost_little(shared):
    assert time_against_one_thread(shared) < 1.04


def test_workers_come_back_when_the_machine_is_free_again():
    assert time_against_one_thread(lambda n: 0.004 if n < 2000 else ALONE / 2) < 0.7


def test_occasional_sums_are_done_alone():
    assert time_against_one_thread(pytest.fail, between=4 * ALONE) == pytest.approx(1)


def test_no_worker_starts_without_an_idle_core(running):
    running(4)
    assert time_against_one_thread(pytest.fail) == pytest.approx(1)
