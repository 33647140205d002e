"""The `adapter` node: the detections again as `vision_msgs`, as tf frames, and in the frame that a robot plans in."""

import re
from collections.abc import Callable

from diagnostic_msgs.msg import DiagnosticArray
from geometry_msgs.msg import TransformStamped, Vector3
from rclpy.clock import Clock, ClockType
from rclpy.node import Node
from rclpy.publisher import Publisher
from tf2_msgs.msg import TFMessage
from tf2_ros import Buffer, TransformListener
from vision_msgs.msg import Detection2D, Detection2DArray, Detection3D, Detection3DArray, ObjectHypothesisWithPose

from ism_perception.msgs.messages import DETECTIONS, Message
from ism_perception.ros.parameters import declare
from ism_perception.ros.process import spin
from ism_perception.ros.settings import ADAPTER, NODE, camera_names, in_namespace
from ism_perception.ros.topics import TRANSFORMED
from ism_perception.ros.transformer import Transformer
from ism_perception_msgs.msg import DetectionArray


def _common(header: Message, detection: Message) -> dict[str, object]:
    result = ObjectHypothesisWithPose(pose=detection.pose)
    result.hypothesis.class_id, result.hypothesis.score = detection.class_name, detection.score
    return {"header": header, "results": [result], "id": str(detection.track_id or "")}


def boxes_2d(array: Message) -> Message:
    boxes = []
    for detection in array.detections:
        flat, box = Detection2D(**_common(array.header, detection)), detection.box
        flat.bbox.center.position.x, flat.bbox.center.position.y = (box.x0 + box.x1) / 2, (box.y0 + box.y1) / 2
        flat.bbox.size_x, flat.bbox.size_y = float(box.x1 - box.x0), float(box.y1 - box.y0)
        boxes.append(flat)
    return Detection2DArray(header=array.header, detections=boxes)


def boxes_3d(array: Message) -> Message:
    boxes = []
    for detection in array.detections:
        if detection.has_pose:
            solid = Detection3D(**_common(array.header, detection))
            solid.bbox.center, solid.bbox.size = detection.pose.pose, detection.size
            boxes.append(solid)
    return Detection3DArray(header=array.header, detections=boxes)


def transforms(array: Message, camera_frame: str) -> Message:
    """Frames named CAMERA_FRAME/CLASS_TRACK. The camera is in the name because each one counts its own tracks."""
    frames = []
    for detection in array.detections:
        if detection.has_pose and detection.track_id:
            name, pose = re.sub(r"\W+", "_", detection.class_name), detection.pose.pose
            child = f"{camera_frame}/{name}_{detection.track_id}".lstrip("/")
            frame = TransformStamped(header=array.header, child_frame_id=child)
            frame.transform.translation = Vector3(x=pose.position.x, y=pose.position.y, z=pose.position.z)
            frame.transform.rotation = pose.orientation
            frames.append(frame)
    return TFMessage(transforms=frames)


def _send(publisher: Publisher, convert: Callable[..., Message], *arguments: object) -> None:
    if publisher.get_subscription_count():
        publisher.publish(convert(*arguments))


class Adapter(Node):
    """Serves every camera of the detector in its namespace."""

    def __init__(self) -> None:
        super().__init__("adapter")
        values = declare(self, {"cameras": NODE["cameras"]} | ADAPTER)
        self._target = values["target_frame"].strip().lstrip("/")
        self._tf = self.create_publisher(TFMessage, "/tf", 100)
        self._transformers: dict[str, Transformer] = {}
        if self._target:
            self._buffer = Buffer()
            self._listener = TransformListener(self._buffer, self)
            self._diagnostics = self.create_publisher(DiagnosticArray, "/diagnostics", 10)
            self.create_timer(1.0, self._report, clock=Clock(clock_type=ClockType.STEADY_TIME))
        for camera in camera_names(values["cameras"]):
            self._adapt(camera)

    def _adapt(self, camera: str) -> None:
        flat = self.create_publisher(Detection2DArray, in_namespace(camera, "ism/detections_2d"), 5)
        solid = self.create_publisher(Detection3DArray, in_namespace(camera, "ism/detections_3d"), 5)

        def publish_3d(array: Message, camera_frame: str) -> None:
            _send(solid, boxes_3d, array)
            _send(self._tf, transforms, array, camera_frame)
            if self._target:
                moved.publish(array)

        def on_detections(array: Message) -> None:
            _send(flat, boxes_2d, array)
            if self._target:
                self._transformers[camera].put(array)
            else:
                publish_3d(array, array.header.frame_id)

        if self._target:
            moved = self.create_publisher(DetectionArray, in_namespace(camera, TRANSFORMED), 5)
            self._transformers[camera] = Transformer(self, self._buffer, self._target, publish_3d)
        self.create_subscription(DetectionArray, in_namespace(camera, DETECTIONS), on_detections, 5)

    def _report(self) -> None:
        name = self.get_fully_qualified_name()[1:]
        report = DiagnosticArray(
            status=[each.status(f"{name}: {camera or 'camera'}") for camera, each in self._transformers.items()]
        )
        report.header.stamp = self.get_clock().now().to_msg()
        self._diagnostics.publish(report)


def run() -> None:
    spin(Adapter())
