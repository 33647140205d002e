"""Daylight: the sun, the sky, what glossy surfaces reflect, and shadows on the ground."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from ism_perception.core.arrays import Array
from ism_perception.core.camera import Camera
from ism_perception.render.raster import empty_depth, rasterise
from ism_perception.render.surfaces import Surface, noise, rectangle, unit

HAZE = np.array([0.88, 0.78, 0.68], np.float32)
"""Linear BGR radiance of the horizon."""


@dataclass(frozen=True, eq=False)
class Daylight:
    """The light of one scene."""

    sun: Array
    """(3,) unit vector toward the sun."""
    strength: float
    """0 for an overcast sky, 1 for full sun."""
    clouds: Array
    """A square of tiling noise."""

    @classmethod
    def random(cls, random: np.random.Generator) -> "Daylight":
        bearing = random.uniform(0, 2 * np.pi)
        sun = unit(np.array([np.cos(bearing), np.sin(bearing), random.uniform(0.7, 2.0)]))
        return cls(sun, random.uniform(0.1, 1.0), noise(random, 128, 1.7))

    def sky(self, directions: Array) -> Array:
        """(h, w, 3) float32 linear BGR radiance in (h, w, 3) unit directions."""
        height = np.maximum(directions[..., 2:], 0).astype(np.float32)
        blue = HAZE + (np.array([0.72, 0.30, 0.11], np.float32) - HAZE) * (1 - np.exp(-5 * height))
        overhead = (directions[..., :2] / (height + 0.2) * 0.25 * len(self.clouds)).astype(np.float32)
        density = cv2.remap(self.clouds, overhead[..., 0], overhead[..., 1], cv2.INTER_CUBIC, None, cv2.BORDER_WRAP)
        density = density[..., None] + np.float32(1.6 - 2.0 * self.strength)
        return blue + (0.97 - 0.1 * np.clip(density - 1, 0, 3) - blue) * np.clip(0.8 * density, 0, 1)

    @cached_property
    def reflections(self) -> Array:
        """(256, 256, 3) radiance of sky, skyline and ground. Direction d is at (dx, dy) / (1 + dz), from -2 to 2."""
        u, v = np.meshgrid(*[np.linspace(-2, 2, 256, dtype=np.float32)] * 2)
        directions = np.dstack([2 * u, 2 * v, 1 - u * u - v * v]) / (1 + u * u + v * v)[..., None]
        radiance = 1.5 * self.sky(directions)
        sector = ((np.arctan2(v, u) + np.pi) * 7).astype(int)
        built = directions[..., 2] < 0.16 + 0.1 * self.clouds[sector * 2, sector]
        walls = np.array([0.2, 0.23, 0.24]) * np.exp(0.8 * self.clouds[sector, sector * 2])[..., None]
        radiance[built] = walls[built]
        radiance[directions[..., 2] < -0.02] = 0.13
        return cv2.GaussianBlur(radiance, (0, 0), 1.0)

    def shadow(self, surfaces: Sequence[Surface], cell: float, footprint: Array | None = None) -> Surface:
        """A rectangle on the ground whose texture's first channel is the share of light that the surfaces leave.

        A texel is `cell` metres wide. The sky is hidden too under `footprint`, a convex (N, 2) polygon.
        """
        fallen = [s.vertices[:, :2] - s.vertices[:, 2:] * self.sun[:2] / self.sun[2] for s in surfaces]
        low = np.min([points.min(axis=0) for points in fallen], axis=0) - 0.6
        cells = np.ceil((np.max([points.max(axis=0) for points in fallen], axis=0) + 0.6 - low) / cell).astype(int)
        above = Camera(fx=1 / cell, fy=1 / cell, cx=-0.5, cy=-0.5)
        depth = empty_depth((cells[0], cells[1]))
        for surface, points in zip(surfaces, fallen, strict=True):
            rasterise(np.column_stack([points - low, np.ones(len(points))]), surface.faces, above, depth)
        light = 1 - 0.5 * self.strength * cv2.GaussianBlur(np.isfinite(depth).astype(np.float32), (0, 0), 1.3)
        if footprint is not None:
            under = cv2.fillConvexPoly(np.zeros_like(light), ((footprint - low) / cell).astype(np.int32), 1)
            light *= 1 - 0.8 * cv2.GaussianBlur(under, (0, 0), 0.17 / cell)
        width, height = cells * cell
        return rectangle((*low, 0.02), (width, 0, 0), (0, height, 0), np.round(255 * light[..., None]).astype(np.uint8))
