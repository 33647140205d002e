"""Transfer of discrete meta-data (eq. 4), of which top-down figure and ground (eq. 3) is the two-label case."""

from collections.abc import Sequence
from functools import cache

import numpy as np

from ism_perception.core.arrays import Array
from ism_perception.features.extractors import FINE_STRIDE
from ism_perception.ism.codebook import PATCH, Matches
from ism_perception.jit.kernels import kernel
from ism_perception.jit.simd import floats, load, round_up, store
from ism_perception.transfer.channels import Channels
from ism_perception.transfer.neighbourhood import S_N, first_sample, reliability
from ism_perception.transfer.planes import SIMD_WIDTH, normalised

MIN_WEIGHT = 0.02
"""Weaker matches are passed over."""


def transfer_labels(support: Sequence[Matches], channels: Channels, size: tuple[int, int], s_n: float = S_N) -> Array:
    """(H/4, W/4, padded planes) float32: each label's probability in an ROI crop of (width, height) `size`.

    Patches are copied sample by sample, so labels are never interpolated. Where none reaches, there is ground.
    """
    planes = channels.label_planes[-1]
    sums = _priors(size[1] // FINE_STRIDE, size[0] // FINE_STRIDE, round_up(planes, SIMD_WIDTH))
    for matches in support:
        table, placed = matches.occurrences, (matches.indices, matches.points, matches.weights)
        _add_patches(sums, table.labels, table.spacing, *placed, _fading(planes, s_n))
    return normalised(sums, channels.label_planes)


@cache
def _fading(planes: int, s_n: float) -> Array:
    return np.repeat(reliability(PATCH, FINE_STRIDE, s_n), planes, axis=1)


@kernel
def _priors(rows: int, columns: int, planes: int) -> Array:
    sums = np.full((rows, columns, planes), np.float32(1e-4))
    sums[:, :, 0] = 0.0501
    return sums


@kernel
def _add_patches(
    sums: Array, patches: Array, spacing: int, indices: Array, points: Array, weights: Array, fading: Array
) -> None:
    """Patches meet on a grid of their own spacing, whose margin is so wide that none has to be cut."""
    (rows, columns, depth), planes = sums.shape, patches.shape[3]
    height, width = rows // spacing + 2 * PATCH, columns // spacing + 2 * PATCH
    grid, length = np.zeros(height * width * planes, np.float32), PATCH * planes
    for n in range(len(indices)):
        left = first_sample(points[n, 0], PATCH, FINE_STRIDE * spacing) + PATCH
        top = first_sample(points[n, 1], PATCH, FINE_STRIDE * spacing) + PATCH
        if weights[n] < MIN_WEIGHT or not (0 < left < width - PATCH and 0 < top < height - PATCH):
            continue
        weight, corner, patch = weights[n], (top * width + left) * planes, indices[n] * PATCH * length
        for k in range(0, length, PATCH):
            for row in range(PATCH):
                shares, place = (
                    floats(load(patches, patch + row * length + k, PATCH)),
                    corner + row * width * planes + k,
                )
                store(grid, place, load(grid, place, PATCH) + weight * load(fading, row * length + k, PATCH) * shares)
    shift = spacing - 1
    for k in range(0, depth, SIMD_WIDTH):
        for row in range(rows):
            for column in range(columns):
                source = (((row >> shift) + PATCH) * width + (column >> shift) + PATCH) * planes + k
                place = (row * columns + column) * depth + k
                store(sums, place, load(sums, place, SIMD_WIDTH) + load(grid, source, SIMD_WIDTH))
