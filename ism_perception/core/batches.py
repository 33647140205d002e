"""Takes a frame's objects through a stage in batches, on one or more threads."""

import math
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

_BATCH = 12  # objects


class Batches:
    """A batch goes through each step together, while its code and weights are in the processor's cache."""

    def __init__(self, threads: int) -> None:
        self._threads = threads
        self._pool = ThreadPoolExecutor(threads - 1, "ism") if threads > 1 else None

    def map[In, Out](self, function: Callable[[Sequence[In]], list[Out]], items: Sequence[In]) -> list[Out]:
        """The function's answers for all items, in order, from as few batches as keep all threads busy."""
        if not items:
            return []
        count = min(self._threads * math.ceil(len(items) / _BATCH / self._threads), len(items))
        batches = [items[len(items) * k // count : len(items) * (k + 1) // count] for k in range(count)]
        # This thread takes a share too, since waking another costs as much as a small step.
        pool, step = self._pool, self._threads
        futures = {k: pool.submit(function, batch) for k, batch in enumerate(batches) if pool and k % step}
        here = {k: function(batches[k]) for k in range(0, count, step)}
        return [answer for k in range(count) for answer in (here[k] if k in here else futures[k].result())]
