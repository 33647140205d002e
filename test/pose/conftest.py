"""Brick-shaped objects whose depth is exact, for tests of metric 3D."""

import numpy as np
import pytest

from ism_perception.annotation import DEPTH, AnnotatedObject
from ism_perception.core.arrays import bounding_box, region
from ism_perception.core.scene import Cuboid


def brick_on_road(camera, mounting, across, along, heading, size=(4.0, 1.8, 1.5)):
    """What `camera` sees of a brick on the road, `across` metres to its right and `along` ahead; None if nothing."""
    up, right = mounting.up, np.array([1.0, 0, 0])
    ahead = np.cross(up, right)
    forward = np.cos(heading) * right + np.sin(heading) * ahead
    cuboid = Cuboid(
        centre=across * right + along * ahead + (size[2] / 2 - mounting.height) * up,
        size=np.array(size),
        rotation=np.array([forward, np.cross(up, forward), up]).T,
    )
    corners = (np.indices((2, 2, 2)).reshape(3, -1).T - 0.5) * size @ cuboid.rotation.T + cuboid.centre
    points = camera.project(corners)
    x0, y0 = np.clip(points.min(0) - 8, 0, camera.size).astype(int)
    x1, y1 = np.clip(points.max(0) + 8, 0, camera.size).astype(int)
    rays = camera.rays(np.stack(np.meshgrid(np.arange(x0, x1), np.arange(y0, y1)), -1))
    faces = cuboid.centre @ cuboid.rotation + np.outer((-0.5, 0.5), size)
    crossings = faces[:, None] / (rays @ cuboid.rotation + 1e-12)
    enters, leaves = crossings.min(0).max(1), crossings.max(0).min(1)
    if (enters < leaves).sum() < 100:
        return None
    depth = np.full(camera.size[::-1], np.nan, np.float32)
    depth[y0:y1, x0:x1] = np.where(enters < leaves, enters, np.nan).reshape(y1 - y0, x1 - x0)
    box = bounding_box(np.isfinite(depth))
    depth = depth[region(box)]
    return AnnotatedObject(box=box, mask=np.isfinite(depth), channels={DEPTH: depth}, cuboid=cuboid)


@pytest.fixture(scope="session")
def brick():
    return brick_on_road
