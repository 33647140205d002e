"""The interest points that the ISM gives LOOPS: evenly spaced along the boundary of its figure."""

from dataclasses import dataclass

import cv2
import numpy as np

from ism_perception.core.arrays import Array
from ism_perception.core.roi import RoiCrop
from ism_perception.features.sampling import between
from ism_perception.jit.kernels import kernel
from ism_perception.loops.contours import FEATURES, local_shape, resample, trace

POINTS = 224
LEVEL = 0.55
"""The figure probability at which the boundary runs."""

Zoom = tuple[float, float]
"""An ROI crop's own pixels for each step of its window's grid, in x and in y. LOOPS works on that grid."""


@dataclass(frozen=True, eq=False)
class Boundary:
    """Interest points, in an ROI crop that has been flipped, if need be, to face the way its view does."""

    points: Array
    """(POINTS, 2) float32, in order."""
    features: Array
    """(F, POINTS) float32: the boundary's local shape, then the ISM's descriptors."""
    found: bool
    """False if the figure is empty."""


def flip_points(points: Array, width: int) -> Array:
    """Where (N, 2) points lie once an ROI crop of that width is flipped."""
    return points * np.array([-1, 1], np.float32) + np.array([width - 1, 0], np.float32)


def zoom_of(crop: RoiCrop) -> Zoom:
    return crop.image.shape[1] / crop.window.width, crop.image.shape[0] / crop.window.height


def find_boundary(crop: RoiCrop, flipped: bool, otherwise: Array) -> Boundary:
    """The boundary of an ROI crop's figure, or the contour `otherwise` if the figure is empty."""
    height, width = crop.image.shape[:2]
    figure = cv2.resize(cv2.flip(crop.figure, 1) if flipped else crop.figure, (width, height))
    contour = trace((figure > LEVEL).view(np.uint8))
    zoom = zoom_of(crop)
    points = resample(otherwise if contour is None else _unzoomed(contour, zoom), POINTS)
    features = _with_descriptors(local_shape(points), np.ascontiguousarray(crop.descriptors), zoom, bool(flipped))
    return Boundary(points, features, contour is not None)


@kernel
def _unzoomed(pixels: Array, zoom: Zoom) -> Array:
    points = np.empty_like(pixels)
    for k in range(len(pixels)):
        points[k, 0], points[k, 1] = (pixels[k, 0] + 0.5) / zoom[0] - 0.5, (pixels[k, 1] + 0.5) / zoom[1] - 0.5
    return points


@kernel
def _with_descriptors(shape: Array, grid: Array, zoom: Zoom, flipped: bool) -> Array:
    """The local `shape`, followed by bilinear samples at its points of the unflipped (H/8, W/8, D) descriptors."""
    height, width, depth = grid.shape
    features = np.empty((FEATURES + depth, POINTS), np.float32)
    for k in range(POINTS):
        x, y = (shape[0, k] + 0.5) * zoom[0] / 8 - 0.5, (shape[1, k] + 0.5) * zoom[1] / 8 - 0.5
        left, right, u = between(width - 1 - x if flipped else x, width)
        top, bottom, v = between(y, height)
        for f in range(FEATURES):
            features[f, k] = shape[f, k]
        for d in range(depth):
            upper = grid[top, left, d] + u * (grid[top, right, d] - grid[top, left, d])
            lower = grid[bottom, left, d] + u * (grid[bottom, right, d] - grid[bottom, left, d])
            features[FEATURES + d, k] = upper + v * (lower - upper)
    return features
