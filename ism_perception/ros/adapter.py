"""The `adapter` node: the detections again as `vision_msgs`, and each tracked object as a tf frame."""

import re

from geometry_msgs.msg import TransformStamped, Vector3
from rclpy.node import Node
from rclpy.publisher import Publisher
from tf2_msgs.msg import TFMessage
from vision_msgs.msg import Detection2D, Detection2DArray, Detection3D, Detection3DArray, ObjectHypothesisWithPose

from ism_perception.msgs.messages import DETECTIONS, Message
from ism_perception.ros.parameters import declare
from ism_perception.ros.process import spin
from ism_perception.ros.settings import NODE, camera_names, in_namespace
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


def transforms(array: Message) -> Message:
    """Frames named CAMERA_FRAME/CLASS_TRACK. The camera is in the name because each one counts its own tracks."""
    frames = []
    for detection in array.detections:
        if detection.has_pose and detection.track_id:
            name, pose = re.sub(r"\W+", "_", detection.class_name), detection.pose.pose
            child = f"{array.header.frame_id}/{name}_{detection.track_id}".lstrip("/")
            frame = TransformStamped(header=array.header, child_frame_id=child)
            frame.transform.translation = Vector3(x=pose.position.x, y=pose.position.y, z=pose.position.z)
            frame.transform.rotation = pose.orientation
            frames.append(frame)
    return TFMessage(transforms=frames)


def _adapt(node: Node, camera: str, tf: Publisher) -> None:
    flat = node.create_publisher(Detection2DArray, in_namespace(camera, "ism/detections_2d"), 5)
    solid = node.create_publisher(Detection3DArray, in_namespace(camera, "ism/detections_3d"), 5)

    def republish(array: Message) -> None:
        for publisher, convert in ((flat, boxes_2d), (solid, boxes_3d), (tf, transforms)):
            if publisher.get_subscription_count():
                publisher.publish(convert(array))

    node.create_subscription(DetectionArray, in_namespace(camera, DETECTIONS), republish, 5)


def run() -> None:
    node = Node("adapter")
    tf = node.create_publisher(TFMessage, "/tf", 100)
    for camera in camera_names(declare(node, {"cameras": NODE["cameras"]})["cameras"]):
        _adapt(node, camera, tf)
    spin(node)
