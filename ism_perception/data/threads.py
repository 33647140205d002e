"""Decoding ahead of the pipeline and writing behind it. Queues are short, so memory stays flat."""

import sys
from collections import deque
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any, TypeVar

Item = TypeVar("Item")

_QUEUE = 3


def favour_short_turns() -> None:
    """For a process whose other threads read and write beside the pipeline.

    The pipeline lets go of the interpreter hundreds of times a frame, and by default waits up to 5 ms to get it back.
    """
    sys.setswitchinterval(1e-4)


def _started_thread(name: str) -> ThreadPoolExecutor:
    pool = ThreadPoolExecutor(1, name)
    # A signal that lands while the thread starts keeps `shutdown` from waiting for it, so it starts with no work.
    pool.submit(int).result()
    return pool


def read_ahead(items: Generator[Item, None, None]) -> Generator[Item, None, None]:
    """The same items, none of which may be None, made on another thread. An error arrives in its turn."""
    with _started_thread("ism-read") as pool:
        pending = deque(pool.submit(next, items, None) for _ in range(_QUEUE))
        try:
            while (item := pending.popleft().result()) is not None:
                pending.append(pool.submit(next, items, None))
                yield item
        finally:
            pool.shutdown(cancel_futures=True)
            items.close()


@contextmanager
def write_behind(write: Callable[..., None]) -> Iterator[Callable[..., None]]:
    """Yield a function that has `write` called on another thread, in order. Errors come out of a later call."""
    pool = _started_thread("ism-write")
    pending: deque[Future[None]] = deque()

    def submit(*arguments: Any) -> None:
        pending.append(pool.submit(write, *arguments))
        if len(pending) > _QUEUE:
            pending.popleft().result()

    try:
        yield submit
        for future in pending:
            future.result()
    finally:
        pool.shutdown(cancel_futures=True)
