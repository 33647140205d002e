import os
import time
from concurrent.futures import Future
from threading import Event

import pytest

from ism_perception.data import threads
from ism_perception.data.threads import in_parallel, reserve_processors, write_behind

ALL = os.sched_getaffinity(0)
pytestmark = pytest.mark.skipif(len(ALL) < 2, reason="needs two processors")


@pytest.fixture(autouse=True)
def nothing_reserved(monkeypatch):
    monkeypatch.setattr(threads, "_reserved", 0)


def processors_of_a_writer():
    seen = Future()
    with write_behind(lambda: seen.set_result(os.sched_getaffinity(0))) as submit:
        submit()
        return seen.result(10)


def test_a_writer_may_use_every_processor_unless_some_are_reserved():
    assert processors_of_a_writer() == ALL
    reserve_processors(1)
    assert processors_of_a_writer() == ALL - {max(ALL)}
    assert os.sched_getaffinity(0) == ALL


def test_reserving_every_processor_reserves_none():
    reserve_processors(len(ALL))
    assert processors_of_a_writer() == ALL


def test_a_writer_that_is_waited_for_gets_the_reserved_processor():
    freed, deadline = Event(), time.monotonic() + 10

    def write():
        while not freed.wait(0.001) and time.monotonic() < deadline:
            if os.sched_getaffinity(0) == ALL:
                freed.set()

    reserve_processors(1)
    with write_behind(write) as submit:
        submit()
    assert freed.is_set()


@pytest.mark.parametrize("threads", [1, 3])
def test_parallel_results_keep_their_order_and_precede_an_error(threads):
    def items():
        yield from range(7)
        raise KeyError("damaged")

    found = []
    with pytest.raises(KeyError):
        for pair in in_parallel(lambda item: time.sleep(0.002 * (item % 2)) or item**2, items(), threads):
            found.append(pair)
    assert found == [(item, item**2) for item in range(7)]
