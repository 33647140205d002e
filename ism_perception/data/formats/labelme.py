"""LabelMe: one JSON file of shapes for each photo."""

import base64
import logging
import math
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from ism_perception.core.arrays import Array
from ism_perception.data.folders import by_name, find_file, list_files, name_of
from ism_perception.data.images import Photo, list_images, open_picture
from ism_perception.data.layers import Sample
from ism_perception.data.shapes import Drawing, Shape, deferred, fill_box, fill_polygons, to_samples
from ism_perception.data.text import expecting, label_text, listing, read_json
from ism_perception.errors import InputError

logger = logging.getLogger(__name__)

_CIRCLE = np.array([(math.cos(angle), math.sin(angle)) for angle in np.linspace(0, math.tau, 90, endpoint=False)])


def find(folder: Path, class_name: str | None, split: str) -> list[Sample] | None:
    """The JSON files in `folder`, or one folder below it, that have shapes."""
    photos = by_name(list_images(folder, depth=1))
    drawings, broken = [], []
    for path in list_files(folder, {".json"}, depth=1):
        try:
            content = read_json(path)
            if isinstance(content, dict) and "shapes" in content:
                drawings.append(_drawing(path, content, photos))
        except InputError as error:
            if name_of(path) in photos:
                broken.append(deferred(error))
    if not drawings and not broken:
        return None
    drawn = {name_of(drawing.source) for drawing in drawings}
    if not broken and (unmarked := [name for name in photos if name not in drawn]):
        logger.warning("%s: photos without annotations are left out: %s", folder, listing(unmarked))
    return to_samples(drawings, class_name, folder) + broken


def _drawing(path: Path, content: dict[str, Any], photos: dict[str, list[Path]]) -> Drawing:
    with expecting(path, "LabelMe shapes, each with a label and points"):
        shapes = [shape for record in content["shapes"] if (shape := _shape(record))]
        height, width = content.get("imageHeight"), content.get("imageWidth")
        canvas = (int(height), int(width)) if height and width else None
    return Drawing(path, partial(_photo, path, str(content.get("imagePath") or ""), photos), shapes, canvas)


def _shape(record: dict[str, Any]) -> Shape | None:
    """Lines and points have no area, and give None."""
    kind = record.get("shape_type") or "polygon"
    points = np.array(record["points"], np.float64).reshape(-1, 2)
    group = None if record.get("group_id") is None else str(record["group_id"])
    shape = partial(Shape, label_text(record["label"]), group=group)
    if kind in ("polygon", "rotation", "oriented_rectangle"):
        return shape(partial(fill_polygons, [points]))
    if kind == "rectangle":
        return shape(partial(fill_box, [*points.min(axis=0), *points.max(axis=0)]), is_box=True)
    if kind == "circle":
        return shape(partial(fill_polygons, [points[0] + _CIRCLE * math.dist(*points)]))
    if kind == "mask":
        return shape(partial(_paste, base64.b64decode(record["mask"]), points[0]))
    return None


def _paste(png: bytes, corner: Array, canvas: tuple[int, int]) -> Array:
    with open_picture(png, "the mask of a shape") as picture:
        patch = np.asarray(picture.convert("L"))
    shift = np.array([[1, 0, int(corner[0])], [0, 1, int(corner[1])]], np.float64)
    return cv2.warpAffine(patch, shift, canvas[::-1], flags=cv2.INTER_NEAREST)


def _photo(path: Path, reference: str, photos: dict[str, list[Path]]) -> Photo:
    """The file of the JSON file's name, or the one that it names, or the copy that it holds."""
    renamed = name_of(path) in photos and name_of(path) != name_of(Path(reference.replace("\\", "/")))
    if found := find_file(photos, path.name if renamed else reference, path):
        return Photo(found)
    with expecting(path, "a photo in imageData"):
        if embedded := read_json(path).get("imageData"):
            return Photo(path, base64.b64decode(embedded))
    raise InputError(f"{path}: its photo {reference!r} is not in the data set's folder; put it beside this file")
