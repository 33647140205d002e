"""Feeds the backbone's first layer, a 3x3 convolution at stride 2.

ONNX Runtime is slow at convolving so few channels. Given each window's bytes in a row, the layer is a 1x1 convolution
with the same result, in a third of the time.
"""

from collections.abc import Sequence

import numpy as np

from ism_perception.core.arrays import Array
from ism_perception.jit.kernels import kernel, plain
from ism_perception.jit.simd import load, store
from ism_perception.nn.mobilenet import GREY

WINDOW = 28
"""Three rows of three BGR pixels, and a byte of no meaning: ONNX Runtime's quick path wants channels in fours."""

_SHIFT = 2  # Strided convolutions centre a cell on its first pixel. This moves a fine cell's centre to its middle.
_COPY = 16  # Bytes are copied this many at a time, and the next copy overwrites the surplus.


def stem_weights(weights: Array) -> Array:
    """The layer's (outputs, 4, 3, 3) weights, whose fourth plane is empty, as (outputs, WINDOW, 1, 1)."""
    rows = weights[:, :3].transpose(0, 2, 3, 1).reshape(len(weights), WINDOW - 1)
    return np.pad(rows, ((0, 0), (0, 1)))[..., None, None]


def stem_windows(images: Sequence[Array], height: int, width: int) -> Array:
    """(N, height / 2, width / 2, WINDOW) uint8 for BGR images, whose last row and column repeat up to that size."""
    size = height // 2 * (width // 2) * WINDOW
    windows = np.empty(len(images) * size + _COPY, np.uint8)
    for index, image in enumerate(images):
        _gather(plain(image), height // 2, width // 2, windows, index * size)
    return windows[:-_COPY].reshape(len(images), height // 2, width // 2, WINDOW)


@kernel
def _gather(image: Array, rows: int, columns: int, windows: Array, place: int) -> None:
    height, width, _ = image.shape
    first = min(_SHIFT, width - 1)
    length, pixels = 6 * columns + _COPY, image.reshape(height, 3 * width)
    lines = np.full((3, length), GREY, np.uint8)  # The three latest rows, each after one pixel of padding.
    for row in range(rows):
        for y in range(2 * row, 2 * row + 2):
            source, line = pixels[min(y + _SHIFT, height - 1), 3 * first :], lines[y % 3, 3:]
            for k in range(len(source)):
                line[k] = source[k]
            for k in range(len(source), 6 * columns):
                line[k] = line[k - 3]
        above, middle, below = (2 * row + 2) % 3 * length, 2 * row % 3 * length, (2 * row + 1) % 3 * length
        for start in range(0, 6 * columns, 6):
            store(windows, place, load(lines, above + start, _COPY))
            store(windows, place + 9, load(lines, middle + start, _COPY))
            store(windows, place + 18, load(lines, below + start, _COPY))
            place += WINDOW
