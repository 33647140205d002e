"""The `player` node: a photo, a folder, a video, a bag, a stream or rendered traffic, as a camera."""

import itertools
import math
import re
import time
from collections.abc import Generator, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from typing import Any

from rclpy.node import Node
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import CameraInfo, Image
from std_msgs.msg import Header, UInt32

from ism_perception.core.address import as_source, redact
from ism_perception.core.frame import Frame
from ism_perception.data.sources import Frames, open_frames
from ism_perception.errors import InputError
from ism_perception.msgs import messages
from ism_perception.ros.factory import make
from ism_perception.ros.parameters import Spec, declare, warn_of_misspellings
from ism_perception.ros.process import spin, spin_until
from ism_perception.ros.topics import LATCHED, SENT, TAKEN
from ism_perception_msgs.msg import DetectionArray

PARAMETERS = {
    "input": Spec(
        "", "A photo, a folder, a video, a bag, a stream or a camera. Empty plays rendered traffic.", show=redact
    ),
    "topic": Spec("", "The image topic, in a bag that has several."),
    "encoding": Spec("", "The true encoding of a bag's images, if the driver mislabels them."),
    "depth": Spec("", "A folder of depth images that are named like the frames, to publish on `depth`."),
    "depth_topic": Spec("", "A bag's registered depth topic, to publish on `depth`."),
    "camera_info": Spec("", "A calibration file, in place of the input's own."),
    "rectified": Spec(False, "Whether the input is rectified, so that its calibration's P applies."),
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
        has_depth = self._values["depth"] or self._values["depth_topic"]
        self._depth = self.create_publisher(Image, "depth", 5) if has_depth else None
        self._clock_out = self.create_publisher(Clock, "/clock", 5) if self._values["clock"] else None
        self._answered: Header | None = None
        self._answers: Any = None
        if self._values["observed"]:
            self._sent = self.create_publisher(UInt32, SENT, LATCHED)
            self._answers = self.create_subscription(Header, TAKEN, self._on_answer, LATCHED)
        elif self._values["lock_step"]:
            self._answers = self.create_subscription(
                DetectionArray, messages.DETECTIONS, lambda answer: self._on_answer(answer.header), 5
            )

    def play(self) -> None:
        source = self._open()
        frames = self._live(source) if isinstance(source, Frames) and source.live else self._recorded(source)
        with closing(frames):
            self._play(frames)

    def _play(self, frames: Iterable[tuple[Frame, Header]]) -> None:
        values, count = self._values, 0
        for frame, header in frames:
            self._send(header, frame)
            count += 1
            if values["lock_step"]:
                self._wait_for_answer(header, frame.name)
        self.get_logger().info(f"sent {count} frames")
        if values["observed"]:
            self._wait_for_answer(header, frame.name)
            self._sent.publish(UInt32(data=count))
            spin_until(self, lambda: not self._answers.get_publisher_count(), _PATIENCE)
        else:
            spin(self, _SETTLE)

    def _recorded(self, source: Iterable[Frame]) -> Generator[tuple[Frame, Header], None, None]:
        """Each frame when it is due."""
        frames, keep = self._looped(source), self._values["clock"]
        # Bad input is then reported at once, and the first frame is ready when the detector is.
        first = next(frames)
        self._wait_for_listeners()
        start = time.time()
        for frame, stamp, elapsed in self._paced(itertools.chain([first], frames)):
            header = messages.header_message(make, stamp if keep else start + elapsed, self._values["frame_id"])
            if keep and frame.header and frame.header.stamp:
                header.stamp.sec, header.stamp.nanosec = divmod(frame.header.stamp, 10**9)
            yield frame, header

    def _live(self, source: Frames) -> Generator[tuple[Frame, Header], None, None]:
        """Each frame as it comes. Another thread waits for it, so that the node spins through a gap."""
        self._wait_for_listeners()
        frames, wake = iter(source), self.create_guard_condition(lambda: None)
        with ThreadPoolExecutor(1) as waiter:
            try:
                while True:
                    arrival = waiter.submit(next, frames)
                    arrival.add_done_callback(lambda _: wake.trigger())
                    spin_until(self, arrival.done)
                    frame = arrival.result()
                    yield frame, messages.header_message(make, frame.stamp or 0, self._values["frame_id"])
            finally:
                source.stop()

    def _looped(self, source: Iterable[Frame]) -> Iterator[tuple[Frame, float]]:
        """Each frame with its stamp, again and again if the input loops."""
        while True:
            index = -1
            for index, frame in enumerate(source):
                yield frame, index / self._values["fps"] if frame.stamp is None else frame.stamp
            if index < 0:
                raise InputError(f"{redact(self._values['input'])}: expected at least one frame, got none")
            if not self._values["loop"]:
                return
            source = source if isinstance(source, Frames) else self._open()

    def _open(self) -> Iterable[Frame]:
        values = self._values
        if not values["input"]:
            from ism_perception.render.traffic import street

            return (annotated.frame for annotated in street(fps=values["fps"]))
        source = as_source(values["input"])
        paths = {key: Path(values[key]).expanduser() if values[key] else None for key in ("camera_info", "depth")}
        try:
            return open_frames(
                source.expanduser() if isinstance(source, Path) else source,
                camera=paths["camera_info"],
                depth=paths["depth"],
                rectified=values["rectified"],
                **{key: values[key] or None for key in ("topic", "encoding", "depth_topic")},
            )
        except InputError as error:
            text = str(error).replace("--topic", "topic:=NAME (make demo TOPIC=NAME)")
            raise InputError(
                re.sub(r"--(depth-topic|depth|encoding)", lambda found: found[1].replace("-", "_"), text)
            ) from None

    def _wait_for_listeners(self) -> None:
        def ready() -> object:
            if self._values["observed"] and self._answered is None:
                return False
            return self._image.get_subscription_count() and (
                self._answers is None or self._answers.get_publisher_count()
            )

        if not spin_until(self, ready, 10.0):
            self.get_logger().info(f"waiting for a detector on {self._image.topic_name}")
            spin_until(self, ready)
        spin(self, _SETTLE)

    def _paced(self, frames: Iterable[tuple[Frame, float]]) -> Iterator[tuple[Frame, float, float]]:
        """Each frame when it is due, with its stamp and the input's seconds since the first, which never go back."""
        rate, due, elapsed, previous = self._values["rate"] or math.inf, 0.0, 0.0, None
        for frame, stamp in frames:
            if previous is not None:
                step = stamp - previous if stamp > previous else 1 / self._values["fps"]
                due, elapsed = due + step / rate, elapsed + step
            # Time that was lost is not made up in a burst.
            due, previous = max(due, time.monotonic()), stamp
            spin(self, due - time.monotonic())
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
        if self._depth is not None and frame.depth is not None:
            self._depth.publish(messages.image_message(make, header, frame.depth))
        self._image.publish(image)

    def _wait_for_answer(self, header: Header, name: str) -> None:
        if not spin_until(self, lambda: self._answered == header, _PATIENCE):
            raise InputError(f"frame {name} got no answer in {_PATIENCE:g} s; see the detector's log")

    def _on_answer(self, header: Header) -> None:
        self._answered = header


def run() -> None:
    Player().play()
