"""Which detection is which annotated object."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np

from ism_perception.annotation import AnnotatedImage, AnnotatedObject
from ism_perception.core.arrays import Array, box_ious, region
from ism_perception.core.scene import Detection, Scene

MIN_OVERLAP = 0.5
"""The intersection over union of two boxes from which they are the same object."""
MIN_IGNORED_SHARE = 0.4
"""A detection with this much of its box on ignored pixels is neither right nor wrong."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Matching:
    """One photo's verdict. Detections are in order of falling score."""

    objects: tuple[AnnotatedObject, ...]
    """Those that are tall enough to count."""
    hits: tuple[tuple[Detection, AnnotatedObject], ...]
    false_alarms: tuple[Detection, ...]
    ignored: Array
    """(H, W) booleans: what the annotation ignores, and the objects that are too short to count."""


def match(
    truth: AnnotatedImage, scene: Scene, min_height: float | Mapping[str, float], *, same_class: bool = False
) -> Matching:
    """Give each detection, best first, the free object whose box it overlaps most, as Pascal VOC does.

    `min_height` is in pixels, for all classes or by class. With `same_class`, it takes only one of its own class.
    """

    def tall(item: AnnotatedObject | Detection) -> bool:
        least = min_height[item.class_name or ""] if isinstance(min_height, Mapping) else min_height
        return item.box[3] - item.box[1] >= least

    objects = tuple(filter(tall, truth.objects))
    ignored = covered([item for item in truth.objects if item not in objects], scene.instances.shape)
    if truth.ignore is not None:
        ignored |= truth.ignore
    detections = sorted(scene.detections, key=lambda detection: -detection.score)
    overlaps = box_ious(*(np.reshape([item.box for item in items], (-1, 4)) for items in (detections, objects)))
    hits, false_alarms = [], []
    for detection, row in zip(detections, overlaps, strict=True):
        if same_class:
            row *= [item.class_name == detection.class_name for item in objects]
        if row.max(initial=0) >= MIN_OVERLAP:
            hits.append((detection, objects[row.argmax()]))
            overlaps[:, row.argmax()] = 0
        elif tall(detection):
            beneath = ignored[region(detection.box)]
            if not beneath.size or beneath.mean() < MIN_IGNORED_SHARE:
                false_alarms.append(detection)
    return Matching(objects=objects, hits=tuple(hits), false_alarms=tuple(false_alarms), ignored=ignored)


def covered(objects: Iterable[AnnotatedObject], shape: tuple[int, ...]) -> Array:
    """(H, W) booleans: the objects' masks, or the boxes of those that have none."""
    pixels = np.zeros(shape, bool)
    for item in objects:
        pixels[region(item.box)] |= True if item.mask is None else item.mask
    return pixels
