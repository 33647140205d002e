"""The 3D pose stage: an instance's cuboid, and its depth in metres."""

from dataclasses import dataclass

import numpy as np

from ism_perception.core.arrays import Array, Box
from ism_perception.core.camera import Camera
from ism_perception.core.scene import Cuboid
from ism_perception.jit.kernels import kernel
from ism_perception.pose.model import MetricModel
from ism_perception.pose.surface import absolute_depth
from ism_perception.segmentation.instances import Instance


@dataclass(frozen=True, eq=False)
class Placement:
    """As much as the model and the camera tell. The arrays are the size of `box`, in metres."""

    box: Box
    relative_depth: Array | None
    depth: Array | None = None
    cuboid: Cuboid | None = None
    camera: Camera | None = None

    def positions(self, points: Array, pixels: Array) -> Array | None:
        """(N, 3) metres along the rays of (N, 2) `points`, at the depth of (N, 2) `pixels`; None without depth."""
        if self.depth is None or self.camera is None:
            return None
        return _at_depth(self.camera.rays(points), pixels, self.depth, self.box)


def place(
    metric: MetricModel | None,
    instance: Instance,
    relative_depth: Array | None,
    camera: Camera | None,
    image_size: tuple[int, int],
) -> Placement:
    """Place an instance from its looks and its box-sized transferred `relative_depth`."""
    crop, box = instance.segmentation.crop, instance.box
    if metric is None:
        return Placement(box, relative_depth)
    relative = np.zeros(instance.mask.shape, np.float32) if relative_depth is None else relative_depth
    relative = metric.behind_centre(crop, box, relative, image_size)
    if camera is None:
        return Placement(box, relative)
    cuboid = metric.locate(crop, box, instance.mask, relative, camera, image_size)
    return Placement(box, relative, absolute_depth(relative, box, cuboid, camera), cuboid, camera)


@kernel
def _at_depth(rays: Array, pixels: Array, depth: Array, box: Box) -> Array:
    """Scale (N, 3) rays, in place, by the box-sized `depth` at the frame's (N, 2) pixels, kept within `box`."""
    for n in range(len(rays)):
        column, row = min(max(pixels[n, 0], box[0]), box[2] - 1), min(max(pixels[n, 1], box[1]), box[3] - 1)
        for axis in range(3):
            rays[n, axis] *= depth[row - box[1], column - box[0]]
    return rays
