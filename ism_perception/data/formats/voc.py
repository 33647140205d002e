"""Pascal VOC masks, as the challenge, CVAT and LabelMe write them: an image of classes, and often one of objects."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path

import cv2
import numpy as np

from ism_perception.arrays import Array
from ism_perception.data.classes import choose_classes, named_classes
from ism_perception.data.folders import by_name, choose_split, list_files, only
from ism_perception.data.images import Photo, list_images
from ism_perception.data.label_images import UNKNOWN, read_instances, read_labels
from ism_perception.data.layers import Layers, Sample, is_background
from ism_perception.data.text import expecting, read_lines, read_names
from ism_perception.errors import InputError

_CHALLENGE_CLASSES = (
    "background aeroplane bicycle bird boat bottle bus car cat chair cow diningtable dog horse motorbike person "
    "pottedplant sheep sofa train tvmonitor"
)
_MIN_REGION_SHARE = 0.1


@dataclass(frozen=True)
class _Classes:
    names: list[str]
    colours: list[int] | None = None

    def read(self, path: Path) -> Array:
        return read_labels(path, len(self.names), self.colours)


def find(folder: Path, class_name: str | None, split: str) -> list[Sample] | None:
    """The photos in ``JPEGImages/`` that have a mask in ``SegmentationClass/`` or ``SegmentationObject/``."""
    class_files, object_files = (
        by_name(list_images(folder / f"{kind}PNG") or list_images(folder / kind))
        for kind in ("SegmentationClass", "SegmentationObject")
    )
    names = list(class_files or object_files)
    if not names:
        return None
    lists = list_files(folder / "ImageSets" / "Segmentation", {".txt"})
    if len(lists) > 1 and (listed := choose_split(lists, split)):
        wanted = set(read_lines(listed))
        names = [name for name in names if name in wanted]
    photos = by_name(list_images(folder / "JPEGImages") or list_images(folder / "images"))
    classes = _read_classes(folder)
    chosen = named_classes(classes.names, class_name)
    if not chosen:
        chosen = choose_classes(
            _classes_in_use(classes, [paths[0] for paths in class_files.values()]), class_name, folder
        )
    return [
        partial(_read, name, photos.get(name), class_files.get(name), object_files.get(name), classes, chosen)
        for name in names
    ]


def _read_classes(folder: Path) -> _Classes:
    if (path := folder / "labelmap.txt").exists():
        with expecting(path, "lines of name:red,green,blue::"):
            rows = [line.split(":") for line in read_lines(path)]
            colours = [int.from_bytes(bytes(map(int, row[1].split(","))), "big") for row in rows]
            return _Classes([row[0].strip() for row in rows], colours)
    for name in ("class_names.txt", "classes.txt", "labels.txt"):
        if (folder / name).exists():
            names = [name for name in read_names(folder / name) if name != "__ignore__"]
            return _Classes(names if any(map(is_background, names)) else ["background", *names])
    return _Classes(_CHALLENGE_CLASSES.split())


def _classes_in_use(classes: _Classes, paths: list[Path]) -> set[str]:
    labels = {name for name in classes.names if not is_background(name)}
    if len(labels) == 1:
        return labels
    used: set[str] = set()
    for path in paths:
        try:
            values = np.flatnonzero(np.bincount(classes.read(path).ravel())[:UNKNOWN])
        except InputError:
            continue  # It is raised again when that photo is read.
        used.update(classes.names[value] for value in values)
    return used & labels


def _read(
    name: str,
    photos: list[Path] | None,
    class_files: list[Path] | None,
    object_files: list[Path] | None,
    classes: _Classes,
    chosen: set[str],
) -> tuple[str, Photo, Layers]:
    if photos is None:
        mask = [*(class_files or ()), *(object_files or ())][0]
        raise InputError(f"{mask}: expected a photo of this name in JPEGImages/, got none")
    photo = Photo(only(photos))
    layers = Layers(instances=np.zeros(photo.shape, np.uint16))
    if object_files:
        path = only(object_files)
        layers.instances, layers.ignore = (photo.align(layer, path) for layer in read_instances(path))
    if class_files:
        values = photo.align(classes.read(only(class_files)), class_files[0])
        figure = np.isin(values, [value for value, label in enumerate(classes.names) if label in chosen])
        layers.instances = layers.instances * figure if object_files else _regions(figure)
        layers.ignore = values == UNKNOWN
        for number in np.unique(layers.instances[layers.instances > 0]).tolist():
            layers.details[number] = {"class_name": classes.names[values[layers.instances == number][0]]}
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
