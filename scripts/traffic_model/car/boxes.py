"""`street_boxes_3d`, where a mesh placed in each 3D box gives a rough mask, depth and normals."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from ism_perception.annotation import DEPTH, NORMALS, AnnotatedImage, AnnotatedObject, LabelSets
from ism_perception.core.arrays import Array, bounding_box, region
from ism_perception.core.camera import Camera
from ism_perception.data.datasets import open_dataset
from ism_perception.render.fitting import draw_mesh
from ism_perception.render.meshes import Mesh
from scripts.traffic_model.car.fitted import car_meshes

WITH_MIRRORS = np.array([1.0, 1.12, 1.0])
"""A mesh's size includes its mirrors, and a KITTI box does not."""
MIN_VISIBLE = 0.3


def boxed_cars(data: Path) -> Iterator[AnnotatedImage]:
    """Cars and vans, nearer ones hiding farther ones. The rest of their 2D boxes is ignored."""
    meshes = car_meshes(data)
    for annotated in open_dataset(data / "street_boxes_3d/train", class_name="Car|Van"):
        camera, shape = annotated.frame.camera, annotated.frame.image.shape[:2]
        assert camera is not None
        ignore = np.zeros(shape, bool) if annotated.ignore is None else annotated.ignore.copy()
        taken, cars = np.zeros(shape, bool), []
        for car in sorted(annotated.objects, key=lambda car: np.linalg.norm(car.cuboid.centre) if car.cuboid else 0):
            depth, normals = _draw(car, meshes, camera)
            whole, inside = np.isfinite(depth), region(car.box)
            mask = whole & ~taken[inside]
            taken[inside] |= whole
            ignore[inside] = True
            if mask.sum() > MIN_VISIBLE * whole.sum():
                depth[~mask] = normals[~mask] = np.nan
                x0, y0, x1, y1 = seen = bounding_box(mask)
                box = x0 + car.box[0], y0 + car.box[1], x1 + car.box[0], y1 + car.box[1]
                channels: dict[str, LabelSets | Array] = {DEPTH: depth[region(seen)], NORMALS: normals[region(seen)]}
                cars.append(
                    replace(car, box=box, mask=mask[region(seen)], channels=channels, class_name=None, rough=True)
                )
        yield replace(annotated, objects=tuple(cars), ignore=ignore)


def _draw(car: AnnotatedObject, meshes: Sequence[Mesh], camera: Camera) -> tuple[Array, Array]:
    cuboid = car.cuboid
    assert cuboid is not None and cuboid.size is not None and cuboid.rotation is not None
    size = cuboid.size * WITH_MIRRORS
    mesh = min(meshes, key=lambda mesh: np.log(mesh.size / size).std())
    return draw_mesh(
        (mesh.vertices * size / mesh.size) @ cuboid.rotation.T + cuboid.centre, mesh.faces, camera, car.box
    )
