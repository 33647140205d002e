import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ism_perception.core.camera import Camera
from ism_perception.pose.sight import sight_of

PINHOLE = Camera(fx=500, fy=400, cx=319.5, cy=239.5)
LENSES = [
    PINHOLE,
    Camera(fx=500, fy=500, cx=320, cy=240, distortion=(-0.25, 0.08, 0, 0, 0)),
    Camera(fx=320, fy=320, cx=320, cy=240, distortion_model="equidistant", distortion=(0.02, 0, 0, 0)),
]


def test_a_central_box_spans_its_pixels_over_the_focal_length():
    sight = sight_of((270, 200, 370, 280), PINHOLE)
    assert (sight.width, sight.height) == pytest.approx((100 / 500, 80 / 400))
    np.testing.assert_allclose(sight.axes, np.eye(3), atol=1e-12)


@settings(derandomize=True, max_examples=40, deadline=None)
@given(st.sampled_from(LENSES), st.integers(0, 500), st.integers(0, 350), st.integers(1, 140), st.integers(1, 130))
def test_axes_are_a_rotation_and_depth_matches_every_ray(camera, x, y, width, height):
    box = x, y, x + width, y + height
    sight = sight_of(box, camera)
    axes = sight.axes
    np.testing.assert_allclose(axes @ axes.T, np.eye(3), atol=1e-9)
    assert np.linalg.det(axes) > 0
    rays = camera.rays(np.stack(np.meshgrid(np.arange(x, box[2]), np.arange(y, box[3])), -1))
    np.testing.assert_allclose(sight.depths(np.ones((height, width)), 2.0).ravel(), 3 / (rays @ axes[2]), rtol=5e-3)


@pytest.mark.parametrize("mirrored", [False, True])
def test_headings_turn_from_the_close_ups_right_to_away(mirrored):
    sight, up = sight_of((270, 200, 370, 280), PINHOLE, mirrored), np.array([0, -1.0, 0])
    np.testing.assert_allclose(sight.rotation(up, 0.0)[:, 0], (-1 if mirrored else 1, 0, 0), atol=1e-9)
    np.testing.assert_allclose(sight.rotation(up, np.pi / 2).T, [(0, 0, 1), (-1, 0, 0), up], atol=1e-9)
    assert sight.heading(sight.rotation(np.array([0.1, -0.8, -0.5]), -2.0)) == pytest.approx(-2)
