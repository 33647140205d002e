"""The line of sight to an object.

An object looks the same from a given side wherever it is in the image and whatever the lens. So everything that is
learned is expressed in the frame of a camera turned to face the object, and in angles in place of pixels.
"""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from ism_perception.core.arrays import Array, Box
from ism_perception.core.camera import Camera
from ism_perception.core.roi import rotation
from ism_perception.jit.kernels import kernel

_NODES = 7


@dataclass(frozen=True, eq=False)
class Sight:
    """How a camera sees a box."""

    axes: Array
    """(3, 3) whose rows point right, down and at the box's middle. Right is left for a mirrored ROI crop."""
    width: float
    height: float
    """The box's sides in metres for each metre of distance."""
    rays: Array
    """(N, N, 3) rays with z = 1, on an even grid from edge to edge of the box."""

    def depths(self, distances: Array, offset: float = 0.0) -> Array:
        """Box-sized float32 metres along the optical axis, from metres along the line of sight beyond `offset`."""
        return _depths(np.ascontiguousarray(distances, np.float32), offset, self.rays, self.axes[2])

    def rotation(self, up: Array, heading: float) -> Array:
        """(3, 3) columns forward, left and up of an object that is turned by `heading` from facing right to away."""
        return _rotation(self.axes, up, heading)

    def heading(self, rotation: Array) -> float:
        """The inverse of `rotation`."""
        forward, _, up = np.array(rotation.T, np.float64, order="C")
        right, away = (forward @ self.rotation(up, angle)[:, 0] for angle in (0.0, math.pi / 2))
        return math.atan2(away, right)


def sight_of(box: Box, camera: Camera, mirrored: bool = False, angle: float = 0.0) -> Sight:
    """The sight of a box that is turned about its centre by `angle` radians, as a `Window` is."""
    nodes = _nodes(*box)
    if angle:
        middle = nodes[_NODES // 2, _NODES // 2]
        nodes = (nodes - middle) @ rotation(angle).T + middle
    rays = camera.rays(nodes).reshape(_NODES, _NODES, 3)
    return Sight(*_frame(rays, mirrored), rays)


def upright_box(box: Box, mask: Array, angle: float) -> Box:
    """The box that bounds a box-sized mask once it is turned about its own centre by `angle` radians."""
    if not angle:
        return box
    contours = cv2.findContours(mask.view(np.uint8).copy(), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
    points = (np.concatenate(contours)[:, 0] + box[:2]) @ rotation(angle)
    low, high = points.min(0), points.max(0)
    sides = np.rint(high - low + 1)
    x0, y0 = corner = np.rint(rotation(angle) @ (low + high) / 2 + 0.5 - sides / 2)
    x1, y1 = corner + sides
    return int(x0), int(y0), int(x1), int(y1)


@kernel
def _nodes(x0: int, y0: int, x1: int, y1: int) -> Array:
    points = np.empty((_NODES, _NODES, 2))
    for k in range(_NODES):
        points[:, k, 0], points[k, :, 1] = (
            x0 - 0.5 + (x1 - x0) * k / (_NODES - 1),
            y0 - 0.5 + (y1 - y0) * k / (_NODES - 1),
        )
    return points


@kernel
def _dot(first: Array, second: Array) -> float:
    return first[0] * second[0] + first[1] * second[1] + first[2] * second[2]


@kernel
def _cross(first: Array, second: Array) -> Array:
    (a, b, c), (x, y, z) = first, second
    return np.array([b * z - c * y, c * x - a * z, a * y - b * x])


@kernel
def _unit(vector: Array) -> Array:
    return vector / math.sqrt(_dot(vector, vector) + 1e-30)


@kernel
def _span(first: Array, second: Array) -> float:
    """Twice the tangent of half the angle between two unit vectors."""
    normal = _cross(first, second)
    return 2 * math.sqrt(_dot(normal, normal)) / (1 + _dot(first, second)) + 1e-12


@kernel
def _frame(rays: Array, mirrored: bool) -> tuple[Array, float, float]:
    middle = _NODES // 2
    left, right = _unit(rays[middle, 0]), _unit(rays[middle, -1])
    top, bottom = _unit(rays[0, middle]), _unit(rays[-1, middle])
    ahead = _unit(left + right + top + bottom)
    down = _unit(_cross(ahead, right - left))
    across, axes = _cross(down, ahead), np.empty((3, 3))
    for k in range(3):
        axes[0, k], axes[1, k], axes[2, k] = -across[k] if mirrored else across[k], down[k], ahead[k]
    return axes, _span(left, right), _span(top, bottom)


@kernel
def _rotation(axes: Array, up: Array, heading: float) -> Array:
    up = _unit(up)
    beside = _unit(_cross(up, axes[0]))
    right = _cross(beside, up)
    handedness = _dot(_cross(axes[0], axes[1]), axes[2])
    forward = math.cos(heading) * right + math.sin(heading) * handedness * beside
    left, rotation = _cross(up, forward), np.empty((3, 3))
    for k in range(3):
        rotation[k, 0], rotation[k, 1], rotation[k, 2] = forward[k], left[k], up[k]
    return rotation


@kernel
def _depths(distances: Array, offset: float, rays: Array, ahead: Array) -> Array:
    # Interpolating between the grid's rays is exact for a pinhole, and spares a lens its iterations at every pixel.
    height, width = distances.shape
    slants, depths = np.empty((_NODES, width), np.float32), np.empty((height, width), np.float32)
    for x in range(width):
        place = (x + 0.5) / width * (_NODES - 1)
        node = int(place)
        for row in range(_NODES):
            before, after = _dot(rays[row, node], ahead), _dot(rays[row, node + 1], ahead)
            slants[row, x] = max(before + (place - node) * (after - before), 0.1)
    shift, nearest = np.float32(offset), np.float32(0.05 * offset)
    for y in range(height):
        place = (y + 0.5) / height * (_NODES - 1)
        above, below, share = slants[int(place)], slants[int(place) + 1], np.float32(place - int(place))
        for x in range(width):
            distance = distances[y, x] + shift
            depths[y, x] = (nearest if distance < nearest else distance) / (above[x] + share * (below[x] - above[x]))
    return depths
