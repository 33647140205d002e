"""Transfer of real- and vector-valued meta-data (section 3.2): quantised levels, then a paraboloid through the best."""

from collections.abc import Sequence
from functools import cache

import numpy as np

from ism_perception.arrays import Array
from ism_perception.features.extractors import STRIDE
from ism_perception.ism.codebook import VALUE_PATCH, Matches
from ism_perception.kernels import kernel
from ism_perception.transfer.channels import Channels
from ism_perception.transfer.discrete import LEAST_WEIGHT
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
    """(H/8, W/8, components) float32 values of continuous channel `index` in a close-up of (width, height) `size`.

    Cells that no patch reaches continue their neighbours. If none is reached, all are NaN.
    """
    channel, plane = channels.continuous[index], channels.value_planes[index]
    components, levels = len(channel.low), LEVELS[len(channel.low)]
    scores = np.zeros((size[1] // STRIDE, size[0] // STRIDE, (levels + 2) ** components), np.float32)
    shares, cells = _quantiser(levels, components)
    for matches in support:
        table, placed = matches.occurrences, (matches.indices, matches.points, matches.weights)
        fading = reliability(VALUE_PATCH, STRIDE, s_n)
        _add_patches(scores, table.values, table.spacing, plane, components, *placed, fading, levels, shares, cells)
    fractions = _peaks(scores, levels, components, parabola)
    _spread(fractions)
    low = np.array(channel.low, np.float32)
    return low + fractions * (np.array(channel.high, np.float32) - low)


@cache
def _quantiser(levels: int, components: int) -> tuple[Array, Array]:
    """For each byte, what it gives to the level below its nearest, that one and the one above; and those steps."""
    exact = np.arange(256) * (levels - 1) / 255
    distances = (np.floor(exact + 0.5) - exact)[:, None] + np.arange(-1, 2)
    steps = np.array(list(np.ndindex((3,) * components)))
    cells = np.c_[steps, steps @ (levels + 2) ** np.arange(components)]
    return np.exp(-(distances**2) / (2 * _SPREAD**2)).astype(np.float32), cells


@kernel
def _add_patches(
    scores: Array,
    patches: Array,
    spacing: int,
    plane: int,
    components: int,
    indices: Array,
    points: Array,
    weights: Array,
    fading: Array,
    levels: int,
    shares: Array,
    cells: Array,
) -> None:
    """Eq. 4 with levels for labels. Along each component, `scores` has a spare level at either end."""
    side, shift = VALUE_PATCH * spacing, spacing - 1
    for n in range(len(indices)):
        if weights[n] < 5 * LEAST_WEIGHT:
            continue
        left, top = first_sample(points[n, 0], side, STRIDE), first_sample(points[n, 1], side, STRIDE)
        for row in range(max(-top, 0), min(scores.shape[0] - top, side)):
            for column in range(max(-left, 0), min(scores.shape[1] - left, side)):
                y, x = row >> shift, column >> shift
                weight = weights[n] * fading[y, x] * np.float32(patches[indices[n], y, x, plane])
                if weight == 0:
                    continue
                if components == 1:  # Depth, in every frame, does without the loops below.
                    value = patches[indices[n], y, x, plane + 1]
                    for step in range(3):
                        scores[top + row, left + column, _level(value, levels) + step] += weight * shares[value, step]
                    continue
                corner = 0
                for axis in range(components - 1, -1, -1):
                    corner = corner * (levels + 2) + _level(patches[indices[n], y, x, plane + 1 + axis], levels)
                for step in range(len(cells)):
                    share = weight
                    for axis in range(components):
                        share *= shares[patches[indices[n], y, x, plane + 1 + axis], cells[step, axis]]
                    scores[top + row, left + column, corner + cells[step, components]] += share


@kernel
def _level(value: int, levels: int) -> int:
    return (value * (levels - 1) + 127) // 255


@kernel
def _peaks(scores: Array, levels: int, components: int, parabola: bool) -> Array:
    """Each cell's best level as a fraction of the range. The paraboloid is fitted to log scores, where it is exact."""
    fractions = np.full((scores.shape[0], scores.shape[1], components), np.nan, np.float32)
    for row, column in np.ndindex(scores.shape[:2]):
        cell = scores[row, column]
        best, step = np.argmax(cell), 1
        for axis in range(components if cell[best] > 0 else 0):
            level, offset = best // step % (levels + 2), 0.0
            if parabola and 0 < level <= levels and min(cell[best - step], cell[best + step]) > 0:
                below, above = np.log(cell[best - step] / cell[best]), np.log(cell[best + step] / cell[best])
                offset = (below - above) / (2 * min(below + above, -1e-6))
            fractions[row, column, axis] = (level - 1 + offset) / (levels - 1)
            step *= levels + 2
    return fractions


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
