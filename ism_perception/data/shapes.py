"""Labelled shapes, as in LabelMe, COCO and YOLO: which labels are objects, which are parts, and their painting."""

import logging
from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from ism_perception.annotation import BACKGROUND, PARTS, LabelSets
from ism_perception.core.arrays import Array, bounding_box
from ism_perception.core.frame import MAX_SIDE
from ism_perception.data.classes import PHOTOS_A_LABEL, Region, choose_roles, leave_gaps, thumbnail
from ism_perception.data.folders import name_of
from ism_perception.data.images import Photo, upright
from ism_perception.data.layers import BODY, Layers, Sample, is_background, label_sets
from ism_perception.data.text import MAX_NAMES, expecting
from ism_perception.errors import InputError

logger = logging.getLogger(__name__)

IGNORE = "__ignore__"


@dataclass(frozen=True)
class Shape:
    """A labelled region. `draw` gives its uint8 mask on a canvas of (H, W). A `group` and a label make one object."""

    label: str
    draw: Callable[[tuple[int, int]], Array]
    group: Hashable = None
    is_box: bool = False


@dataclass(frozen=True)
class Drawing:
    """The shapes on one photo, from the file `source`. `canvas` is the (H, W) that the file states, if it does."""

    source: Path
    photo: Callable[[], Photo]
    shapes: list[Shape]
    canvas: tuple[int, int] | None = None

    def masks(self, photo: Photo, labels: set[str]) -> list[tuple[Shape, Array]]:
        """The shapes with one of these labels, each with its (H, W) booleans on the upright photo."""
        canvas = self.canvas or photo.shape
        orientation = photo.orientation_for(canvas, self.source)
        with expecting(self.source, f"valid shapes for {photo.path.name}"):
            return [(s, upright(s.draw(canvas), orientation) > 0) for s in self.shapes if s.label in labels]


def fill_polygons(polygons: Sequence[Any], canvas: tuple[int, int]) -> Array:
    """The union of polygons, each a list of points or a flat list of coordinates. Their edges belong to them."""
    mask = np.zeros(canvas, np.uint8)
    for polygon in polygons:
        points = np.array(polygon, np.float64).reshape(-1, 2)
        if not (np.abs(points) <= 2 * MAX_SIDE).all():
            raise ValueError("a polygon has a point that is no number, or lies far outside the photo")
        if len(points) >= 3:
            # Rounding twice gives the same pixel for a coordinate that was stored as a fraction of the photo's size.
            cv2.fillPoly(mask, [points.round(2).round().astype(np.int32)], (1,))
    return mask


def fill_box(edges: Sequence[float], canvas: tuple[int, int]) -> Array:
    """The mask of the box between two opposite corners, x0, y0, x1, y1."""
    x0, y0, x1, y1 = (max(round(round(float(edge), 2)), 0) for edge in edges)
    mask = np.zeros(canvas, np.uint8)
    mask[min(y0, y1) : max(y0, y1), min(x0, x1) : max(x0, x1)] = 1
    return mask


def deferred(error: InputError) -> Sample:
    """Stands for a photo whose annotation file is broken, so that the others can still be checked."""

    def fail() -> tuple[str, Photo, Layers]:
        raise error

    return fail


def to_samples(drawings: list[Drawing], class_name: str | None, source: Path) -> list[Sample]:
    """Decide, for the whole data set, which labels are its objects and which their parts."""
    labels = {s.label for d in drawings for s in d.shapes if not is_background(s.label) and not _is_ignored(s.label)}
    photos = []
    if len(labels) > 1:
        # A label that occurs only in broken files has no say, so that their own errors are the ones to be seen.
        photos = _survey(drawings, labels)
        labels = {region.label for photo in photos for region in photo}
    objects, parts = choose_roles(photos, labels, class_name, source)
    if len(parts) >= MAX_NAMES - 1:
        raise InputError(f"{source}: expected at most {MAX_NAMES - 2} part labels, got {len(parts)}")
    hull = bool(parts and not objects and BODY not in parts) and leave_gaps(photos)
    return [partial(_paint, drawing, objects, sorted(parts), hull) for drawing in drawings]


def _is_ignored(label: str) -> bool:
    return label.strip("_ ").casefold() in ("ignore", "dontcare")


def _survey(drawings: list[Drawing], labels: set[str]) -> list[list[Region]]:
    """The shapes on enough photos to see each label several times."""
    seen: Counter[str] = Counter()
    photos = []
    for drawing in drawings:
        present = {shape.label for shape in drawing.shapes} & labels
        if any(seen[label] < PHOTOS_A_LABEL for label in present):
            with suppress(InputError):  # It is raised again when that photo is read.
                masks = drawing.masks(drawing.photo(), labels)
                photos.append([Region(shape.label, thumbnail(mask), shape.is_box) for shape, mask in masks])
                seen.update(present)
    return photos


def _paint(drawing: Drawing, objects: set[str], parts: list[str], hull: bool) -> tuple[str, Photo, Layers]:
    photo = drawing.photo()
    special = {shape.label for shape in drawing.shapes if is_background(shape.label) or _is_ignored(shape.label)}
    masks = drawing.masks(photo, {*objects, *parts, *special})
    layers = Layers(instances=np.zeros(photo.shape, np.uint16))
    ignore = np.zeros(photo.shape, bool)
    numbers: dict[Hashable, int] = {}
    painted = []
    for index, (shape, mask) in enumerate(masks):
        if not mask.any():
            logger.warning(
                "%s: a shape labelled %r covers no pixel of %s", drawing.source, shape.label, photo.path.name
            )
        elif is_background(shape.label):
            layers.instances[mask] = 0
        elif _is_ignored(shape.label):
            ignore |= mask
        elif shape.label in objects:
            alone = shape.group is None or shape.is_box
            number = numbers.setdefault(index if alone else (shape.label, shape.group), len(numbers) + 1)
            layers.details[number] = {"class_name": shape.label} | ({"box": bounding_box(mask)} if shape.is_box else {})
            if not shape.is_box:
                layers.instances[mask] = number
                painted.append((number, mask))
    # A later object covers an earlier one, unless nothing would be left of that.
    for number, mask in painted:
        if not (layers.instances == number).any():
            layers.instances[mask] = number
    layers.ignore = ignore & (layers.instances == 0)
    if parts:
        values = np.zeros(photo.shape, np.uint8)
        # Smaller parts cover larger ones.
        for shape, mask in sorted(masks, key=lambda pair: -np.count_nonzero(pair[1])):
            if shape.label in parts:
                values[mask] = parts.index(shape.label) + 1
        layers.channels[PARTS] = LabelSets(values, label_sets([BACKGROUND, *parts]))
        if not objects:
            layers.instances = _joined(values, hull)
            layers.exhaustive, layers.details = False, {1: {"rough": hull}}
    return name_of(photo.path), photo, layers


def _joined(parts: Array, hull: bool) -> Array:
    """The instance image of one object that is made of these parts, or of their convex hull."""
    instances = (parts > 0).astype(np.uint16)
    if hull and (contours := cv2.findContours(parts, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]):
        cv2.fillConvexPoly(instances, cv2.convexHull(np.concatenate(contours)), (1,))
    return instances
