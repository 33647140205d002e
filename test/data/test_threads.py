import os
import time
from concurrent.futures import Future
from threading import Event

import pytest

from ism_perception.data import threads
from ism_perception.data.threads import reserve_processors, write_behind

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
