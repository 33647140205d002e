"""Scenes as ROS messages and back, for the node and for bags alike. Nothing here needs ROS.

A message is built by ``make(typename, **fields)``, which gets every field, and arrays of numbers as ndarrays.
"""

import math
import re
from collections.abc import Callable, Container, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from ism_perception.core.arrays import Array, Box
from ism_perception.core.camera import Camera, Mounting
from ism_perception.core.scene import Cuboid, Detection, Landmarks, Part, Scene
from ism_perception.drawing import part_colours
from ism_perception.msgs.rectification import rectified_depth

Message = Any
Make = Callable[..., Message]

DETECTIONS = "ism/detections"
INSTANCES = "ism/instances/image"
PARTS = "ism/parts/image"
DEPTH = "ism/depth/image"
DEPTH_RECT = "ism/depth/image_rect"
DEPTH_INFO = "ism/depth/camera_info"
RELATIVE_DEPTH = "ism/depth/relative"
LABELS = "ism/labels"

UNKNOWN_VARIANCE = 1e6
_ENCODINGS = {("uint8", 1): "mono8", ("uint8", 3): "bgr8", ("uint16", 1): "mono16"}


def channel_topic(name: str) -> str:
    """The topic of a user's channel. Punctuation becomes an underscore, and a letter beyond ASCII its code."""
    token = re.sub(r"[^A-Za-z0-9]+", "_", name.encode("ascii", "backslashreplace").decode()).strip("_")
    return f"ism/channels/{token if token[:1].isalpha() else 'c' + token}/image"


def header_message(make: Make, stamp: float, frame_id: str) -> Message:
    """A header for `stamp` seconds."""
    whole = math.floor(stamp)
    carry, nanosec = divmod(round((stamp - whole) * 1e9), 10**9)
    time = make("builtin_interfaces/msg/Time", sec=whole + carry, nanosec=nanosec)
    return make("std_msgs/msg/Header", stamp=time, frame_id=frame_id)


def stamp_seconds(header: Message) -> float:
    return header.stamp.sec + header.stamp.nanosec / 1e9


def image_message(make: Make, header: Message, array: Array) -> Message:
    """An Image of BGR, 8-bit, 16-bit or float32 pixels."""
    height, width, depth = np.atleast_3d(array).shape
    return make(
        "sensor_msgs/msg/Image",
        header=header,
        height=height,
        width=width,
        encoding=f"32FC{depth}" if array.dtype == np.float32 else _ENCODINGS[array.dtype.name, depth],
        is_bigendian=0,
        step=width * depth * array.itemsize,
        data=np.ascontiguousarray(array).reshape(-1).view(np.uint8),
    )


def image_array(message: Message) -> Array:
    """The pixels of an Image that `image_message` made."""
    dtype = {encoding: name for (name, _), encoding in _ENCODINGS.items()}.get(message.encoding, "float32")
    array = np.frombuffer(message.data, dtype).reshape(message.height, message.width, -1)
    return array[..., 0] if array.shape[2] == 1 else array


def camera_info_message(make: Make, header: Message, camera: Camera, size: tuple[int, int]) -> Message:
    """The CameraInfo of an image of (width, height) `size` as it is published.

    No binning remains, and an ROI only where the matrix could not be that of a whole sensor.
    """
    sensor, (x, y) = replace(camera, size=size).uncropped()
    (width, height), (roi_width, roi_height) = sensor.size or size, (0, 0) if sensor.size == size else size
    roi = {"x_offset": x, "y_offset": y, "width": roi_width, "height": roi_height, "do_rectify": False}
    return make(
        "sensor_msgs/msg/CameraInfo",
        header=header,
        width=width,
        height=height,
        distortion_model=camera.distortion_model if camera.distortion else "plumb_bob",
        d=np.array(camera.distortion or (0.0,) * 5, float),
        k=sensor.matrix.ravel(),
        r=np.eye(3).ravel(),
        p=sensor.projection.ravel(),
        binning_x=0,
        binning_y=0,
        roi=make("sensor_msgs/msg/RegionOfInterest", **roi),
    )


def labels_message(make: Make, part_names: Sequence[str], channel_labels: Mapping[str, Sequence[str]]) -> Message:
    """The names and colours of the values in the part image and in each discrete channel."""

    def labels(names: Sequence[str]) -> list[Message]:
        colours = (np.asarray(part_colours(tuple(names))) / 255).tolist()
        return [
            _ours(make, "Label", value=value, name=name, color=make("std_msgs/msg/ColorRGBA", r=r, g=g, b=b, a=1.0))
            for value, (name, (b, g, r)) in enumerate(zip(names, colours, strict=True))
        ]

    channels = [_ours(make, "ChannelLabels", name=name, labels=labels(names)) for name, names in channel_labels.items()]
    return _ours(make, "Labels", parts=labels(part_names), channels=channels)


def scene_messages(
    make: Make, header: Message, scene: Scene, camera: Camera | None, topics: Container[str] | None = None
) -> dict[str, Message]:
    """A scene's messages by topic; only those in `topics`, if given. Metric depth needs the camera.

    `DEPTH_RECT` equals `DEPTH` unless the lens distorts, and is then left out unless it is asked for.
    """
    images = {INSTANCES: scene.instances, PARTS: scene.parts, RELATIVE_DEPTH: scene.relative_depth}
    images |= {channel_topic(name): array for name, array in scene.channels.items()}
    if camera is not None:
        images[DEPTH] = scene.depth
        if camera.distortion if topics is None else DEPTH_RECT in topics:
            images[DEPTH_RECT] = rectified_depth(scene.depth, camera)
    messages = {}
    if topics is None or DETECTIONS in topics:
        detections = [_detection(make, each, camera.mounting if camera else None) for each in scene.detections]
        messages[DETECTIONS] = _ours(make, "DetectionArray", header=header, detections=detections)
    for topic, array in images.items():
        if topics is None or topic in topics:
            messages[topic] = image_message(make, header, array)
    if camera is not None and (topics is None or DEPTH_INFO in topics):
        height, width = scene.depth.shape
        messages[DEPTH_INFO] = camera_info_message(make, header, camera, (width, height))
    return messages


def _ours(make: Make, kind: str, /, **fields: Any) -> Message:
    return make(f"ism_perception_msgs/msg/{kind}", **fields)


def _box(make: Make, box: Box) -> Message:
    x0, y0, x1, y1 = map(int, box)
    return _ours(make, "Box", x0=x0, y0=y0, x1=x1, y1=y1)


def xyz_message(make: Make, kind: str, vector: Array | Sequence[float] | None) -> Message:
    """A geometry_msgs Point or Vector3; zeros for None."""
    x, y, z = (0.0, 0.0, 0.0) if vector is None else map(float, vector)
    return make(f"geometry_msgs/msg/{kind}", x=x, y=y, z=z)


def _position(make: Make, position: Array | Sequence[float] | None) -> dict[str, Any]:
    known = position is not None and math.isfinite(position[2])
    return {"has_position": known, "position": xyz_message(make, "Point", position if known else None)}


def _upright(angle: float | None, mounting: Mounting | None) -> Array:
    """The (3, 3) axes of an object whose heading is unknown: its height upright, and its length across the view."""
    if angle is None and mounting is not None:
        forward, up = -_left(mounting), mounting.up
    else:
        cos, sin = math.cos(angle or 0), math.sin(angle or 0)
        forward, up = np.array([cos, -sin, 0]), np.array([-sin, -cos, 0])
    return np.array([forward, np.cross(up, forward), up]).T


def _left(mounting: Mounting) -> Array:
    """The direction in the road's plane to the camera's left."""
    return np.array([-math.cos(mounting.roll), math.sin(mounting.roll), 0.0])


def _pose(make: Make, detection: Detection, mounting: Mounting | None) -> Message:
    cuboid, covariance, (x, y, z, w) = detection.cuboid, np.eye(6) * UNKNOWN_VARIANCE, (0.0, 0.0, 0.0, 1.0)
    if cuboid is not None and cuboid.covariance is not None:
        covariance[:3, :3] = cuboid.covariance
    if cuboid is not None:
        rotation = _upright(detection.angle, mounting) if cuboid.rotation is None else cuboid.rotation
        x, y, z, w = Rotation.from_matrix(rotation).as_quat().tolist()
        if cuboid.rotation is not None and cuboid.heading_deviation is not None:
            up = cuboid.rotation[:, 2].astype(float) / np.linalg.norm(cuboid.rotation[:, 2].astype(float))
            covariance[3:, 3:] += (cuboid.heading_deviation**2 - UNKNOWN_VARIANCE) * np.outer(up, up)
    pose = make(
        "geometry_msgs/msg/Pose",
        position=xyz_message(make, "Point", cuboid.centre if cuboid else None),
        orientation=make("geometry_msgs/msg/Quaternion", x=x, y=y, z=z, w=w),
    )
    return make("geometry_msgs/msg/PoseWithCovariance", pose=pose, covariance=covariance.ravel())


def _road_motion(velocity: Array | None, mounting: Mounting | None) -> dict[str, Any]:
    if velocity is None or mounting is None:
        return {"has_road_motion": False, "speed": 0.0, "heading": 0.0}
    left = _left(mounting)
    along, across = velocity @ np.cross(left, mounting.up), velocity @ left
    return {"has_road_motion": True, "speed": math.hypot(along, across), "heading": math.atan2(across, along)}


def _landmarks(make: Make, landmarks: Landmarks) -> list[Message]:
    positions = [None] * len(landmarks.points) if landmarks.positions is None else landmarks.positions.tolist()
    points, confidences = landmarks.points.astype(float).tolist(), landmarks.confidences.astype(float).tolist()
    columns = landmarks.names, points, confidences, landmarks.visible.tolist()
    return [
        _ours(
            make, "Landmark", name=name, x=x, y=y, confidence=confidence, visible=visible, **_position(make, position)
        )
        for name, (x, y), confidence, visible, position in zip(*columns, positions, strict=True)
    ]


def _detection(make: Make, detection: Detection, mounting: Mounting | None) -> Message:
    cuboid = detection.cuboid
    size = cuboid.size if cuboid else None
    parts = [
        _ours(
            make,
            "Part",
            name=each.name,
            value=int(each.value),
            box=_box(make, each.box),
            **_position(make, each.position),
        )
        for each in detection.parts
    ]
    return _ours(
        make,
        "Detection",
        id=int(detection.id),
        track_id=int(detection.track_id or 0),
        class_name=detection.class_name,
        score=float(detection.score),
        box=_box(make, detection.box),
        cut_off=bool(detection.cut_off),
        has_angle=detection.angle is not None,
        angle=float(detection.angle or 0),
        has_pose=cuboid is not None,
        position_source=detection.position_source or "",
        has_orientation=cuboid is not None and cuboid.rotation is not None,
        pose=_pose(make, detection, mounting),
        has_size=size is not None,
        size=xyz_message(make, "Vector3", size),
        has_velocity=detection.velocity is not None,
        velocity=xyz_message(make, "Vector3", detection.velocity),
        **_road_motion(detection.velocity, mounting),
        parts=parts,
        landmarks=_landmarks(make, detection.landmarks),
        view=int(detection.landmarks.view),
        mirrored=bool(detection.landmarks.mirrored),
        descriptive_class=detection.descriptive_class or "",
    )


def scene_from_messages(messages: Mapping[str, Message]) -> Scene:
    """The scene in one frame's messages by topic. It needs `LABELS`, `DETECTIONS`, `INSTANCES` and `PARTS`."""
    instances = image_array(messages[INSTANCES])
    depth, relative_depth = (
        image_array(messages[topic]) if topic in messages else np.full(instances.shape, np.nan, np.float32)
        for topic in (DEPTH, RELATIVE_DEPTH)
    )
    return Scene(
        detections=tuple(map(read_detection, messages[DETECTIONS].detections)),
        instances=instances,
        parts=image_array(messages[PARTS]),
        part_names=tuple(label.name for label in messages[LABELS].parts),
        depth=depth,
        relative_depth=relative_depth,
    )


def _read_box(box: Message) -> Box:
    return box.x0, box.y0, box.x1, box.y1


def read_xyz(vector: Message) -> Array:
    """(3,) from a Point or a Vector3."""
    return np.array([vector.x, vector.y, vector.z])


def read_rotation(quaternion: Message) -> Rotation:
    return Rotation.from_quat([*read_xyz(quaternion), quaternion.w])


def _read_cuboid(detection: Message) -> Cuboid:
    pose, covariance = detection.pose.pose, np.reshape(detection.pose.covariance, (6, 6))
    rotation, deviation = None, None
    if detection.has_orientation:
        rotation = read_rotation(pose.orientation).as_matrix()
        variance = np.linalg.eigvalsh(covariance[3:, 3:])[0]
        deviation = math.sqrt(max(variance, 0)) if variance < UNKNOWN_VARIANCE else None
    return Cuboid(
        centre=read_xyz(pose.position),
        size=read_xyz(detection.size) if detection.has_size else None,
        rotation=rotation,
        covariance=covariance[:3, :3] if covariance[0, 0] < UNKNOWN_VARIANCE else None,
        heading_deviation=deviation,
        source=detection.position_source or None,
    )


def read_detection(detection: Message) -> Detection:
    """The detection in one `Detection` message."""
    points = detection.landmarks
    positions = [read_xyz(each.position) if each.has_position else np.full(3, np.nan) for each in points]
    landmarks = Landmarks(
        points=np.array([(each.x, each.y) for each in points]).reshape(-1, 2),
        confidences=np.array([each.confidence for each in points]),
        visible=np.array([each.visible for each in points], bool),
        names=tuple(each.name for each in points),
        view=detection.view,
        mirrored=detection.mirrored,
        positions=np.array(positions) if any(each.has_position for each in points) else None,
    )
    parts = tuple(
        Part(
            name=each.name,
            value=each.value,
            box=_read_box(each.box),
            position=read_xyz(each.position) if each.has_position else None,
        )
        for each in detection.parts
    )
    return Detection(
        id=detection.id,
        class_name=detection.class_name,
        score=detection.score,
        box=_read_box(detection.box),
        landmarks=landmarks,
        cut_off=detection.cut_off,
        angle=detection.angle if detection.has_angle else None,
        parts=parts,
        cuboid=_read_cuboid(detection) if detection.has_pose else None,
        descriptive_class=detection.descriptive_class or None,
        track_id=detection.track_id or None,
        velocity=read_xyz(detection.velocity) if detection.has_velocity else None,
    )
