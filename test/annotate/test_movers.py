import numpy as np
import pytest
from moving_toys import photograph

from ism_perception.annotate.motion.background import Background
from ism_perception.annotate.motion.movers import find_movers


def movers(frame, *parked):
    background = Background.of([photograph(*parked, seed=seed) for seed in range(1, 11)])
    return find_movers(background.level(frame), background)


@pytest.mark.parametrize("colour", [(40, 40, 200), (235, 235, 235)])
def test_the_shadow_goes_and_the_window_stays(colour):
    (mover,) = movers(photograph((80, 40, 120, 70), colour=colour, shadow=25))
    np.testing.assert_allclose(mover.box, (80, 40, 120, 70), atol=3)
    assert mover.whole
    assert mover.mask[3:-3, 3:-3].all()


def test_a_shadow_does_not_join_two_objects():
    found = movers(photograph((40, 40, 80, 70), (100, 40, 140, 70), shadow=25))
    np.testing.assert_allclose(sorted(mover.box for mover in found), [(40, 40, 80, 70), (100, 40, 140, 70)], atol=3)


def test_a_cut_off_object_and_the_gap_left_by_a_parked_one_are_not_whole():
    found = movers(photograph((-10, 20, 30, 50)), (100, 60, 140, 90))
    assert [mover.whole for mover in found] == [False, False]
