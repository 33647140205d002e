"""Reading (H, W, D) float32 feature maps between their cells."""

import math
from collections.abc import Sequence

import numpy as np

from ism_perception.arrays import Array
from ism_perception.kernels import kernel


def columns(maps: dict[int, Array], points: Array) -> Array:
    """(N, sum of depths): maps by their stride, interpolated at (N, 2) image points and joined."""
    edges = np.tile(points + 0.5, 2).astype(np.float32)
    return np.hstack([pool(cells, edges / np.float32(stride), 1, 1, 1) for stride, cells in maps.items()])


@kernel
def pool(cells: Array, boxes: Array, rows: int, columns: int, samples: int) -> Array:
    """(N, rows * columns * D) means over a grid on each of (N, 4) float32 boxes, in cells; the border repeats.

    Each mean is of `samples` x `samples` bilinear readings.
    """
    height, width, depth = cells.shape
    pooled = np.zeros((len(boxes), rows, columns, depth), np.float32)
    for n in range(len(boxes)):
        x0, y0, x1, y1 = boxes[n]
        for row in range(rows * samples):
            y = min(max(y0 + (y1 - y0) * (row + 0.5) / (rows * samples) - 0.5, 0.0), height - 1.0)
            top = min(max(int(y), 0), height - 1)  # Clipped again, in case y is NaN.
            bottom = min(top + 1, height - 1)
            for column in range(columns * samples):
                x = min(max(x0 + (x1 - x0) * (column + 0.5) / (columns * samples) - 0.5, 0.0), width - 1.0)
                left = min(max(int(x), 0), width - 1)
                right = min(left + 1, width - 1)
                down, across, share = y - top, x - left, 1 / samples**2
                a, b = np.float32(share * (1 - down) * (1 - across)), np.float32(share * (1 - down) * across)
                c, d = np.float32(share * down * (1 - across)), np.float32(share * down * across)
                target = pooled[n, row // samples, column // samples]
                for k in range(depth):
                    upper = a * cells[top, left, k] + b * cells[top, right, k]
                    target[k] += upper + c * cells[bottom, left, k] + d * cells[bottom, right, k]
    return pooled.reshape(len(boxes), rows * columns * depth)


def summarise(cells: Array, most: int) -> Array:
    """A whole map's means over the finest square grid that gives at most `most` numbers."""
    rows, columns, depth = cells.shape
    grid = max(math.isqrt(most // depth), 1)
    whole = np.array([[0, 0, columns, rows]], np.float32)
    return pool(cells, whole, grid, grid, min(-(-max(rows, columns) // grid), 4))[0]


@kernel
def unit_rows(rows: Array, width: int) -> Array:
    """The first `width` numbers of each row of a float32 matrix, scaled to length 1."""
    result = np.empty((len(rows), width), np.float32)
    for n in range(len(rows)):
        squares = np.float32(1e-12)
        for k in range(width):
            squares += rows[n, k] * rows[n, k]
        gain = np.float32(1) / np.sqrt(squares)
        for k in range(width):
            result[n, k] = rows[n, k] * gain
    return result


def cell_points(shape: Sequence[int], stride: int) -> Array:
    """(rows * columns, 2) float32 image points at the centres of the cells of a map of that shape."""
    rows, columns = shape[:2]
    grid = np.empty((rows, columns, 2), np.float32)
    grid[..., 0], grid[..., 1] = np.arange(columns), np.arange(rows)[:, None]
    return (grid.reshape(-1, 2) + np.float32(0.5)) * np.float32(stride) - np.float32(0.5)
