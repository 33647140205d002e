"""Labelled shapes, as in LabelMe, COCO and YOLO: which labels are objects, which are parts, and their painting."""

import logging
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Hashable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import cv2
import numpy as np

from ism_perception.annotation import BACKGROUND, PARTS, LabelSets
from ism_perception.core.arrays import Array
from ism_perception.data.classes import (
    PHOTOS_A_LABEL,
    Region,
    choose_roles,
    leave_gaps,
    named_classes,
    thumbnail_step,
)
from ism_perception.data.folders import name_of
from ism_perception.data.images import Photo
from ism_perception.data.label_images import IGNORE_16_BIT
from ism_perception.data.layers import BODY, Layers, Sample, Samples, is_background, label_sets
from ism_perception.data.rasterise import Canvas, CroppedMask
from ism_perception.data.text import MAX_NAMES, expecting, listing
from ism_perception.errors import InputError

logger = logging.getLogger(__name__)

IGNORE = "__ignore__"
_MIN_RECTANGLES = 10


@dataclass(frozen=True)
class Shape:
    """A labelled region, which `draw` puts on a canvas. A `group` and a label make one object."""

    label: str
    draw: Callable[[Canvas], CroppedMask]
    group: Hashable = None
    is_box: bool = False
    is_rectangle: bool = False
    """Whether it is a polygon that may stand for a box."""


@dataclass(frozen=True)
class Drawing:
    """The shapes on one photo, from the file `source`."""

    source: Path
    photo: Callable[[], Photo]
    shapes: list[Shape]
    canvas: Canvas | None = None
    """The size that the file states, if it does."""
    name: str | None = None
    """The frame's name, where the photo's own is not unique."""

    def masks(self, photo: Photo, labels: Collection[str]) -> list[tuple[Shape, CroppedMask]]:
        """The shapes with one of these labels, each with its mask on the upright photo."""
        canvas = self.canvas or photo.shape
        orientation = photo.orientation_for(canvas, self.source)
        with expecting(self.source, f"valid shapes for {photo.path.name}"):
            if len(self.shapes) >= IGNORE_16_BIT:
                raise InputError(f"expected fewer than {IGNORE_16_BIT} shapes on a photo, got {len(self.shapes)}")
            return [(s, s.draw(canvas).turned(orientation, canvas)) for s in self.shapes if s.label in labels]


def to_samples(
    drawings: list[Drawing],
    class_name: str | None,
    source: Path,
    *,
    declared: Collection[str] = (),
    broken: Sequence[InputError] = (),
) -> Samples:
    """Decide, for the whole data set, which labels are its objects and which their parts.

    `declared` are the classes that the data set lists, used or not. Each `broken` file becomes a photo that raises
    its error, so that the others can still be checked.
    """
    shapes = [shape for drawing in drawings for shape in drawing.shapes if not _is_special(shape.label)]
    labels = {shape.label for shape in shapes}
    if labels and not broken and named_classes(declared, class_name) and not named_classes(labels, class_name):
        raise InputError(f"{source}: no object is labelled {class_name!r}, only {listing(sorted(labels), 30)}")
    if len(shapes) >= _MIN_RECTANGLES and all(shape.is_rectangle for shape in shapes):
        logger.warning("%s: every polygon is a rectangle, and is read as a mask; export boxes as boxes", source)
    photos: list[list[Region]] = []
    if len(labels) > 1 and not all(shape.is_box for shape in shapes):
        # A label that occurs only in broken files has no say, so that their own errors are the ones to be seen.
        photos, labels = _survey(drawings, labels)
    choice, parts = choose_roles(photos, labels, class_name, source)
    if len(parts) >= MAX_NAMES - 1:
        raise InputError(f"{source}: expected at most {MAX_NAMES - 2} part labels, got {len(parts)}")
    hull = bool(parts and not choice.chosen and BODY not in parts) and leave_gaps(photos)
    samples: list[Sample] = [partial(_paint, drawing, choice.chosen, sorted(parts), hull) for drawing in drawings]
    return Samples(samples + [partial(_fail, error) for error in broken], choice)


def _fail(error: InputError) -> tuple[str, Photo, Layers]:
    raise error


def _is_ignored(label: str) -> bool:
    return label.strip("_ ").casefold() in ("ignore", "dontcare")


def _is_special(label: str) -> bool:
    return is_background(label) or _is_ignored(label)


def _survey(drawings: list[Drawing], labels: set[str]) -> tuple[list[list[Region]], set[str]]:
    """The shapes on enough photos to see each label several times, and the labels that could be drawn."""
    seen: Counter[str] = Counter()
    photos = []
    for drawing in drawings:
        present = {shape.label for shape in drawing.shapes} & labels
        if any(seen[label] < PHOTOS_A_LABEL for label in present):
            with suppress(InputError):  # It is raised again when that photo is read.
                photo = drawing.photo()
                step, masks = thumbnail_step(photo.shape), drawing.masks(photo, labels)
                photos.append([Region(s.label, mask.subsampled(step), s.is_box) for s, mask in masks if mask.area])
                seen.update(present)
    return photos, set(seen)


def _paint(drawing: Drawing, objects: Collection[str], parts: list[str], hull: bool) -> tuple[str, Photo, Layers]:
    photo = drawing.photo()
    special = {shape.label for shape in drawing.shapes if _is_special(shape.label)}
    masks = drawing.masks(photo, {*objects, *parts, *special})
    for label in sorted({shape.label for shape, mask in masks if not mask.area}):
        logger.warning("%s: a shape labelled %r covers no pixel of %s", drawing.source, label, photo.path.name)
    masks = [(shape, mask) for shape, mask in masks if mask.area]
    layers = _paint_objects([pair for pair in masks if pair[0].label not in parts], photo, drawing.source)
    if parts:
        values = np.zeros(photo.shape, np.uint8)
        # Smaller parts cover larger ones.
        for shape, mask in sorted((pair for pair in masks if pair[0].label in parts), key=lambda pair: -pair[1].area):
            mask.paint(values, parts.index(shape.label) + 1)
            if objects and not mask.pixels(layers.instances).any():
                logger.warning(
                    "%s: a %r lies on no object's mask in %s, and is left out",
                    drawing.source,
                    shape.label,
                    photo.path.name,
                )
        layers.channels[PARTS] = LabelSets(values, label_sets([BACKGROUND, *parts]))
        if not objects:
            layers.instances = _joined(values, hull)
            layers.exhaustive, layers.details = False, {1: {"rough": hull}}
    return drawing.name or name_of(photo.path), photo, layers


def _paint_objects(masks: list[tuple[Shape, CroppedMask]], photo: Photo, source: Path) -> Layers:
    instances, ignore = np.zeros(photo.shape, np.uint16), np.zeros(photo.shape, bool)
    layers = Layers(instances=instances)
    outlined = {(shape.label, shape.group) for shape, _ in masks if shape.group is not None and not shape.is_box}
    numbers: dict[Hashable, int] = {}
    pieces = defaultdict(list)
    for index, (shape, mask) in enumerate(masks):
        group = shape.label, shape.group
        if is_background(shape.label):
            mask.paint(instances, 0)
        elif _is_ignored(shape.label):
            mask.paint(ignore, True)
        elif not (shape.is_box and group in outlined):  # That is the box of an object which has an outline too.
            number = numbers.setdefault(group if group in outlined else index, len(numbers) + 1)
            layers.details[number] = {"class_name": shape.label} | ({"box": mask.box} if shape.is_box else {})
            if not shape.is_box:
                mask.paint(instances, number)
                pieces[number].append(mask)

    def is_hidden(number: int) -> bool:
        return not any((mask.pixels(instances) == number).any() for mask in pieces[number])

    # A later object covers an earlier one, unless nothing would be left of that.
    for number in filter(is_hidden, pieces):
        for mask in pieces[number]:
            mask.paint(instances, number)
    if hidden := [layers.details.pop(number)["class_name"] for number in filter(is_hidden, pieces)]:
        logger.warning("%s: shapes that repeat others on %s are left out: %s", source, photo.path.name, listing(hidden))
    layers.ignore = ignore & (instances == 0) if ignore.any() else None
    return layers


def _joined(parts: Array, hull: bool) -> Array:
    """The instance image of one object that is made of these parts, or of their convex hull."""
    instances = (parts > 0).astype(np.uint16)
    if hull and (contours := cv2.findContours(parts, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]):
        cv2.fillConvexPoly(instances, cv2.convexHull(np.concatenate(contours)), (1,))
    return instances
