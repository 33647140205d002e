"""A picture being painted, with the exact owner, part, depth and normal of each pixel."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from ism_perception.core.arrays import Array
from ism_perception.core.camera import Camera
from ism_perception.jit.kernels import kernel
from ism_perception.render.lighting import HAZE, Daylight
from ism_perception.render.raster import empty_depth, rasterise
from ism_perception.render.surfaces import Surface, turn_about_z, unit


@dataclass(frozen=True, eq=False)
class Viewpoint:
    """Where a camera stands in a scene whose z is up."""

    position: Array
    rotation: Array
    """(3, 3) from the scene's axes to the optical frame."""

    @classmethod
    def looking(cls, position: Array, bearing: float, pitch: float) -> "Viewpoint":
        """An upright camera that looks `bearing` radians from x toward y, and `pitch` radians below the horizon."""
        sin, cos = np.sin(pitch), np.cos(pitch)
        return cls(position, np.array([[0, -1, 0], [-sin, 0, -cos], [cos, 0, -sin]]) @ turn_about_z(-bearing))

    def to_optical(self, positions: Array) -> Array:
        """(..., 3) positions in the scene as positions in the optical frame."""
        return (positions - self.position) @ self.rotation.T


class Canvas:
    """Starts as the sky, or as a photo. It holds four samples a pixel, one of them at the pixel's centre."""

    def __init__(
        self, camera: Camera, size: tuple[int, int], viewpoint: Viewpoint, light: Daylight, photo: Array | None = None
    ) -> None:
        width, height = size
        self.viewpoint, self.light = viewpoint, light
        self._camera = Camera(fx=2 * camera.fx, fy=2 * camera.fy, cx=2 * camera.cx, cy=2 * camera.cy)
        if photo is None:
            points = np.dstack(np.meshgrid(np.arange(0, width, 2), np.arange(0, height, 2)))
            sky = light.sky(unit(camera.rays(points) @ viewpoint.rotation).reshape(*points.shape[:2], 3))
            photo = cv2.convertScaleAbs(np.sqrt(sky), alpha=255)
        self._colour = cv2.resize(photo, (2 * width, 2 * height))
        self._depth = empty_depth((2 * width, 2 * height))
        self.labels = np.zeros((height, width, 2), np.int32)
        """Each pixel's owner and part."""
        self.normals = np.zeros((height, width, 3), np.float32)
        """In the scene's axes."""

    @property
    def image(self) -> Array:
        """(H, W, 3) anti-aliased 8-bit BGR."""
        return cv2.pyrDown(self._colour)

    @property
    def depth(self) -> Array:
        """(H, W) metres along the optical axis; infinite in the sky."""
        return self._depth[::2, ::2]

    def copy(self) -> "Canvas":
        """A canvas to go on painting, which leaves this one as it is."""
        other = copy.copy(self)
        vars(other).update({name: value.copy() for name, value in vars(self).items() if isinstance(value, np.ndarray)})
        return other

    def paint(self, surfaces: Sequence[Surface], offset: Array | float = 0.0, owner: int = 0) -> None:
        """Add surfaces, shifted by `offset`, wherever they are the nearest."""
        light, eye = self.light, self.viewpoint.position - offset
        for surface in surfaces:
            vertices = (surface.vertices - eye) @ self.viewpoint.rotation.T
            seen = rasterise(vertices, surface.faces, self._camera, self._depth)
            if len(seen.faces):
                _shade(
                    seen.rows, seen.columns, seen.faces, seen.weights, surface.faces, surface.corners, surface.texture,
                    eye, light.sun, light.strength, light.reflections, owner, self._colour, self.labels, self.normals,
                )  # fmt: skip

    def darken(self, shadow: Surface, offset: Array | float = 0.0) -> None:
        """Lay a `Daylight.shadow`, shifted by `offset`, on whatever ground is in view."""
        corners = self.viewpoint.to_optical(shadow.vertices[:3] + offset) @ self._camera.matrix.T
        seen = rasterise(self.viewpoint.to_optical(shadow.vertices + offset), shadow.faces, self._camera, self._depth)
        if len(seen.faces):
            height, width = shadow.texture.shape[:2]
            edges = np.column_stack([(corners[1] - corners[0]) / width, (corners[2] - corners[0]) / height, corners[0]])
            _darken(seen.rows, seen.columns, np.linalg.inv(edges), shadow.texture, self._colour, self._depth)


@kernel
def _shade(
    rows: Array, columns: Array, shown: Array, weights: Array, faces: Array, corners: Array, texture: Array,
    eye: Array, sun: Array, strength: float, reflections: Array, owner: int,
    colour: Array, labels: Array, normals: Array,
) -> None:  # fmt: skip
    """Diffuse sun and sky under a coat that mirrors most at grazing angles. Pixels are square roots of radiance."""
    value = np.empty(8, np.float32)
    for i in range(len(rows)):
        a, b, c = faces[shown[i], 0], faces[shown[i], 1], faces[shown[i], 2]
        for k in range(8):
            value[k] = weights[i, 0] * corners[a, k] + weights[i, 1] * corners[b, k] + weights[i, 2] * corners[c, k]
        for k in range(3):
            value[k] -= eye[k]
        length = np.sqrt(value[3] ** 2 + value[4] ** 2 + value[5] ** 2 + 1e-12)
        nx, ny, nz = value[3] / length, value[4] / length, value[5] / length
        distance = np.sqrt(value[0] ** 2 + value[1] ** 2 + value[2] ** 2)
        v = min(int((value[7] - np.floor(value[7])) * texture.shape[0]), texture.shape[0] - 1)
        u = min(int((value[6] - np.floor(value[6])) * texture.shape[1]), texture.shape[1] - 1)

        sunlit = 0.75 * strength * max(nx * sun[0] + ny * sun[1] + nz * sun[2], 0.0)
        ambient = (0.85 - 0.4 * strength) * (0.7 + 0.4 * nz) + texture[v, u, 4] / 255
        mirror, glint, across, down = 0.0, 0.0, 0, 0
        if texture[v, u, 3]:
            facing = -(value[0] * nx + value[1] * ny + value[2] * nz) / distance
            rx, ry = value[0] / distance + 2 * facing * nx, value[1] / distance + 2 * facing * ny
            rz = value[2] / distance + 2 * facing * nz
            mirror = texture[v, u, 3] / 255 * (0.07 + 0.6 * (1 - abs(facing)) ** 4)
            toward = max(rx * sun[0] + ry * sun[1] + rz * sun[2], 0.0)
            glint = strength * (2 * toward**16 + 20 * toward**256)
            scale = 64 / (1.001 + rz)
            across, down = min(max(int(128 + rx * scale), 0), 255), min(max(int(128 + ry * scale), 0), 255)
        haze = distance**2 / (distance**2 + 400.0**2)
        y, x = rows[i], columns[i]
        for k in range(3):
            diffuse = (texture[v, u, k] / 255) ** 2 * (ambient * (1.06 - 0.06 * k) + sunlit * (0.86 + 0.12 * k))
            radiance = diffuse + mirror * (reflections[down, across, k] + glint - diffuse)
            colour[y, x, k] = int(255 * np.sqrt(min(max(radiance + haze * (HAZE[k] - radiance), 0.0), 1.0)))
        if y % 2 == 0 and x % 2 == 0:
            y, x = y // 2, x // 2
            labels[y, x, 0], labels[y, x, 1] = owner, texture[v, u, 5]
            normals[y, x, 0], normals[y, x, 1], normals[y, x, 2] = nx, ny, nz


@kernel
def _darken(rows: Array, columns: Array, to_texture: Array, light: Array, colour: Array, depth: Array) -> None:
    for i in range(len(rows)):
        y, x = rows[i], columns[i]
        u = (to_texture[0, 0] * x + to_texture[0, 1] * y + to_texture[0, 2]) * depth[y, x]
        v = (to_texture[1, 0] * x + to_texture[1, 1] * y + to_texture[1, 2]) * depth[y, x]
        share = light[min(max(int(v), 0), light.shape[0] - 1), min(max(int(u), 0), light.shape[1] - 1), 0] / 255
        for k in range(3):
            colour[y, x, k] = int(colour[y, x, k] * (share + (1 - share) * share * (0.16 - 0.08 * k)) + 0.5)
        depth[y, x] = np.inf  # A shadow hides nothing, and nothing lies under the ground.
