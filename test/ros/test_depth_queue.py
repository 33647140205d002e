"""Which depth image a frame is given."""

import threading
import time

import numpy as np
import pytest

from ism_perception.errors import InputError
from ism_perception.msgs import messages
from ism_perception.ros import depth
from ism_perception.ros.factory import make

IMAGE = np.zeros((6, 8, 3), np.uint8)


def message(stamp, metres, frame_id="camera"):
    header = messages.header_message(make, stamp, frame_id)
    return messages.image_message(make, header, np.full((3, 4), metres, np.float32))


def queue_of(*stamps):
    """Each image's metres are its place in the queue, from 1."""
    queue = depth.DepthQueue("/depth")
    for metres, stamp in enumerate(stamps, 1):
        queue.put(message(stamp, metres))
    return queue


def take(queue, stamp, later=0.0):
    metres = queue.take(messages.header_message(make, stamp, "camera"), IMAGE, time.perf_counter() + later)
    return None if metres is None else metres[0, 0]


def test_depth_at_another_rate_goes_to_the_nearest_frames():
    queue = queue_of(10.0, 10.2, 10.4)
    assert [take(queue, 10 + step / 14) for step in range(7)] == [1, 1, 2, 2, 2, 3, 3]


def test_depth_that_follows_its_frame_is_awaited(monkeypatch):
    monkeypatch.setattr(depth, "MAX_WAIT", 60)
    queue = queue_of(10.0, 10.03)
    threading.Timer(0.05, queue.put, [message(10.06, 3)]).start()
    assert take(queue, 10.06) == 3


@pytest.mark.parametrize(("stamp", "cause"), [(10.5, "0.50 s before"), (7.0, "3.00 s after")])
def test_depth_of_another_moment_is_not_used(stamp, cause):
    with pytest.raises(InputError, match=f"/depth is late or on another clock: .* {cause}"):
        take(queue_of(10.0), stamp)


def test_a_looping_bag_starts_afresh():
    assert take(queue_of(10.0, 10.1, 10.2, 10.01), 10.0) == 4


def test_under_stamps_of_zero_the_latest_serves_until_the_sensor_stops(monkeypatch):
    queue = queue_of(0, 0, 0)
    assert take(queue, 0) == 3
    monkeypatch.setattr(depth, "_MAX_AGE", 0)
    assert take(queue, 0) is None


def test_depth_from_another_camera_is_refused():
    queue = queue_of()
    queue.put(message(10, 1, "depth_optical"))
    with pytest.raises(InputError, match="registered"):
        take(queue, 10)
