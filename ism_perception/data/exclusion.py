"""A picture that marks the regions of a fixed camera's view in which no object is wanted."""

from functools import lru_cache
from pathlib import Path

import cv2

from ism_perception.core.arrays import Array
from ism_perception.data.images import read_image
from ism_perception.errors import InputError


@lru_cache(16)
def excluded_regions(path: str | Path, size: tuple[int, int] | None = None) -> Array:
    """(H, W) booleans: the white of a black-and-white picture, scaled to frames of (width, height) `size`.

    >>> import numpy as np
    >>> cv2.imwrite("sky.png", np.repeat(np.uint8([[255], [0], [0]]), 4, axis=1))
    True
    >>> excluded_regions("sky.png", (8, 6)).sum(1).tolist()
    [8, 8, 0, 0, 0, 0]
    """
    grey = cv2.cvtColor(read_image(Path(path).expanduser()), cv2.COLOR_BGR2GRAY)
    if ((grey > 50) & (grey < 205)).mean() > 0.1 or not 0 < (grey > 127).mean() < 1:
        raise InputError(f"{path}: expected a black picture with the regions to leave out in white")
    width, height = size or grey.shape[::-1]
    if abs(grey.shape[1] * height / (grey.shape[0] * width) - 1) > 0.02:
        raise InputError(
            f"{path}: expected the frames' proportions, {width}x{height}, got {grey.shape[1]}x{grey.shape[0]}; "
            "paint it over a whole frame"
        )
    return cv2.resize(grey, (width, height)) > 127
