from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from roads import CAMERA

from ism_perception import Mounting
from ism_perception.pose.road import road_axes, to_image, to_road


@settings(derandomize=True, max_examples=40, deadline=None)
@given(st.floats(1, 50), st.floats(0.4, np.pi / 2), st.floats(-0.3, 0.3), st.floats(-0.1, 0.1))
def test_the_road_and_the_image_map_onto_each_other(height, pitch, roll, barrel):
    mounting = Mounting(height=height, pitch=pitch, roll=roll)
    camera = replace(CAMERA, mounting=mounting, distortion=(barrel, 0, 0, 0))
    axes, points = road_axes(mounting), np.array([[20.0, 150.0], [400.0, 350.0]])
    np.testing.assert_allclose(axes @ axes.T, np.eye(3), atol=1e-12)
    assert np.linalg.det(axes) == pytest.approx(1)
    np.testing.assert_allclose(to_image(camera, np.pad(to_road(camera, points), ((0, 0), (0, 1)))), points, atol=0.05)
