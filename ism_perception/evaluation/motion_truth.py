"""Ground truth of moving pixels, as the CDnet benchmark draws it: `motion/NAME.png` beside `images/NAME.*`."""

from pathlib import Path

import numpy as np

from ism_perception.annotation import AnnotatedImage, AnnotatedObject
from ism_perception.arrays import bounding_box, region
from ism_perception.data.images import read_image
from ism_perception.errors import InputError
from ism_perception.frame import Frame

FOLDER = "motion"
MOVING, STILL, LEFT_OUT = 255, (0, 50), (85, 170)
"""50 is shadow, 85 is outside the region of interest, and 170 is unknown."""


def with_motion_truth(frame: Frame, dataset: Path) -> AnnotatedImage:
    """The frame with all its moving pixels as one object, because the format does not tell objects apart."""
    path = dataset / FOLDER / f"{frame.name}.png"
    values = read_image(path)[..., 0]
    if values.shape != frame.image.shape[:2]:
        raise InputError(f"{path}: expected its photo's size, {frame.image.shape[1::-1]}, got {values.shape[::-1]}")
    if (strange := np.setdiff1d(values, (MOVING, *STILL, *LEFT_OUT))).size:
        raise InputError(
            f"{path}: expected {MOVING} for moving, {STILL} for still and {LEFT_OUT} for unknown, got {strange[0]}"
        )
    moving = values == MOVING
    box = bounding_box(moving)
    objects = (AnnotatedObject(box=box, mask=moving[region(box)]),) if moving.any() else ()
    return AnnotatedImage(frame=frame, objects=objects, ignore=np.isin(values, LEFT_OUT))
