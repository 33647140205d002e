import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ism_perception.camera import Camera
from ism_perception.transfer.metric.sight import Sight, obliquity

PINHOLE = Camera(fx=500, fy=400, cx=319.5, cy=239.5)
LENSES = [
    PINHOLE,
    Camera(fx=500, fy=500, cx=320, cy=240, distortion=(-0.25, 0.08, 0, 0, 0)),
    Camera(fx=320, fy=320, cx=320, cy=240, distortion_model="equidistant", distortion=(0.02, 0, 0, 0)),
]


def test_a_central_box_spans_its_pixels_over_the_focal_length():
    sight = Sight.of((270, 200, 370, 280), PINHOLE)
    assert (sight.width, sight.height) == pytest.approx((100 / 500, 80 / 400))
    np.testing.assert_allclose(sight.axes, np.eye(3), atol=1e-12)


@settings(derandomize=True, max_examples=40, deadline=None)
@given(st.sampled_from(LENSES), st.integers(0, 500), st.integers(0, 350), st.integers(1, 140), st.integers(1, 130))
def test_axes_are_a_rotation_and_obliquity_matches_every_ray(camera, x, y, width, height):
    box = x, y, x + width, y + height
    axes = Sight.of(box, camera).axes
    np.testing.assert_allclose(axes @ axes.T, np.eye(3), atol=1e-9)
    assert np.linalg.det(axes) > 0
    ahead, slant = obliquity(box, camera)
    rays = camera.rays(np.stack(np.meshgrid(np.arange(x, box[2]), np.arange(y, box[3])), -1))
    np.testing.assert_allclose(slant.ravel(), rays @ ahead, rtol=5e-3)


def test_mirroring_swaps_right_for_left_and_keeps_away():
    up = np.array([0, -1.0, 0])
    right, away = Sight.of((400, 250, 500, 300), PINHOLE).ground_axes(up)
    mirrored = Sight.of((400, 250, 500, 300), PINHOLE, mirrored=True).ground_axes(up)
    assert right[0] > 0.9
    assert away[2] > 0.9
    np.testing.assert_allclose(mirrored, (-right, away))
