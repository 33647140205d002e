import numpy as np
import pytest
from moving_toys import GROUND, lane, photograph

from ism_perception.annotate.motion.background import Background


def test_the_ground_is_recovered_where_it_is_mostly_covered():
    random = np.random.default_rng(0)
    frames = [
        photograph(*([(50, 50, 90, 80)] if index % 5 < 3 else []), colour=random.uniform(0, 100, 3), seed=index)
        for index in range(30)
    ]
    assert abs(Background.of(frames).image - GROUND)[62:80, 50:90].max() < 5


@pytest.mark.parametrize("exposure", [0.6, 1.3])
def test_a_change_of_exposure_is_no_motion(exposure):
    background = Background.of([photograph(lane(i), exposure=1 + 0.2 * np.sin(i), seed=i) for i in range(20)])
    changed = background.changed(background.level(photograph((100, 70, 130, 90), exposure=exposure)))
    assert changed[70:90, 100:130].all()
    assert changed.sum() < 20 * 30 + 5


def test_restless_pixels_need_a_larger_change():
    frames = [photograph(seed=index) for index in range(30)]
    for index, frame in enumerate(frames):
        frame[:40] += np.random.default_rng(index).integers(0, 40, (40, 200, 1), np.uint8)
    background = Background.of(frames)
    assert background.tolerance[:35].min() > 2 * background.tolerance[50:].max()
    assert background.changed(background.level(frames[0])).mean() < 0.01
