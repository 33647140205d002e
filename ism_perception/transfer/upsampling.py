"""From a close-up's label scores to the frame's own pixels, with boundaries that follow its edges."""

import numpy as np

from ism_perception.arrays import Array, Box, region
from ism_perception.closeup import Window
from ism_perception.kernels import kernel

_AFFINITY = (0.15 + np.exp(-np.arange(766) / 40)).astype(np.float32)  # by the summed difference of two colours


def upsample_labels(scores: Array, planes: slice, colours: Array, window: Window, image: Array, box: Box) -> Array:
    """Box-sized uint8: the best of the `planes` of a window's (h, w, planes) scores, at each pixel of `box`.

    A pixel weighs its four nearest samples by distance, and by how like its own their (h, w, 3) `colours` are.
    Scores are interpolated; labels never are.
    """
    pixels = np.ascontiguousarray(image[region(box)])
    return _upsample(scores, planes.start, planes.stop, colours, pixels, *_placement(scores, window, box), _AFFINITY)


@kernel
def _axis(start: float, step: float, count: int, samples: int) -> tuple[Array, Array]:
    lower, fractions = np.empty(count, np.uint32), np.empty(count, np.float32)
    for n in range(count):
        place = min(max(start + n * step, 0.0), samples - 1.0)
        lower[n] = min(int(place), samples - 2)
        fractions[n] = place - lower[n]
    return lower, fractions


def upsample_values(values: Array, window: Window, box: Box) -> Array:
    """Box-sized bilinear readings of a window's float32 (h, w, D) values."""
    return _interpolate(values, box[3] - box[1], box[2] - box[0], *_placement(values, window, box))


def enlarged(values: Array, rows: int, columns: int) -> Array:
    """Float32 (h, w, D) values, resized bilinearly."""
    dx, dy = values.shape[1] / columns, values.shape[0] / rows
    return _interpolate(values, rows, columns, dx / 2 - 0.5, dy / 2 - 0.5, dx, dy)


def _placement(samples: Array, window: Window, box: Box) -> tuple[float, float, float, float]:
    """Where the first pixel of `box` lies among `samples`, and the step from one pixel to the next."""
    dx, dy = samples.shape[1] / (window.x1 - window.x0), samples.shape[0] / (window.y1 - window.y0)
    return (box[0] + 0.5 - window.x0) * dx - 0.5, (box[1] + 0.5 - window.y0) * dy - 0.5, dx, dy


@kernel
def _interpolate(values: Array, height: int, width: int, x: float, y: float, dx: float, dy: float) -> Array:
    (lefts, acrosses), (tops, downs) = _axis(x, dx, width, values.shape[1]), _axis(y, dy, height, values.shape[0])
    lines = np.empty((values.shape[0], width, values.shape[2]), np.float32)
    for row in range(values.shape[0]):
        for k in range(values.shape[2]):
            for column in range(width):
                left, right = values[row, lefts[column], k], values[row, lefts[column] + 1, k]
                lines[row, column, k] = left + acrosses[column] * (right - left)
    flat, result = lines.reshape(len(lines), -1), np.empty((height, width * values.shape[2]), np.float32)
    for row in range(height):
        upper, lower, down = flat[tops[row]], flat[tops[row] + 1], downs[row]
        for k in range(len(upper)):
            result[row, k] = upper[k] + down * (lower[k] - upper[k])
    return result.reshape(height, width, values.shape[2])


@kernel
def _upsample(
    scores: Array,
    start: int,
    stop: int,
    colours: Array,
    pixels: Array,
    x: float,
    y: float,
    dx: float,
    dy: float,
    affinity: Array,
) -> Array:
    rows, columns = scores.shape[:2]
    best = np.empty((rows, columns), np.uint8)
    for row in range(rows):
        for column in range(columns):
            label, top = 0, scores[row, column, start]
            for k in range(start + 1, stop):
                score = scores[row, column, np.uint64(k)]
                label, top = (k - start if score > top else label), max(score, top)
            best[row, column] = label
    (lefts, acrosses), (tops, downs) = _axis(x, dx, pixels.shape[1], columns), _axis(y, dy, pixels.shape[0], rows)
    labels, weights = np.empty(pixels.shape[:2], np.uint8), np.empty(4, np.float32)
    for row in range(pixels.shape[0]):
        i = tops[row]
        upper, lower = best[i], best[i + 1]
        for column in range(pixels.shape[1]):
            j = lefts[column]
            labels[row, column] = upper[j]
            if upper[j] == upper[j + 1] == lower[j] == lower[j + 1]:
                continue
            for corner in range(4):
                down, across, difference = corner >> 1, corner & 1, 0
                for k in range(3):
                    difference += int(
                        abs(np.int64(pixels[row, column, k]) - np.int64(colours[i + down, j + across, k]))
                    )
                weights[corner] = abs(1 - down - downs[row]) * abs(1 - across - acrosses[column]) * affinity[difference]
            top = np.float32(-np.inf)
            for label in (upper[j], upper[j + 1], lower[j], lower[j + 1]):
                score = np.float32(0)
                for corner in range(4):
                    score += weights[corner] * scores[i + (corner >> 1), j + (corner & 1), start + label]
                if score > top:
                    top, labels[row, column] = score, label
    return labels
