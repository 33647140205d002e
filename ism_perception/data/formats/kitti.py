"""KITTI's object format: boxes and cuboids without masks, and a calibration for each photo."""

import math
from functools import partial
from pathlib import Path

import numpy as np

from ism_perception.core.arrays import Array, bounding_box
from ism_perception.core.camera import Camera
from ism_perception.core.scene import Cuboid
from ism_perception.data.classes import choose_classes
from ism_perception.data.folders import by_name, list_files, single
from ism_perception.data.images import Photo, list_images
from ism_perception.data.layers import Layers, Sample
from ism_perception.data.shapes import fill_box
from ism_perception.data.text import expecting, read_lines
from ism_perception.errors import InputError

_UNCLEAR = {"dontcare", "misc"}
_LOOK_ALIKES = ({"car", "van", "truck", "tram"}, {"pedestrian", "person_sitting", "cyclist"})


def find(folder: Path, class_name: str | None, split: str) -> list[Sample] | None:
    """The photos in ``image_2/`` that have a file in ``label_2/``. The class is Car unless another is asked for."""
    labels = by_name(list_files(folder / "label_2", {".txt"}))
    if not labels:
        return None
    classes = {line.split()[0] for paths in labels.values() for line in read_lines(paths[0])} - {"DontCare"}
    chosen = choose_classes(classes, class_name or ("Car" if "Car" in classes else None), folder)
    photos = by_name(list_images(folder / "image_2"))
    calibrations = by_name(list_files(folder / "calib", {".txt"}))
    return [
        partial(_read, name, paths[0], photos.get(name), calibrations.get(name), chosen)
        for name, paths in labels.items()
    ]


def read_calibration(path: Path) -> tuple[Camera, Array]:
    """The left colour camera, and the (3,) metres that move a point from the labels' frame into its own."""
    with expecting(path, "a KITTI calibration with twelve numbers after P2:"):
        rows = {key: values for key, _, values in (line.partition(":") for line in read_lines(path))}
        projection = np.array(rows["P2"].split(), float).reshape(3, 4)
        (fx, _, cx, _), (_, fy, cy, _), _ = projection.tolist()
        camera = Camera(fx=fx, fy=fy, cx=cx, cy=cy)
        return camera, np.linalg.solve(camera.matrix, projection[:, 3])


def _read(
    name: str, path: Path, photos: list[Path] | None, calibrations: list[Path] | None, chosen: set[str]
) -> tuple[str, Photo, Layers]:
    if photos is None:
        raise InputError(f"{path}: expected a photo of this name in image_2/, got none")
    photo = Photo(single(photos))
    camera, offset = read_calibration(single(calibrations)) if calibrations else (None, np.zeros(3))
    layers = Layers(instances=np.zeros(photo.shape, np.uint16), camera=camera, exhaustive=True)
    wanted = {label.casefold() for label in chosen}
    unclear = _UNCLEAR.union(*(group for group in _LOOK_ALIKES if group & wanted))
    ignore, taken = np.zeros(photo.shape, bool), np.zeros(photo.shape, bool)
    for number, line in enumerate(read_lines(path), 1):
        with expecting(f"{path}, line {number}", "a KITTI label: a class and 14 numbers"):
            label, *fields = line.split()
            _, _, _, x0, y0, x1, y1, *solid = map(float, fields[:14])
            # KITTI gives the first and the last pixel, and our boxes end after the last.
            mask = fill_box((x0, y0, x1 + 1, y1 + 1), photo.shape) > 0
            if label in chosen and mask.any():
                taken |= mask
                cuboid = _cuboid(solid, offset)
                layers.details[number] = {"box": bounding_box(mask), "class_name": label, "cuboid": cuboid}
            elif label.casefold() in unclear:
                ignore |= mask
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
