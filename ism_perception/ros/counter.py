"""The `counter` node: crossings and occupancy from a detector's tracks."""

import time
from collections import deque
from collections.abc import Iterable, Mapping
from contextlib import ExitStack, suppress
from pathlib import Path

from rclpy.clock import Clock, ClockType
from rclpy.duration import Duration
from rclpy.node import Node
from sensor_msgs.msg import CompressedImage, Image

from ism_perception.core.arrays import Array
from ism_perception.data.calibration import check_fit, read_camera
from ism_perception.data.counts.folder import REPORT, CountFolder, count_folder
from ism_perception.data.messages import decode_image
from ism_perception.data.zones import read_zones
from ism_perception.errors import InputError
from ism_perception.msgs import messages
from ism_perception.msgs.messages import Message
from ism_perception.ros import inputs
from ism_perception.ros.factory import make
from ism_perception.ros.parameters import Spec, declare, warn_of_misspellings
from ism_perception.ros.process import Stopped, spin
from ism_perception.tracking import counting
from ism_perception.tracking.tracker import LONGEST_GAP
from ism_perception_msgs.msg import Crossing, DetectionArray, Occupancy, ZoneCount

CROSSINGS, OCCUPANCY = "ism/crossings", "ism/occupancy"
PARAMETERS = {
    "zones": Spec("", "The file with the lines and areas. It is required."),
    "calibration": Spec("", "A file from `ism calibrate`. Without it, speeds are the detector's, if it has any."),
    "out": Spec("", "A folder for the tables, plates and report. Earlier counts in it are added to."),
    "plates": Spec(True, "Whether to save crops of number plates in that folder."),
    "image_transport": Spec("raw", "Whether to read `image` or its `/compressed`.", choices=("raw", "compressed")),
}
_QUEUE = 100
_WAITING_IMAGES = 15


class CounterNode(Node):
    """The images give the frames' size, the report's picture and the plates. Counting goes on without them."""

    def __init__(self, stack: ExitStack) -> None:
        super().__init__("counter")
        values = declare(self, PARAMETERS)
        if not values["zones"]:
            raise InputError("parameter zones: expected a file with lines and areas, got nothing")
        zones_path, calibration, out = (
            Path(values[name]).expanduser() if values[name] else None for name in ("zones", "calibration", "out")
        )
        self._zones = read_zones(zones_path or "")
        self._camera = read_camera(calibration) if calibration else None
        if self._camera and not self._camera.mounting:
            raise InputError(f"{calibration}: expected a calibration with a mounting; make one with `ism calibrate`")
        self._counter, self._plates = counting.TrafficCounter(self._zones), values["plates"] and out is not None
        self._images: deque[Message] = deque(maxlen=_WAITING_IMAGES if self._plates else 1)
        self._fitted, self._heard, self._frame_id = False, time.monotonic(), ""

        if values["image_transport"] == "raw":
            self._image = inputs.Input(self, Image, inputs.resolve(self, "image"), self._on_image)
        else:
            self._image = inputs.Input(self, CompressedImage, inputs.compressed_topic(self, "image"), self._on_image)
        warn_of_misspellings(self, PARAMETERS)
        self._folder: CountFolder | None = None
        if out:
            facts = {"Input": self._image.topic} | ({"Calibration": calibration.name} if calibration else {})
            self._folder = stack.enter_context(count_folder(out, self._zones, recording=None, facts=facts))
            self.get_logger().info(f"the report is {out / REPORT}")
        self._crossings = self.create_publisher(Crossing, CROSSINGS, _QUEUE)
        self._occupancy = self.create_publisher(Occupancy, OCCUPANCY, _QUEUE)
        self._image.match()
        self._detections = self.create_subscription(DetectionArray, messages.DETECTIONS, self._on_detections, _QUEUE)
        self.create_timer(1.0, self._every_second, clock=Clock(clock_type=ClockType.STEADY_TIME))

    def finish(self) -> None:
        """Report the vehicles that are still in view."""
        self._report(self._counter.finish())
        self._crossings.wait_for_all_acked(Duration(seconds=1))

    def _on_image(self, message: Message, _lost: int) -> None:
        self._images.append(message)
        if not self._fitted:
            self._fit(message)

    def _on_detections(self, array: Message) -> None:
        self._heard, self._frame_id = time.monotonic(), array.header.frame_id
        if self._zones.size and not self._fitted:
            self._warn(f"nothing is counted until an image on {self._image.topic} gives the scale of the zones")
            return
        detections, image = [messages.read_detection(each) for each in array.detections], None
        if self._plates and any(map(counting.readable_plates, detections)):
            # Under stamps that stand still, the image that a detection came from is not known.
            same = [each for each in self._images if each.header.stamp == array.header.stamp]
            image = self._decode(same[0]) if len(same) == 1 else None
        stamp = messages.stamp_seconds(array.header)
        events = self._counter.update(detections, stamp, self._camera, image)
        occupancy = self._counter.occupancy
        if self._folder:
            self._folder.add_frame(stamp, occupancy)
        self._report(events)
        areas, lines = _zone_counts(occupancy), _zone_counts(self._counter.totals)
        self._occupancy.publish(Occupancy(header=array.header, areas=areas, lines=lines))

    def _every_second(self) -> None:
        self._image.match()
        if self._images:
            self._fit(self._images[-1])
        if time.monotonic() - self._heard > LONGEST_GAP:
            self.finish()
            self._warn(f"no detections arrive on {self._detections.topic_name}, so nothing is counted")

    def _fit(self, message: Message) -> None:
        """Zones or a calibration that are not for these frames end the node."""
        if (image := self._decode(message)) is not None:
            self._counter.fit((image.shape[1], image.shape[0]))
            if self._camera:
                check_fit(self._camera, image)
            if self._folder:
                self._folder.show(image, self._counter.zones)
            self._fitted = True

    def _decode(self, message: Message) -> Array | None:
        try:
            return decode_image(message, self._image.topic)
        except InputError as error:
            self._warn(str(error))
            return None

    def _report(self, events: Iterable[counting.Event]) -> None:
        for event in events:
            plate = self._folder.add_event(event) if self._folder else None
            if isinstance(event, counting.Crossing):
                message = Crossing(
                    header=messages.header_message(make, event.time, self._frame_id),
                    track_id=event.track,
                    class_name=event.class_name,
                    line=event.line,
                    direction=event.direction,
                    has_speed=event.speed is not None,
                    speed=event.speed or 0.0,
                    plate=str(plate.absolute()) if plate else "",
                )
                self._crossings.publish(message)

    def _warn(self, text: str) -> None:
        self.get_logger().warning(text, throttle_duration_sec=30)


def _zone_counts(numbers: Mapping[str, int]) -> list[ZoneCount]:
    return [ZoneCount(name=name, count=count) for name, count in numbers.items()]


def run() -> None:
    with ExitStack() as stack:
        node = CounterNode(stack)
        stack.callback(node.finish)
        with suppress(Stopped):
            spin(node)
