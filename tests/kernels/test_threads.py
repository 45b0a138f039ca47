"""Worker threads report their errors, and end with their pool."""

import subprocess
import sys
import threading
import time

import numpy as np
import pytest

from demarcate.kernels.compilation import kernel
from demarcate.kernels.lanes import scalars
from demarcate.kernels.parallel_sum import enter, finish, gather
from demarcate.kernels.threads import ParallelSum, ThreadPool

# Only a failing test waits this long.
TIMEOUT = 30


@kernel
def begin(counters, first_chunk):
    return enter(scalars(counters), first_chunk, 16, False)


@kernel
def complete(counters, first_chunk, sums, result):
    while finish(scalars(counters), first_chunk) >= 0:
        pass
    return gather(scalars(counters), first_chunk, sums, result)


def test_an_error_in_a_background_job_reaches_the_caller():
    running = threading.Event()

    def job():
        running.set()
        raise MemoryError("in a worker")

    with pytest.raises(MemoryError, match="in a worker"), ThreadPool(2) as pool:
        pool.start(job)
        running.wait(TIMEOUT)


def test_the_sum_does_not_wait_for_a_worker_that_died_with_a_chunk():
    queued, claimed, errors = threading.Event(), threading.Event(), []

    def failing(counters, first_chunk, sums, result, *_):
        if first_chunk < 0:
            queued.wait(TIMEOUT)
            begin(counters, first_chunk)
            claimed.set()
            raise MemoryError("in a worker")
        begin(counters, first_chunk)
        queued.set()
        claimed.wait(TIMEOUT)
        return complete(counters, first_chunk, sums, result)

    def fit():
        try:
            with ThreadPool(2) as pool:
                strips = np.zeros((2, 1, 1))
                ParallelSum(failing, strips, (), 1, 10**7, np.zeros, pool).run(np.empty(0))
                errors.append("the sum returned")
        except MemoryError as error:
            errors.append(str(error))

    caller = threading.Thread(target=fit, daemon=True)
    caller.start()
    caller.join(TIMEOUT)
    assert errors == ["in a worker"]


@pytest.mark.parametrize("error", [ValueError, KeyboardInterrupt])
def test_no_thread_outlives_a_block_that_raises(error):
    before, running = set(threading.enumerate()), threading.Event()

    def job(_):
        running.set()
        time.sleep(0.05)

    with pytest.raises(error), ThreadPool(2) as pool:
        pool.map(job, range(10))
        running.wait(TIMEOUT)
        raise error
    assert set(threading.enumerate()) <= before


def test_a_program_can_exit_with_a_pool_left_open():
    program = """
import threading
from demarcate.kernels.threads import ThreadPool

def steps():
    with ThreadPool(2) as pool:
        yield pool.start(threading.Event().wait)

unfinished = steps()
next(unfinished)
"""
    ended = subprocess.run([sys.executable, "-c", program], capture_output=True, timeout=TIMEOUT)
    assert (ended.returncode, ended.stderr) == (0, b"")
