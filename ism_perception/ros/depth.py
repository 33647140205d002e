"""Gives each frame the depth image that was taken with it."""

import threading
import time
from collections import deque
from dataclasses import dataclass
from functools import cached_property

from ism_perception.core.arrays import Array
from ism_perception.data.depth import MAX_DEPTH_OFFSET, check_registered, decode_depth
from ism_perception.errors import InputError
from ism_perception.msgs.messages import Message, stamp_seconds
from ism_perception.pose.measured import check_depth

MAX_WAIT = 0.05
"""Seconds from a frame's arrival for which its depth is awaited."""
_MAX_AGE = 1.0
"""Seconds by which depth may arrive before its frame. Stamps that stand still would keep it fresh for ever."""
_QUEUE = 30


@dataclass(eq=False)
class _Depth:
    message: Message
    topic: str
    stamp: float
    arrived: float

    @cached_property
    def metres(self) -> Array:
        return decode_depth(self.message, self.topic)


def registered_depth(message: Message, source: str, header: Message, image: Array) -> Array:
    """The metres in one depth message. Raises `InputError` unless they line up with the image of that header."""
    return _checked(_Depth(message, source, 0, 0), header, image)


def _checked(depth: _Depth, header: Message, image: Array) -> Array:
    check_registered(depth.message.header.frame_id, header.frame_id, depth.topic)
    check_depth(depth.metres, (image.shape[1], image.shape[0]))
    return depth.metres


class DepthQueue:
    """The latest messages of a depth topic. One thread puts, and another takes. Times are `time.perf_counter`'s."""

    def __init__(self, topic: str) -> None:
        self._topic = topic
        self._changed = threading.Condition()
        self._queue: deque[_Depth] = deque(maxlen=_QUEUE)
        self._period = 0.0

    def put(self, message: Message) -> None:
        depth = _Depth(message, self._topic, stamp_seconds(message.header), time.perf_counter())
        with self._changed:
            step = depth.stamp - self._queue[-1].stamp if self._queue else 0.0
            self._period = step if 0 < step <= 2 * MAX_DEPTH_OFFSET else 0.0
            if step < 0:
                self._queue.clear()
            self._queue.append(depth)
            self._changed.notify()

    def clear(self) -> None:
        with self._changed:
            self._queue.clear()

    def take(self, header: Message, image: Array, arrived: float, wait: bool = True) -> Array | None:
        """The metres nearest in time to a frame; None if the topic is silent. Raises `InputError` if none fit it."""
        stamp = stamp_seconds(header)

        def fresh() -> list[_Depth]:
            return [each for each in reversed(self._queue) if each.arrived > arrived - _MAX_AGE]

        def no_nearer_is_due() -> bool:
            return any(each.stamp + self._period / 2 >= stamp for each in fresh())

        with self._changed:
            self._changed.wait_for(no_nearer_is_due, arrived + MAX_WAIT - time.perf_counter() if wait else 0)
            nearest = min(fresh(), key=lambda each: abs(each.stamp - stamp), default=None)
            if nearest is None:
                return None
            while self._queue[0] is not nearest:
                self._queue.popleft()
        if abs(offset := nearest.stamp - stamp) > MAX_DEPTH_OFFSET + 1e-6:
            raise InputError(
                f"the depth on {self._topic} is late or on another clock: its nearest stamp is {abs(offset):.2f} s "
                f"{'after' if offset > 0 else 'before'} the frame's, and {MAX_DEPTH_OFFSET} s are allowed"
            )
        return _checked(nearest, header, image)
