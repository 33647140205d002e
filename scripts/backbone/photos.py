"""The everyday photos that `gather.py` collects, with the instances that `label.py` model-labelled."""

import zlib
from collections.abc import Callable, Collection, Iterator
from pathlib import Path
from typing import Literal

import cv2
import numpy as np

from ism_perception.annotation import AnnotatedImage, AnnotatedObject
from ism_perception.core.arrays import Array, bounding_box, region
from ism_perception.core.frame import Frame

Split = Literal["train", "validation", "test"]

SURE = 0.8
COCO_NAMES = tuple(
    name.replace("_", " ").strip("-")
    for name in """- person bicycle car motorcycle airplane bus train truck boat traffic_light fire_hydrant - stop_sign
    parking_meter bench bird cat dog horse sheep cow elephant bear zebra giraffe - backpack umbrella - - handbag tie
    suitcase frisbee skis snowboard sports_ball kite baseball_bat baseball_glove skateboard surfboard tennis_racket
    bottle - wine_glass cup fork knife spoon bowl banana apple sandwich orange broccoli carrot hot_dog pizza donut cake
    chair couch potted_plant bed - dining_table - - toilet - tv laptop mouse remote keyboard cell_phone microwave oven
    toaster sink refrigerator - book clock vase scissors teddy_bear hair_drier toothbrush""".split()  # noqa: SIM905
)
"""By COCO's category number; '' for the numbers that it does not use."""


def split_of(name: str) -> Split:
    """A fifth of the photos are for testing, and a twentieth for validation. A photo's two tiles stay together."""
    photo = name[:-2] if name.startswith(("pole", "manaus")) and name.endswith(("_0", "_1")) else name
    draw = zlib.crc32(photo.encode()) % 20
    return "test" if draw < 4 else "validation" if draw == 4 else "train"


def everyday_photos(
    folder: Path,
    labels: Path,
    split: Split,
    classes: Collection[str],
    *,
    doubtful: Collection[str] = COCO_NAMES,
    is_sure: Callable[[AnnotatedObject, float], bool] = lambda obj, score: score > SURE,
) -> Iterator[AnnotatedImage]:
    """The photos of a split, with their sure objects of `classes`. Unsure ones of `doubtful` classes are ignored."""
    with np.load(labels) as stored:
        columns = [stored[key] for key in ("names", "instances", "classes", "scores")]
    for name, instances, numbers, scores in zip(*columns, strict=True):
        if split_of(name) != split:
            continue
        image = cv2.imread(str(folder / f"{name}.jpg"))
        ignore, objects = np.zeros(image.shape[:2], bool), []
        for id in np.flatnonzero(scores).tolist():
            if (class_name := COCO_NAMES[numbers[id]]) not in classes:
                continue
            mask = _full_size(instances == id)[: image.shape[0], : image.shape[1]]
            box = bounding_box(mask)
            obj = AnnotatedObject(box=box, mask=mask[region(box)].copy(), class_name=class_name, id=id)
            if obj.mask.sum() >= 40 and is_sure(obj, scores[id]):
                objects.append(obj)
            elif class_name in doubtful:
                ignore |= mask
        yield AnnotatedImage(frame=Frame(image=image, name=str(name)), objects=tuple(objects), ignore=ignore)


def _full_size(mask: Array) -> Array:
    """A half-resolution mask enlarged smoothly, without the crumbs that would stretch its box."""
    count, pieces, statistics, _ = cv2.connectedComponentsWithStats(mask.view(np.uint8))
    if count > 2:
        areas = statistics[:, cv2.CC_STAT_AREA] * (np.arange(count) > 0)
        mask = (areas >= 0.06 * areas.max())[pieces]
    return cv2.resize(mask * np.uint8(255), None, fx=2, fy=2) > 127
