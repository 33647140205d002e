import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ism_perception.features.pyramid import OCTAVE, in_tiles, pyramid, resized


@settings(derandomize=True, max_examples=30, deadline=None)
@given(st.integers(1, 900), st.integers(1, 900), st.floats(0.3, 2))
def test_levels_halve_until_the_whole_image_fits_the_octave(width, height, scale):
    levels = pyramid(np.zeros((height, width, 3), np.uint8), scale)
    for k, level in enumerate(levels):
        assert level.image.shape[1] == pytest.approx(width * scale / 2**k, abs=1)
        assert level.scale[1] * height == pytest.approx(len(level.image))
    assert np.prod(levels[-1].image.shape[:2]) <= OCTAVE[1] ** 2


def test_shrinking_does_not_alias():
    stripes = np.tile(np.array([0, 255], np.uint8), (300, 150))
    assert np.ptp(resized(stripes, 43, 43)) < 10


def test_tiles_join_up_exactly():
    image = np.random.default_rng(0).random((1000, 1700, 1))
    assert np.array_equal(in_tiles(lambda tile: [tile[::8, ::8]], image)[0], image[::8, ::8])
