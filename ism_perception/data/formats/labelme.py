"""LabelMe: one JSON file of shapes for each photo."""

import base64
import math
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from ism_perception.core.arrays import Array
from ism_perception.data.folders import list_files
from ism_perception.data.formats import sidecars
from ism_perception.data.images import Photo, open_picture
from ism_perception.data.layers import Samples
from ism_perception.data.rasterise import Canvas, CroppedMask, box_mask, is_rectangle, polygon_mask, polygon_points
from ism_perception.data.shapes import Shape
from ism_perception.data.text import expecting, file_start, label_text, read_json

NAME = "LabelMe"
_CIRCLE = np.array([(math.cos(angle), math.sin(angle)) for angle in np.linspace(0, math.tau, 90, endpoint=False)])


def is_in(folder: Path) -> bool:
    """Whether a JSON file in the folder itself has shapes."""
    return any(b'"shapes"' in file_start(path) for path in list_files(folder, {".json"}))


def find(folder: Path, class_name: str | None, split: str) -> Samples | None:
    """The JSON files in `folder`, or below it, that have shapes."""
    files = list_files(folder, {".json"}, sidecars.DEPTH)
    return sidecars.read(folder, files, _parse, class_name, split, every=files)


def _parse(path: Path) -> sidecars.Sidecar | None:
    content = read_json(path)
    if not isinstance(content, dict) or "shapes" not in content:
        return None
    with expecting(path, "LabelMe shapes, each with a label and points"):
        height, width = content.get("imageHeight"), content.get("imageWidth")
        canvas = (int(height), int(width)) if height and width else None
        sidecar = sidecars.Sidecar(str(content.get("imagePath") or ""), canvas)
        sidecar.embedded = partial(_embedded_photo, path) if content.get("imageData") else None
        for record in content["shapes"]:
            if shape := _shape(record):
                sidecar.shapes.append(shape)
            else:
                sidecar.unread.append(f"{label_text(record['label'])} ({record['shape_type']})")
    return sidecar


def _shape(record: dict[str, Any]) -> Shape | None:
    """Lines and points have no area, and give None."""
    kind = record.get("shape_type") or "polygon"
    points = polygon_points(record["points"])
    group = None if record.get("group_id") is None else str(record["group_id"])
    shape = partial(Shape, label_text(record["label"]), group=group)
    if kind == "polygon":
        return shape(partial(polygon_mask, points), is_rectangle=is_rectangle(points))
    if kind in ("rectangle", "rotation", "oriented_rectangle"):
        return shape(partial(box_mask, [*points.min(axis=0), *points.max(axis=0)]), is_box=True)
    if kind == "circle":
        return shape(partial(polygon_mask, points[0] + _CIRCLE * math.dist(*points)))
    if kind == "mask":
        return shape(partial(_paste, base64.b64decode(record["mask"]), points[0]))
    return None


def _paste(png: bytes, corner: Array, canvas: Canvas) -> CroppedMask:
    with open_picture(png, "the mask of a shape") as picture:
        mask = np.asarray(picture.convert("L"))
    x, y = map(int, corner)
    x0, y0, x1, y1 = box_mask((x, y, x + mask.shape[1], y + mask.shape[0]), canvas).box
    return CroppedMask.of(mask[y0 - y :, x0 - x :][: y1 - y0, : x1 - x0], x0, y0)


def _embedded_photo(path: Path) -> Photo:
    with expecting(path, "a photo in imageData"):
        return Photo(path, base64.b64decode(read_json(path)["imageData"]))
