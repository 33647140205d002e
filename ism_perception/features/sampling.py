"""Reading (H, W, D) float32 feature maps between their cells."""

import math
from collections.abc import Sequence

import numpy as np

from ism_perception.core.arrays import Array
from ism_perception.jit.kernels import inlined, kernel
from ism_perception.jit.simd import filled, load, store, total

_SIMD_WIDTH, _NARROW_SIMD_WIDTH = 16, 8


def columns(maps: dict[int, Array], points: Array) -> Array:
    """(N, sum of depths): maps by their stride, interpolated at (N, 2) image points and joined."""
    edges = np.tile(points + 0.5, 2).astype(np.float32)
    return np.hstack([pool(cells, edges / np.float32(stride), 1, 1, 1) for stride, cells in maps.items()])


@kernel
def pool(cells: Array, boxes: Array, rows: int, columns: int, samples: int) -> Array:
    """(N, rows * columns * D) means over a grid on each of (N, 4) float32 boxes, in cells; the border repeats.

    Each mean is of `samples` x `samples` bilinear readings.
    """
    (height, width, depth), flat = cells.shape, cells.reshape(-1)
    pooled, whole = np.zeros(len(boxes) * rows * columns * depth, np.float32), depth - depth % _SIMD_WIDTH
    share = np.float32(1 / samples**2)
    for n in range(len(boxes)):
        x0, y0 = boxes[n, 0] - 0.5, boxes[n, 1] - 0.5
        dx, dy = (boxes[n, 2] - boxes[n, 0]) / (columns * samples), (boxes[n, 3] - boxes[n, 1]) / (rows * samples)
        for row in range(rows * samples):
            top, bottom, down = between(y0 + dy * (row + 0.5), height)
            lower, upper = down * share, share - down * share
            for column in range(columns * samples):
                left, right, across = between(x0 + dx * (column + 0.5), width)
                weights = upper - upper * across, upper * across, lower - lower * across, lower * across
                places = top * width + left, top * width + right, bottom * width + left, bottom * width + right
                to = ((n * rows + row // samples) * columns + column // samples) * depth
                for k in range(0, whole, _SIMD_WIDTH):
                    mean = load(pooled, to + k, _SIMD_WIDTH)
                    for corner in range(4):
                        mean += weights[corner] * load(flat, places[corner] * depth + k, _SIMD_WIDTH)
                    store(pooled, to + k, mean)
                for k in range(whole, depth):
                    for corner in range(4):
                        pooled[to + k] += weights[corner] * flat[places[corner] * depth + k]
    return pooled.reshape(len(boxes), rows * columns * depth)


@inlined
def between(place: float, samples: int) -> tuple[int, int, np.float32]:
    """Along an axis of `samples`: the sample before a place, the one after it, and the latter's share."""
    place = min(max(place, 0.0), samples - 1.0)
    before = min(max(int(place), 0), samples - 1)  # Clipped again, in case the place is NaN.
    return before, min(before + 1, samples - 1), np.float32(place - before)


@kernel
def neighbours(start: float, step: float, count: int, samples: int) -> tuple[Array, Array, Array]:
    """`between` for `count` evenly spaced places."""
    before, after, shares = np.empty(count, np.uint32), np.empty(count, np.uint32), np.empty(count, np.float32)
    for n in range(count):
        before[n], after[n], shares[n] = between(start + n * step, samples)
    return before, after, shares


@kernel
def add_resampled(target: Array, cells: Array, x: float, y: float, dx: float, dy: float) -> None:
    """Add bilinear readings of `cells` to a map of the same depth, whose first cell lies at (x, y) among them."""
    (rows, columns, depth), (height, width, _) = target.shape, cells.shape
    lefts, rights, acrosses = neighbours(x, dx, columns, width)
    sources, targets, whole = cells.reshape(height, -1), target.reshape(rows, -1), depth - depth % _NARROW_SIMD_WIDTH
    lines, held = np.empty((2, columns * depth), np.float32), np.full(2, -1)  # two rows of `cells`, at the new width
    for row in range(rows):
        top, bottom, down = between(y + row * dy, height)
        for source in (top, bottom):
            if held[source & 1] == source:
                continue
            held[source & 1], line, values = source, lines[source & 1], sources[source]
            for column in range(columns if whole else 0):
                left, right, across = lefts[column] * depth, rights[column] * depth, acrosses[column]
                for k in range(0, whole, _NARROW_SIMD_WIDTH):
                    first = load(values, left + k, _NARROW_SIMD_WIDTH)
                    store(
                        line, column * depth + k, first + across * (load(values, right + k, _NARROW_SIMD_WIDTH) - first)
                    )
            for k in range(whole, depth):
                for column in range(columns):
                    one, other = values[lefts[column] * depth + k], values[rights[column] * depth + k]
                    line[column * depth + k] = one + acrosses[column] * (other - one)
        sums, upper, lower = targets[row], lines[top & 1], lines[bottom & 1]
        for k in range(len(sums)):
            sums[k] += upper[k] + down * (lower[k] - upper[k])


def add_enlarged(target: Array, cells: Array) -> None:
    """Add a coarser map of the same area and depth to `target`, bilinearly."""
    dx, dy = cells.shape[1] / target.shape[1], cells.shape[0] / target.shape[0]
    add_resampled(target, cells, dx / 2 - 0.5, dy / 2 - 0.5, dx, dy)


@kernel
def summarise(cells: Array, most: int) -> Array:
    """A whole map's means over the finest square grid that gives at most `most` numbers."""
    rows, columns, depth = cells.shape
    grid, whole = max(int(math.sqrt(most // depth + 0.5)), 1), np.zeros((1, 4), np.float32)
    whole[0, 2], whole[0, 3] = columns, rows
    return pool(cells, whole, grid, grid, min(-(-max(rows, columns) // grid), 4))[0]


@kernel
def unit_rows(rows: Array, width: int) -> Array:
    """The first `width` numbers of each row of a C-contiguous float32 matrix, scaled to length 1."""
    result = np.empty((len(rows), width), np.float32)
    source, target = rows.reshape(-1), result.reshape(-1)
    for n in range(len(rows)):
        scale_to_unit(source, n * rows.shape[1], width, target, n * width)
    return result


@inlined
def scale_to_unit(source: Array, start: int, width: int, target: Array, to: int) -> None:
    """Copy a vector of `width` numbers from one flat float32 array to another, and give it the length 1."""
    squares, whole = filled(np.float32(1e-13), _NARROW_SIMD_WIDTH), width - width % _NARROW_SIMD_WIDTH
    for k in range(start, start + whole, _NARROW_SIMD_WIDTH):
        squares += load(source, k, _NARROW_SIMD_WIDTH) * load(source, k, _NARROW_SIMD_WIDTH)
    length = total(squares)
    for k in range(width % _NARROW_SIMD_WIDTH):
        length += source[np.uint64(start + whole + k)] ** 2
    gain = np.float32(1) / np.sqrt(length)
    for k in range(0, whole, _NARROW_SIMD_WIDTH):
        store(target, to + k, gain * load(source, start + k, _NARROW_SIMD_WIDTH))
    for k in range(width % _NARROW_SIMD_WIDTH):
        target[np.uint64(to + whole + k)] = gain * source[np.uint64(start + whole + k)]


def cell_points(shape: Sequence[int], stride: int) -> Array:
    """(rows * columns, 2) float32 image points at the centres of the cells of a map of that shape."""
    rows, columns = shape[:2]
    grid = np.empty((rows, columns, 2), np.float32)
    grid[..., 0], grid[..., 1] = np.arange(columns), np.arange(rows)[:, None]
    return (grid.reshape(-1, 2) + np.float32(0.5)) * np.float32(stride) - np.float32(0.5)
