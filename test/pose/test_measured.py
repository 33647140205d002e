"""The fit to measured depth, on a brick whose appearance suggests the wrong distance."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ism_perception.annotation import DEPTH
from ism_perception.core.arrays import region
from ism_perception.core.camera import Camera, Mounting
from ism_perception.errors import InputError
from ism_perception.pose.measured import check_depth, depth_in_box
from ism_perception.pose.placement import Placement, with_measured_depth
from ism_perception.pose.sight import sight_of
from ism_perception.pose.surface import centre_behind_surface

CAMERA = Camera(fx=500.0, fy=500.0, cx=319.5, cy=239.5, size=(640, 480))
WALL = 25.0


@pytest.fixture(scope="module")
def car(brick):
    return brick(CAMERA, Mounting(height=3, pitch=0.2), 2, 12, 0.7)


def from_appearance(car, factor=1.1):
    """The brick, `factor` times as large and as far away as it is."""
    centre = factor * car.cuboid.centre
    covariance = 0.01 * np.eye(3) + 0.08**2 * np.outer(centre, centre)
    cuboid = replace(car.cuboid, centre=centre, size=factor * car.cuboid.size, covariance=covariance, source="road")
    depth = np.nan_to_num(factor * car.channels[DEPTH], nan=centre[2])
    return Placement(car.box, np.zeros_like(depth), depth, cuboid, CAMERA)


def sensed(car, seed=0):
    """Box-sized depth with noise, a wall behind, and holes over a third."""
    rng = np.random.default_rng(seed)
    depth = np.nan_to_num(car.channels[DEPTH], nan=WALL) + rng.normal(0, 0.02, car.mask.shape)
    return np.where(rng.random(depth.shape) < 1 / 3, np.nan, depth).astype(np.float32)


def fit(car, measured, placement=None):
    return with_measured_depth(placement or from_appearance(car), car.mask, measured, CAMERA)


def miss(placement, car):
    return np.linalg.norm(placement.cuboid.centre - car.cuboid.centre)


@settings(derandomize=True, deadline=None, max_examples=20)
@given(st.floats(-2, 4), st.integers(0, 99))
def test_distance_and_size_are_measured_whatever_appearance_said(car, log_factor, seed):
    placed = fit(car, sensed(car, seed), from_appearance(car, float(np.exp(log_factor))))
    assert placed.cuboid.source == "depth"
    assert miss(placed, car) < 0.02
    np.testing.assert_allclose(placed.cuboid.size, car.cuboid.size, rtol=0.002)
    np.testing.assert_array_equal(placed.cuboid.rotation, car.cuboid.rotation)


def test_measurements_are_kept_while_holes_and_the_background_are_filled(car):
    measured = np.roll(sensed(car), 3, axis=1)
    placed, on_wall = fit(car, measured), car.mask & (measured > 20)
    assert on_wall.sum() > 50
    assert abs(placed.depth - car.channels[DEPTH])[car.mask & ~(measured < 20)].max() < 0.2
    assert (placed.depth == measured)[car.mask & (measured < 20)].mean() > 0.99
    assert miss(placed, car) < 0.05
    behind = placed.depth / sight_of(car.box, CAMERA).depths(np.ones(car.mask.shape)) - placed.relative_depth
    np.testing.assert_allclose(behind, np.linalg.norm(car.cuboid.centre), rtol=0.005)


def test_the_far_half_alone_gives_the_centre(car):
    measured, truth = sensed(car), car.channels[DEPTH]
    measured[truth < np.nanmedian(truth)] = 0
    assert np.nanmean(truth[measured > 0]) - np.nanmean(truth) > 0.3
    assert miss(fit(car, measured), car) < 0.02


def test_an_occluder_over_most_of_the_mask_is_outvoted(car):
    measured = sensed(car)
    measured[:, : int(0.6 * measured.shape[1])] = 5.0
    assert miss(fit(car, measured), car) < 0.02


def test_a_few_lidar_lines_are_enough(car):
    measured = np.full(car.mask.shape, np.inf, np.float32)
    measured[4::9, 1::5] = sensed(car)[4::9, 1::5]
    assert miss(fit(car, measured), car) < 0.02


@pytest.mark.parametrize("on_object", [np.nan, 0.0, -1.0, np.inf, WALL])
def test_glass_is_not_put_on_the_wall_behind_it(car, on_object):
    measured = np.roll(np.where(car.mask, on_object, WALL).astype(np.float32), 3, axis=1)
    placement = from_appearance(car)
    assert fit(car, measured, placement) is placement


def test_the_covariance_shrinks_along_the_ray(car):
    before, after = from_appearance(car).cuboid.covariance, fit(car, sensed(car)).cuboid.covariance
    ray = car.cuboid.centre / np.linalg.norm(car.cuboid.centre)
    assert ray @ after @ ray < 0.15 * ray @ before @ ray
    assert np.linalg.eigvalsh(after).min() > 0.005


def test_a_model_that_knows_no_size_gets_one(brick):
    box = brick(CAMERA, Mounting(height=0.1, pitch=0), 0, 1, 0, size=(0.3, 0.1, 0.2))
    placed = fit(box, box.channels[DEPTH], Placement(box.box, None))
    assert placed.cuboid.source == "depth"
    assert miss(placed, box) < 0.01
    np.testing.assert_allclose(placed.cuboid.size[::2], (0.3, 0.2), atol=0.005)
    assert fit(box, np.zeros(box.mask.shape, np.float32), Placement(box.box, None)).cuboid is None


def test_training_finds_a_spheres_centre_from_its_depth(car):
    x, y = np.meshgrid(*[np.linspace(-1, 1, 100)] * 2)
    mask = x**2 + y**2 < 1
    depth = (7 - 0.5 * np.sqrt(np.where(mask, 1 - x**2 - y**2, np.nan))).astype(np.float32)
    sphere = replace(car, box=(270, 190, 370, 290), mask=mask, channels={DEPTH: depth}, cuboid=None)
    assert centre_behind_surface(sphere, replace(CAMERA, fx=700.0, fy=700.0)) == pytest.approx(1 / 3, rel=0.15)
    assert np.isnan(centre_behind_surface(replace(sphere, channels={}), CAMERA))


@pytest.mark.parametrize("size", [(640, 480), (320, 240), (213, 160), (1280, 960)])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_depth_of_any_resolution_lines_up_with_the_image(size, dtype):
    box = 101, 50, 640, 480
    for axis, places in enumerate(np.meshgrid(*((np.arange(side) + 0.5) / side for side in size))):
        check_depth(places.astype(dtype), CAMERA.size)
        got = depth_in_box(places.astype(dtype), box, CAMERA.size)
        wanted = (np.indices((480, 640))[1 - axis][region(box)] + 0.5) / CAMERA.size[axis]
        assert got.dtype == np.float32
        np.testing.assert_allclose(got, wanted, atol=0.501 / size[axis])


@pytest.mark.parametrize(
    ("depth", "cause"),
    [
        (np.ones((480, 640), np.uint16), "divide millimetres"),
        (np.ones((480, 640, 3), np.float32), r"\(480, 640, 3\)"),
        (np.ones((0, 0), np.float32), r"\(0, 0\)"),
        ("depth.png", "got str"),
        (np.ones((480, 848), np.float32), "640x480 image, got 848x480; register"),
    ],
)
def test_what_is_no_registered_depth_is_refused(depth, cause):
    with pytest.raises(InputError, match=cause):
        check_depth(depth, CAMERA.size)
