"""The threads behind the node: cameras take turns, and each turn goes to that camera's newest frame.

Three things happen side by side: the executor's thread decodes the next frame, one or more threads compute on a frame
each, and one tracks and publishes the results in the order of their turns.
"""

import threading
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait

from ism_perception.ros.health import explain
from ism_perception.ros.stream import Arrival, Compute, Publish, Stream


class Worker:
    """Runs `prepare` on one frame at a time, and then the function that it returns on up to `threads` at once."""

    def __init__(self, prepare: Callable[[Arrival], Compute], threads: int = 1) -> None:
        self._prepare, self._threads = prepare, threads
        self._computer, self._publisher = ThreadPoolExecutor(threads, "compute"), ThreadPoolExecutor(1, "publish")
        self._turns: list[Future[None]] = []
        self._publishing: deque[Future[None]] = deque()
        self._lock, self._in_order = threading.Lock(), threading.Lock()
        self._waiting: dict[Stream, Arrival] = {}
        self._behind: set[Stream] = set()

    def put(self, arrival: Arrival) -> None:
        """Take a frame, in place of the camera's last one if that still waits."""
        stream = arrival.stream
        # A camera that outruns us loses most of its frames, so those are decoded only when their turn comes.
        is_current = stream not in self._behind and stream not in self._waiting
        if is_current and _attempt(arrival, lambda: arrival.image) is None:
            return
        with self._lock:
            replaced = stream in self._waiting
            self._waiting[stream] = arrival
        if replaced:
            self._behind.add(stream)
            stream.health.count("dropped")
        else:
            self._behind.discard(stream)
            self._turns = [turn for turn in self._turns if not turn.done()]
            self._turns.append(self._computer.submit(self._turn, stream))

    def finish(self) -> None:
        """Wait until every frame is published. The threads then rest until the next `put`."""
        wait(self._turns)
        wait(self._publishing)

    def drop_waiting(self) -> None:
        with self._lock:
            waiting, self._waiting = self._waiting, {}
        for stream in waiting:
            stream.health.count("dropped")

    def _turn(self, stream: Stream) -> None:
        computed: Future[Publish | None] = Future()
        with self._in_order:
            with self._lock:
                arrival = self._waiting.pop(stream, None)
            if arrival is None or (compute := _attempt(arrival, lambda: self._prepare(arrival))) is None:
                return
            self._publishing.append(self._publisher.submit(_publish, arrival, computed))
            earlier = self._publishing.popleft() if len(self._publishing) > self._threads else None
        computed.set_result(_attempt(arrival, compute))
        if earlier is not None:  # Results must not pile up before a slow publisher.
            earlier.result()


def _publish(arrival: Arrival, computed: Future[Publish | None]) -> None:
    if (publish := computed.result()) is not None:
        _attempt(arrival, publish)


def _attempt[Result](arrival: Arrival, step: Callable[[], Result]) -> Result | None:
    """A step's result, or None if it fails. One frame's failure never stops the stream."""
    try:
        return step()
    except Exception as error:
        arrival.stream.health.refused(explain(error))
        return None
