import pickle

import cv2
import numpy as np
import pytest
from roads import CAMERA, box_of, outline, vehicle

from ism_perception.pose.road import to_image
from ism_perception.tracking.counting import MAX_DELAY, Crossing, TrafficCounter, Visit
from ism_perception.tracking.zones import Zones

ZONES = Zones(
    {"gate": np.array([(0, 100), (200, 100)]), "exit": np.array([(0, 150), (200, 150)])},
    {"queue": np.array([(0, 60), (200, 60), (200, 120), (0, 120)])},
)


def at(y, x=100, track=1, name="car", **fields):
    """A vehicle that touches the road at (x, y)."""
    return vehicle((x - 20, y - 29.5, x + 20, y + 0.5), track, name, **fields)


def count(frames, fps=10, zones=ZONES, kind=Crossing, camera=None, **settings):
    counter = TrafficCounter(zones, **settings)
    events = [each for k, found in enumerate(frames) for each in counter.update(found, k / fps, camera)]
    return [each for each in events + counter.finish() if isinstance(each, kind)]


def brief(crossings):
    return sorted((each.track, each.line, each.direction) for each in crossings)


def test_a_track_counts_once_a_line_where_it_touches_the_road():
    paths = {
        1: (50, np.linspace(70, 170, 20)),
        2: (100, [*range(130, 80, -5), *range(80, 130, 5)]),  # It turns round.
        3: (230, np.linspace(70, 170, 20)),  # It passes beyond the ends.
        4: (150, np.linspace(140, 105, 20)),  # Only its roof gets over.
    }
    crossings = count([[at(ys[k], x, track) for track, (x, ys) in paths.items()] for k in range(20)])
    assert brief(crossings) == [(1, "exit", "down"), (1, "gate", "down"), (2, "gate", "up")]
    assert crossings[0].time == pytest.approx(0.57, abs=0.02)


def test_a_parked_car_is_not_counted_though_its_box_trembles_and_is_half_hidden():
    random = np.random.default_rng(0)
    frames = [[at(100 + random.normal(0, 1.5))] for _ in range(100)]
    frames[40:50] = [[vehicle((80, 70, 120, 84), 1)]] * 10
    assert count(frames) == []


def test_a_queue_that_waits_on_the_line_is_counted_once_and_its_dwell_is_whole():
    random, counter, events, held = np.random.default_rng(0), TrafficCounter(ZONES), [], []
    for stamp in np.arange(0, 50, 0.1):
        y = np.interp(stamp, (0, 3, 44, 47), (40, 100, 100, 160)) + random.normal(0, 1)
        events += counter.update([] if 20 < stamp < 26 or stamp > 47 else [at(y)], stamp)
        held.append(counter.occupancy["queue"])
    assert brief(each for each in events if isinstance(each, Crossing)) == [(1, "exit", "down"), (1, "gate", "down")]
    (visit,) = (each for each in events if isinstance(each, Visit))
    assert (visit.time, visit.dwell) == pytest.approx((1, 44), abs=0.25)
    assert (set(held[:8]), set(held[13:447]), set(held[453:])) == ({0}, {1}, {0})
    assert counter.totals == {"gate": 1, "exit": 1}


def test_the_class_is_that_of_most_frames_and_decides_what_is_reported():
    frames = [[at(80 + 3 * k, name="car" if k < 9 else "truck")] for k in range(20)]
    assert [each.class_name for each in count(frames)] == ["truck"]
    assert count(frames, kind=object, classes={"car"}) == []


def test_a_vehicle_that_parks_past_the_line_is_reported_in_time_and_once():
    counter = TrafficCounter(Zones(ZONES.lines))
    stamps = [k / 5 for k in range(400) if counter.update([at(min(80 + 5 * k, 130))], k / 5)]
    assert stamps == pytest.approx([MAX_DELAY + 1], abs=0.5)
    assert counter.finish() == []


def test_the_sharpest_plate_is_kept_if_it_is_large_enough_to_read():
    sharp = np.random.default_rng(0).integers(256, size=(200, 200, 3), dtype=np.uint8)
    blurred, counter = cv2.blur(sharp, (5, 5)), TrafficCounter(Zones(ZONES.lines))
    for k in range(12):
        cars = [at(80 + 5 * k, plate=(50, 90, 110, 102)), at(80 + 5 * k, 30, track=2, plate=(50, 90, 80, 96))]
        counter.update(cars, k / 10, image=sharp if k == 9 else blurred)
    first, second = counter.finish()
    np.testing.assert_array_equal(first.plate, sharp[78:114, 38:122])
    assert second.plate is None


@pytest.mark.parametrize("fps", [3, 30])
def test_speed_is_measured_on_the_road(fps):
    zones = Zones({"gate": to_image(CAMERA, np.array([(-9, 18, 0), (9, 18, 0.0)]))})
    frames = [[vehicle(box_of(outline(1, (2, 35 - 11 * k / fps), -np.pi / 2)), 1)] for k in range(2 * fps + 1)]
    assert [each.speed for each in count(frames, fps, zones, camera=CAMERA)] == pytest.approx([11], rel=0.02)


def test_without_a_mounting_speed_is_the_trackers_or_absent():
    frames = [[at(80 + 3 * k, velocity=np.array([3.0, 0, 4])), at(80 + 3 * k, 30, track=2)] for k in range(15)]
    assert [each.speed for each in count(frames)] == [5, None]


def test_nothing_crosses_in_a_gap_or_when_time_jumps_back_and_nothing_counted_is_lost():
    for restart in 60.0, -5.0:
        counter, events = TrafficCounter(Zones(ZONES.lines)), []
        for stamp, y in (0, 80), (0.1, 95), (0.2, 110), (0.3, 125), (restart, 160), (restart + 0.1, 175):
            events += counter.update([at(y)], stamp)
        assert brief(events + counter.finish()) == [(1, "gate", "down")]


def test_stamps_of_zero_give_counts_and_no_speed():
    counter = TrafficCounter(Zones(ZONES.lines))
    events = [each for k in range(60) for each in counter.update([at(80 + 5 * k)] * (k < 10), 0.0, CAMERA)]
    assert [(each.line, each.speed) for each in events] == [("gate", None)]


def test_memory_follows_the_vehicles_in_view():
    counter, sizes = TrafficCounter(ZONES), []
    for k in range(3000):
        counter.update([at(50 + 12 * (k % 10), track=2 + k // 10), at(100, 30)], k / 5)
        sizes += [len(pickle.dumps(counter))] if k % 1000 == 999 else []
    assert counter.totals == {"gate": 300, "exit": 300}
    assert sizes[2] < 1.05 * sizes[0]


def test_one_vehicle_under_two_classes_and_a_string_of_false_alarms_add_nothing():
    frames = [
        [at(70 + 2 * k, score=0.6), at(71 + 2 * k, 103, 2, "motorcycle"), at(70 + 2 * k, 130, 3)] for k in range(30)
    ]
    for k in 0, 10, 20, 29:
        frames[k].append(at(130 - 2 * k, 30, 4))
    assert sorted((each.track, each.class_name) for each in count(frames, 30)) == [(2, "motorcycle"), (3, "car")]
