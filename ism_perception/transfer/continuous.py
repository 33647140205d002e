"""Transfer of real- and vector-valued meta-data (section 3.2): quantised levels, then a paraboloid through the best."""

from collections.abc import Sequence
from functools import cache

import numpy as np

from ism_perception.core.arrays import Array
from ism_perception.features.extractors import STRIDE
from ism_perception.ism.codebook import VALUE_PATCH, Matches
from ism_perception.jit.kernels import kernel
from ism_perception.jit.simd import load, store
from ism_perception.transfer.channels import Channels
from ism_perception.transfer.discrete import MIN_WEIGHT
from ism_perception.transfer.neighbourhood import S_N, first_sample, reliability

LEVELS = {1: 20, 2: 12, 3: 8, 4: 6}
"""Levels along each component, by the number of components. A vector's levels are all their combinations."""

_SPREAD = 0.9  # A value also counts for the levels beside its own, by a Gaussian of this many levels.


def transfer_values(
    support: Sequence[Matches],
    channels: Channels,
    index: int,
    size: tuple[int, int],
    s_n: float = S_N,
    parabola: bool = True,
) -> Array:
    """(H/8, W/8, components) float32 values of continuous channel `index` in an ROI crop of (width, height) `size`.

    Cells that no patch reaches continue their neighbours. If none is reached, all are NaN.
    """
    channel, plane = channels.continuous[index], channels.value_planes[index]
    components, levels = len(channel.low), LEVELS[len(channel.low)]
    scores = np.zeros((size[1] // STRIDE, size[0] // STRIDE, (levels + 2) ** components + 1), np.float32)
    fading, quantiser = reliability(VALUE_PATCH, STRIDE, s_n), _quantiser(levels, components)
    for matches in support:
        table, placed = matches.occurrences, (matches.indices, matches.points, matches.weights)
        _add_patches(scores, table.values, table.spacing, plane, *placed, fading, levels, *quantiser)
    values = _peaks(scores, levels, np.array((channel.low, channel.high), np.float32), parabola)
    _spread(values)
    return values


@cache
def _quantiser(levels: int, components: int) -> tuple[Array, Array, Array]:
    """Each byte's nearest level; what it gives to the one below, that one and the one above; and all such steps.

    The first component's three levels are taken together, with a fourth that gets nothing.
    """
    exact = np.arange(256) * (levels - 1) / 255
    nearest = np.floor(exact + 0.5)
    shares = np.exp(-(((nearest - exact)[:, None] + np.arange(-1, 3)) ** 2) / (2 * _SPREAD**2)) * (1, 1, 1, 0)
    steps = np.array(list(np.ndindex((1,) + (3,) * (components - 1))), np.uint8)
    return nearest.astype(np.uint8), shares.astype(np.float32), steps


@kernel
def _add_patches(
    scores: Array,
    patches: Array,
    spacing: int,
    plane: int,
    indices: Array,
    points: Array,
    weights: Array,
    fading: Array,
    levels: int,
    nearest: Array,
    shares: Array,
    steps: Array,
) -> None:
    """Eq. 4 with levels for labels. Along each component, `scores` has a spare level at either end."""
    (height, width, depth), side, shift = scores.shape, VALUE_PATCH * spacing, spacing - 1
    known, first = np.uint64(plane), np.uint64(plane + 1)
    for step in range(len(steps)):
        for n in range(len(indices)):
            if weights[n] < 5 * MIN_WEIGHT:
                continue
            left, top = first_sample(points[n, 0], side, STRIDE), first_sample(points[n, 1], side, STRIDE)
            index = np.uint64(indices[n])
            for row in range(max(-top, 0), min(height - top, side)):
                for column in range(max(-left, 0), min(width - left, side)):
                    y, x = np.uint64(row >> shift), np.uint64(column >> shift)
                    weight = weights[n] * fading[y, x] * np.float32(patches[index, y, x, known])
                    if weight == 0:
                        continue
                    place, stride = np.int64(((top + row) * width + left + column) * depth), 1
                    for axis in range(1, steps.shape[1]):
                        value, stride = patches[index, y, x, plane + 1 + axis], stride * (levels + 2)
                        place += stride * np.int64(nearest[value] + steps[step, axis])
                        weight *= shares[value, steps[step, axis]]
                    value = patches[index, y, x, first]
                    place += np.int64(nearest[value])
                    store(scores, place, load(scores, place, 4) + weight * load(shares, 4 * np.int64(value), 4))


@kernel
def _peaks(scores: Array, levels: int, ranges: Array, parabola: bool) -> Array:
    """The value of each cell's best level. The paraboloid is fitted to log scores, where it is exact."""
    (rows, columns, depth), components = scores.shape, ranges.shape[1]
    values, keys = np.full((rows, columns, components), np.nan, np.float32), scores.view(np.int32)
    for row, column in np.ndindex(rows, columns):
        top = np.int64(0)
        for k in range(depth):  # The bits of positive floats sort like integers, and the index rides below them.
            top = max(top, np.int64(keys[row, column, k]) << 32 | depth - k)
        best, step = depth - (top & 0xFFFFFFFF), 1
        peak = scores[row, column, best]
        for axis in range(components if peak > 0 else 0):
            level, offset = best // step % (levels + 2), 0.0
            if parabola and 0 < level <= levels:
                below, above = scores[row, column, best - step], scores[row, column, best + step]
                if min(below, above) > 0:
                    below, above = np.log(below / peak), np.log(above / peak)
                    offset = (below - above) / (2 * min(below + above, -1e-6))
            low, high = ranges[0, axis], ranges[1, axis]
            values[row, column, axis] = low + (level - 1 + offset) / (levels - 1) * (high - low)
            step *= levels + 2
    return values


@kernel
def _spread(values: Array) -> None:
    """Fill each NaN cell from a nearest known one, breadth first."""
    height, width = values.shape[:2]
    queue, count, done = np.empty((height * width, 2), np.int64), 0, 0
    for row, column in np.ndindex(height, width):
        if not np.isnan(values[row, column, 0]):
            queue[count, 0], queue[count, 1] = row, column
            count += 1
    while done < count < len(queue):
        row, column = queue[done, 0], queue[done, 1]
        done += 1
        for y, x in ((row, column - 1), (row, column + 1), (row - 1, column), (row + 1, column)):
            if 0 <= y < height and 0 <= x < width and np.isnan(values[y, x, 0]):
                for axis in range(values.shape[2]):
                    values[y, x, axis] = values[row, column, axis]
                queue[count, 0], queue[count, 1] = y, x
                count += 1
