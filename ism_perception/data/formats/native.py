"""The native data set folder, of which a result folder with its images is one."""

import logging
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from ism_perception.annotation import BACKGROUND, DEPTH, NORMALS, PARTS, LabelSets
from ism_perception.core.arrays import Array
from ism_perception.core.camera import Camera
from ism_perception.data import label_images
from ism_perception.data.calibration import read_camera
from ism_perception.data.classes import choose_classes
from ism_perception.data.folders import by_name, list_files, list_folders, single
from ism_perception.data.images import IMAGE_SUFFIXES, Photo, list_images
from ism_perception.data.layers import Layers, Problems, Sample, is_background, label_sets
from ism_perception.data.records import DETECTIONS, as_box, read_records, record_cuboid
from ism_perception.data.text import expecting, listing, read_json, read_names
from ism_perception.errors import InputError

logger = logging.getLogger(__name__)

CLASSES = "classes.txt"
CHANNELS = "channels"
CALIBRATION = "camera_info"
ARRAY_SUFFIXES = frozenset({".npy", ".npz"})
_FIGURES = ("instances", "masks", PARTS, "motion")
_MOVING, _SHADOW = 255, 50


def find(folder: Path, class_name: str | None, split: str) -> list[Sample] | None:
    """The photos in ``images/`` that have a file which marks their objects."""
    if not any((folder / kind).is_dir() for kind in _FIGURES):
        return None
    photos = by_name(list_images(folder / "images"))
    if not photos:
        hint = "; run `ism detect` with --keep-images" if (folder / DETECTIONS).exists() else ""
        raise InputError(f"{folder}: expected photos in images/, got none{hint}")
    reader = _Reader(folder, class_name)
    marked = {name for kind in _FIGURES for name in reader.files[kind]}
    if not marked & photos.keys():
        raise InputError(
            f"{folder}: no annotations: expected files named like the photos ({listing(photos, 3)}) "
            f"in instances/, masks/ or parts/, got {listing(sorted(marked), 3) or 'none'}"
        )
    if unmarked := [name for name in photos if name not in marked]:
        logger.warning("%s: photos without annotations are left out: %s", folder, listing(unmarked))
    for kind, files in reader.files.items():
        if orphans := [name for name in files if name not in photos]:
            logger.warning("%s: files without a photo are left out: %s", folder / kind, listing(orphans))
    return [partial(reader.read, name, paths) for name, paths in photos.items() if name in marked]


def folder_cameras(folder: Path, *, rectified: bool = False) -> Callable[[str], Camera | None]:
    """Looks up a photo's calibration by its name: its own in ``camera_info/``, or else the folder's."""
    per_photo = by_name(list_files(folder / CALIBRATION, {".yaml", ".yml"}))
    shared = by_name(list_files(folder, {".yaml", ".yml"})).get(CALIBRATION)
    read = cache(partial(read_camera, rectified=rectified))
    return lambda name: read(single(paths)) if (paths := per_photo.get(name, shared)) else None


class _Reader:
    def __init__(self, folder: Path, class_name: str | None) -> None:
        self.folder = folder
        self.channels = {path.name: f"{CHANNELS}/{path.name}" for path in list_folders(folder / CHANNELS)}
        if reserved := self.channels.keys() & {PARTS, DEPTH}:
            raise InputError(f"{folder / CHANNELS}: {listing(reserved)} belongs beside images/; move or rename it")
        kinds = (*_FIGURES, DEPTH, *self.channels.values())
        self.files = {kind: by_name(list_files(folder / kind, IMAGE_SUFFIXES | ARRAY_SUFFIXES)) for kind in kinds}
        self.files["objects"] = by_name(list_files(folder / "objects", {".json"}))
        self.camera = folder_cameras(folder)
        self.names = cache(_read_classes)
        self.other_classes = _other_classes(folder, class_name)

    def read(self, name: str, paths: list[Path]) -> tuple[str, Photo, Layers]:
        photo = Photo(single(paths))
        layers = Layers(instances=np.zeros(photo.shape, np.uint16))
        steps = {
            PARTS: self._parts,
            "motion": _motion,
            "masks": _mask,
            "instances": _instances,
            DEPTH: _depth,
            "objects": _details,
        } | {kind: partial(self._channel, channel) for channel, kind in self.channels.items()}
        problems = []
        # Each way of marking objects replaces the less explicit ones before it.
        for kind, step in steps.items():
            try:
                if name in self.files[kind]:
                    step(single(self.files[kind][name]), photo, layers)
            except InputError as error:
                problems.append(str(error))
        try:
            layers.camera = self.camera(name)
        except InputError as error:
            problems.append(str(error))
        if problems:
            raise Problems(problems)
        if others := self.other_classes.get(name):
            layers.instances[np.isin(layers.instances, others)] = 0
        return name, photo, layers

    def _parts(self, path: Path, photo: Photo, layers: Layers) -> None:
        names = self.names(self.folder / CLASSES, of_parts=True)
        values = photo.align(label_images.read_labels(path, len(names)), path)
        layers.channels[PARTS] = LabelSets(values, label_sets(names))
        layers.instances, layers.exhaustive = (values > 0).astype(np.uint16), False

    def _channel(self, channel: str, path: Path, photo: Photo, layers: Layers) -> None:
        if path.suffix.lower() in ARRAY_SUFFIXES:
            values = photo.align(label_images.read_values(path, layers.instances.size), path)
            layers.channels[channel] = _unit_vectors(values, path) if channel == NORMALS else values
        elif (path.parent / CLASSES).exists():
            names = self.names(path.parent / CLASSES, of_parts=False)
            values = photo.align(label_images.read_labels(path, len(names)), path)
            layers.channels[channel] = LabelSets(values, label_sets(names))
        else:
            raise InputError(
                f"{path.parent}: expected a {CLASSES} beside label images; save real values and vectors as .npy"
            )


def _read_classes(path: Path, *, of_parts: bool) -> list[str]:
    first, *others = read_names(path)
    if of_parts and not is_background(first):
        logger.warning("%s: the first line, %r, names value 0, which is the background", path, first)
    return [BACKGROUND if of_parts or is_background(first) else first, *others]


def _mask(path: Path, photo: Photo, layers: Layers) -> None:
    layers.instances, layers.exhaustive = photo.align(label_images.read_mask(path), path).astype(np.uint16), False


def _instances(path: Path, photo: Photo, layers: Layers) -> None:
    layers.instances, layers.ignore = (photo.align(layer, path) for layer in label_images.read_instances(path))
    layers.exhaustive = None


def _motion(path: Path, photo: Photo, layers: Layers) -> None:
    """CDnet's ground truth. Each connected region that moves counts as an object."""
    values = photo.align(label_images.read_labels(path, _MOVING), path)
    layers.instances = cv2.connectedComponents(np.uint8(values == _MOVING), ltype=cv2.CV_16U)[1]
    layers.ignore, layers.exhaustive = (values > _SHADOW) & (values < _MOVING), True


def _depth(path: Path, photo: Photo, layers: Layers) -> None:
    if path.suffix.lower() in ARRAY_SUFFIXES:
        raise InputError(f"{path}: expected depth as a 16-bit PNG in millimetres, got a NumPy array; convert it")
    layers.channels[DEPTH] = photo.align(label_images.read_depth(path), path)


def _details(path: Path, photo: Photo, layers: Layers) -> None:
    apply_details(read_json(path), layers, path)


def apply_details(content: Any, layers: Layers, source: Path | str) -> None:
    """Add what a file in ``objects/`` says, which is what images cannot hold."""
    with expecting(source, "a list of objects, each with an id"):
        if "exhaustive" in content:
            layers.exhaustive = bool(content["exhaustive"])
        for record in content.get("objects", ()):
            details = {"cuboid": record_cuboid(record), "class_name": record.get("class")}
            details |= {flag: bool(record.get(flag)) for flag in ("rough", "model_labelled")}
            if "box" in record and not (layers.instances == record["id"]).any():
                details["box"] = x0, y0, x1, y1 = as_box(record["box"])
                if not (0 <= x0 < x1 <= layers.instances.shape[1] and 0 <= y0 < y1 <= layers.instances.shape[0]):
                    raise InputError(f"expected a box [x0, y0, x1, y1] inside the photo, got {record['box']}")
            layers.details[int(record["id"])] = details


def _unit_vectors(values: Array, path: Path) -> Array:
    if values.shape[2:] != (3,):
        raise InputError(f"{path}: expected normals of shape (H, W, 3), got {values.shape}")
    lengths = np.sqrt(np.einsum("ijk,ijk->ij", values, values))
    values[lengths == 0] = np.nan
    known = lengths[lengths > 0]
    if known.size and abs((median := np.median(known)) - 1) > 0.1:
        raise InputError(f"{path}: expected unit vectors, got a median length of {median:.3g}; normalise them")
    return values


def _other_classes(folder: Path, class_name: str | None) -> dict[str, list[int]]:
    """In the result of several models, each frame's ids that are not of the chosen class."""
    if not (folder / DETECTIONS).exists():
        return {}
    with expecting(folder / DETECTIONS, "detections with an id and a class"):
        frames = {r["frame"]: {int(d["id"]): str(d["class"]) for d in r["detections"]} for r in read_records(folder)}
    chosen = choose_classes({label for frame in frames.values() for label in frame.values()}, class_name, folder)
    return {name: [number for number, label in frame.items() if label not in chosen] for name, frame in frames.items()}
