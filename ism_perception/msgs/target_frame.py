"""A camera's detections in another frame, such as a robot's base or a map."""

import math
from collections import deque
from typing import NamedTuple

import numpy as np

from ism_perception.core.arrays import Array
from ism_perception.msgs.messages import Message, read_rotation, read_xyz, stamp_seconds
from ism_perception.tracking.trajectory import SETTLING

WINDOW = 1.0
"""Seconds of a track's positions to which its velocity is fitted."""
_MAX_UNSEEN = 5.0
_MAX_SAMPLES = 256


class _Sample(NamedTuple):
    stamp: float
    position: Array
    precision: Array
    measured: bool


class TargetFrame:
    """Moves one camera's DetectionArrays, in the order of their stamps.

    A velocity is fitted to the track's positions in the target frame. Turning the camera's own would leave in it
    the camera's motion, and the lag of the tracker's filter behind each turn that the robot makes.
    """

    def __init__(self) -> None:
        self._tracks: dict[int, deque[_Sample]] = {}

    def move(self, array: Message, transform: Message) -> None:
        """Rewrite a DetectionArray by the TransformStamped from its frame to the target, at its stamp."""
        stamp, turn = stamp_seconds(array.header), read_rotation(transform.transform.rotation)
        matrix, shift = turn.as_matrix(), read_xyz(transform.transform.translation)
        both = np.kron(np.eye(2), matrix)
        array.header.frame_id = transform.header.frame_id
        self._tracks = {id: path for id, path in self._tracks.items() if 0 < stamp - path[-1].stamp <= _MAX_UNSEEN}
        for detection in array.detections:
            for each in (*detection.parts, *detection.landmarks):
                if each.has_position:
                    _write(each.position, matrix @ read_xyz(each.position) + shift)
            velocity = None
            if detection.has_pose:
                pose = detection.pose.pose
                _write(pose.position, matrix @ read_xyz(pose.position) + shift)
                _write(pose.orientation, (turn * read_rotation(pose.orientation)).as_quat())
                detection.pose.covariance = (both @ np.reshape(detection.pose.covariance, (6, 6)) @ both.T).ravel()
                velocity = self._velocity(detection, stamp) if detection.track_id else None
            detection.has_velocity = detection.has_road_motion = velocity is not None
            _write(detection.velocity, np.zeros(3) if velocity is None else velocity)
            x, y = detection.velocity.x, detection.velocity.y
            detection.speed, detection.heading = math.hypot(x, y), math.atan2(y, x)

    def _velocity(self, detection: Message, stamp: float) -> Array | None:
        """The slope of the straight line through the track's positions, each weighted by its covariance."""
        path = self._tracks.setdefault(detection.track_id, deque(maxlen=_MAX_SAMPLES))
        precision = np.linalg.inv(np.reshape(detection.pose.covariance, (6, 6))[:3, :3] + 1e-9 * np.eye(3))
        sample = _Sample(stamp, read_xyz(detection.pose.pose.position), precision, detection.position_source == "depth")
        # The step between a measured and an estimated distance is no motion.
        if path and path[-1].measured != sample.measured:
            path.clear()
        path.append(sample)
        while len(path) > 2 and path[1].stamp <= stamp - WINDOW:
            path.popleft()
        if stamp - path[0].stamp < SETTLING:
            return None
        stamps, positions, precisions, _ = map(np.array, zip(*path, strict=True))
        basis = np.c_[np.ones(len(path)), stamps - stamp]
        normal = np.einsum("na,nb,nij->aibj", basis, basis, precisions).reshape(6, 6)
        moments = np.einsum("na,nij,nj->ai", basis, precisions, positions - sample.position)
        return np.linalg.solve(normal, moments.ravel())[3:]


def _write(message: Message, values: Array) -> None:
    """Set a Point, a Vector3 or a Quaternion."""
    for name, value in zip("xyzw", values.tolist(), strict=False):
        setattr(message, name, value)
