"""Pascal VOC masks, as the challenge, CVAT and LabelMe write them: an image of classes, and often one of objects."""

from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import cv2
import numpy as np

from ism_perception.annotation import BACKGROUND, PARTS, LabelSets
from ism_perception.core.arrays import Array
from ism_perception.data.classes import PHOTOS_A_LABEL, Region, choose_roles, named_classes, thumbnail
from ism_perception.data.folders import by_name, choose_split, list_files, single
from ism_perception.data.images import Photo, list_images
from ism_perception.data.label_images import UNKNOWN, read_instances, read_labels
from ism_perception.data.layers import Layers, Sample, is_background, label_sets
from ism_perception.data.text import expecting, read_lines, read_names
from ism_perception.errors import InputError

_CHALLENGE_CLASSES = (
    "background aeroplane bicycle bird boat bottle bus car cat chair cow diningtable dog horse motorbike person "
    "pottedplant sheep sofa train tvmonitor"
)
_MIN_REGION_SHARE = 0.1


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


def find(folder: Path, class_name: str | None, split: str) -> list[Sample] | None:
    """The photos in ``JPEGImages/`` that have a mask in ``SegmentationClass/`` or ``SegmentationObject/``."""
    classes, objects = (
        by_name(list_images(folder / f"{kind}PNG") or list_images(folder / kind))
        for kind in ("SegmentationClass", "SegmentationObject")
    )
    names = list(classes or objects)
    if not names:
        return None
    lists = list_files(folder / "ImageSets" / "Segmentation", {".txt"})
    if len(lists) > 1 and (listed := choose_split(lists, split)):
        wanted = set(read_lines(listed))
        names = [name for name in names if name in wanted]
    photos = by_name(list_images(folder / "JPEGImages") or list_images(folder / "images"))
    export = _Export(photos, classes, objects, *_read_classes(folder))
    chosen, parts = _roles(export, class_name, folder)
    return [partial(_read, export, name, chosen, sorted(parts)) for name in names]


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


def _roles(export: _Export, class_name: str | None, folder: Path) -> tuple[set[str], set[str]]:
    """The classes of objects and of parts. Where one object commonly covers several classes, those are its parts."""
    declared = {name for name in export.names if not is_background(name)}
    if len(declared) == 1:
        return declared, set()
    labels: set[str] = set()
    photos: list[list[Region]] = []
    mixed = []
    for name in export.classes:
        with suppress(InputError):  # It is raised again when that photo is read.
            values = export.values(name)
            present = export.labels_in(values)
            if len(photos) < 4 * PHOTOS_A_LABEL:
                small = thumbnail(values)
                photos.append([Region(label, small == value) for value, label in present.items()])
                instances = read_instances(single(export.objects[name]))[0] if name in export.objects else None
                if instances is not None and instances.shape == values.shape:
                    numbers = np.unique(instances[instances > 0])
                    mixed += [len(export.labels_in(values[instances == number])) > 1 for number in numbers]
            labels.update(present.values())
    if mixed and np.mean(mixed) > 0.5:
        return named_classes(labels, class_name), labels - named_classes(labels, class_name)
    return choose_roles(photos, labels, class_name, folder)


def _read(export: _Export, name: str, chosen: set[str], parts: list[str]) -> tuple[str, Photo, Layers]:
    if name not in export.photos:
        mask = (export.classes or export.objects)[name][0]
        raise InputError(f"{mask}: expected a photo of this name in JPEGImages/, got none")
    photo = Photo(single(export.photos[name]))
    layers = Layers(instances=np.zeros(photo.shape, np.uint16))
    if name in export.objects:
        path = single(export.objects[name])
        layers.instances, layers.ignore = (photo.align(layer, path) for layer in read_instances(path))
    if name in export.classes:
        values = photo.align(export.values(name), export.classes[name][0])
        figure = np.isin(values, [value for value, label in enumerate(export.names) if label in {*chosen, *parts}])
        layers.instances = layers.instances * figure if name in export.objects else _regions(figure)
        layers.ignore = values == UNKNOWN
        if parts:
            table = np.zeros(256, np.uint8)
            table[: len(export.names)] = [parts.index(label) + 1 if label in parts else 0 for label in export.names]
            layers.channels[PARTS] = LabelSets(table[values], label_sets([BACKGROUND, *parts]))
        for number in np.unique(layers.instances[layers.instances > 0]).tolist():
            named = chosen.intersection(export.labels_in(values[layers.instances == number]).values())
            layers.details[number] = {"class_name": min(named, default=None)}
    return name, photo, layers


def _regions(figure: Array) -> Array:
    """Objects, where only classes are given: each connected region, with scraps joined to the nearest one."""
    count, regions, stats, _ = cv2.connectedComponentsWithStats(figure.view(np.uint8))
    areas = stats[1:, cv2.CC_STAT_AREA]
    if count <= 2:
        return regions.astype(np.uint16)
    large = np.r_[False, areas >= _MIN_REGION_SHARE * areas.max()][regions]
    nearest = cv2.distanceTransformWithLabels((~large).view(np.uint8), cv2.DIST_L2, 5)[1]
    return (nearest * figure).astype(np.uint16)
