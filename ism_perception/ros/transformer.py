"""Holds a camera's detections until tf knows where the camera was, and hands them on in the target frame."""

import time
from collections import deque
from collections.abc import Callable

from diagnostic_msgs.msg import DiagnosticStatus
from rclpy.clock import Clock, ClockType
from rclpy.node import Node
from rclpy.time import Time
from tf2_ros import Buffer, TransformException

from ism_perception.msgs.messages import Message, stamp_seconds
from ism_perception.msgs.target_frame import TargetFrame
from ism_perception.ros.health import Health

MAX_WAIT = 1.0
"""Seconds for which a frame's transform is awaited."""
_RETRY = 0.01


class Transformer:
    """`publish` gets each DetectionArray in `target`, in order, with the name of the frame that it was in.

    One whose transform does not come is refused.
    """

    def __init__(self, node: Node, buffer: Buffer, target: str, publish: Callable[[Message, str], None]) -> None:
        self.health = Health(lambda text: node.get_logger().warning(text))
        self._buffer, self._target, self._publish = buffer, target, publish
        self._frame = TargetFrame()
        self._waiting: deque[tuple[Message, float]] = deque()
        self._stamp = 0.0
        self._timer = node.create_timer(_RETRY, self._hand_on, clock=Clock(clock_type=ClockType.STEADY_TIME))

    def put(self, array: Message) -> None:
        self.health.count("received")
        previous, self._stamp = self._stamp, stamp_seconds(array.header)
        if self._stamp < previous:
            # A bag has looped, and tf would refuse its transforms as too old.
            self._buffer.clear()
            self.health.count("dropped", len(self._waiting))
            self._waiting.clear()
        self._waiting.append((array, time.monotonic()))
        self._hand_on()

    def _hand_on(self) -> None:
        while self._waiting:
            array, arrived = self._waiting[0]
            source = array.header.frame_id.lstrip("/")
            try:
                transform = self._buffer.lookup_transform(self._target, source, Time.from_msg(array.header.stamp))
            except TransformException as error:
                if time.monotonic() - arrived < MAX_WAIT:
                    self._timer.reset()
                    return
                self.health.refused(f"no transform from {source!r} to {self._target!r} at the frame's stamp: {error}")
            else:
                self._frame.move(array, transform)
                self._publish(array, source)
                self.health.answered({"latency": time.monotonic() - arrived})
            self._waiting.popleft()
        self._timer.cancel()

    def status(self, name: str) -> DiagnosticStatus:
        return self.health.status(name, self._target, {})
