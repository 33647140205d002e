import numpy as np
import pytest

from ism_perception.data.contrast import Contrast

GREY = np.random.default_rng(0).integers(0, 256, (60, 80)).astype(np.uint16)
BAND = 29_000 + 4 * GREY


@pytest.mark.parametrize("values", [BAND, 7000 + 8 * GREY, GREY.astype(np.int16) * 9 - 2000, GREY / 10 + 20.0])
def test_a_narrow_band_gets_most_of_the_greys(values):
    result = Contrast()(values)
    assert np.ptp(result) > 200 and np.corrcoef(result.ravel(), GREY.ravel())[0, 1] > 0.999


@pytest.mark.parametrize("values", [BAND, GREY * 4])
def test_hot_pixels_and_a_black_border_change_nothing_else(values):
    spoilt = values.copy()
    spoilt[0, :3], spoilt[-9:] = (65_535, 60_000, 50_000), 0
    assert np.abs(Contrast()(spoilt).astype(int) - Contrast()(values))[1:-9].max() <= 1


def test_lone_pictures_have_no_step_as_the_light_grows():
    gains = np.geomspace(1, 250, 400)
    assert np.abs(np.diff([Contrast()((GREY * gain + 1).astype(np.uint16)).mean() for gain in gains])).max() < 3


def test_a_hot_object_that_comes_and_goes_does_not_make_the_rest_flicker():
    hot, contrast = BAND.copy(), Contrast()
    hot[:10] = 34_000
    means = [contrast(frame)[10:].mean() for frame in [BAND, hot] * 3 + [hot] * 30 + [BAND] * 30]
    assert np.abs(np.diff(means)).max() < 5


@pytest.mark.parametrize("first", [BAND * 0, BAND + 9000, GREY * 256])
def test_another_scene_gets_its_contrast_at_once(first):
    contrast = Contrast()
    contrast(first)
    assert np.array_equal(contrast(BAND), Contrast()(BAND))
