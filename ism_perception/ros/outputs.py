"""One camera's output topics. A message is built only while somebody listens to it."""

from collections.abc import Mapping, Sequence

from rclpy.node import Node
from rclpy.publisher import Publisher
from rclpy.qos import QoSProfile
from sensor_msgs.msg import Image

from ism_perception.core.arrays import Array
from ism_perception.core.camera import Camera
from ism_perception.core.scene import Scene
from ism_perception.drawing import overlay
from ism_perception.msgs import messages
from ism_perception.ros import visuals
from ism_perception.ros.factory import make
from ism_perception.ros.settings import in_namespace
from ism_perception.ros.topics import LATCHED, MARKERS, OVERLAY, OVERLAY_JPEG, POINTS, TYPES
from ism_perception_msgs.msg import Labels

_QUEUE = 5


class Outputs:
    """The publishers under one camera's name."""

    def __init__(self, node: Node, camera: str) -> None:
        self._node, self._camera = node, camera
        self._publishers = {topic: self._advertise(topic, kind, _QUEUE) for topic, kind in TYPES.items()}
        self._labels = self._advertise(messages.LABELS, Labels, LATCHED)

    def describe(
        self, part_names: Sequence[str], channels: Sequence[str], channel_labels: Mapping[str, Sequence[str]]
    ) -> None:
        """Advertise a model's channels, in place of the last one's, and publish its labels."""
        topics = {messages.channel_topic(name) for name in channels}
        for topic in self._publishers.keys() - TYPES.keys() - topics:
            self._node.destroy_publisher(self._publishers.pop(topic))
        for topic in topics - self._publishers.keys():
            self._publishers[topic] = self._advertise(topic, Image, _QUEUE)
        self._labels.publish(messages.labels_message(make, part_names, channel_labels))

    def wanted(self) -> set[str]:
        """The topics that somebody listens to."""
        return {topic for topic, publisher in self._publishers.items() if publisher.get_subscription_count()}

    def publish(self, header: messages.Message, image: Array, scene: Scene, camera: Camera | None) -> None:
        """Publish the detections first, and what takes long to draw last."""
        wanted = self.wanted()

        def send(topic: str, message: messages.Message) -> None:
            if topic in wanted:
                self._publishers[topic].publish(message)

        needed = wanted | {messages.DETECTIONS} if MARKERS in wanted else wanted
        built = messages.scene_messages(make, header, scene, camera, needed)
        for topic, message in built.items():
            send(topic, message)
        if camera is not None and MARKERS in wanted:
            send(MARKERS, visuals.markers_message(built[messages.DETECTIONS]))
        if camera is not None and POINTS in wanted:
            send(POINTS, visuals.points_message(header, image, scene, camera))
        if wanted & {OVERLAY, OVERLAY_JPEG}:
            picture = overlay(image, scene)
            if OVERLAY in wanted:
                send(OVERLAY, messages.image_message(make, header, picture))
            if OVERLAY_JPEG in wanted:
                send(OVERLAY_JPEG, visuals.jpeg_message(header, picture))

    def close(self) -> None:
        for publisher in (*self._publishers.values(), self._labels):
            self._node.destroy_publisher(publisher)

    def _advertise(self, topic: str, kind: type, qos: QoSProfile | int) -> Publisher:
        return self._node.create_publisher(kind, in_namespace(self._camera, topic), qos)
