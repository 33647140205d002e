import cv2
import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from ism_perception.data.images import upright
from ism_perception.data.rasterise import CroppedMask, polygon_mask

CANVAS = 20, 30
POLYGONS = st.lists(st.tuples(st.integers(-10, 40), st.integers(-10, 30)), min_size=3, max_size=6)


def whole(cropped, shape=CANVAS):
    image = np.zeros(shape, bool)
    cropped.paint(image, True)
    return image


@settings(derandomize=True, deadline=None, max_examples=60, database=None)
@given(POLYGONS, POLYGONS, st.integers(1, 8), st.integers(1, 4))
def test_cropped_masks_behave_as_whole_ones(first, second, orientation, step):
    cropped, other = polygon_mask(first, CANVAS), polygon_mask(second, CANVAS)
    mask = cv2.fillPoly(np.zeros(CANVAS, np.uint8), [np.int32(first)], 1) > 0
    assert np.array_equal(whole(cropped), mask)
    assert cropped.overlap(other) == (mask & whole(other)).sum()
    turned = upright(mask, orientation)
    assert np.array_equal(whole(cropped.turned(orientation, CANVAS), turned.shape), turned)
    if (small := mask[::step, ::step]).any():
        assert np.array_equal(whole(cropped.subsampled(step), small.shape), small)


def test_a_small_shape_survives_subsampling():
    assert CroppedMask.of(np.ones((2, 2), bool), 21, 31).subsampled(10).box == (2, 3, 3, 4)
