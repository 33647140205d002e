import driving
import numpy as np
import pytest

from ism_perception.data.bags.writer import make
from ism_perception.msgs.messages import read_xyz
from ism_perception.msgs.target_frame import TargetFrame


def moved(frame, seconds, stamp=None, **fields):
    stamp = 1.8e9 + seconds if stamp is None else stamp
    array = driving.seen(make, stamp, seconds, **fields)
    frame.move(array, driving.transform(make, stamp, "map", "optical", *driving.camera(seconds)))
    return array


@pytest.mark.parametrize("rate", [0.5, 30])
def test_a_parked_car_stands_still_while_the_robot_turns_and_speeds_up(rate):
    frame = TargetFrame()
    arrays = [moved(frame, seconds) for seconds in np.arange(0, 2.001, 1 / rate)]
    assert not any(each.has_velocity or each.has_road_motion or each.speed for each in arrays[0].detections)
    driving.check_in_map(arrays[-1], 2.0)


def test_a_velocity_forgets_what_is_older_than_its_window():
    frame = TargetFrame()
    for stamp in np.arange(0, 3.2, 0.1):
        array = moved(frame, min(stamp, 2), 100 + stamp)
    np.testing.assert_allclose(read_xyz(array.detections[1].velocity), 0, atol=1e-6)


@pytest.mark.parametrize("change", [{"stamp": 5.0}, {"stamp": 1.8e9 + 0.5}, {"stamp": 2e9}, {"source": "depth"}])
def test_no_velocity_is_made_of_a_jump_in_time_or_a_change_of_source(change):
    frame = TargetFrame()
    assert [moved(frame, seconds).detections[1].has_velocity for seconds in (0, 0.5)] == [False, True]
    assert not moved(frame, 1.0, **change).detections[1].has_velocity
