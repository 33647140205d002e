"""The threads behind the node: cameras take turns, and each turn goes to that camera's newest frame.

Three things happen side by side: the executor's thread decodes the next frame, one thread computes, and one
publishes the last result.
"""

import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor

from ism_perception.ros.health import explain
from ism_perception.ros.stream import Arrival, Stream


class Worker:
    """Runs `detect` on frames, and then the function that it returns, which publishes."""

    def __init__(self, detect: Callable[[Arrival], Callable[[], None]]) -> None:
        self._detect = detect
        self._computer, self._publisher = ThreadPoolExecutor(1, "compute"), ThreadPoolExecutor(1, "publish")
        self._publishing: Future[bool] = self._publisher.submit(lambda: True)
        self._lock = threading.Lock()
        self._waiting: dict[Stream, Arrival] = {}
        self._behind: set[Stream] = set()

    def put(self, arrival: Arrival) -> None:
        """Take a frame, in place of the camera's last one if that still waits."""
        stream = arrival.stream
        # A camera that outruns us loses most of its frames, so those are decoded only when their turn comes.
        if stream not in self._behind and stream not in self._waiting and not _attempt(arrival, lambda: arrival.image):
            return
        with self._lock:
            replaced = stream in self._waiting
            self._waiting[stream] = arrival
        if replaced:
            self._behind.add(stream)
            stream.health.count("dropped")
        else:
            self._behind.discard(stream)
            self._computer.submit(self._turn, stream)

    def finish(self) -> None:
        """Wait until every frame is published. The threads then rest until the next `put`."""
        self._computer.submit(lambda: self._publishing.result()).result()

    def drop_waiting(self) -> None:
        with self._lock:
            waiting, self._waiting = self._waiting, {}
        for stream in waiting:
            stream.health.count("dropped")

    def _turn(self, stream: Stream) -> None:
        with self._lock:
            arrival = self._waiting.pop(stream, None)
        if arrival is not None:
            _attempt(arrival, lambda: self._hand_over(arrival, self._detect(arrival)))

    def _hand_over(self, arrival: Arrival, publish: Callable[[], None]) -> None:
        self._publishing.result()
        self._publishing = self._publisher.submit(_attempt, arrival, publish)


def _attempt(arrival: Arrival, step: Callable[[], object]) -> bool:
    """Whether a step succeeded. One frame's failure never stops the stream."""
    try:
        step()
    except Exception as error:
        arrival.stream.health.refused(explain(error))
        return False
    return True
