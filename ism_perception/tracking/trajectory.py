"""An object's path in metres: a constant-velocity Kalman filter on its centre."""

from dataclasses import asdict
from typing import Any

import cv2
import numpy as np

from ism_perception.core.arrays import Array
from ism_perception.core.camera import Mounting
from ism_perception.core.scene import Cuboid

FLICKER = 0.3
"""The share of a cuboid's covariance that is new in each frame. The rest, such as a misjudged size, stays."""
CUT_OFF_DEVIATION = 4.0
"""The factor on a cut-off object's deviations. Its error drifts as it leaves the picture, which looks like speed."""
ACCELERATION = 4.0
ROAD_ACCELERATION = 0.35
"""Square metres a cubed second: how freely a velocity changes before a camera that may move, and a fixed one."""
TOP_SPEED = 30.0
"""Metres a second: the deviation of a new object's velocity."""
SETTLING = 0.25
"""Seconds for which an object has to be followed before its velocity is given; longer while it is cut off."""
_SURPRISE = 9.0
"""The squared Mahalanobis distance beyond which a measurement counts for less."""

_SAME, _ADVANCE = np.eye(6), np.eye(6, k=3)


class Trajectory:
    """Starts at one cuboid. With a mounting, the velocity lies in the road's plane."""

    def __init__(self, cuboid: Cuboid, cut_off: bool, stamp: float, mounting: Mounting | None) -> None:
        self.mounting = mounting
        self.stamp, self._followed, self._cut_off = stamp, 0.0, cut_off
        free = np.eye(3) if mounting is None else np.eye(3) - np.outer(mounting.up, mounting.up)
        self._state = np.concatenate([cuboid.centre, np.zeros(3)])
        self._covariance = np.zeros((6, 6))
        self._covariance[:3, :3], self._covariance[3:, 3:] = _flicker(cuboid, cut_off), TOP_SPEED**2 * free
        # The process noise as a polynomial in the seconds elapsed. The centre wanders a little too, as roads do.
        noise = np.zeros((3, 6, 6))
        push = free * (ACCELERATION if mounting is None else ROAD_ACCELERATION)
        noise[0, :3, :3], noise[0, 3:, 3:] = 0.003 * np.eye(3), push
        noise[1, :3, 3:] = noise[1, 3:, :3] = push / 2
        noise[2, :3, :3] = push / 3
        self._noise = noise.reshape(3, 36)

    def state(self) -> list[Any]:
        """Plain values, from which `from_state` makes the same filter."""
        mounting = self.mounting and {name: float(value) for name, value in asdict(self.mounting).items()}
        filtered = self._state.tolist(), self._covariance.tolist()
        return [mounting, self.stamp, self._followed, bool(self._cut_off), *filtered]

    @classmethod
    def from_state(cls, values: list[Any]) -> "Trajectory":
        mounting, stamp, followed, cut_off, state, covariance = values
        path = cls(Cuboid(centre=np.zeros(3)), cut_off, stamp, mounting and Mounting(**mounting))
        path._followed, path._state, path._covariance = followed, np.array(state), np.array(covariance)
        return path

    def position_at(self, stamp: float) -> Array:
        return self._state[:3] + (stamp - self.stamp) * self._state[3:]

    def is_stale(self, cuboid: Cuboid, stamp: float) -> bool:
        """Whether the object has been out of sight, and is now far from where this path leads."""
        miss = self.position_at(stamp) - cuboid.centre
        return stamp - self.stamp > 2 * SETTLING and miss @ miss > 0.2**2 * (cuboid.centre @ cuboid.centre)

    @property
    def velocity(self) -> Array | None:
        return self._state[3:].copy() if self._followed >= SETTLING else None

    def extend(self, cuboid: Cuboid, cut_off: bool, stamp: float) -> None:
        elapsed, self.stamp = stamp - self.stamp, stamp
        self._followed += elapsed / (CUT_OFF_DEVIATION if cut_off or self._cut_off else 1)
        self._cut_off = cut_off
        step = _SAME + elapsed * _ADVANCE
        state = step @ self._state
        covariance = step @ self._covariance @ step.T
        covariance += np.dot((elapsed, elapsed**2, elapsed**3), self._noise).reshape(6, 6)
        miss = cuboid.centre - state[:3]
        # A covariance grows with its own distance. Left so, it would favour the measurements that fall short.
        noise = _flicker(cuboid, cut_off) * min(max(state[:3] @ state[:3] / (cuboid.centre @ cuboid.centre), 0.25), 4)
        precision = cv2.invert(covariance[:3, :3] + noise)[1]
        surprise = miss @ precision @ miss / _SURPRISE
        if surprise > 1:
            precision = cv2.invert(covariance[:3, :3] + surprise * noise)[1]
        gain = covariance[:, :3] @ precision
        self._state = state + gain @ miss
        covariance -= gain @ covariance[:3]
        self._covariance = (covariance + covariance.T) / 2


def _flicker(cuboid: Cuboid, cut_off: bool) -> Array:
    covariance = cuboid.covariance
    if covariance is None:
        covariance = 0.01 * np.outer(cuboid.centre, cuboid.centre) + 0.04 * np.eye(3)
    return FLICKER * (CUT_OFF_DEVIATION**2 if cut_off else 1) * covariance
