"""A frame's marks as the files of a native data set."""

import json
from collections.abc import Sequence

import cv2
import numpy as np

from ism_perception.annotate.sam import HUB_ID, without_specks
from ism_perception.annotate.teaching.marks import Mark, Marks
from ism_perception.core.arrays import Array, region
from ism_perception.data.label_images import UNKNOWN

FILES = "objects/{}.json", "parts/{}.png", "instances/{}.png"
"""In the order to write them: the last makes a photo count as annotated."""

_MARGIN = 0.1


def annotation_files(
    marks: Marks, shape: tuple[int, int], *, complete: bool, part_names: Sequence[str]
) -> dict[str, bytes]:
    """The content of those of `FILES` that a frame of (H, W) `shape` needs; none if it teaches nothing.

    A frame that is not `complete` may show unmarked objects. If a proposal on it was rejected, all but the boxes of
    the rejected and the marked is ignored, which leaves the rejected as certain background.
    """
    objects, rejected = marks.of("object"), marks.of("rejected")
    if not (objects or rejected or complete):
        return {}
    instances, parts = np.full(shape, UNKNOWN if rejected and not complete else 0, np.uint8), np.zeros(shape, np.uint8)
    for mark in objects + rejected:
        instances[_surroundings(mark)] = 0
    for mark in marks.of("ignore"):
        instances[region(mark.box)][mark.mask] = UNKNOWN
    records = []
    for number, mark in enumerate(sorted(objects, key=lambda mark: mark.area), 1):  # A smaller one lies in front.
        view = instances[region(mark.box)]
        free = mark.mask & np.isin(view, (0, UNKNOWN))
        visible = mark.mask if np.array_equal(free, mark.mask) else without_specks(free)
        view[visible] = number
        for part in sorted(marks.of("part"), key=lambda part: -part.area):
            if part.parent == mark.id:
                inside = part.mask & (instances[region(part.box)] == number)
                parts[region(part.box)][inside] = 1 + part_names.index(part.name)
        labeller = HUB_ID if mark.score is None else "the taught model"
        if visible.any():
            records.append({"id": number, "class": mark.name, "model_labelled": True, "labeller": labeller})
    details = {
        "exhaustive": complete or bool(rejected),
        "objects": records,
        "rejected": [{"class": mark.name, "box": mark.box} for mark in rejected],
    }
    contents = json.dumps(details).encode(), _png(parts) if parts.any() else b"", _png(instances)
    return {file: content for file, content in zip(FILES, contents, strict=True) if content}


def _surroundings(mark: Mark) -> tuple[slice, slice]:
    x0, y0, x1, y1 = mark.box
    x, y = round(_MARGIN * (x1 - x0)), round(_MARGIN * (y1 - y0))
    return region((max(x0 - x, 0), max(y0 - y, 0), x1 + x, y1 + y))


def _png(pixels: Array) -> bytes:
    return cv2.imencode(".png", pixels)[1].tobytes()
