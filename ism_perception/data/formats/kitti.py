"""KITTI's object format: boxes and cuboids without masks, and a calibration for each photo."""

import logging
import math
from collections.abc import Collection
from functools import partial
from pathlib import Path

import numpy as np

from ism_perception.core.arrays import Array
from ism_perception.core.camera import Camera
from ism_perception.core.scene import Cuboid
from ism_perception.data.classes import choose_classes, named_classes
from ism_perception.data.folders import by_name, list_files, single, warn_left_out
from ism_perception.data.formats.image_sets import read_listed
from ism_perception.data.images import Photo, list_images
from ism_perception.data.layers import Layers, Samples
from ism_perception.data.rasterise import box_mask
from ism_perception.data.text import expecting, numbered_lines, read_lines
from ism_perception.errors import InputError

logger = logging.getLogger(__name__)

NAME = "KITTI"
_UNCLEAR = {"dontcare", "misc"}
_LOOK_ALIKES = ({"car", "van", "truck", "tram"}, {"pedestrian", "person_sitting", "cyclist"})


def is_in(folder: Path) -> bool:
    """Whether the folder has labels."""
    return (folder / "label_2").is_dir()


def find(folder: Path, class_name: str | None, split: str) -> Samples | None:
    """The photos in ``image_2/`` that have a file in ``label_2/``. ``ImageSets/`` may split those of ``training/``."""
    lists = folder / "ImageSets"
    folder = folder / "training" if lists.is_dir() and not is_in(folder) else folder
    labels = by_name(list_files(folder / "label_2", {".txt"}))
    if not labels:
        return None
    photos = by_name(list_images(folder / "image_2"))
    calibrations = by_name(list_files(folder / "calib", {".txt"}))
    warn_left_out(folder, "photos without annotations", (name for name in photos if name not in labels))
    classes = {line.split()[0] for paths in labels.values() for line in read_lines(paths[0])}
    named = named_classes(classes, class_name)
    # What is ignored is no class, and no background either.
    choice = choose_classes(named | {c for c in classes if c.casefold() not in _unclear(named)}, class_name, folder)

    def read(names: list[str]) -> Samples:
        files = ((name, labels[name][0], photos.get(name), calibrations.get(name)) for name in names)
        return Samples([partial(_read, *row, choice.chosen) for row in files], choice)

    return read_listed(lists, labels, split, read)


def read_calibration(path: Path) -> tuple[Camera, Array]:
    """The left colour camera, and the (3,) metres that move a point from the labels' frame into its own."""
    with expecting(path, "a KITTI calibration with twelve numbers after P2:"):
        rows = {key: values for key, _, values in (line.partition(":") for line in read_lines(path))}
        projection = np.array(rows["P2"].split(), float).reshape(3, 4)
        (fx, _, cx, _), (_, fy, cy, _), _ = projection.tolist()
        camera = Camera(fx=fx, fy=fy, cx=cx, cy=cy)
        return camera, np.linalg.solve(camera.matrix, projection[:, 3])


def _read(
    name: str, path: Path, photos: list[Path] | None, calibrations: list[Path] | None, chosen: Collection[str]
) -> tuple[str, Photo, Layers]:
    if photos is None:
        raise InputError(f"{path}: expected a photo of this name in image_2/, got none")
    photo = Photo(single(photos))
    camera, offset = read_calibration(single(calibrations)) if calibrations else (None, np.zeros(3))
    layers = Layers(instances=np.zeros(photo.shape, np.uint16), camera=camera, exhaustive=True)
    unclear = _unclear(chosen)
    ignore, taken = np.zeros(photo.shape, bool), np.zeros(photo.shape, bool)
    for number, line in numbered_lines(path):
        with expecting(f"{path}, line {number}", "a KITTI label: a class and 14 numbers"):
            label, *fields = line.split()
            _, _, _, x0, y0, x1, y1, *solid = map(float, fields[:14])
            # KITTI gives the first and the last pixel, and our boxes end after the last.
            mask = box_mask((x0, y0, x1 + 1, y1 + 1), photo.shape)
            if label in chosen and not mask.area:
                logger.warning("%s: a box labelled %r covers no pixel of %s", path, label, photo.path.name)
            elif label in chosen:
                mask.paint(taken, True)
                cuboid = _cuboid(solid, offset)
                layers.details[number] = {"box": mask.box, "class_name": label, "cuboid": cuboid}
            elif label.casefold() in unclear:
                mask.paint(ignore, True)
    layers.ignore = ignore & ~taken
    return name, photo, layers


def _cuboid(solid: list[float], offset: Array) -> Cuboid | None:
    """KITTI locates the middle of the base, and its yaw about y is 0 for an object that faces right."""
    height, width, length, x, y, z, yaw = solid
    if not (min(height, width, length) > 0 and np.isfinite(solid).all()):
        return None
    forward, up = np.array([math.cos(yaw), 0, -math.sin(yaw)]), np.array([0.0, -1, 0])
    return Cuboid(
        centre=np.array([x, y - height / 2, z]) + offset,
        size=np.array([length, width, height]),
        rotation=np.column_stack([forward, np.cross(up, forward), up]),
    )


def _unclear(chosen: Collection[str]) -> set[str]:
    """The labels, in lower case, that are neither one of the chosen classes nor background."""
    wanted = {label.casefold() for label in chosen}
    return _UNCLEAR.union(*(group for group in _LOOK_ALIKES if group & wanted))
