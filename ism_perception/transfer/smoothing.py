"""Beyond the paper: label probabilities spread between neighbours of like colour, and stop at the image's edges."""

import cv2
import numpy as np

from ism_perception.arrays import Array
from ism_perception.kernels import kernel

_FLOW = (0.85 * np.exp(-np.arange(766) / 55)).astype(np.float32)  # by the summed difference of two colours
_LEAST_PIECE = 0.08  # of the largest piece's area


def smooth(probabilities: Array, colours: Array) -> None:
    """Filter (h, w, planes) float32 in place, guided by (h, w, 3) `colours`: a recursive pass in each direction."""
    _smooth(probabilities, colours, _FLOW)


def drop_crumbs(probabilities: Array) -> None:
    """Make ground, in place, of the pieces of figure that are far smaller than the largest."""
    count, pieces = cv2.connectedComponents((probabilities[..., 1] > 0.5).view(np.uint8))
    if count > 2:
        _drop_crumbs(probabilities, pieces, count)


@kernel
def _drop_crumbs(probabilities: Array, pieces: Array, count: int) -> None:
    areas = np.zeros(count)
    for piece in pieces.ravel():
        areas[piece] += piece > 0
    least = _LEAST_PIECE * areas.max()
    for row, column in np.ndindex(pieces.shape):
        if 0 < areas[pieces[row, column]] < least:
            probabilities[row, column, 0], probabilities[row, column, 1] = 0.9, 0.1


@kernel
def _smooth(values: Array, colours: Array, flow: Array) -> None:
    height, width, planes = values.shape
    across, down = np.zeros((height, width), np.float32), np.zeros((height, width), np.float32)
    for y in range(height):
        for x in range(width):
            sideways, upward = np.int64(0), np.int64(0)
            for k in range(3):
                sideways += abs(np.int64(colours[y, x, k]) - np.int64(colours[y, max(x - 1, 0), k]))
                upward += abs(np.int64(colours[y, x, k]) - np.int64(colours[max(y - 1, 0), x, k]))
            across[y, x], down[y, x] = flow[np.uint64(sideways)], flow[np.uint64(upward)]
    turned = np.empty((width, height), np.float32)
    plane, across = np.empty((height, width), np.float32), np.ascontiguousarray(across.T)
    for k in range(planes):  # Each pass runs down contiguous rows, which the processor takes many columns at a time.
        for y in range(height):
            for x in range(width):
                turned[x, y] = values[y, x, k]
        _down_and_up(turned, across)
        for y in range(height):
            for x in range(width):
                plane[y, x] = turned[x, y]
        _down_and_up(plane, down)
        for y in range(height):
            for x in range(width):
                values[y, x, k] = plane[y, x]


@kernel
def _down_and_up(plane: Array, flows: Array) -> None:
    for y in range(1, len(plane)):
        row, source, flow = plane[y], plane[y - 1], flows[y]
        for x in range(len(row)):
            row[x] += flow[x] * (source[x] - row[x])
    for y in range(len(plane) - 1, 0, -1):
        row, source, flow = plane[y - 1], plane[y], flows[y]
        for x in range(len(row)):
            row[x] += flow[x] * (source[x] - row[x])
