"""The 3D pose stage: an instance's cuboid, and its depth in metres."""

from dataclasses import dataclass, replace

import numpy as np

from ism_perception.core.arrays import Array, Box
from ism_perception.core.camera import Camera
from ism_perception.core.scene import Cuboid
from ism_perception.jit.kernels import kernel
from ism_perception.pose.measured import depth_in_box, fit_to_depth
from ism_perception.pose.model import MetricModel
from ism_perception.pose.sight import sight_of, upright_box
from ism_perception.pose.surface import CENTRE_BEHIND, absolute_depth
from ism_perception.segmentation.instances import Instance


@dataclass(frozen=True, eq=False)
class Placement:
    """As much as the model, the camera and measured depth tell. The arrays are the size of `box`, in metres."""

    box: Box
    relative_depth: Array | None
    depth: Array | None = None
    cuboid: Cuboid | None = None
    camera: Camera | None = None

    def positions(self, points: Array, pixels: Array) -> Array | None:
        """(N, 3) metres along the rays of (N, 2) `points`, at the depth of (N, 2) `pixels`; None without depth."""
        if self.depth is None or self.camera is None:
            return None
        return _at_depth(self.camera.rays(points), pixels, self.depth, self.box) + self.camera.origin


def place(
    metric: MetricModel | None,
    instance: Instance,
    relative_depth: Array | None,
    camera: Camera | None,
    image_size: tuple[int, int],
    measured: Array | None = None,
) -> Placement:
    """Place an instance from its appearance and its box-sized transferred `relative_depth`.

    `measured` is the whole frame's registered depth in metres, at any resolution. It sets the scale if enough of it
    lies on the instance.
    """
    crop, box = instance.segmentation.crop, instance.box
    placement = Placement(box, relative_depth)
    if metric is not None:
        relative = np.zeros(instance.mask.shape, np.float32) if relative_depth is None else relative_depth
        relative = metric.behind_centre(crop, box, relative, image_size)
        placement = Placement(box, relative)
        if camera is not None:
            cuboid = metric.locate(crop, box, instance.mask, relative, camera, image_size)
            placement = Placement(box, relative, absolute_depth(relative, box, cuboid, camera), cuboid, camera)
    if camera is not None and measured is not None:
        in_box = depth_in_box(measured, box, image_size)
        placement = with_measured_depth(placement, instance.mask, in_box, camera, crop.window.angle)
    if camera is None or placement.cuboid is None or not any(camera.baseline):
        return placement
    return replace(placement, cuboid=replace(placement.cuboid, centre=placement.cuboid.centre + camera.origin))


def with_measured_depth(
    placement: Placement, mask: Array, measured: Array, camera: Camera, angle: float = 0.0
) -> Placement:
    """The placement at the scale of box-sized `measured` depth, or as it is if too little of that is on the mask."""
    sight, cuboid, expected = sight_of(placement.box, camera), placement.cuboid, placement.depth
    unit_depth = sight.depths(np.ones(mask.shape, np.float32))
    if cuboid is None or expected is None:
        # Of an object of unknown size only the box is known. Start from one that is a metre away.
        upright = sight_of(upright_box(placement.box, mask, angle), camera, angle=angle)
        width = min(upright.width, upright.height)
        centre = (1 + CENTRE_BEHIND * width) * upright.axes[2]
        cuboid, expected = Cuboid(centre=centre, size=np.array([upright.width, width, upright.height])), unit_depth
    fitted = fit_to_depth(cuboid, expected, measured, mask, sight)
    if fitted is None:
        return placement
    cuboid, depth = fitted
    return Placement(placement.box, depth / unit_depth - float(cuboid.centre @ sight.axes[2]), depth, cuboid, camera)


@kernel
def _at_depth(rays: Array, pixels: Array, depth: Array, box: Box) -> Array:
    """Scale (N, 3) rays, in place, by the box-sized `depth` at the frame's (N, 2) pixels, kept within `box`."""
    for n in range(len(rays)):
        column, row = min(max(pixels[n, 0], box[0]), box[2] - 1), min(max(pixels[n, 1], box[1]), box[3] - 1)
        for axis in range(3):
            rays[n, axis] *= depth[row - box[1], column - box[0]]
    return rays
