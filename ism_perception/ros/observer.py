"""Follows a player and a detector, and joins the detector's topics into frames."""

import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
from rclpy.node import Node
from sensor_msgs.msg import CameraInfo
from std_msgs.msg import Header, UInt32

from ism_perception.msgs import messages
from ism_perception.msgs.messages import Message
from ism_perception.ros.process import spin_until
from ism_perception.ros.topics import LATCHED, SENT, TAKEN, TYPES
from ism_perception_msgs.msg import Labels

_QUEUE = 100


class Observer:
    """Subscribes to the detections and to `topics`. The player must run with `observed`."""

    def __init__(self, node: Node, topics: Sequence[str]) -> None:
        self._node, self._topics = node, {messages.DETECTIONS, *topics}
        self._partial: dict[float, dict[str, Message]] = defaultdict(dict)
        self._complete: list[dict[str, Message]] = []
        self._labels: Message | None = None
        self._sent_at: dict[float, int] = {}
        self._answered_at: dict[float, int] = {}
        self._sent: int | None = None
        self._answered = 0
        self._taken = node.create_publisher(Header, TAKEN, LATCHED)
        self._subscriptions = [node.create_subscription(CameraInfo, "camera_info", self._on_sent, _QUEUE)] + [
            node.create_subscription(TYPES[topic], topic, partial(self._on_result, topic), _QUEUE)
            for topic in self._topics
        ]
        node.create_subscription(UInt32, SENT, lambda count: setattr(self, "_sent", count.data), LATCHED)
        # Subscriptions are announced in order, so a detector that has sent its labels knows of those above.
        node.create_subscription(Labels, messages.LABELS, lambda labels: setattr(self, "_labels", labels), LATCHED)

    def frames(self) -> Iterator[dict[str, Message]]:
        """Each answered frame's messages by topic, with the labels, until the player's input ends."""
        spin_until(self._node, lambda: self._labels and all(each.get_publisher_count() for each in self._subscriptions))
        self._taken.publish(Header())
        while spin_until(self._node, lambda: self._complete or self._sent is not None) and self._complete:
            frame = self._complete.pop(0)
            self._answered += 1
            yield frame | {messages.LABELS: self._labels}
            self._taken.publish(frame[messages.DETECTIONS].header)

    def figures(self) -> dict[str, float]:
        """Counts of frames, and the time from the player's sending a frame to our receiving its detections."""
        sent = len(self._sent_at) if self._sent is None else self._sent
        figures: dict[str, float] = {
            "frames_sent": sent,
            "frames_answered": self._answered,
            "frames_dropped": sent - self._answered,
        }
        both = self._sent_at.keys() & self._answered_at.keys()
        if latencies := [(self._answered_at[stamp] - self._sent_at[stamp]) / 1e6 for stamp in both]:
            names = "latency_median_ms", "latency_p95_ms", "latency_max_ms"
            figures |= zip(names, np.percentile(latencies, [50, 95, 100]).round(1).tolist(), strict=True)
        return figures

    def _on_sent(self, info: Message, delivery: dict) -> None:
        self._sent_at[messages.stamp_seconds(info.header)] = delivery["source_timestamp"]

    def _on_result(self, topic: str, message: Message, delivery: dict) -> None:
        stamp = messages.stamp_seconds(message.header)
        frame = self._partial[stamp]
        frame[topic] = message
        if topic == messages.DETECTIONS:
            # Not every middleware records when a message arrived.
            self._answered_at[stamp] = delivery["received_timestamp"] or time.time_ns()
        missing = self._topics - frame.keys()
        # Depth does not come without a camera, and holds nothing when no object has a pose.
        if missing == {messages.DEPTH} and not any(each.has_pose for each in frame[messages.DETECTIONS].detections):
            missing = set()
        if not missing:
            self._complete.append(frame)
            for old in [each for each in self._partial if each <= stamp]:
                del self._partial[old]
