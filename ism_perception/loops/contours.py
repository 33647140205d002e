"""Closed contours as (N, 2) float32 points. They all run the way OpenCV traces them: anticlockwise on the screen."""

import cv2
import numpy as np

from ism_perception.core.arrays import Array
from ism_perception.jit.kernels import kernel

REACHES = (0.008, 0.025, 0.07)
"""The shares of a contour's length, to either side of a point, over which its local shape is measured."""
FEATURES = 2 + 3 * len(REACHES)
WIDEST_GAP = 0.3
"""A piece is joined across a gap of at most this share of its own boundary's length."""
SMALLEST_PIECE = 0.03
"""Pieces of a mask with a shorter boundary than this share of the longest are specks."""


@kernel
def resample(contour: Array, count: int) -> Array:
    """`count` points at equal steps of arc length, starting at the contour's first."""
    size = len(contour)
    ends = np.zeros(size + 1)
    for i in range(size):
        j = i + 1 if i + 1 < size else 0
        ends[i + 1] = ends[i] + np.sqrt((contour[j, 0] - contour[i, 0]) ** 2 + (contour[j, 1] - contour[i, 1]) ** 2)
    points = np.empty((count, 2), np.float32)
    i = 0
    for k in range(count):
        along = ends[size] * k / count
        while i + 1 < size and ends[i + 1] <= along:
            i += 1
        share = (along - ends[i]) / max(ends[i + 1] - ends[i], 1e-9)
        j = i + 1 if i + 1 < size else 0
        for axis in range(2):
            points[k, axis] = contour[i, axis] + share * (contour[j, axis] - contour[i, axis])
    return points


def mirror(contours: Array) -> Array:
    """(..., N, 2) contours mirrored about x = 0, and reversed so that they still run the same way round."""
    return contours[..., ::-1, :] * np.array([-1, 1], np.float32)


def trace(mask: Array) -> Array | None:
    """One contour around an 8-bit mask, or None if it is empty. Detached pieces are joined where the gap is least."""
    found = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)[0]
    if not found:
        return None
    contour, *pieces = sorted((piece[:, 0].astype(np.float32) for piece in found), key=len, reverse=True)
    shortest = SMALLEST_PIECE * len(contour)
    for piece in pieces:
        if len(piece) < shortest:
            break
        i, j, gap = _closest_pair(contour, piece)
        if gap < len(piece) * WIDEST_GAP:
            contour = np.concatenate([contour[: i + 1], piece[j:], piece[: j + 1], contour[i:]])
    return contour


@kernel
def _closest_pair(first: Array, second: Array) -> tuple[int, int, float]:
    best_i, best_j, least = 0, 0, np.inf
    for i in range(0, len(first), 3):
        for j in range(0, len(second), 3):
            squared = (first[i, 0] - second[j, 0]) ** 2 + (first[i, 1] - second[j, 1]) ** 2
            if squared < least:
                best_i, best_j, least = i, j, squared
    return best_i, best_j, np.sqrt(least)


@kernel
def local_shape(contour: Array) -> Array:
    """(FEATURES, N) for evenly spaced points: x, y, then for each reach the direction (2) and how sharply it turns."""
    size = len(contour)
    features = np.empty((FEATURES, size), np.float32)
    for i in range(size):
        features[0, i], features[1, i] = contour[i, 0], contour[i, 1]
    for r in range(len(REACHES)):
        reach = max(1, round(REACHES[r] * size))
        for i in range(size):
            before, after = i - reach, i + reach - size  # negative indices wrap around
            ax, ay = contour[i, 0] - contour[before, 0], contour[i, 1] - contour[before, 1]
            bx, by = contour[after, 0] - contour[i, 0], contour[after, 1] - contour[i, 1]
            length = np.sqrt(ax * ax + ay * ay) + np.sqrt(bx * bx + by * by) + 1e-6
            features[2 + 3 * r, i] = (ax + bx) / length
            features[3 + 3 * r, i] = (ay + by) / length
            bend = np.sqrt((ax - bx) ** 2 + (ay - by) ** 2) / length
            features[4 + 3 * r, i] = bend if ay * bx > ax * by else -bend
    return features
