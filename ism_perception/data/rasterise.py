"""Polygons and boxes as masks. Each is as large as its shape, however large the photo is."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import cv2
import numpy as np

from ism_perception.core.arrays import Array, Box, bounding_box, region
from ism_perception.core.frame import MAX_SIDE
from ism_perception.data.images import upright

Canvas = tuple[int, int]
"""The (H, W) that a shape is drawn on."""


class CroppedMask(NamedTuple):
    """The booleans inside a box."""

    box: Box
    mask: Array

    @classmethod
    def of(cls, mask: Array, x: int = 0, y: int = 0) -> "CroppedMask":
        """The tight crop of a boolean or 8-bit mask whose first pixel lies at (x, y)."""
        x0, y0, x1, y1 = box = bounding_box(mask) if mask.size else (0, 0, 0, 0)
        return cls((x + x0, y + y0, x + x1, y + y1), mask[region(box)] > 0)

    @property
    def area(self) -> int:
        return int(np.count_nonzero(self.mask))

    def pixels(self, image: Array) -> Array:
        """The image's values under the mask."""
        return image[region(self.box)][self.mask]

    def paint(self, image: Array, value: int) -> None:
        """Set the image to `value` under the mask."""
        image[region(self.box)][self.mask] = value

    def overlap(self, other: "CroppedMask") -> int:
        """The number of pixels in both."""
        (x0, y0), (x1, y1) = map(max, self.box[:2], other.box[:2]), map(min, self.box[2:], other.box[2:])
        if x0 >= x1 or y0 >= y1:
            return 0
        first, second = (mask[y0 - y : y1 - y, x0 - x : x1 - x] for (x, y, _, _), mask in (self, other))
        return int(np.count_nonzero(first & second))

    def turned(self, orientation: int, canvas: Canvas) -> "CroppedMask":
        """The mask after an EXIF orientation is applied to its canvas."""
        if orientation == 1:
            return self
        (x0, y0, x1, y1), (height, width) = self.box, canvas
        if orientation >= 5:
            x0, y0, x1, y1, height, width = y0, x0, y1, x1, width, height
        if orientation in (2, 3, 6, 7):
            x0, x1 = width - x1, width - x0
        if orientation in (3, 4, 7, 8):
            y0, y1 = height - y1, height - y0
        return CroppedMask((x0, y0, x1, y1), upright(self.mask, orientation))

    def subsampled(self, step: int) -> "CroppedMask":
        """The mask on a canvas of every `step`-th pixel. One that would slip between them keeps a pixel."""
        x, y = self.box[:2]
        small = CroppedMask.of(self.mask[-y % step :: step, -x % step :: step], -(-x // step), -(-y // step))
        return small if small.area else CroppedMask.of(np.ones((1, 1), bool), x // step, y // step)


def polygon_points(polygon: Any) -> Array:
    """(N, 2) from a list of points or a flat list of coordinates."""
    points = np.array(polygon, np.float64).reshape(-1, 2)
    if not (np.abs(points) <= 2 * MAX_SIDE).all():
        raise ValueError("a polygon has a point that is no number, or lies far outside the photo")
    return points


def polygon_mask(polygon: Any, canvas: Canvas) -> CroppedMask:
    """A polygon whose corners are pixel centres and whose edges belong to it, as in LabelMe and YOLO."""
    # Rounding twice gives the same pixel for a coordinate that was stored as a fraction of the photo's size.
    points = polygon_points(polygon).round(2).round().astype(np.int32)
    if len(points) < 3:
        return CroppedMask.of(np.zeros((0, 0), bool))
    (x0, y0), (x1, y1) = np.clip([points.min(axis=0), points.max(axis=0) + 1], 0, canvas[::-1]).tolist()
    mask = np.zeros((y1 - y0, x1 - x0), np.uint8)
    if mask.size:
        cv2.fillPoly(mask, [points - np.array([x0, y0], np.int32)], (1,))
    return CroppedMask.of(mask, x0, y0)


def box_mask(edges: Sequence[float], canvas: Canvas) -> CroppedMask:
    """The box between two opposite corners, x0, y0, x1, y1, as far as it lies on the canvas. It takes no memory."""
    limits = 2 * canvas[::-1]
    x0, y0, x1, y1 = (min(max(round(round(float(e), 2)), 0), limit) for e, limit in zip(edges, limits, strict=True))
    (x0, x1), (y0, y1) = sorted((x0, x1)), sorted((y0, y1))
    return CroppedMask((x0, y0, x1, y1), np.broadcast_to(True, (y1 - y0, x1 - x0)))


def rotated_edges(edges: Sequence[float], degrees: float) -> list[float]:
    """The upright box around a box that is rotated about its centre."""
    first, last = np.array(edges, np.float64).reshape(2, 2)
    cos, sin = abs(math.cos(math.radians(degrees))), abs(math.sin(math.radians(degrees)))
    centre, half = (first + last) / 2, np.array([[cos, sin], [sin, cos]]) @ (last - first) / 2
    return [*(centre - half), *(centre + half)]


def is_rectangle(points: Array) -> bool:
    """Whether (N, 2) points are the corners of a rectangle at any angle: its diagonals are equal and halve another."""
    if len(points) != 4:
        return False
    a, b, c, d = points.tolist()
    middles = [(p + q) / 2 for p, q in zip(a, c, strict=True)], [(p + q) / 2 for p, q in zip(b, d, strict=True)]
    return max(abs(math.dist(a, c) - math.dist(b, d)), math.dist(*middles)) <= 0.02 * math.dist(a, c)
