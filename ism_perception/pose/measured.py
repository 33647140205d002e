"""Measured depth: the robust fit of an object's transferred surface to what a depth sensor saw.

Scaling an object about the camera leaves its picture as it is. So the fit has one unknown, that scale, and it
gives both the distance and the size. Every measured pixel votes for a scale. Those on the background, on an occluder
or behind glass are outvoted, and the transferred surface stands in for them and for the sensor's holes.
"""

import math
from dataclasses import replace

import cv2
import numpy as np

from ism_perception.core.arrays import Array, Box, region
from ism_perception.core.scene import Cuboid
from ism_perception.errors import InputError
from ism_perception.jit.kernels import kernel
from ism_perception.pose.sight import Sight

MIN_INLIERS = 12
_SAMPLES = 400
"""About how many measurements vote."""
_EDGE, _EDGE_WEIGHT = 0.06, 0.02
"""A vote from within this share of the box's size of the mask's edge counts for so little."""
_MIN_SUPPORT = 0.15
"""Inliers must be this dense on the object, as a share of how dense measurements are in its box."""
_GRID = 6
"""Cells a side, over which the inliers' residuals are carried into the holes."""

# In units of the object's apparent size, the geometric mean of its box's sides.
_BANDWIDTH = 0.25
_MIN_GATE, _MAX_GATE = 0.2, 0.7
_CENTRE_DEVIATION = 0.1


def check_depth(depth: Array, image_size: tuple[int, int]) -> None:
    """Refuse what cannot be depth in metres that is registered to an image of (width, height) `image_size`.

    >>> check_depth(np.ones((240, 320), np.float32), (640, 480))
    """
    if not (isinstance(depth, np.ndarray) and depth.dtype.kind == "f" and depth.ndim == 2 and depth.size):
        arrived = f"{depth.dtype} {depth.shape}" if isinstance(depth, np.ndarray) else type(depth).__name__
        raise InputError(
            f"expected depth as a float32 (height, width) array of metres, got {arrived}; divide millimetres by 1000"
        )
    (height, width), (image_width, image_height) = depth.shape, image_size
    if abs(width * image_height / image_width - height) > max(1, 0.01 * height):
        raise InputError(
            f"expected depth in the proportions of the {image_width}x{image_height} image, got {width}x{height}; "
            "register it to the colour camera"
        )


def depth_in_box(depth: Array, box: Box, image_size: tuple[int, int]) -> Array:
    """Box-sized float32 from depth of any resolution. Interpolating would invent points between near and far."""
    if depth.shape[::-1] == image_size:
        return np.array(depth[region(box)], np.float32, order="C")
    columns, rows = (
        (2 * np.arange(box[axis], box[axis + 2]) + 1) * depth.shape[1 - axis] // (2 * image_size[axis])
        for axis in (0, 1)
    )
    return np.ascontiguousarray(depth[rows].take(columns, axis=1), np.float32)


def fit_to_depth(
    cuboid: Cuboid, expected: Array, measured: Array, mask: Array, sight: Sight
) -> tuple[Cuboid, Array] | None:
    """An object's cuboid and depth at the scale that was measured; None if too few measurements lie on it.

    Args:
        cuboid: The object from its appearance. Without a covariance, any scale is as likely as its own.
        expected: Box-sized float32 metres along the optical axis: its surface from its appearance.
        measured: The same from the sensor. What is not finite and positive is unknown.
        mask: Box-sized booleans.
        sight: Of the box.
    """
    apparent_size, distance = math.sqrt(sight.width * sight.height), math.hypot(*cuboid.centre.tolist())
    radial = np.outer(cuboid.centre, cuboid.centre) / distance**2
    spread = math.inf if cuboid.covariance is None else math.sqrt(np.vdot(radial, cuboid.covariance)) / distance
    # Beside a very wide box, the tolerances would let in the whole scene.
    scale, gate, residuals = _fit(expected, measured, mask, min(apparent_size, 0.6), spread)
    if math.isnan(scale):
        return None
    depth = cv2.resize(residuals, mask.shape[::-1])
    _merge(depth, expected, measured, scale, gate)

    across, variance = np.eye(3) - radial, (_CENTRE_DEVIATION * apparent_size * distance) ** 2
    lateral = variance * across if cuboid.covariance is None else across @ cuboid.covariance @ across
    return replace(
        cuboid,
        centre=scale * cuboid.centre,
        size=None if cuboid.size is None else scale * cuboid.size,
        covariance=scale**2 * (lateral + variance * radial),
        source="depth",
    ), depth


@kernel
def _votes(expected: Array, measured: Array, mask: Array, step: int) -> tuple[Array, float, float]:
    """Rows of log scale, weight and grid cell, for each measurement at this step; off the mask, the weight is 0.

    Also the weight of the whole mask, and the share of the box that is measured.
    """
    height, width = mask.shape
    edge = max(int(_EDGE * math.sqrt(mask.size)), 2)
    votes, count, visited, total = np.empty(((height // step + 1) * (width // step + 1), 3)), 0, 0, 0.0
    for y in range(step // 2, height, step):
        for x in range(step // 2, width, step):
            weight = 0.0
            if mask[y, x]:
                inside = edge <= y < height - edge and edge <= x < width - edge
                inside = inside and mask[y - edge, x] and mask[y + edge, x] and mask[y, x - edge] and mask[y, x + edge]
                weight = 1.0 if inside else _EDGE_WEIGHT
            visited, total = visited + 1, total + weight
            ratio = measured[y, x] / expected[y, x]
            if 0 < ratio < math.inf:
                votes[count, 0], votes[count, 1] = math.log(ratio), weight
                votes[count, 2] = y * _GRID // height * _GRID + x * _GRID // width
                count += 1
    return votes[:count], total, count / max(visited, 1)


@kernel
def _mode(votes: Array, bandwidth: float, spread: float) -> float:
    """The middle of the heaviest window of votes. One near 0, which appearance suggests, weighs up to four times."""
    low, high = math.inf, -math.inf
    for k in range(len(votes)):
        low, high = min(low, votes[k, 0]), max(high, votes[k, 0])
    width = max(bandwidth / 2, (high - low) / 4096)
    histogram = np.zeros(int((high - low) / width) + 5)
    for k in range(len(votes)):
        histogram[int((votes[k, 0] - low) / width) + 2] += votes[k, 1]
    best, mode = 0.0, math.nan
    for k in range(2, len(histogram) - 2):
        value = low + (k - 1.5) * width
        weight = histogram[k] + 0.9 * (histogram[k - 1] + histogram[k + 1])
        weight += 0.5 * (histogram[k - 2] + histogram[k + 2])
        weight *= 1 + 3 * math.exp(-0.5 * (value / (2 * spread)) ** 2)
        if weight > best:
            best, mode = weight, value
    return mode


@kernel
def _biweight(votes: Array, start: float, apparent_size: float) -> tuple[float, float]:
    """Tukey's M-estimate of the log scale, and the gate beyond which a vote has no say."""
    value, gate = start, 2 * _BANDWIDTH * apparent_size
    for _ in range(8):
        total, first, second = 1e-12, 0.0, 0.0
        for k in range(len(votes)):
            miss = votes[k, 0] - value
            weight = votes[k, 1] * max(1 - (miss / gate) ** 2, 0.0) ** 2
            total, first, second = total + weight, first + weight * miss, second + weight * miss**2
        value += first / total
        deviation = math.sqrt(max(second / total - (first / total) ** 2, 0.0))
        gate = min(max(4.685 * deviation, _MIN_GATE * apparent_size), _MAX_GATE * apparent_size)
    return value, gate


@kernel
def _fit(
    expected: Array, measured: Array, mask: Array, apparent_size: float, spread: float
) -> tuple[float, float, Array]:
    """The scale or NaN, the gate on its logarithm, and a grid of the inliers' mean residuals."""
    step = 1 + int(math.sqrt(mask.size / (2 * _SAMPLES)))
    votes, total, density = _votes(expected, measured, mask, step)
    while len(votes) < _SAMPLES / 2 and step > 1:
        step //= 2
        votes, total, density = _votes(expected, measured, mask, step)
    residuals, counts = np.zeros((_GRID, _GRID), np.float32), np.ones(_GRID * _GRID)
    start = _mode(votes, _BANDWIDTH * apparent_size, spread) if len(votes) else math.nan
    if math.isnan(start):
        return math.nan, 0.0, residuals
    value, gate = _biweight(votes, start, apparent_size)

    inliers, support, beside, level = 0, 0.0, 0, 0
    for k in range(len(votes)):
        miss, weight, cell = votes[k, 0] - value, votes[k, 1], int(votes[k, 2])
        if weight == 0:
            beside, level = beside + 1, level + (abs(miss) < gate)
        elif abs(miss) < gate:
            inliers, support, counts[cell] = inliers + 1, support + weight, counts[cell] + weight
            mean = residuals[cell // _GRID, cell % _GRID]
            residuals[cell // _GRID, cell % _GRID] = mean + weight * (miss - mean) / counts[cell]
    # A sensor that looks through glass finds the object too far away, and level with all that is beside it.
    transparent = value > 3 * spread and level >= max(0.9 * beside, MIN_INLIERS)
    if inliers < MIN_INLIERS or support < _MIN_SUPPORT * density * total or transparent:
        return math.nan, 0.0, residuals
    return math.exp(value), gate, residuals


@kernel
def _merge(residuals: Array, expected: Array, measured: Array, scale: float, gate: float) -> None:
    """Overwrite box-sized `residuals` with the measurement where it is an inlier, and else with the fitted surface."""
    factor, low, high = np.float32(scale), np.float32(math.exp(-gate)), np.float32(math.exp(gate))
    for y in range(residuals.shape[0]):
        for x in range(residuals.shape[1]):
            fitted, value = factor * expected[y, x] * (np.float32(1) + residuals[y, x]), measured[y, x]
            residuals[y, x] = value if (value > low * fitted) & (value < high * fitted) else fitted
