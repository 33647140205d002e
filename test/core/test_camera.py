import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ism_perception import Camera, InputError, Mounting

LENSES = [
    {},
    {"distortion": (-0.3, 0.1, 0.001, -0.001, 0.0)},
    {"distortion_model": "rational_polynomial", "distortion": (0.1, 0.02, 0, 0, 0, 0.3, 0.01, 0)},
    {"distortion_model": "equidistant", "distortion": (0.0, 0.0, 0.0, 0.0)},
]


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.sampled_from(LENSES), st.floats(0, 639), st.floats(0, 479), st.floats(0.5, 80))
def test_a_point_comes_back_from_any_depth_along_its_ray(lens, x, y, depth):
    camera = Camera(fx=520, fy=500, cx=330, cy=235, **lens)
    assert camera.project(camera.rays([(x, y)]) * depth)[0] == pytest.approx((x, y), abs=0.05)


def test_a_fisheye_without_coefficients_maps_angle_to_radius():
    assert Camera(fx=100, fy=100, cx=0, cy=0, **LENSES[3]).project([(1, 0, 1)])[0, 0] == pytest.approx(25 * np.pi)


@pytest.mark.parametrize("change", [{"fx": 0}, {"cy": np.nan}, {"distortion": (0.1,)}])
def test_an_impossible_camera_is_refused(change):
    with pytest.raises(InputError):
        Camera(**{"fx": 1, "fy": 1, "cx": 0, "cy": 0} | change)


def test_a_camera_that_looks_straight_down_has_up_behind_it():
    assert Mounting(height=5, pitch=np.pi / 2).up == pytest.approx((0, 0, -1))
