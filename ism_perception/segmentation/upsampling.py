"""From an ROI crop's label scores to the frame's own pixels, with boundaries that follow its edges."""

import numpy as np

from ism_perception.core.arrays import Array, Box
from ism_perception.core.roi import Window
from ism_perception.features.sampling import add_enlarged, add_resampled, neighbours
from ism_perception.jit.kernels import inlined, kernel
from ism_perception.jit.simd import bits, largest, load
from ism_perception.transfer.channels import MAX_LABELS
from ism_perception.transfer.planes import SIMD_WIDTH

_AFFINITY = (0.15 + np.exp(-np.arange(766) / 40)).astype(np.float32)  # by the summed difference of two colours
_DISPUTED = np.uint8(255)


def upsample_labels(scores: Array, planes: slice, colours: Array, window: Window, image: Array, box: Box) -> Array:
    """Box-sized uint8: the best of the `planes` of a window's (h, w, padded planes) scores, at each pixel of `box`.

    A pixel weighs its four nearest samples by distance, and by how like its own their (h, w, 3) `colours` are.
    Scores are interpolated; labels never are.
    """
    best = _best_labels(scores, planes.start, planes.stop)
    return _upsample(scores, planes.start, best, colours, image, box, *_placement(scores, window, box), _AFFINITY)


def upsample_values(values: Array, window: Window, box: Box) -> Array:
    """Box-sized bilinear readings of a window's float32 (h, w, D) values."""
    result = np.zeros((box[3] - box[1], box[2] - box[0], values.shape[2]), np.float32)
    add_resampled(result, values, *_placement(values, window, box))
    return result


def enlarged(values: Array, rows: int, columns: int) -> Array:
    """Float32 (h, w, D) values, resized bilinearly."""
    add_enlarged(result := np.zeros((rows, columns, values.shape[2]), np.float32), values)
    return result


def _placement(samples: Array, window: Window, box: Box) -> tuple[float, float, float, float]:
    """Where the first pixel of `box` lies among `samples`, and the step from one pixel to the next."""
    dx, dy = samples.shape[1] / (window.x1 - window.x0), samples.shape[0] / (window.y1 - window.y0)
    return (box[0] + 0.5 - window.x0) * dx - 0.5, (box[1] + 0.5 - window.y0) * dy - 0.5, dx, dy


@kernel
def _best_labels(scores: Array, start: int, stop: int) -> Array:
    """With its label written into the lowest bits of each positive score, the search is a plain maximum."""
    rows, columns, depth = scores.shape
    masks, tags = np.zeros(depth, np.int32), np.zeros(depth, np.int32)
    for k in range(start, stop):
        masks[k], tags[k] = ~MAX_LABELS, MAX_LABELS - (k - start)
    keys = np.zeros(rows * columns, np.int32)
    for k in range(start - start % SIMD_WIDTH, min(stop, depth - SIMD_WIDTH + 1), SIMD_WIDTH):
        mask, tag = load(masks, k, SIMD_WIDTH), load(tags, k, SIMD_WIDTH)
        for place in range(len(keys)):
            keys[place] = max(keys[place], largest(bits(load(scores, place * depth + k, SIMD_WIDTH)) & mask | tag))
    return (MAX_LABELS - (keys & MAX_LABELS)).astype(np.uint8).reshape(rows, columns)


@kernel
def _upsample(
    scores: Array,
    start: int,
    best: Array,
    colours: Array,
    image: Array,
    box: Box,
    x: float,
    y: float,
    dx: float,
    dy: float,
    affinity: Array,
) -> Array:
    (rows, columns), (x0, y0, x1, y1) = best.shape, box
    lefts, rights, acrosses = neighbours(x, dx, x1 - x0, columns)
    tops, bottoms, downs = neighbours(y, dy, y1 - y0, rows)
    labels, agreed = np.empty((y1 - y0, x1 - x0), np.uint8), np.empty(columns, np.uint8)
    for row in range(y1 - y0):
        i, k, down = tops[row], bottoms[row], downs[row]
        if row == 0 or i != tops[row - 1]:
            for j in range(columns - 1):
                same = (best[i, j] == best[i, j + 1]) & (best[i, j] == best[k, j]) & (best[i, j] == best[k, j + 1])
                agreed[j] = best[i, j] if same else _DISPUTED
            agreed[-1] = _DISPUTED
        for column in range(x1 - x0):
            j = lefts[column]
            labels[row, column] = agreed[j]
            if agreed[j] != _DISPUTED:
                continue
            m, across, u, v = rights[column], acrosses[column], np.uint64(x0 + column), np.uint64(y0 + row)
            pixel = np.int32(image[v, u, 0]), np.int32(image[v, u, 1]), np.int32(image[v, u, 2])
            up, left = np.float32(1) - down, np.float32(1) - across
            a, b = (
                up * left * affinity[_difference(pixel, colours, i, j)],
                up * across * affinity[_difference(pixel, colours, i, m)],
            )
            c, d = (
                down * left * affinity[_difference(pixel, colours, k, j)],
                down * across * affinity[_difference(pixel, colours, k, m)],
            )
            top, winner = np.float32(-np.inf), best[i, j]
            for label in (best[i, j], best[i, m], best[k, j], best[k, m]):
                plane = np.uint64(start + label)
                score = (
                    a * scores[i, j, plane]
                    + b * scores[i, m, plane]
                    + c * scores[k, j, plane]
                    + d * scores[k, m, plane]
                )
                top, winner = (score, label) if score > top else (top, winner)
            labels[row, column] = winner
    return labels


@inlined
def _difference(pixel: tuple[np.int32, np.int32, np.int32], colours: Array, row: int, column: int) -> np.uint64:
    blue, green, red = (
        np.int32(colours[row, column, 0]),
        np.int32(colours[row, column, 1]),
        np.int32(colours[row, column, 2]),
    )
    return np.uint64(abs(pixel[0] - blue) + abs(pixel[1] - green) + abs(pixel[2] - red))
