"""The native data set folder, of which a result folder with its images is one."""

import logging
from collections.abc import Callable
from contextlib import suppress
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
from ism_perception.data.folders import by_name, list_files, list_folders, single, warn_left_out
from ism_perception.data.images import IMAGE_SUFFIXES, Photo, list_images
from ism_perception.data.layers import Layers, Problems, Sample, Samples, Unlabelled, is_background, label_sets
from ism_perception.data.records import DETECTIONS, as_box, read_records, record_cuboid
from ism_perception.data.sheet import is_sheet
from ism_perception.data.splits import read_split
from ism_perception.data.text import expecting, label_text, listing, read_json, read_names
from ism_perception.errors import InputError

logger = logging.getLogger(__name__)

NAME = "native"
CLASSES = "classes.txt"
CHANNELS = "channels"
CALIBRATION = "camera_info"
ARRAY_SUFFIXES = frozenset({".npy", ".npz"})
_FIGURES = ("instances", "masks", PARTS, "motion")
_OBJECTS = "objects"
_OTHER_FOLDERS = ("images", CHANNELS, CALIBRATION, "overlays", "relative_depth")
_MOVING, _SHADOW = 255, 50


def is_in(folder: Path) -> bool:
    """Whether the folder has one in which objects are marked."""
    boxes = (folder / _OBJECTS).is_dir() and (folder / "images").is_dir()
    return boxes or any((folder / kind).is_dir() for kind in _FIGURES)


def find(folder: Path, class_name: str | None, split: str) -> Samples | None:
    """The photos in ``images/`` that have a file which marks their objects. Each folder may hold one for each split."""
    if not is_in(folder):
        return None
    inner = [path.name for path in list_folders(folder / "images") if list_images(path)]
    if list_images(folder / "images"):
        warn_left_out(folder / "images", "folders", inner)
        return _read(folder, class_name, "")
    if samples := read_split(
        {name: name for name in inner}, split, partial(_read, folder, class_name), folder / "images"
    ):
        return samples
    got = f"the folders {listing(inner)}" if inner else "none"
    hint = "; run `ism detect` with --keep-images" if (folder / DETECTIONS).exists() else ""
    raise Unlabelled(f"{folder}: expected photos in images/, got {got}{hint}")


def _read(folder: Path, class_name: str | None, split: str) -> Samples:
    photos = by_name(list_images(folder / "images" / split))
    reader = _Reader(folder, split)
    marked = {name for kind in _FIGURES for name in reader.files[kind]} | reader.boxed
    if not marked & photos.keys():
        raise Unlabelled(
            f"{folder}: no annotations: expected files named like the photos ({listing(photos, 3)}) "
            f"in instances/, masks/ or parts/, got {listing(sorted(marked), 3) or 'none'}"
        )
    unmarked = (name for name, paths in photos.items() if name not in marked and not is_sheet(paths[0]))
    warn_left_out(folder, "photos without annotations", unmarked)
    _name_unread_files(reader, photos, split)
    samples: list[Sample] = [partial(reader.read, name, paths) for name, paths in photos.items() if name in marked]
    labels = {label for name, classes in reader.classes.items() if name in photos for label in classes.values()}
    return Samples(samples, choose_classes(labels, class_name, folder))


def _name_unread_files(reader: "_Reader", photos: dict[str, list[Path]], split: str) -> None:
    folder = reader.folder
    for kind, files in {"images": photos, **reader.files}.items():
        warn_left_out(folder / kind, "files without a photo", (name for name in files if name not in photos))
        known = {path.name for paths in files.values() for path in paths} | {CLASSES}
        others = (path.name for path in list_files(folder / kind / split, None) if path.name not in known)
        warn_left_out(folder / kind, "files of other types", others)
    warn_left_out(
        folder / CHANNELS, "files outside a channel's folder", (p.name for p in list_files(folder / CHANNELS, None))
    )
    shadowed = (name for name in reader.files["masks"] if name in reader.files["instances"])
    warn_left_out(folder / "masks", "masks of photos that have instances", shadowed)
    strange = (path for path in list_folders(folder) if path.name not in {*reader.files, *_OTHER_FOLDERS})
    matching = (path.name for path in strange if photos.keys() & by_name(list_files(path / split, None)).keys())
    warn_left_out(folder, "folders that are not part of the native format", matching)


def folder_cameras(folder: Path, *, rectified: bool = False) -> Callable[[str], Camera | None]:
    """Looks up a photo's calibration by its name: its own in ``camera_info/``, or else the folder's."""
    per_photo = by_name(list_files(folder / CALIBRATION, {".yaml", ".yml"}))
    shared = by_name(list_files(folder, {".yaml", ".yml"})).get(CALIBRATION)
    read = cache(partial(read_camera, rectified=rectified))
    return lambda name: read(single(paths)) if (paths := per_photo.get(name, shared)) else None


class _Reader:
    def __init__(self, folder: Path, split: str) -> None:
        self.folder = folder
        self.channels = {path.name: f"{CHANNELS}/{path.name}" for path in list_folders(folder / CHANNELS)}
        if reserved := self.channels.keys() & {PARTS, DEPTH}:
            raise InputError(f"{folder / CHANNELS}: {listing(reserved)} belongs beside images/; move or rename it")
        kinds = (*_FIGURES, DEPTH, *self.channels.values())
        suffixes = dict.fromkeys(kinds, IMAGE_SUFFIXES | ARRAY_SUFFIXES) | {_OBJECTS: frozenset({".json"})}
        self.files = {kind: by_name(list_files(folder / kind / split, suffixes[kind])) for kind in suffixes}
        self.camera = folder_cameras(folder)
        self.names = cache(_read_classes)
        self.classes = _detected_classes(folder)
        """Each photo's classes by id."""
        self.boxed = set()
        """The photos whose file in ``objects/`` needs no image to mark their objects."""
        for name, paths in self.files[_OBJECTS].items():
            self.boxed.add(name)
            with suppress(InputError), expecting(paths[0], "objects"):  # It is raised again when that photo is read.
                content = read_json(paths[0])
                records = content.get("objects", ())
                stated = {int(record["id"]): label for record in records if (label := _class_of(record))}
                self.classes[name] = self.classes.get(name, {}) | stated
                if "objects" not in content or not all("box" in record for record in records):
                    self.boxed.remove(name)

    def read(self, name: str, paths: list[Path]) -> tuple[str, Photo, Layers]:
        photo = Photo(single(paths))
        layers = Layers(instances=np.zeros(photo.shape, np.uint16))
        steps = {
            PARTS: self._parts,
            "motion": _motion,
            "masks": _mask,
            "instances": _instances,
            DEPTH: _depth,
            _OBJECTS: _details,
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
        for number, label in self.classes.get(name, {}).items():
            layers.details.setdefault(number, {})["class_name"] = label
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
        elif (listed := self.folder / self.channels[channel] / CLASSES).exists():
            names = self.names(listed, of_parts=False)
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
            layers.exhaustive = _flag(content, "exhaustive")
        drawn = set(np.unique(layers.instances[layers.instances > 0]).tolist())
        for record in content.get("objects", ()):
            if (number := int(record["id"])) in layers.details:
                raise InputError(f"expected each id once, got {number} twice")
            details: dict[str, Any] = {"cuboid": record_cuboid(record), "class_name": _class_of(record)}
            details |= {flag: _flag(record, flag) for flag in ("rough", "model_labelled")}
            if number not in drawn and "box" not in record:
                logger.warning("%s: object %d has neither pixels nor a box, and is left out", source, number)
            elif number not in drawn:
                details["box"] = x0, y0, x1, y1 = as_box(record["box"])
                if not (0 <= x0 < x1 <= layers.instances.shape[1] and 0 <= y0 < y1 <= layers.instances.shape[0]):
                    raise InputError(f"expected a box [x0, y0, x1, y1] inside the photo, got {record['box']}")
            layers.details[number] = details


def _unit_vectors(values: Array, path: Path) -> Array:
    if values.shape[2:] != (3,):
        raise InputError(f"{path}: expected normals of shape (H, W, 3), got {values.shape}")
    lengths = np.sqrt(np.einsum("ijk,ijk->ij", values, values))
    values[lengths == 0] = np.nan
    known = lengths[lengths > 0]
    if known.size and abs((median := np.median(known)) - 1) > 0.1:
        raise InputError(f"{path}: expected unit vectors, got a median length of {median:.3g}; normalise them")
    return values


def _detected_classes(folder: Path) -> dict[str, dict[int, str]]:
    """In a result folder, each frame's classes by id."""
    if not (folder / DETECTIONS).exists():
        return {}
    with expecting(folder / DETECTIONS, "detections with an id and a class"):
        return {r["frame"]: {int(d["id"]): str(d["class"]) for d in r["detections"]} for r in read_records(folder)}


def _class_of(record: dict[str, Any]) -> str | None:
    if record.get("class") is None and (keys := record.keys() & {"label", "category", "name", "class_name", "Class"}):
        raise InputError(f"expected an object's class under the key 'class', got {min(keys)!r}; rename it")
    return None if record.get("class") is None else label_text(str(record["class"]))


def _flag(record: dict[str, Any], key: str) -> bool:
    if record.get(key) not in (None, False, True):
        raise InputError(f"expected true or false for {key!r}, got {str(record[key])[:40]!r}")
    return bool(record.get(key))
