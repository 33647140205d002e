import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ism_perception.core.roi import Window
from ism_perception.features.cutout import cut_out


@settings(derandomize=True, max_examples=40, deadline=None)
@given(st.integers(0, 60), st.integers(0, 60), st.integers(30, 130), st.integers(30, 130), st.booleans())
def test_pixels_annotations_and_points_agree_on_where_a_spot_is(x, y, width, height, mirrored):
    window = Window.around(np.array([x, y, x + width, y + height]), (96, 64), mirrored)
    spot = np.array([x + width // 3, y + height // 4])
    image = np.zeros((200, 200, 3), np.uint8)
    image[spot[1] - 4 : spot[1] + 5, spot[0] - 4 : spot[0] + 5] = 255
    expected = window.from_image(spot)
    assert window.to_image(expected) == pytest.approx(spot)
    for view in (cut_out(image, window), window.sample(image)):
        rows, columns = np.nonzero(view[..., 0] > 130)
        assert (columns.mean(), rows.mean()) == pytest.approx(expected, abs=0.75)
