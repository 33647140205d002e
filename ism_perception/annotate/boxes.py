"""Masks for a data set that has only boxes. SAM makes each one once, and the user's cache keeps it."""

import hashlib
import logging
import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

import cv2
import numpy as np

from ism_perception.annotate.sam import HUB_ID, Prompt, Sam, without_specks
from ism_perception.annotation import AnnotatedImage, AnnotatedObject, LabelSets
from ism_perception.core.arrays import Array, Box, bounding_box, box_areas, region
from ism_perception.core.files import atomic_file
from ism_perception.data.datasets import Lazy

logger = logging.getLogger(__name__)

MAX_PHOTOS = 200
"""Of a larger set only so many photos, evenly spread, get masks. The other boxes still teach detection."""
MIN_MASKS = 30
"""A class with fewer masks so far gets them in any photo."""

_MIN_FILL = 0.5  # A mask whose own box covers less of the given one is of something else.
_MIN_CROP = 512


def with_masks(dataset: Sequence[AnnotatedImage]) -> Sequence[AnnotatedImage]:
    """The data set, with a model-labelled mask for each object that has only a box. It needs the extra `teach`.

    A photo's masks are made when it is first read, in a few seconds. Where none fits, the object stays a box.

    >>> from ism_perception.render.traffic import stills
    >>> with_masks(stills(1))[0].objects[0].model_labelled  # It has a mask already.
    False
    """
    stride, masks = -(-len(dataset) // MAX_PHOTOS), Counter[str | None]()
    chosen: dict[int, bool] = {}

    def read(index: int) -> AnnotatedImage:
        photo = dataset[index]
        boxes = [item for item in photo.objects if item.mask is None]
        if index not in chosen:
            chosen[index] = index % stride == 0 or any(masks[item.class_name] < MIN_MASKS for item in boxes)
            masks.update(item.class_name for item in photo.objects if chosen[index] or item.mask is not None)
        if not (boxes and chosen[index]):
            return photo
        made = dict(zip(boxes, _cached_masks(photo.frame.image, [item.box for item in boxes]), strict=True))
        return replace(
            photo, objects=tuple(_masked(item, made[item]) if item in made else item for item in photo.objects)
        )

    return Lazy(range(len(dataset)), read)


def cache_folder() -> Path:
    """Where the masks are kept: a folder for each picture, and in it a PNG for each box."""
    root = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return root / "ism_perception" / "masks" / HUB_ID.rpartition("/")[2]


def _cached_masks(image: Array, boxes: list[Box]) -> list[Array]:
    """Booleans the size of each box."""
    digest = hashlib.sha256(str(image.shape).encode() + image.tobytes()).hexdigest()[:32]
    paths = {box: cache_folder() / digest / "{}_{}_{}_{}.png".format(*box) for box in boxes}
    masks = {box: cv2.imdecode(np.fromfile(path, np.uint8), 0) for box, path in paths.items() if path.exists()}
    if missing := [box for box in paths if masks.get(box) is None]:
        crop = _crop_around(np.array(missing), image.shape[1::-1])
        embedding = _sam().encode(image[region(crop)])
        for box in missing:
            inner = (box[0] - crop[0], box[1] - crop[1], box[2] - crop[0], box[3] - crop[1])
            (mask,) = _sam().masks(embedding, Prompt(box=inner))
            masks[box] = np.uint8(255) * without_specks(mask[region(inner)].copy())
            with atomic_file(paths[box]) as staged:
                staged.write_bytes(cv2.imencode(".png", masks[box])[1].data)
    return [masks[box] > 0 for box in boxes]


@cache
def _sam() -> Sam:
    logger.warning("SAM 2.1 is making masks from the boxes, in seconds a photo. They are kept in %s", cache_folder())
    return Sam()


def _crop_around(boxes: Array, size: Sequence[int]) -> Box:
    """The boxes and their surroundings. SAM sees 1024 pixels a side, and would lose a small object in a large photo."""
    first, last = boxes[:, :2].min(0), boxes[:, 2:].max(0)
    sides = np.minimum(max(2 * (last - first).max(), _MIN_CROP), size)
    corner = np.clip((first + last - sides) // 2, 0, size - sides)
    x0, y0, x1, y1 = np.r_[corner, corner + sides].tolist()
    return x0, y0, x1, y1


def _masked(item: AnnotatedObject, mask: Array) -> AnnotatedObject:
    inner = bounding_box(mask)
    if box_areas(np.array(inner)) < _MIN_FILL * mask.size:
        return item
    (x, y, *_), cut = item.box, region(inner)
    channels = {
        name: replace(values, values=values.values[cut]) if isinstance(values, LabelSets) else values[cut]
        for name, values in item.channels.items()
    }
    box = x + inner[0], y + inner[1], x + inner[2], y + inner[3]
    return replace(item, box=box, mask=mask[cut], channels=channels, model_labelled=True)
