from dataclasses import replace

import numpy as np
import pytest

from ism_perception.annotation import DEPTH
from ism_perception.core.camera import Camera, Mounting
from ism_perception.core.scene import Cuboid
from ism_perception.pose.sight import sight_of
from ism_perception.pose.surface import absolute_depth, relative_depth, surface_distance

CAMERA = Camera(fx=500, fy=500, cx=450, cy=150, size=(900, 300))
LEVEL = Mounting(height=1.2, pitch=0)


def test_relative_depth_turns_back_into_the_measured_depth(brick):
    car = brick(CAMERA, LEVEL, 5, 10, 0.3)
    middle = sight_of(car.box, CAMERA).axes[2] * surface_distance(car, CAMERA)
    depth = absolute_depth(relative_depth(car, CAMERA), car.box, Cuboid(centre=middle), CAMERA)
    assert depth.dtype == np.float32
    np.testing.assert_array_equal(np.isfinite(depth), car.mask)
    assert np.nanmean(abs(depth - car.channels[DEPTH])) < 0.005


def test_the_same_view_gives_the_same_channel_anywhere_in_the_image(brick):
    """A side that faces the camera squarely is flat, although its depth along the optical axis runs over 2 m."""
    bearing = np.radians(30)
    car = brick(CAMERA, LEVEL, 15 * np.sin(bearing), 15 * np.cos(bearing), -bearing)
    assert np.nanstd(car.channels[DEPTH]) > 0.5
    assert np.nanstd(relative_depth(car, CAMERA)) < 0.05


@pytest.mark.parametrize("camera", [CAMERA, None])
@pytest.mark.parametrize("with_cuboid", [True, False])
def test_sparse_lidar_with_strays_gives_the_dense_answer(brick, camera, with_cuboid):
    car = brick(CAMERA, LEVEL, 2, 9, 0.8)
    random = np.random.default_rng(0)
    depth = car.channels[DEPTH].copy()
    height, width = depth.shape
    depth[height // 8 : height // 4, width // 2 : width * 2 // 3] += 12  # through a window
    depth += (random.random(depth.shape) < 0.08) * random.uniform(1.5, 20, depth.shape).astype(np.float32)
    depth[random.random(depth.shape) > 0.06] = np.nan
    lidar = replace(car, channels={DEPTH: depth}, cuboid=car.cuboid if with_cuboid else None)
    error = abs(relative_depth(lidar, camera) - relative_depth(car, camera))[car.mask]
    assert np.isfinite(error).mean() > 0.95
    assert np.nanmean(error) < 0.08
    assert np.nanmax(error) < 1


def test_a_large_gap_stays_unknown(brick):
    car = brick(CAMERA, LEVEL, 0, 9, 0)
    car.channels[DEPTH][:, 100:] = np.nan
    assert np.isnan(relative_depth(car, CAMERA)[:, 130:]).all()


def test_without_depth_the_cuboid_gives_a_distance_but_no_channel(brick):
    car = brick(CAMERA, LEVEL, -3, 12, 1.0)
    for channels in ({}, {DEPTH: np.full_like(car.channels[DEPTH], np.nan)}):
        boxed = replace(car, mask=None, channels=channels)
        assert relative_depth(boxed, CAMERA) is None
        assert 0 < surface_distance(boxed, CAMERA) - surface_distance(car, CAMERA) < 0.4
    assert np.isnan(surface_distance(replace(boxed, cuboid=None), CAMERA))
