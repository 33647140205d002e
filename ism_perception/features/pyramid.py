"""The octave pyramid that a frame is searched in. Within an octave, words vote across scale."""

from collections.abc import Callable
from dataclasses import dataclass

import cv2
import numpy as np

from ism_perception.core.arrays import Array
from ism_perception.features.extractors import STRIDE

OCTAVE = (40.0, 80.0)
"""Each level answers for the objects whose size in it, the root of the box's area, lies in this range."""


@dataclass(frozen=True, eq=False)
class Level:
    """A resized copy of the frame."""

    image: Array
    scale: Array
    """(4,) its pixels for each pixel of the frame, as a factor for boxes."""


def pyramid(image: Array, first_scale: float) -> list[Level]:
    """Levels from `first_scale` down, halving until an object that fills the image lies within the octave."""
    levels = [level_of(image, image.shape, first_scale)]
    while levels[-1].image[..., 0].size > OCTAVE[1] ** 2:
        levels.append(level_of(levels[-1].image, image.shape, first_scale / 2 ** len(levels)))
    return levels


def level_of(source: Array, shape: tuple[int, ...], scale: float, multiple: int = 1) -> Level:
    """The level at `scale` of a frame of that `shape`, from the frame or a finer level.

    A side becomes a multiple of `multiple` where that stretches it by a tenth at most, which saves padding.
    """
    width, height = (
        multiple * round(side / multiple) if side >= 5 * multiple else max(1, round(side))
        for side in (shape[1] * scale, shape[0] * scale)
    )
    image = source if source.shape[:2] == (height, width) else resized(source, width, height)
    return Level(image, np.array((width / shape[1], height / shape[0]) * 2, np.float32))


def resized(image: Array, width: int, height: int) -> Array:
    """Bilinear resizing without aliasing: exact halvings come first, as they are far quicker than an area filter."""
    size = width, height
    while image.shape[1] > 2 * size[0] + 1 or image.shape[0] > 2 * size[1] + 1:
        half = max(width, (image.shape[1] + 1) // 2), max(height, (image.shape[0] + 1) // 2)
        image = cv2.resize(image, half, interpolation=cv2.INTER_LINEAR)
    return cv2.resize(image, size, interpolation=cv2.INTER_LINEAR)


def in_tiles(describe: Callable[[Array], list[Array]], image: Array, tile: int = 768, halo: int = 32) -> list[Array]:
    """What `describe` gives at `STRIDE`, for an image of any size.

    A large one is described in tiles that overlap by `halo`, so that memory stays flat and the work stays in cache.
    """
    height, width = image.shape[:2]
    if height * width <= tile**2:
        return describe(image)
    rows = [
        [_tile(describe, image, across, down, halo) for across in _spans(width, tile, halo)]
        for down in _spans(height, tile, halo)
    ]
    return [np.vstack([np.hstack([maps[k] for maps in row]) for row in rows]) for k in range(len(rows[0][0]))]


def _spans(length: int, tile: int, halo: int) -> list[tuple[int, int]]:
    step = halo // 2 * int(np.ceil(length / np.ceil(length / tile) / (halo // 2)))
    return [(start, start + step) for start in range(0, length, step)]


def _tile(
    describe: Callable[[Array], list[Array]], image: Array, across: tuple[int, int], down: tuple[int, int], halo: int
) -> list[Array]:
    x, y = max(across[0] - halo, 0), max(down[0] - halo, 0)
    inner = tuple(
        slice((start - at) // STRIDE, (stop - at) // STRIDE) for (start, stop), at in ((down, y), (across, x))
    )
    return [cells[inner] for cells in describe(image[y : down[1] + halo, x : across[1] + halo])]
