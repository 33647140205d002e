"""The octave pyramid that a frame is searched in. Within an octave, words vote across scale."""

from collections.abc import Callable
from dataclasses import dataclass

import cv2
import numpy as np

from ism_perception.core.arrays import Array
from ism_perception.features.extractors import ALIGNMENT, STRIDE

OCTAVE = (40.0, 80.0)
"""Each level answers for the objects whose size in it, the root of the box's area, lies in this range."""

_TILE = 768  # Larger images are described in tiles, so that memory stays flat and the work stays in cache.
_HALO = 32


@dataclass(frozen=True, eq=False)
class Level:
    """A resized copy of the frame."""

    image: Array
    scale: Array
    """(4,) its pixels for each pixel of the frame, as a factor for boxes."""


def pyramid(image: Array, first_scale: float) -> list[Level]:
    """Levels from `first_scale` down, halving until an object that fills the image lies within the octave."""
    (height, width), scale = image.shape[:2], first_scale
    levels: list[Level] = []
    while True:
        if scale != 1 or levels:
            image = resized(image, max(1, round(width * scale)), max(1, round(height * scale)))
        levels.append(Level(image, np.array((image.shape[1] / width, image.shape[0] / height) * 2, np.float32)))
        if image.shape[0] * image.shape[1] <= OCTAVE[1] ** 2:
            return levels
        scale /= 2


def resized(image: Array, width: int, height: int) -> Array:
    """Bilinear resizing without aliasing: exact halvings come first, as they are far quicker than an area filter."""
    size = width, height
    while image.shape[1] > 2 * size[0] + 1 or image.shape[0] > 2 * size[1] + 1:
        half = max(width, (image.shape[1] + 1) // 2), max(height, (image.shape[0] + 1) // 2)
        image = cv2.resize(image, half, interpolation=cv2.INTER_LINEAR)
    return cv2.resize(image, size, interpolation=cv2.INTER_LINEAR)


def in_tiles(describe: Callable[[Array], list[Array]], image: Array) -> list[Array]:
    """What `describe` gives at `STRIDE`, for an image of any size."""
    height, width = image.shape[:2]
    if height * width <= _TILE**2:
        return describe(image)
    rows = [[_tile(describe, image, across, down) for across in _spans(width)] for down in _spans(height)]
    return [np.vstack([np.hstack([tile[k] for tile in row]) for row in rows]) for k in range(len(rows[0][0]))]


def _spans(length: int) -> list[tuple[int, int]]:
    step = ALIGNMENT * int(np.ceil(length / np.ceil(length / _TILE) / ALIGNMENT))
    return [(start, start + step) for start in range(0, length, step)]


def _tile(
    describe: Callable[[Array], list[Array]], image: Array, across: tuple[int, int], down: tuple[int, int]
) -> list[Array]:
    x, y = max(across[0] - _HALO, 0), max(down[0] - _HALO, 0)
    inner = tuple(
        slice((start - at) // STRIDE, (stop - at) // STRIDE) for (start, stop), at in ((down, y), (across, x))
    )
    return [cells[inner] for cells in describe(image[y : down[1] + _HALO, x : across[1] + _HALO])]
