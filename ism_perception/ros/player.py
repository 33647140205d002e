"""The `player` node: a photo, a folder, a video, a bag or rendered traffic, as a camera."""

import itertools
import time
from collections.abc import Iterable, Iterator
from pathlib import Path

from rclpy.node import Node
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import CameraInfo, Image
from std_msgs.msg import Header, UInt32

from ism_perception import messages
from ism_perception.data.calibration import read_camera
from ism_perception.data.sources import open_frames
from ism_perception.errors import InputError
from ism_perception.frame import Frame
from ism_perception.ros.factory import make
from ism_perception.ros.parameters import Spec, declare, warn_of_misspellings
from ism_perception.ros.process import spin, spin_until
from ism_perception.ros.topics import LATCHED, SENT, TAKEN
from ism_perception_msgs.msg import DetectionArray

PARAMETERS = {
    "input": Spec("", "A photo, a folder, a video or a bag. Empty plays rendered traffic."),
    "topic": Spec("", "The image topic, in a bag that has several."),
    "camera_info": Spec("", "A calibration file, in place of the input's own."),
    "frame_id": Spec("camera_optical_frame", "The frame in the headers."),
    "fps": Spec(10.0, "Frames a second of an input that has no times of its own.", limits=(0.001, 10_000)),
    "rate": Spec(1.0, "Speed as a multiple of real time; 0 for no pauses.", limits=(0, 10_000)),
    "lock_step": Spec(False, "Send a frame only when the last one has been answered."),
    "clock": Spec(False, "Keep the input's stamps and publish them on `/clock`. Otherwise they start at the present."),
    "loop": Spec(False, "Start again at the end."),
    "observed": Spec(False, "Wait for a `recorder` or an `evaluator`, and take its word that a frame is answered."),
}
_PATIENCE = 60.0
"""Seconds that a frame may take to be answered."""
_SETTLE = 0.5
"""Seconds for a subscriber to find us after we have found it. No middleware call reports that."""


class Player(Node):
    """Publishes `camera_info` before each `image`. Without a calibration it is all zeros, as a driver's is."""

    def __init__(self) -> None:
        super().__init__("player")
        self._values = declare(self, PARAMETERS)
        warn_of_misspellings(self, PARAMETERS)
        self._info = self.create_publisher(CameraInfo, "camera_info", 100)
        self._image = self.create_publisher(Image, "image", 5)
        self._clock_out = self.create_publisher(Clock, "/clock", 5) if self._values["clock"] else None
        self._answered: Header | None = None
        self._answers = None
        if self._values["observed"]:
            self._sent = self.create_publisher(UInt32, SENT, LATCHED)
            self._answers = self.create_subscription(Header, TAKEN, self._on_answer, LATCHED)
        elif self._values["lock_step"]:
            self._answers = self.create_subscription(
                DetectionArray, messages.DETECTIONS, lambda answer: self._on_answer(answer.header), 5
            )

    def play(self) -> None:
        frames = self._open()
        self._wait_for_listeners()
        count, start = 0, time.time()
        for _ in itertools.count() if self._values["loop"] else range(1):
            count += self._play_once(frames, start)
            # Stamps that follow the wall clock must go on rising, even at a higher rate.
            start = max(time.time(), self._last_stamp + 1 / self._values["fps"])
            frames = self._open() if self._values["loop"] else ()
        self.get_logger().info(f"sent {count} frames")
        if self._values["observed"]:
            self._sent.publish(UInt32(data=count))
            spin_until(self, lambda: not self.count_publishers(self.resolve_topic_name(TAKEN)), _PATIENCE)
        else:
            spin(self, _SETTLE)

    def _open(self) -> Iterable[Frame]:
        values = self._values
        if not values["input"]:
            from ism_perception.render.traffic import street

            return (annotated.frame for annotated in street(fps=values["fps"]))
        camera = read_camera(Path(values["camera_info"]).expanduser()) if values["camera_info"] else None
        return open_frames(Path(values["input"]).expanduser(), camera=camera, topic=values["topic"] or None)

    def _wait_for_listeners(self) -> None:
        def ready() -> bool:
            if self._values["observed"] and self._answered is None:
                return False
            return self._image.get_subscription_count() and (
                self._answers is None or self._answers.get_publisher_count()
            )

        if not spin_until(self, ready, 10.0):
            self.get_logger().info(f"waiting for a detector on {self._image.topic_name}")
            spin_until(self, ready)
        spin(self, _SETTLE)

    def _play_once(self, frames: Iterable[Frame], start: float) -> int:
        values, header, count = self._values, None, 0
        for frame, stamp, since_first in self._paced(frames):
            self._last_stamp = stamp if values["clock"] else start + since_first
            header = messages.header_message(make, self._last_stamp, values["frame_id"])
            self._send(header, frame)
            count += 1
            if values["lock_step"]:
                self._wait_for_answer(header, frame.name)
        if header is not None and self._answers is not None:
            self._wait_for_answer(header, "the last one")
        return count

    def _paced(self, frames: Iterable[Frame]) -> Iterator[tuple[Frame, float, float]]:
        """Each frame when it is due, with its stamp and the input's seconds since the first."""
        due, elapsed, previous = 0.0, 0.0, None
        for index, frame in enumerate(frames):
            stamp = index / self._values["fps"] if frame.stamp is None else frame.stamp
            step = 0.0 if previous is None else max(stamp - previous, 0.0)
            # Time that was lost is not made up in a burst.
            due = max(due + (step / self._values["rate"] if self._values["rate"] else 0.0), time.monotonic())
            spin(self, due - time.monotonic())
            previous, elapsed = stamp, elapsed + step
            yield frame, stamp, elapsed

    def _send(self, header: Header, frame: Frame) -> None:
        image = messages.image_message(make, header, frame.image)
        size = image.width, image.height
        info = (
            messages.camera_info_message(make, header, frame.camera, size)
            if frame.camera
            else CameraInfo(header=header)
        )
        self._answered = None
        if self._clock_out is not None:
            self._clock_out.publish(Clock(clock=header.stamp))
        self._info.publish(info)
        self._image.publish(image)

    def _wait_for_answer(self, header: Header, name: str) -> None:
        if not spin_until(self, lambda: self._answered == header, _PATIENCE):
            raise InputError(f"frame {name} got no answer in {_PATIENCE:g} s; see the detector's log")

    def _on_answer(self, header: Header) -> None:
        self._answered = header


def run() -> None:
    Player().play()
