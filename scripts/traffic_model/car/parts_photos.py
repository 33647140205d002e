"""`cars_parts_coco`: its 18 classes as sets of our six parts, with an estimated mask and the photos' squash undone."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from ism_perception.annotation import PARTS, AnnotatedImage, AnnotatedObject, LabelSets
from ism_perception.core.arrays import Array, bounding_box, region
from ism_perception.data.datasets import open_dataset
from ism_perception.data.layers import label_sets
from scripts.traffic_model.car.labels import read_labels, with_plate

MEANINGS = {
    "bumper": "bumper|plate",
    "glass": "window",
    "door": "body|window",
    "light": "light",
    "hood": "body",
    "mirror": "body",
    "tailgate": "body|plate",
    "trunk": "body|plate",
    "wheel": "wheel",
}
"""What a class may be, by the last word of its name."""
WORDS = ("", *MEANINGS)
SETS = label_sets(["", *MEANINGS.values()])
BUMPER, DOOR, HOOD, MIRROR, WHEEL = map(WORDS.index, ("bumper", "door", "hood", "mirror", "wheel"))
ASPECT_BY_DOOR_SHARE = (0.0, 0.1, 0.2, 0.3, 0.4, 0.48), (1.2, 1.3, 1.5, 1.8, 2.25, 2.8)
"""How many times wider than tall a car is, by the share of its width that its doors take up."""


def parts_photos(data: Path) -> Iterator[AnnotatedImage]:
    """One car a photo. What no class covers is unknown, and a band around the car is ignored."""
    labels = read_labels("parts_photos")
    for annotated in open_dataset(data / "cars_parts_coco/train"):
        if not annotated.objects:
            continue
        image, (source,) = annotated.frame.image, annotated.objects
        parts = source.channels[PARTS]
        assert isinstance(parts, LabelSets)
        table = np.zeros(256, np.uint8)
        for value, (name,) in enumerate(parts.sets):
            word = name.split("_")[-1]
            table[value] = WORDS.index(word) if word in WORDS else 0
        words = np.zeros(image.shape[:2], np.uint8)
        words[region(source.box)] = table[parts.values]

        mask = _whole_car(image, words)
        stretch = float(np.clip(_squash(words, mask), 3 / 4, 16 / 9))
        size = round(image.shape[1] * stretch), image.shape[0]
        words, mask = (
            cv2.resize(layer.view(np.uint8), size, interpolation=cv2.INTER_NEAREST_EXACT) for layer in (words, mask)
        )
        record = labels.get(annotated.frame.name, {})
        if record.get("plate"):
            record = {"plate": np.multiply(record["plate"], (stretch, 1, stretch, 1)).tolist()}

        box = bounding_box(mask)
        channels = {PARTS: LabelSets(_below_the_glass(words)[region(box)], SETS)}
        car = AnnotatedObject(box=box, mask=mask[region(box)] > 0, channels=dict(channels), id=1, rough=True)
        yield AnnotatedImage(
            frame=replace(annotated.frame, image=cv2.resize(image, size, interpolation=cv2.INTER_CUBIC)),
            objects=(with_plate(car, record),),
            ignore=_distance_from(mask) < 0.06 * (box[3] - box[1]),
            exhaustive=False,
        )


def _squash(words: Array, mask: Array) -> float:
    """How many times wider the photo was before it was made square: from the side by a wheel, else by the car."""
    x0, y0, x1, y1 = bounding_box(mask & (words != MIRROR))
    doors, bumpers = ((words == word).any(axis=0).sum() / (x1 - x0) for word in (DOOR, BUMPER))
    wheels = cv2.connectedComponentsWithStats(np.uint8(words == WHEEL))[2][1:]
    if len(wheels) and doors > 0.15 and bumpers < 0.3:
        _, _, width, height, _ = wheels[wheels[:, cv2.CC_STAT_AREA].argmax()]
        return height / width
    return float(np.interp(doors, *ASPECT_BY_DOOR_SHARE)) * (y1 - y0) / (x1 - x0)


def _below_the_glass(words: Array) -> Array:
    """The lower half of each column of a door is certainly body, like the hood."""
    doors = words == DOOR
    return np.where(doors & (doors.cumsum(axis=0) > 0.55 * doors.sum(axis=0)), np.uint8(HOOD), words)


def _whole_car(image: Array, words: Array) -> Array:
    """The parts, what they enclose, and what GrabCut adds near their hull: the roof, the wings and the sills."""
    x0, y0, x1, y1 = bounding_box(words)
    scale = 130 / np.sqrt((x1 - x0) * (y1 - y0))
    small = cv2.resize(image, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    known = cv2.resize(words, small.shape[1::-1], interpolation=cv2.INTER_NEAREST_EXACT)
    height = (y1 - y0) * scale
    hull = np.zeros_like(known)
    cv2.fillConvexPoly(hull, cv2.convexHull(cv2.findNonZero(np.uint8((known > 0) & (known != MIRROR)))), (1,))
    depth_inside = _distance_from(1 - hull)
    # No class covers the roof or the wings, so a car may reach beyond the hull above its wheels, but never below.
    upper = np.arange(len(known))[:, None] < y0 * scale + 0.7 * height
    state = np.full(known.shape, cv2.GC_BGD, np.uint8)
    state[upper & (_distance_from(hull) < 0.1 * height)] = cv2.GC_PR_BGD
    state[hull > 0] = cv2.GC_PR_BGD
    state[upper & (_distance_from(hull) < 0.025 * height)] = cv2.GC_PR_FGD
    state[(known > 0) | (depth_inside > 0.16 * height)] = cv2.GC_FGD
    state[(state == cv2.GC_PR_BGD) & (depth_inside > 0.08 * height)] = cv2.GC_PR_FGD
    cv2.setRNGSeed(0)
    cv2.grabCut(small, state, (0, 0, 0, 0), np.zeros((1, 65)), np.zeros((1, 65)), 1, cv2.GC_INIT_WITH_MASK)
    figure = np.isin(state, (cv2.GC_FGD, cv2.GC_PR_FGD)).astype(np.float32)
    mask = (cv2.resize(cv2.GaussianBlur(figure, (0, 0), 1.5), words.shape[::-1]) > 0.5) | (words > 0)
    outlines = cv2.findContours(mask.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
    return (cv2.fillPoly(np.zeros_like(words), [max(outlines, key=cv2.contourArea)], (1,)) > 0) | (words > 0)


def _distance_from(mask: Array) -> Array:
    return cv2.distanceTransform(np.uint8(mask == 0), cv2.DIST_L2, 3)
