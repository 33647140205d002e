"""COCO: one JSON file of polygons, run-length masks or boxes."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from ism_perception.core.arrays import Array
from ism_perception.data.folders import by_name, choose_split, find_file, list_files, name_of, natural_order
from ism_perception.data.images import Photo, list_images
from ism_perception.data.layers import Sample
from ism_perception.data.shapes import IGNORE, Drawing, Shape, fill_box, fill_polygons, to_samples
from ism_perception.data.text import expecting, label_text, listing, read_json
from ism_perception.errors import InputError

_ANNOTATIONS = "annotations"


def find(folder: Path, class_name: str | None, split: str) -> list[Sample] | None:
    """The COCO file in `folder` or in its ``annotations/``."""
    files = [path for place in (folder, folder / _ANNOTATIONS) for path in list_files(place, {".json"})]
    files = [path for path in files if _is_coco(path)]
    files = [path for path in files if path.name.startswith("instances")] or files
    if not files:
        return None
    path = files[0] if len(files) == 1 else choose_split(files, split)
    if path is None:
        raise InputError(f"{folder}: it has the COCO files {listing(f.name for f in files)}; give the path of one")
    return read(path, class_name)


def read(path: Path, class_name: str | None) -> list[Sample]:
    """The photos that a COCO file lists."""
    content = read_json(path)
    root = path.resolve().parent
    root = root.parent if root.name.lower() == _ANNOTATIONS else root
    photos = by_name(list_images(root, depth=3))
    with expecting(path, "COCO images, categories and annotations"):
        labels = {str(category["id"]): label_text(category["name"]) for category in content["categories"]}
        drawings = {}
        for image in sorted(content["images"], key=lambda image: natural_order(name_of(Path(image["file_name"])))):
            if str(image["id"]) in drawings:
                raise InputError(f"expected each image id once, got {image['id']!r} twice")
            canvas = (int(image["height"]), int(image["width"])) if image.get("height") else None
            drawings[str(image["id"])] = Drawing(path, partial(_photo, path, image["file_name"], photos), [], canvas)
        for record in content[_ANNOTATIONS]:
            image, category = str(record["image_id"]), str(record["category_id"])
            if image not in drawings or category not in labels:
                raise InputError(
                    f"annotation {record.get('id')} has image {image} and category {category}; list both in the file"
                )
            drawings[image].shapes.append(_shape(record, labels[category]))
    return to_samples(list(drawings.values()), class_name, path)


def decode_runs(runs: dict[str, Any], canvas: tuple[int, int]) -> Array:
    """The uint8 mask of COCO's run-length encoding: runs of 0 and 1 in turn, column by column."""
    counts = np.array(_unpack(runs["counts"]) if isinstance(runs["counts"], str) else runs["counts"], np.int64)
    pixels = canvas[0] * canvas[1]
    if tuple(runs["size"]) != canvas or counts.sum() != pixels or not ((counts >= 0) & (counts <= pixels)).all():
        raise ValueError(f"run lengths of size {runs['size']} do not fill the photo's {list(canvas)}")
    return np.repeat((np.arange(len(counts)) % 2).astype(np.uint8), counts).reshape(canvas[::-1]).T


def _unpack(text: str) -> list[int]:
    """Each signed number takes five bits a character, low bits first. From the fourth on, they are differences."""
    counts: list[int] = []
    value = bits = 0
    for character in text:
        code = ord(character) - ord("0")
        value, bits = value | (code & 0x1F) << bits, bits + 5
        if bits > 60:
            raise ValueError("a run length is too long")
        if not code & 0x20:
            value -= (1 << bits) if code & 0x10 else 0
            counts.append(value + (counts[-2] if len(counts) > 2 else 0))
            value = bits = 0
    return counts


def _is_coco(path: Path) -> bool:
    with path.open("rb") as file:
        start = file.read(2**20)
    return b'"shapes"' not in start and any(key in start for key in (b'"images"', b'"categories"', b'"image_id"'))


def _shape(record: dict[str, Any], label: str) -> Shape:
    label = IGNORE if record.get("iscrowd") in (1, "1") else label
    outline = record.get("segmentation")
    if isinstance(outline, dict):
        return Shape(label, partial(decode_runs, outline))
    if outline and any(outline):
        return Shape(label, partial(fill_polygons, outline if isinstance(outline[0], list) else [outline]))
    x, y, width, height = record["bbox"]
    return Shape(label, partial(fill_box, (x, y, x + width, y + height)), is_box=True)


def _photo(path: Path, reference: str, photos: dict[str, list[Path]]) -> Photo:
    if found := find_file(photos, reference, path.resolve()):
        return Photo(found)
    raise InputError(f"{path}: its photo {reference!r} is not in the data set's folder; put it there")
