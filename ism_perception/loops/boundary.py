"""The interest points that the ISM gives LOOPS: evenly spaced along the boundary of its figure."""

from dataclasses import dataclass

import cv2
import numpy as np

from ism_perception.arrays import Array
from ism_perception.closeup import CloseUp
from ism_perception.kernels import kernel
from ism_perception.loops.contours import local_shape, resample, trace

POINTS = 224
LEVEL = 0.45
"""The figure probability at which the boundary runs."""


@dataclass(frozen=True, eq=False)
class Boundary:
    """Interest points, in a close-up that has been flipped, if need be, to face the way its view does."""

    points: Array
    """(POINTS, 2) float32, in order."""
    features: Array
    """(F, POINTS) float32: the boundary's local shape, then the ISM's descriptors."""


def flip_points(points: Array, width: int) -> Array:
    """Where (N, 2) points lie once a close-up of that width is flipped."""
    return points * np.array([-1, 1], np.float32) + np.array([width - 1, 0], np.float32)


def find_boundary(close_up: CloseUp, flipped: bool, otherwise: Array) -> Boundary:
    """The boundary of a close-up's figure, or the contour `otherwise` if the figure is empty."""
    height, width = close_up.image.shape[:2]
    figure = cv2.resize(cv2.flip(close_up.figure, 1) if flipped else close_up.figure, (width, height))
    contour = trace((figure > LEVEL).view(np.uint8))
    points = resample(otherwise if contour is None else contour, POINTS)
    cells = ((flip_points(points, width) if flipped else points) + np.float32(0.5)) / np.float32(8) - np.float32(0.5)
    descriptors = interpolate(np.ascontiguousarray(close_up.descriptors), cells)
    return Boundary(points, np.concatenate([local_shape(points), descriptors]))


@kernel
def interpolate(grid: Array, points: Array) -> Array:
    """(D, N) bilinear samples of an (H, W, D) grid at (N, 2) points; beyond the grid, its border."""
    height, width, depth = grid.shape
    samples = np.empty((depth, len(points)), np.float32)
    for k in range(len(points)):
        x, y = min(max(points[k, 0], 0), width - 1), min(max(points[k, 1], 0), height - 1)
        left, top = int(x), int(y)
        right, bottom = min(left + 1, width - 1), min(top + 1, height - 1)
        u, v = np.float32(x - left), np.float32(y - top)
        for d in range(depth):
            upper = grid[top, left, d] + u * (grid[top, right, d] - grid[top, left, d])
            lower = grid[bottom, left, d] + u * (grid[bottom, right, d] - grid[bottom, left, d])
            samples[d, k] = upper + v * (lower - upper)
    return samples
