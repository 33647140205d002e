"""Transfer of discrete meta-data (eq. 4), of which top-down figure and ground (eq. 3) is the two-label case."""

from collections.abc import Sequence

import numpy as np

from ism_perception.arrays import Array
from ism_perception.features.extractors import FINE_STRIDE
from ism_perception.ism.codebook import PATCH, Matches
from ism_perception.kernels import kernel
from ism_perception.transfer.channels import Channels
from ism_perception.transfer.neighbourhood import S_N, first_sample, reliability

LEAST_WEIGHT = 0.02
"""Weaker matches are passed over."""


def transfer_labels(support: Sequence[Matches], channels: Channels, size: tuple[int, int], s_n: float = S_N) -> Array:
    """(H/4, W/4, planes) float32: each label's probability in a close-up of (width, height) `size`.

    Patches are copied sample by sample, so labels are never interpolated. Where none reaches, there is ground.
    """
    planes = channels.label_planes[-1]
    sums = np.zeros((size[1] // FINE_STRIDE, size[0] // FINE_STRIDE * planes), np.float32)
    weights = np.repeat(reliability(PATCH, FINE_STRIDE, s_n), planes, axis=1)
    for matches in support:
        patches = matches.occurrences.labels.reshape(-1, PATCH, PATCH * planes)
        _add_patches(
            sums, patches, matches.occurrences.spacing, matches.indices, matches.points, matches.weights, weights
        )
    probabilities = sums.reshape(len(sums), -1, planes)
    _normalise(probabilities, np.array(channels.label_planes))
    return probabilities


@kernel
def _add_patches(
    sums: Array, patches: Array, spacing: int, indices: Array, points: Array, weights: Array, fading: Array
) -> None:
    planes = patches.shape[2] // PATCH
    height, width = sums.shape[0] // spacing, sums.shape[1] // planes // spacing
    grid = sums if spacing == 1 else np.zeros((height, width * planes), np.float32)
    for n in range(len(indices)):
        weight = weights[n]
        if weight < LEAST_WEIGHT:
            continue
        left = first_sample(points[n, 0], PATCH, FINE_STRIDE * spacing)
        top = first_sample(points[n, 1], PATCH, FINE_STRIDE * spacing)
        start, stop = max(-left, 0) * planes, min(width - left, PATCH) * planes
        for row in range(max(-top, 0), min(height - top, PATCH)):
            # Unsigned indices need no wrapping around, which lets the loop be vectorised.
            y, index, line = np.uint64(top + row), np.uint64(indices[n]), np.uint64(row)
            first, to = np.uint64(start), np.uint64(left * planes + start)
            for k in range(np.uint64(max(stop - start, 0))):
                grid[y, to + k] += weight * fading[line, first + k] * np.float32(patches[index, line, first + k])
    if spacing > 1:
        for row in range(height * spacing):
            for column in range(width * spacing):
                for k in range(planes):
                    sums[row, column * planes + k] += grid[row // spacing, column // spacing * planes + k]


@kernel
def _normalise(sums: Array, bounds: Array) -> None:
    for cell in sums.reshape(-1, sums.shape[2]):
        cell[0] += np.float32(0.05)
        for channel in range(len(bounds) - 1):
            total, least = np.float32(0), np.float32(1e-4)
            for k in range(bounds[channel], bounds[channel + 1]):
                total += cell[k] + least
            for k in range(bounds[channel], bounds[channel + 1]):
                cell[k] = (cell[k] + least) / total
