"""Decoding ahead of the pipeline and writing behind it. Queues are short, so memory stays flat."""

import os
import sys
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from typing import Any

_QUEUE = 3
_reserved = 0


def favour_short_turns() -> None:
    """For a process whose other threads read and write beside the pipeline.

    The pipeline lets go of the interpreter hundreds of times a frame, and by default waits up to 5 ms to get it back.
    """
    sys.setswitchinterval(1e-4)


def reserve_processors(count: int) -> None:
    """From now on, readers and writers keep off `count` processors, if that leaves them one.

    Linux often wakes a thread on its waker's processor, where it takes turns with the pipeline while another one idles.
    """
    global _reserved
    _reserved = count


class _Helper(ThreadPoolExecutor):
    """One thread, which may use the reserved processors only while its caller waits for it."""

    def __init__(self, name: str) -> None:
        super().__init__(1, name)
        # A signal that lands while the thread starts keeps `shutdown` from waiting for it, so it starts with no work.
        self._id = self.submit(threading.get_native_id).result()
        self._leave_processors(_reserved)

    def wait_for[Item](self, future: Future[Item]) -> Item:
        if not future.done():
            self._leave_processors(0)
            future.exception()
            self._leave_processors(_reserved)
        return future.result()

    def _leave_processors(self, count: int) -> None:
        if _reserved and sys.platform == "linux":
            # The last are reserved, because the first often serves the interrupts.
            processors = sorted(os.sched_getaffinity(os.getpid()), reverse=True)
            with suppress(OSError):  # None may be left, or a service may be forbidden to choose.
                os.sched_setaffinity(self._id, processors[count:])


def read_ahead[Item](items: Generator[Item, None, None]) -> Generator[Item, None, None]:
    """The same items, none of which may be None, made on another thread. An error arrives in its turn."""
    with _Helper("ism-read") as helper:
        pending = deque(helper.submit(next, items, None) for _ in range(_QUEUE))
        try:
            while (item := helper.wait_for(pending.popleft())) is not None:
                pending.append(helper.submit(next, items, None))
                yield item
        finally:
            helper.shutdown(cancel_futures=True)
            items.close()


def in_parallel[Item, Result](
    function: Callable[[Item], Result], items: Iterable[Item], threads: int
) -> Iterator[tuple[Item, Result]]:
    """Each item with the function's result, in order, with up to `threads` of them at work at once.

    The items that came before an error in `items` still have their turn.
    """
    if threads == 1:
        yield from ((item, function(item)) for item in items)
        return
    pending: deque[tuple[Item, Future[Result]]] = deque()
    iterator, failure = iter(items), None
    with ThreadPoolExecutor(threads, "ism-frame") as pool:
        while True:
            try:
                item = next(iterator)
            except StopIteration:
                break
            except Exception as error:
                failure = error
                break
            pending.append((item, pool.submit(function, item)))
            if len(pending) > threads:
                item, future = pending.popleft()
                yield item, future.result()
        yield from ((item, future.result()) for item, future in pending)
    if failure is not None:
        raise failure


@contextmanager
def write_behind(write: Callable[..., None]) -> Iterator[Callable[..., None]]:
    """Yield a function that has `write` called on another thread, in order. Errors come out of a later call.

    What was submitted is written even if the block fails. Nothing is written after `write` has failed.
    """
    helper = _Helper("ism-write")
    pending: deque[Future[None]] = deque()

    def write_after(previous: Future[None] | None, *arguments: Any) -> None:
        if previous:
            previous.result()
        write(*arguments)

    def submit(*arguments: Any) -> None:
        pending.append(helper.submit(write_after, pending[-1] if pending else None, *arguments))
        if len(pending) > _QUEUE:
            helper.wait_for(pending.popleft())

    try:
        yield submit
        for future in pending:
            helper.wait_for(future)
    finally:
        helper.shutdown()
