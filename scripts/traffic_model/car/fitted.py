"""The sets with true masks, to which meshes are fitted for depth, normals and heading."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from ism_perception.annotation import DEPTH, PARTS, AnnotatedImage, AnnotatedObject, LabelSets
from ism_perception.core.camera import Camera, Mounting
from ism_perception.data.calibration import read_camera
from ism_perception.data.datasets import open_dataset
from ism_perception.render.fitting import fit_meshes
from ism_perception.render.meshes import Mesh, read_meshes
from scripts.traffic_model.car.labels import read_labels, with_plate

KITTI_MOUNTING = Mounting(height=1.65, pitch=0.0)
MIN_MEASURED_PIXELS = 50


def car_meshes(data: Path) -> list[Mesh]:
    """The meshes at the size of a typical European car."""
    return read_meshes(data / "car_meshes", length=4.4, up="-y", forward="+z")


def side_views(data: Path) -> Iterator[AnnotatedImage]:
    """`cars_side`, whose body includes bumpers and plates, with a fitted camera where a mesh fits."""
    meshes = car_meshes(data)
    for annotated in open_dataset(data / "cars_side/train"):
        camera, (fit,) = fit_meshes(annotated, meshes)
        parts = fit.object.channels[PARTS]
        assert isinstance(parts, LabelSets)
        sets = tuple(names | {"bumper", "plate"} if "body" in names else names for names in parts.sets)
        car = replace(fit.object, channels={**fit.object.channels, PARTS: LabelSets(parts.values, sets)})
        yield replace(annotated, frame=replace(annotated.frame, camera=camera), objects=(car,))


def street_cars(data: Path) -> Iterator[AnnotatedImage]:
    """`street`, with plates. Measured depth is kept; a mesh supplies it elsewhere, and the heading."""
    meshes, labels = car_meshes(data), read_labels("street")
    # The few frames of another size are from the same rig on other days, whose focal length is within 1% of this.
    camera = replace(read_camera(data / "street/train/camera_info.yaml"), size=None, mounting=KITTI_MOUNTING)
    for annotated in open_dataset(data / "street/train"):
        records = {car.id: labels.get(f"{annotated.frame.name}/{car.id}", {}) for car in annotated.objects}
        facing = {number: record["facing"] for number, record in records.items() if "facing" in record}
        _, fits = fit_meshes(_masks_alone(annotated, camera), meshes, facing=facing)
        cars = (_as_measured(car, fit.object) for car, fit in zip(annotated.objects, fits, strict=True))
        height, width = annotated.frame.image.shape[:2]
        yield replace(
            annotated,
            frame=replace(annotated.frame, camera=replace(camera, size=(width, height), mounting=None)),
            objects=tuple(with_plate(car, records[car.id]) for car in cars),
        )


def _masks_alone(annotated: AnnotatedImage, camera: Camera | None) -> AnnotatedImage:
    """The photo with that camera and with masks alone, so that every object is fitted."""
    cars = tuple(replace(car, channels={}) for car in annotated.objects)
    return replace(annotated, frame=replace(annotated.frame, camera=camera), objects=cars)


def _as_measured(car: AnnotatedObject, fitted: AnnotatedObject) -> AnnotatedObject:
    """The fitted car with its measured depth, if it has any, and its cuboid scaled to lie at that depth."""
    if fitted.cuboid is None or fitted.cuboid.size is None:
        return car
    if DEPTH not in car.channels:
        return fitted
    ratios = np.asarray(car.channels[DEPTH]) / np.asarray(fitted.channels[DEPTH])
    if np.isfinite(ratios).sum() < MIN_MEASURED_PIXELS:
        return fitted
    scale = np.nanmedian(ratios)
    cuboid = replace(fitted.cuboid, centre=fitted.cuboid.centre * scale, size=fitted.cuboid.size * scale)
    return replace(fitted, channels={**fitted.channels, DEPTH: car.channels[DEPTH]}, cuboid=cuboid)
