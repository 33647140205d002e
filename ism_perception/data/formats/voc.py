"""Pascal VOC masks, as the challenge, CVAT and LabelMe write them: an image of classes, and often one of objects."""

import logging
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import cv2
import numpy as np
from scipy import ndimage

from ism_perception.annotation import BACKGROUND, PARTS, LabelSets
from ism_perception.core.arrays import Array
from ism_perception.data.classes import PHOTOS_A_LABEL, ClassChoice, Region, choose_roles, named_classes, thumbnail_step
from ism_perception.data.folders import by_name, single, warn_left_out
from ism_perception.data.formats.image_sets import read_listed
from ism_perception.data.images import Photo, list_images
from ism_perception.data.label_images import UNKNOWN, read_instances, read_labels
from ism_perception.data.layers import Layers, Samples, is_background, label_sets
from ism_perception.data.rasterise import CroppedMask
from ism_perception.data.text import expecting, read_lines, read_names
from ism_perception.errors import InputError

logger = logging.getLogger(__name__)

NAME = "Pascal VOC mask"
_KINDS = ("SegmentationClass", "SegmentationObject")
_DEPTH = 2
_CHALLENGE_CLASSES = (
    "background aeroplane bicycle bird boat bottle bus car cat chair cow diningtable dog horse motorbike person "
    "pottedplant sheep sofa train tvmonitor"
)
_MIN_REGION_SHARE = 0.1
_MIN_OBJECT_AREA = 50
_MAX_SCRAP_GAP = 0.5
"""In sides of a square as large as the region that the scrap would join."""


@dataclass(frozen=True)
class _Export:
    """Files by photo name, and the classes' names and colours by value."""

    photos: dict[str, list[Path]]
    classes: dict[str, list[Path]]
    objects: dict[str, list[Path]]
    names: list[str]
    colours: list[int] | None

    def values(self, name: str) -> Array:
        return read_labels(single(self.classes[name]), len(self.names), self.colours)

    def labels_in(self, values: Array) -> dict[int, str]:
        found = np.flatnonzero(np.bincount(values.ravel())[:UNKNOWN]).tolist()
        return {value: self.names[value] for value in found if not is_background(self.names[value])}


def is_in(folder: Path) -> bool:
    """Whether the folder has masks."""
    return any(list_images(folder / f"{kind}{form}") for kind in _KINDS for form in ("", "PNG"))


def find(folder: Path, class_name: str | None, split: str) -> Samples | None:
    """The photos in ``JPEGImages/`` that have a mask in ``SegmentationClass/`` or ``SegmentationObject/``."""
    classes, objects = (
        by_name(list_images(folder / f"{kind}PNG", _DEPTH) or list_images(folder / kind, _DEPTH)) for kind in _KINDS
    )
    marked = classes | objects
    if not marked:
        return None
    photos = by_name(list_images(folder / "JPEGImages", _DEPTH) or list_images(folder / "images", _DEPTH))
    warn_left_out(folder, "photos without masks", (name for name in photos if name not in marked))
    export = _Export(photos, classes, objects, *_read_classes(folder))
    if classes and export.names == _CHALLENGE_CLASSES.split() and not folder.resolve().name.startswith("VOC20"):
        logger.warning("%s: without labelmap.txt or class_names.txt, the values have the challenge's names", folder)
    choice, parts = _roles(export, class_name, folder)

    def read(names: list[str]) -> Samples:
        return Samples([partial(_read, export, name, choice.chosen, sorted(parts)) for name in names], choice)

    return read_listed(folder / "ImageSets" / "Segmentation", marked, split, read)


def _read_classes(folder: Path) -> tuple[list[str], list[int] | None]:
    if (path := folder / "labelmap.txt").exists():
        with expecting(path, "lines of name:red,green,blue::"):
            rows = [line.split(":") for line in read_lines(path)]
            colours = [int.from_bytes(bytes(map(int, row[1].split(","))), "big") for row in rows]
            return [row[0].strip() for row in rows], colours
    for name in ("class_names.txt", "classes.txt", "labels.txt"):
        if (folder / name).exists():
            names = [name for name in read_names(folder / name) if name != "__ignore__"]
            return names if any(map(is_background, names)) else [BACKGROUND, *names], None
    return _CHALLENGE_CLASSES.split(), None


def _roles(export: _Export, class_name: str | None, folder: Path) -> tuple[ClassChoice, set[str]]:
    """The classes of objects and of parts. Where one object commonly covers several classes, those are its parts."""
    declared = {name for name in export.names if not is_background(name)}
    if len(declared) == 1:
        return choose_roles([], declared, class_name, folder)
    labels: set[str] = set()
    photos: list[list[Region]] = []
    mixed = []
    for name in export.classes:
        with suppress(InputError):  # It is raised again when that photo is read.
            values = export.values(name)
            present = export.labels_in(values)
            if len(photos) < 4 * PHOTOS_A_LABEL:
                step = thumbnail_step(values.shape)
                masks = {label: CroppedMask.of(values == value).subsampled(step) for value, label in present.items()}
                photos.append([Region(label, mask) for label, mask in masks.items()])
                instances = read_instances(single(export.objects[name]))[0] if name in export.objects else None
                if instances is not None and instances.shape == values.shape:
                    found = Layers(instances=instances).masks().values()
                    mixed += [len(export.labels_in(mask.pixels(values))) > 1 for mask in found]
            labels.update(present.values())
    if mixed and np.mean(mixed) > 0.5:
        named = named_classes(labels, class_name)
        return ClassChoice(named, named), labels - named
    return choose_roles(photos, labels, class_name, folder)


def _read(export: _Export, name: str, chosen: Collection[str], parts: list[str]) -> tuple[str, Photo, Layers]:
    if name not in export.photos:
        path = (export.classes | export.objects)[name][0]
        raise InputError(f"{path}: expected a photo of this name in JPEGImages/, got none")
    photo = Photo(single(export.photos[name]))
    layers = Layers(instances=np.zeros(photo.shape, np.uint16))
    if name in export.objects:
        path = single(export.objects[name])
        layers.instances, layers.ignore = (photo.align(layer, path) for layer in read_instances(path))
    if name in export.classes:
        values = photo.align(export.values(name), export.classes[name][0])
        figure = np.isin(values, [value for value, label in enumerate(export.names) if label in {*chosen, *parts}])
        classes = [value for value, label in export.labels_in(values).items() if label in chosen]
        layers.instances = layers.instances * figure if name in export.objects else _instances(values, classes, figure)
        layers.ignore = values == UNKNOWN
        if parts:
            table = np.zeros(256, np.uint8)
            table[: len(export.names)] = [parts.index(label) + 1 if label in parts else 0 for label in export.names]
            layers.channels[PARTS] = LabelSets(table[values], label_sets([BACKGROUND, *parts]))
        for number, mask in layers.masks().items():
            counts = np.bincount(mask.pixels(values), minlength=256)
            commonest = max(classes, key=counts.__getitem__, default=0)
            layers.details[number] = {"class_name": export.names[commonest] if classes and counts[commonest] else None}
    return name, photo, layers


def _instances(values: Array, classes: list[int], figure: Array) -> Array:
    """Objects, where only classes are given. With several classes, a part belongs to the nearest object."""
    if len(classes) < 2:
        return _regions(figure)
    instances = np.zeros(values.shape, np.uint16)
    for value in classes:
        regions = _regions(values == value)
        instances[regions > 0] = regions[regions > 0] + instances.max()
    if (figure & (instances == 0)).any():
        return _nearest(instances)[1] * figure
    return instances


def _regions(figure: Array) -> Array:
    """Each connected region, with scraps joined to a large one if they lie near it."""
    count, regions, stats, _ = cv2.connectedComponentsWithStats(figure.view(np.uint8), ltype=cv2.CV_32S)
    areas = stats[:, cv2.CC_STAT_AREA] * (np.arange(count) > 0)
    large = areas >= max(_MIN_REGION_SHARE * areas.max(), 1)
    owners = np.arange(count)
    if scraps := np.flatnonzero(~large)[1:].tolist():
        distances, nearest = _nearest(regions * large[regions])
        closest = ndimage.minimum_position(distances[figure], regions[figure], scraps)
        gaps, neighbours = (image[figure][np.ravel(closest)] for image in (distances, nearest))
        joined = (gaps <= _MAX_SCRAP_GAP * np.sqrt(areas[neighbours])) | (areas[scraps] < _MIN_OBJECT_AREA)
        owners[scraps] = np.where(joined, neighbours, scraps)
    return np.unique(owners, return_inverse=True)[1].astype(np.uint16)[regions]


def _nearest(labels: Array) -> tuple[Array, Array]:
    """For each pixel, the distance to the nearest non-zero label, and that label."""
    distances, sources = cv2.distanceTransformWithLabels(
        (labels == 0).view(np.uint8), cv2.DIST_L2, 5, labelType=cv2.DIST_LABEL_PIXEL
    )
    return distances, labels[labels > 0][sources - 1]
