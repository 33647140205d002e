"""A scene for RViz and Foxglove: points, markers and the overlay."""

import cv2
import numpy as np
from geometry_msgs.msg import Point, Vector3
from sensor_msgs.msg import PointField
from std_msgs.msg import ColorRGBA
from visualization_msgs.msg import Marker, MarkerArray

from ism_perception.core.arrays import Array
from ism_perception.core.camera import Camera
from ism_perception.core.scene import Scene
from ism_perception.drawing import identity_colour
from ism_perception.msgs.messages import Message
from ism_perception.ros.factory import make

_POINT = np.dtype([("xyz", "<f4", 3), ("bgra", "u1", 4), ("instance", "<u2"), ("part", "u1"), ("", "u1")])
_FIELDS = (
    ("x", 0, PointField.FLOAT32),
    ("y", 4, PointField.FLOAT32),
    ("z", 8, PointField.FLOAT32),
    ("rgb", 12, PointField.FLOAT32),
    ("instance", 16, PointField.UINT16),
    ("part", 18, PointField.UINT8),
)


def points_message(header: Message, image: Array, scene: Scene, camera: Camera) -> Message:
    """One coloured and labelled point for each pixel that has a depth."""
    pixels = np.flatnonzero(np.isfinite(scene.depth))
    rows, columns = np.divmod(pixels, scene.depth.shape[1])
    points = np.zeros(len(pixels), _POINT)
    points["xyz"] = camera.rays(np.c_[columns, rows]) * scene.depth.take(pixels)[:, None] + camera.origin
    points["bgra"][:, :3] = image.reshape(-1, 3).take(pixels, axis=0)
    points["instance"], points["part"] = scene.instances.take(pixels), scene.parts.take(pixels)
    return make(
        "sensor_msgs/msg/PointCloud2",
        header=header,
        height=1,
        width=len(points),
        fields=[PointField(name=name, offset=offset, datatype=kind, count=1) for name, offset, kind in _FIELDS],
        point_step=_POINT.itemsize,
        row_step=points.nbytes,
        data=points.view(np.uint8),
        is_dense=True,
    )


def markers_message(detections: Message) -> Message:
    """For each object with a pose in a DetectionArray: its box, its caption and, once known, its velocity."""
    markers = [Marker(header=detections.header, action=Marker.DELETEALL)]
    for detection in detections.detections:
        if detection.has_pose:
            markers += _markers(detections.header, detection)
    return MarkerArray(markers=markers)


def _markers(header: Message, detection: Message) -> list[Message]:
    blue, green, red = (value / 255 for value in identity_colour(detection.track_id or detection.id))

    def marker(namespace: str, kind: int, scale: Message, alpha: float = 1.0, **fields: object) -> Message:
        colour = ColorRGBA(r=red, g=green, b=blue, a=alpha)
        return Marker(header=header, ns=namespace, id=detection.id, type=kind, scale=scale, color=colour, **fields)

    pose, velocity = detection.pose.pose, detection.velocity
    centre = pose.position
    size = detection.size if detection.has_size else Vector3(x=0.1, y=0.1, z=0.1)
    name = f"{detection.class_name} {detection.track_id}" if detection.track_id else detection.class_name
    caption = marker("captions", Marker.TEXT_VIEW_FACING, Vector3(z=size.z / 3), text=f"{name}: {centre.z:.1f} m")
    caption.pose.position = Point(x=centre.x, y=centre.y - size.z, z=centre.z)
    markers = [
        marker("boxes", Marker.CUBE if detection.has_orientation else Marker.SPHERE, size, 0.3, pose=pose),
        caption,
    ]
    if detection.has_velocity:
        in_a_second = Point(x=centre.x + velocity.x, y=centre.y + velocity.y, z=centre.z + velocity.z)
        widths = Vector3(x=size.z / 15, y=size.z / 5)
        markers.append(marker("velocities", Marker.ARROW, widths, points=[centre, in_a_second]))
    return markers


def jpeg_message(header: Message, image: Array) -> Message:
    """A CompressedImage, with the format that image_transport writes."""
    data = cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, 85])[1].ravel()
    return make("sensor_msgs/msg/CompressedImage", header=header, format="bgr8; jpeg compressed bgr8", data=data)
