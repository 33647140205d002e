"""Textured surfaces, and the shapes that scenes are built from. A scene's z is up and its ground is z = 0."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import cv2
import numpy as np

from ism_perception.core.arrays import Array

Numbers = Array | Sequence[float] | float


def material(colour: Numbers, *, gloss: float = 0.0, glow: float = 0.0, part: int = 0) -> Array:
    """One texel: 8-bit blue, green, red, then gloss and glow (given from 0 to 1), then a part label."""
    return np.clip([*np.broadcast_to(colour, 3), 255 * gloss, 255 * glow, part], 0, 255).astype(np.uint8)


@dataclass(frozen=True, eq=False)
class Surface:
    """A triangle mesh with a texture."""

    vertices: Array
    """(N, 3) metres."""
    normals: Array
    """(N, 3) outward unit vectors."""
    coordinates: Array
    """(N, 2) places (across, down) in the texture, which spans 0 to 1 and repeats."""
    faces: Array
    """(F, 3) int32."""
    texture: Array
    """(h, w, 6) of `material`."""

    @cached_property
    def corners(self) -> Array:
        """(N, 8) float32: each vertex with its normal and its texture coordinates."""
        return np.hstack([self.vertices, self.normals, self.coordinates], dtype=np.float32)

    def moved(self, offset: Numbers, rotation: Array | None = None) -> "Surface":
        """Turned or mirrored by the (3, 3) `rotation`, then shifted."""
        turn = np.eye(3) if rotation is None else rotation.T
        return replace(self, vertices=self.vertices @ turn + offset, normals=self.normals @ turn)

    def with_mirror_image(self) -> "Surface":
        """Joined to its reflection in y = 0."""
        return join([self, self.moved(0, np.diag([1.0, -1.0, 1.0]))])


def join(surfaces: Sequence[Surface]) -> Surface:
    """One surface from several that share the first one's texture."""
    starts = np.cumsum([0] + [len(surface.vertices) for surface in surfaces[:-1]])
    return Surface(
        np.concatenate([surface.vertices for surface in surfaces]),
        np.concatenate([surface.normals for surface in surfaces]),
        np.concatenate([surface.coordinates for surface in surfaces]),
        np.concatenate(
            [surface.faces + start for surface, start in zip(surfaces, starts, strict=True)], dtype=np.int32
        ),
        surfaces[0].texture,
    )


def sheet(points: Array, texture: Array, repeats: Numbers = (1, 1)) -> Surface:
    """A (rows, columns, 3) grid of points. Seen from outside, columns run to the right and rows run upward.

    The texture, which may be a single material, is laid out like the grid.
    """
    rows, columns = points.shape[:2]
    normals = unit(np.cross(np.gradient(points, axis=1), np.gradient(points, axis=0)))
    coordinates = np.dstack(np.meshgrid(np.linspace(1e-4, 1 - 1e-4, columns), np.linspace(1e-4, 1 - 1e-4, rows)))
    corners = np.arange(rows * columns).reshape(rows, columns)[:-1, :-1].reshape(-1, 1)
    faces = (corners + np.array([0, 1, columns + 1, 0, columns + 1, columns])).reshape(-1, 3).astype(np.int32)
    texture = np.ascontiguousarray(texture.reshape(1, 1, -1) if texture.ndim == 1 else texture)
    return Surface(points.reshape(-1, 3), normals.reshape(-1, 3), coordinates.reshape(-1, 2) * repeats, faces, texture)


def rectangle(corner: Numbers, right: Numbers, up: Numbers, texture: Array, repeats: Numbers = (1, 1)) -> Surface:
    """The rectangle that two edges span from its lower left corner."""
    steps = np.array([0.0, 1.0])
    return sheet(np.asarray(corner) + steps[:, None] * right + steps[:, None, None] * up, texture, repeats)


def block(low: Numbers, high: Numbers, texture: Array) -> Surface:
    """An axis-aligned box between two corners."""
    low, high = np.asarray(low, float), np.asarray(high, float)
    edges = np.diag(high - low)
    sides = [rectangle(low, edges[k], edges[k - 1], texture) for k in range(3)]
    sides += [rectangle(high, -edges[k], -edges[k - 1], texture) for k in range(3)]
    return join([replace(side, normals=np.abs(side.normals) * (1 if k > 2 else -1)) for k, side in enumerate(sides)])


def lathe(radii: Numbers, heights: Numbers, texture: Array, steps: int = 12) -> Surface:
    """A profile, given from the bottom up, turned about z."""
    angles = np.linspace(0, 2 * np.pi, steps + 1)
    x, y = np.outer(radii, np.cos(angles)), np.outer(radii, np.sin(angles))
    return sheet(np.dstack([x, y, np.outer(heights, np.ones(steps + 1))]), texture)


def ellipsoid(radii: Numbers, texture: Array) -> Surface:
    """A slightly boxy ellipsoid about the origin."""
    angles = np.linspace(0.02, np.pi - 0.02, 8)
    ball = lathe(np.sin(angles) ** 0.6, -np.cos(angles), texture)
    return replace(ball, vertices=ball.vertices * radii, normals=unit(ball.normals / radii))


def unit(vectors: Array) -> Array:
    """(..., 3) vectors scaled to length 1; zero stays zero."""
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-12)


def turn_about_z(angle: float) -> Array:
    """(3, 3) rotation from x toward y."""
    return cv2.Rodrigues(np.array([0.0, 0.0, angle]))[0]


def noise(random: np.random.Generator, side: int, slope: float) -> Array:
    """(side, side) float32 noise of unit deviation that tiles. Its amplitude falls as frequency ** -slope."""
    frequency = np.hypot(np.fft.fftfreq(side)[:, None], np.fft.rfftfreq(side))
    frequency[0, 0] = np.inf
    field = np.fft.irfft2(np.fft.rfft2(random.standard_normal((side, side))) * frequency**-slope)
    return (field / field.std()).astype(np.float32)


def mottled(colour: Numbers, variation: Array) -> Array:
    """A matt texture whose brightness varies by the (h, w) shares in `variation`."""
    texture = np.zeros((*variation.shape, 6), np.uint8)
    texture[..., :3] = np.clip((1 + variation[..., None]) * np.asarray(colour, np.float32), 0, 255)
    return texture
