"""One camera: its subscriptions, its tracks, its publishers and its health."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property, partial

from diagnostic_msgs.msg import DiagnosticStatus
from rclpy.node import Node
from sensor_msgs.msg import CameraInfo, CompressedImage, Image

from ism_perception.core.arrays import Array
from ism_perception.core.camera import Camera
from ism_perception.core.scene import Scene
from ism_perception.data.contrast import Contrast
from ism_perception.data.exclusion import excluded_regions
from ism_perception.data.messages import decode_image
from ism_perception.errors import InputError
from ism_perception.msgs import messages
from ism_perception.msgs.messages import Message, channel_topic, stamp_seconds
from ism_perception.pipeline import OUTPUTS, Pipeline
from ism_perception.ros import inputs
from ism_perception.ros.calibration import camera_for
from ism_perception.ros.depth import DepthQueue
from ism_perception.ros.health import LINGER, Health
from ism_perception.ros.outputs import Outputs
from ism_perception.ros.settings import CameraSettings, in_namespace
from ism_perception.tracking import Tracker

_SILENCE = 3.0
"""Seconds without a frame after which we say why."""
_OUTPUTS = {messages.INSTANCES: ("masks",), messages.PARTS: ("parts",)} | dict.fromkeys(
    (messages.DEPTH, messages.DEPTH_RECT, messages.DEPTH_INFO, messages.RELATIVE_DEPTH), ("depth",)
)
"""What a listener to each image needs of the pipeline. Other topics need all."""
_STALLED = 5
"""Frames in a row with one stamp, after which we say so."""

type Publish = Callable[[], None]
type Compute = Callable[[], Publish]


@dataclass(eq=False)
class Arrival:
    """A frame on its way through the node."""

    stream: "Stream"
    message: Message
    time: float = field(default_factory=time.perf_counter)
    seconds: dict[str, float] = field(default_factory=dict)

    @cached_property
    def image(self) -> Array:
        start = time.perf_counter()
        image = self.stream.decode(self.message)
        self.seconds["decoding"] = time.perf_counter() - start
        return image


class Stream:
    """Lives as long as the node. It has publishers once configured, and subscriptions while active."""

    outputs: Outputs

    def __init__(self, node: Node, settings: CameraSettings, arrive: Callable[[Arrival], None]) -> None:
        self.settings = settings
        self.health = Health(lambda text: node.get_logger().warning(text))
        self.stamp = None
        self._node, self._arrive = node, arrive
        self._info: Message | None = None
        self._heard = 0.0
        self._tracker, self._contrast = Tracker(), Contrast()
        image, info = (in_namespace(settings.name, each) for each in (settings.image_topic, settings.camera_info_topic))
        self.info = inputs.Input(node, CameraInfo, inputs.resolve(node, info), self._on_info, latched=True)
        if settings.image_transport == "raw":
            self.image = inputs.Input(node, Image, inputs.resolve(node, image), self._on_image)
        else:
            self.image = inputs.Input(node, CompressedImage, inputs.compressed_topic(node, image), self._on_image)
        self.depth: inputs.Input | None = None
        if settings.depth_topic:
            topic = inputs.resolve(node, in_namespace(settings.name, settings.depth_topic))
            kind = CompressedImage if topic.endswith(("/compressedDepth", "/compressed")) else Image
            self._depths = DepthQueue(topic)
            self.depth = inputs.Input(node, kind, topic, lambda message, _lost: self._depths.put(message))

    def open(self) -> None:
        self._info, self._heard = None, time.monotonic()
        self.reset_tracks()
        self.watch()

    def close(self) -> None:
        self.info.close()
        self.image.close()
        if self.depth is not None:
            self.depth.close()
            self._depths.clear()

    def reset_tracks(self) -> None:
        self._tracker.reset()

    def watch(self) -> None:
        """Follow the publishers, and say why if nothing arrives. Call it about once a second."""
        self.info.match()
        if self.depth is not None:
            self.depth.match()
        was_published = self.image.is_published
        self.image.match()
        if self.image.is_published and not was_published:
            # A camera that has only just started deserves its time too.
            self._heard = time.monotonic()
        if time.monotonic() - self._heard > _SILENCE:
            cause = inputs.explain_silence(self._node, self.image.topic, self.settings.image_transport)
            self.health.report("silence", DiagnosticStatus.ERROR, cause)

    def status(self) -> DiagnosticStatus:
        name = f"{self._node.get_fully_qualified_name()[1:]}: {self.settings.name or 'camera'}"
        listeners = ", ".join(sorted(self.outputs.wanted())) or "none, so frames are ignored"
        return self.health.status(name, self.image.topic, {"topics with listeners": listeners})

    def decode(self, message: Message) -> Array:
        topic, encoding = self.image.topic, self.settings.encoding or None
        return decode_image(message, topic, topic=topic, encoding=encoding, contrast=self._contrast)

    def prepare(self, arrival: Arrival, pipeline: Pipeline, channels: tuple[str, ...]) -> Compute:
        """Gather what the frame needs, for the outputs and those of `channels` that are wanted."""
        image, wanted = arrival.image, self.outputs.wanted()
        camera = self._camera(image)
        channels = tuple(name for name in channels if channel_topic(name) in wanted)
        outputs = {name for topic in wanted for name in _OUTPUTS.get(topic, OUTPUTS)}
        depth = None if camera is None or "depth" not in outputs else self._depth(arrival)
        exclude = excluded_regions(self.settings.exclude, image.shape[1::-1]) if self.settings.exclude else None

        def compute() -> Publish:
            scene = pipeline(image, camera, depth=depth, channels=channels, outputs=outputs, exclude=exclude)
            return partial(self._publish, arrival, scene, camera, metric="depth" in outputs)

        return compute

    def _publish(self, arrival: Arrival, scene: Scene, camera: Camera | None, *, metric: bool) -> None:
        start, header = time.perf_counter(), arrival.message.header
        scene = self._tracker.update(scene, stamp_seconds(header), camera)
        text = f"the stamps on {self.image.topic} stand still, so there are no velocities; have the driver set them"
        self.health.report("stamps", DiagnosticStatus.WARN, text if self._tracker.stalled >= _STALLED else None)
        if camera is not None and scene.detections and metric:
            unsized = sorted({each.class_name for each in scene.detections if each.cuboid is None})
            text = f"no metric outputs for {', '.join(unsized)}: train the model with depth or with the object's size"
            self.health.report("size", DiagnosticStatus.WARN, text if unsized else None)
        tracked = time.perf_counter()
        self.outputs.publish(header, arrival.image, scene, camera)
        end = time.perf_counter()
        seconds = {"tracking": tracked - start, "publishing": end - tracked, "latency": end - arrival.time}
        self.health.answered(arrival.seconds | scene.timings | seconds)

    def _camera(self, image: Array) -> Camera | None:
        camera, problem = None, None
        if self._info is None:
            problem = "no CameraInfo has arrived; remap camera_info to the camera's topic"
        else:
            try:
                camera = camera_for(image, self._info, self.settings, self.image.topic)
            except InputError as error:
                problem = str(error)
        text = problem and f"no metric outputs: {self.info.topic}: {problem}"
        self.health.report("calibration", DiagnosticStatus.WARN, text)
        return camera

    def _depth(self, arrival: Arrival) -> Array | None:
        if self.depth is None:
            return None
        start, depth = time.perf_counter(), None
        cause = "check the sensor and the link" if self.depth.is_published else "nobody publishes it; set depth_topic"
        problem = f"no depth arrives on {self.depth.topic}: {cause}"
        try:
            # Depth that nobody sends is not worth a wait.
            depth = self._depths.take(arrival.message.header, arrival.image, arrival.time, self.depth.is_published)
        except InputError as error:
            problem = str(error)
        if depth is None:
            self.health.report("depth", DiagnosticStatus.WARN, f"metres from appearance: {problem}", lasting=LINGER)
        arrival.seconds["depth"] = time.perf_counter() - start
        return depth

    def _on_info(self, info: Message, _lost: int) -> None:
        self._info = info

    def _on_image(self, message: Message, lost: int) -> None:
        self._heard, self.stamp = time.monotonic(), message.header.stamp
        self.health.report("silence", DiagnosticStatus.OK, None)
        self.health.count("received", 1 + lost)
        self.health.count("dropped", lost)
        if self.outputs.wanted():
            self._arrive(Arrival(self, message))
        else:
            self.health.count("ignored")
