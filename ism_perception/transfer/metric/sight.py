"""The line of sight to an object.

An object looks the same from a given side wherever it is in the image and whatever the lens. So everything that is
learned is expressed in the frame of a camera turned to face the object, and in angles in place of pixels.
"""

import math
from dataclasses import dataclass

import numpy as np

from ism_perception.arrays import Array, Box
from ism_perception.camera import Camera

_NODES = np.linspace(0, 1, 4)
_TO_CUBIC = np.linalg.inv(np.vander(_NODES))


def cross(first: Array, second: Array) -> Array:
    """`np.cross` of two 3-vectors, which takes twenty times as long."""
    (a, b, c), (x, y, z) = first.tolist(), second.tolist()
    return np.array([b * z - c * y, c * x - a * z, a * y - b * x])


def length(vector: Array) -> float:
    return math.hypot(*vector.tolist())


def perpendicular(vector: Array, normal: Array) -> Array:
    """The unit vector nearest to `vector` that is at right angles to the unit vector `normal`."""
    vector = vector - vector.dot(normal) * normal
    return vector / max(length(vector), 1e-12)


def grid_rays(box: Box, camera: Camera, shares: Array) -> Array:
    """(N, N, 3) rays through the points at (N,) `shares` of the way from a box's first pixel to its last."""
    points = np.empty((len(shares), len(shares), 2))
    points[..., 0] = box[0] + shares * (box[2] - box[0] - 1)
    points[..., 1] = box[1] + shares[:, None] * (box[3] - box[1] - 1)
    return camera.rays(points).reshape(len(shares), len(shares), 3)


@dataclass(frozen=True, eq=False)
class Sight:
    """How a camera sees a box."""

    axes: Array
    """(3, 3) whose rows point right, down and at the box's middle. Right is left for a mirrored close-up."""
    width: float
    height: float
    """The box's sides in metres for each metre of distance."""
    mirrored: bool

    @classmethod
    def of(cls, box: Box, camera: Camera, mirrored: bool = False) -> "Sight":
        x0, y0, x1, y1 = (edge - 0.5 for edge in box)
        x, y = (x0 + x1) / 2, (y0 + y1) / 2
        rays = camera.rays(np.array([x0, y, x1, y, x, y0, x, y1]))
        left, right, top, bottom = rays / np.sqrt((rays * rays).sum(1, keepdims=True))
        ahead = left + right + top + bottom
        ahead /= length(ahead)
        across = perpendicular(right - left, ahead)
        width, height = (
            2 * length(end - start) / length(end + start) + 1e-9 for start, end in ((left, right), (top, bottom))
        )
        return cls(np.array([-across if mirrored else across, cross(ahead, across), ahead]), width, height, mirrored)

    def ground_axes(self, up: Array) -> tuple[Array, Array]:
        """The directions right and away on a ground whose unit normal is `up`. Headings turn from right to away."""
        right = perpendicular(self.axes[0], up)
        return right, cross(right, up) if self.mirrored else cross(up, right)


def obliquity(box: Box, camera: Camera) -> tuple[Array, Array]:
    """The line of sight to a box, and (h, w) float32 metres along it for each metre along the optical axis."""
    ahead = Sight.of(box, camera).axes[2]
    # A cubic through 4x4 rays is exact for a pinhole, and spares a lens model its iterations at every pixel.
    cubic = _TO_CUBIC @ (grid_rays(box, camera, _NODES) @ ahead) @ _TO_CUBIC.T
    rows, columns = (np.vander(np.arange(side) / max(side - 1, 1), 4) for side in (box[3] - box[1], box[2] - box[0]))
    return ahead, np.maximum((rows @ cubic).astype(np.float32) @ columns.T.astype(np.float32), np.float32(0.1))
