"""COCO: one JSON file of polygons, run-length masks or boxes."""

import logging
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pycocotools.mask

from ism_perception.data.folders import (
    by_name,
    distinct_names,
    find_file,
    list_files,
    list_folders,
    name_of,
    natural_order,
    warn_left_out,
)
from ism_perception.data.images import Photo, list_images
from ism_perception.data.layers import Samples
from ism_perception.data.rasterise import Canvas, CroppedMask, box_mask, is_rectangle, polygon_points, rotated_edges
from ism_perception.data.shapes import IGNORE, Drawing, Shape, to_samples
from ism_perception.data.sheet import is_sheet
from ism_perception.data.splits import read_split
from ism_perception.data.text import expecting, file_start, label_text, listing, read_json
from ism_perception.errors import InputError

logger = logging.getLogger(__name__)

NAME = "COCO"
Record = dict[str, Any]
_ANNOTATIONS = "annotations"
_SET = (1, "1", "true", "True")


def is_in(folder: Path) -> bool:
    """Whether the folder, or its ``annotations/``, has a COCO file."""
    return bool(_files(folder))


def find(folder: Path, class_name: str | None, split: str) -> Samples | None:
    """The COCO file in `folder` or in its ``annotations/``."""
    every = _files(folder)
    if not every:
        return None
    files = [path for path in every if path.name.startswith("instances")] or every
    warn_left_out(folder, "COCO files other than instances*.json", (path.name for path in every if path not in files))
    parts = {str(path.relative_to(folder)): path for path in files}
    if samples := read_split(parts, split, partial(read, class_name=class_name), folder):
        return samples
    raise InputError(f"{folder}: it has the COCO files {listing(parts)}; give the path of one")


def read(path: Path, class_name: str | None) -> Samples:
    """The photos that a COCO file lists."""
    content, place = read_json(path), path.resolve()
    root = place.parents[1] if place.parent.name.lower() == _ANNOTATIONS else place.parent
    photos = list_images(root, depth=3)
    named = by_name(photos)
    with expecting(path, "COCO images, categories and annotations"):
        labels = {
            key: label_text(category["name"]) for key, category in _by_id(content["categories"], "category").items()
        }
        images = _by_id(content["images"], "image")
        references = {key: Path(image["file_name"].replace("\\", "/")) for key, image in images.items()}
        names, drawings = distinct_names(references.values()), {}
        for key in sorted(images, key=lambda key: natural_order(name_of(references[key]))):
            image = images[key]
            canvas = (int(image["height"]), int(image["width"])) if image.get("height") else None
            photo = partial(_photo, path, image["file_name"], named, place)
            drawings[key] = Drawing(path, photo, [], canvas, names.get(references[key]))
        records = content.get(_ANNOTATIONS, [])
        crowds = _crowds(content, records, path)
        for index, record in enumerate(records):
            key, category = str(record["image_id"]), str(record["category_id"])
            if key not in drawings or category not in labels:
                raise InputError(
                    f"annotation {record.get('id')} has image {key} and category {category}; list both in the file"
                )
            ignored = index in crowds or record.get("ignore") in _SET
            drawings[key].shapes.append(_shape(record, IGNORE if ignored else labels[category]))
        if any(record.get("keypoints") for record in records):
            logger.warning("%s: keypoints are left out", path)
    if len(_files(root)) <= 1:
        listed = set(map(name_of, references.values()))
        unlisted = (name for name, paths in named.items() if name not in listed and not is_sheet(paths[0]))
        warn_left_out(path, "photos that it does not list", unlisted)
    return to_samples(list(drawings.values()), class_name, path, declared=labels.values())


def decode_runs(runs: Record, canvas: Canvas) -> CroppedMask:
    """The mask of COCO's run-length encoding: runs of 0 and 1 in turn, column by column.

    pycocotools would fill the whole canvas for each mask, and trusts the lengths.
    """
    counts = np.array(_unpack(runs["counts"]) if isinstance(runs["counts"], str) else runs["counts"], np.int64)
    height, pixels = canvas[0], canvas[0] * canvas[1]
    if tuple(runs["size"]) != canvas or counts.sum() != pixels or not ((counts >= 0) & (counts <= pixels)).all():
        raise ValueError(f"run lengths of size {runs['size']} do not fill the photo's {list(canvas)}")
    empty_columns = int(counts[0] // height)
    counts[0] %= height
    if len(counts) % 2:
        counts[-1] %= height
    columns = np.repeat(np.arange(len(counts)) % 2 == 1, counts).reshape(-1, height)
    return CroppedMask.of(columns.T, empty_columns)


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


def _files(folder: Path) -> list[Path]:
    places = [folder, *(place for place in list_folders(folder) if place.name.lower() == _ANNOTATIONS)]
    return [path for place in places for path in list_files(place, {".json"}) if _is_coco(file_start(path))]


def _is_coco(start: bytes) -> bool:
    return b'"shapes"' not in start and (b'"image_id"' in start or b'"images"' in start or b'"categories"' in start)


def _by_id(records: list[Record], kind: str) -> dict[str, Record]:
    found: dict[str, Record] = {}
    for record in records:
        if found.setdefault(str(record["id"]), record) is not record:
            raise InputError(f"expected each {kind} id once, got {record['id']!r} twice")
    return found


def _crowds(content: Record, records: list[Record], path: Path) -> set[int]:
    """The indices of the annotations that are crowds.

    CVAT and supervision set `iscrowd` on any mask that they store as run lengths. Their files are known by CVAT's
    `attributes` and supervision's one supercategory. Those of other such tools are known by flagged masks that stand
    alone: in COCO, a crowd is what remains on a photo after several of its class are outlined.
    """
    flagged = {index for index, record in enumerate(records) if record.get("iscrowd") in _SET}
    encoded = {index for index, record in enumerate(records) if isinstance(record.get("segmentation"), dict)}
    if encoded and encoded <= flagged:
        places = [(str(record["image_id"]), str(record["category_id"])) for record in records]
        outlined = {place for index, place in enumerate(places) if index not in flagged}
        if (
            all("attributes" in records[index] for index in encoded)
            or all(category.get("supercategory") == "common-objects" for category in content["categories"])
            or 2 * sum(places[index] not in outlined for index in encoded) >= len(encoded)
        ):
            flagged -= encoded
            logger.warning(
                "%s: iscrowd only marks run lengths here, so its %d masks are read as single objects; "
                "label a real crowd %s",
                path,
                len(encoded),
                IGNORE,
            )
    if flagged:
        logger.warning("%s: %d annotations with iscrowd are ignored; set it to 0 on single objects", path, len(flagged))
    return flagged


def _shape(record: Record, label: str) -> Shape:
    outline = record.get("segmentation")
    if isinstance(outline, dict):
        return Shape(label, partial(decode_runs, outline))
    if outline and any(outline):
        polygons = outline if isinstance(outline[0], list) else [outline]
        rectangle = len(polygons) == 1 and len(polygons[0]) in (8, 10) and is_rectangle(polygon_points(polygons[0])[:4])
        return Shape(label, partial(_polygons_mask, polygons), is_rectangle=rectangle)
    x, y, width, height = map(float, record["bbox"])
    edges, attributes = (x, y, x + width, y + height), record.get("attributes")
    degrees = float(attributes.get("rotation") or 0) if isinstance(attributes, dict) else 0
    return Shape(label, partial(box_mask, rotated_edges(edges, degrees) if degrees else edges), is_box=True)


def _polygons_mask(polygons: list[Any], canvas: Canvas) -> CroppedMask:
    """Their union. Whole coordinates are the corners of pixels, not their centres."""
    outlines = [points.ravel().tolist() for points in map(polygon_points, polygons) if len(points) >= 3]
    if not outlines:
        return box_mask((0, 0, 0, 0), canvas)
    runs = pycocotools.mask.merge(pycocotools.mask.frPyObjects(outlines, *canvas))
    return decode_runs(runs | {"counts": runs["counts"].decode()}, canvas)


def _photo(path: Path, reference: str, photos: dict[str, list[Path]], place: Path) -> Photo:
    if found := find_file(photos, reference, place):
        return Photo(found)
    raise InputError(f"{path}: its photo {reference!r} is not in the data set's folder; put it there")
