import json
import pickle
from dataclasses import replace

import numpy as np
import pytest

from ism_perception.core.arrays import region
from ism_perception.core.camera import Camera, Mounting
from ism_perception.core.scene import Cuboid, Detection, Landmarks, Part, Scene
from ism_perception.errors import InputError
from ism_perception.tracking import Tracker
from ism_perception.tracking.tracker import MAX_TRACKS

CAMERA = Camera(fx=300, fy=300, cx=160, cy=120)


def found(x, y=100, *, width=40, height=24, score=0.9, name="car", centre=None):
    x0, y0, x1, y1 = np.clip(np.rint([x, y, x + width, y + height]), 0, (320, 240, 320, 240)).astype(int).tolist()
    detection = Detection(
        id=0,
        class_name=name,
        score=score,
        box=(x0, y0, x1, y1),
        cut_off=x0 == 0 or x1 == 320,
        landmarks=Landmarks(points=np.zeros((1, 2)), confidences=np.ones(1), visible=np.ones(1, bool), names=("",)),
    )
    if centre is None:
        return detection
    centre = np.array(centre, float)
    return replace(
        detection,
        cuboid=Cuboid(centre=centre, covariance=0.07**2 * np.outer(centre, centre) + 0.01 * np.eye(3)),
        landmarks=replace(detection.landmarks, positions=0.9 * centre[None]),
        parts=(Part(name="plate", value=1, box=detection.box, position=0.9 * centre),),
    )


def scene_of(*detections, shape=(240, 320)):
    instances, depth = np.zeros(shape, np.uint16), np.full(shape, np.nan, np.float32)
    detections = tuple(replace(detection, id=number) for number, detection in enumerate(detections, 1))
    for detection in detections[::-1]:
        instances[region(detection.box)] = detection.id
        if detection.cuboid is not None:
            depth[region(detection.box)] = 0.9 * detection.position[2]
    return Scene(
        detections=detections,
        instances=instances,
        parts=instances.astype(np.uint8),
        part_names=("background", "plate"),
        depth=depth,
        relative_depth=depth * 0,
    )


def ids(tracker, stamp, *detections):
    return [detection.track_id for detection in tracker.update(scene_of(*detections), stamp).detections]


@pytest.mark.parametrize("fps", [3, 10, 60])
def test_objects_that_cross_keep_their_ids_at_irregular_rates(fps):
    random, tracker = np.random.default_rng(0), Tracker()
    for stamp in np.cumsum(random.uniform(0.4, 1.6, 3 * fps) / fps):
        near, far = found(10 + 70 * stamp + random.normal()), found(270 - 70 * stamp + random.normal(), 96)
        hidden = abs(near.box[0] - far.box[0]) < 30
        assert ids(tracker, 1.7e9 + stamp, *([near] if hidden else [far, near])) == ([2] if hidden else [1, 2])


def test_an_object_that_slides_behind_a_wall_and_out_again_keeps_its_id():
    tracker, seen = Tracker(), []
    for frame in range(40):
        left = 20 + 6 * frame
        start, end = (left, min(left + 40, 120)) if left < 120 else (max(left, 180), left + 40)
        seen += ids(tracker, frame / 10, *([found(start, width=end - start)] if end - start > 12 else []))
    assert len(seen) < 33
    assert set(seen) == {1}


def test_a_fast_object_is_followed_without_overlap():
    tracker = Tracker()
    assert [ids(tracker, frame / 10, found(5 + 42 * frame)) for frame in range(7)] == [[1]] * 7


def test_strangers_get_new_ids():
    tracker = Tracker()
    for frame in range(5):
        assert ids(tracker, frame / 10, found(50)) == [1]
    assert ids(tracker, 0.5, found(150), found(50, name="horse"), found(20, 70, width=120, height=80)) == [2, 3, 4]
    assert ids(tracker, 2.2) == []
    assert ids(tracker, 2.3, found(50)) == [5]
    assert ids(tracker, 60, found(50)) == [6]


def test_an_object_that_left_does_not_pass_its_id_to_one_that_enters():
    tracker = Tracker()
    for frame in range(8):
        assert ids(tracker, frame / 10, found(230 + 10 * frame)) == [1]
    for frame in range(8, 12):
        ids(tracker, frame / 10)
    assert ids(tracker, 1.2, found(300)) == [2]


def test_distance_is_smoothed_and_everything_in_metres_moves_with_it():
    random, tracker, raw, smooth = np.random.default_rng(0), Tracker(), [], []
    velocity = np.array([0.5, 0, -3])
    for stamp in np.arange(90) / 30:
        true = np.array([2, 1, 25]) + stamp * velocity
        given = scene_of(found(100, centre=true * random.normal(1, 0.03)), found(120, 110, score=0.1, centre=(0, 0, 9)))
        before = given.depth.copy()
        scene = tracker.update(given, stamp)
        car = scene.detections[0]
        np.testing.assert_array_equal(given.depth, before)
        np.testing.assert_array_equal(scene.depth[scene.instances != 1], before[scene.instances != 1])
        np.testing.assert_allclose(scene.depth[scene.instances == 1], 0.9 * car.position[2], rtol=1e-5)
        np.testing.assert_allclose([car.parts[0].position, car.landmarks.positions[0]], [0.9 * car.position] * 2)
        np.testing.assert_allclose(CAMERA.project(car.position), CAMERA.project(true))
        assert (car.velocity is None) == (stamp < 0.25)
        raw.append(given.detections[0].position[2] - true[2])
        smooth.append(car.position[2] - true[2])
    assert np.std(smooth[15:]) < 0.5 * np.std(raw[15:])
    np.testing.assert_allclose(car.velocity, velocity, atol=0.6)


def test_with_a_mounting_velocity_lies_along_the_road_and_follows_braking():
    mounting, random, tracker = Mounting(height=6, pitch=0.3), np.random.default_rng(0), Tracker()
    ahead, along, speeds = np.cross(mounting.up, (1, 0, 0)), 45.0, {}
    for frame in range(60):
        speed = np.clip(10 - 5 * (frame / 10 - 2), 0, 10)
        along -= speed / 10
        centre = (along * ahead - 5.2 * mounting.up) * random.normal(1, 0.01)
        scene = tracker.update(scene_of(found(100, centre=centre)), frame / 10, replace(CAMERA, mounting=mounting))
        if (velocity := scene.detections[0].velocity) is not None:
            assert velocity @ mounting.up == pytest.approx(0, abs=1e-6)
            speeds[frame] = -velocity @ ahead
    assert speeds[19] == pytest.approx(10, rel=0.05)
    assert abs(speeds[59]) < 0.7


def test_one_wild_distance_hardly_moves_the_track():
    tracker = Tracker()
    for frame in range(21):
        scene = tracker.update(scene_of(found(100, centre=(0, 0, 12 if frame == 20 else 20))), frame / 10)
    assert scene.detections[0].position[2] == pytest.approx(20, abs=0.7)


def test_weak_detections_fill_gaps_and_change_nothing_else():
    random, plain, crowded = np.random.default_rng(0), Tracker(), Tracker()
    for frame in range(30):
        faint = frame % 7 == 6
        car = found(20 + 5 * frame, score=0.2 if faint else 0.9, centre=(0, 0, random.normal(20, 0.5)))
        clutter = [found(car.box[0] + random.uniform(8, 60), score=0.1, centre=(0, 0, 5)) for _ in range(4)]
        alone = plain.update(scene_of(*([] if faint else [car])), frame / 10).detections
        first, *rest = crowded.update(scene_of(car, *clutter), frame / 10).detections
        assert first.track_id == 1
        assert all(other.track_id is None for other in rest)
        if not faint:
            np.testing.assert_equal((first.position, first.velocity), (alone[0].position, alone[0].velocity))


def test_time_jumping_back_starts_afresh_with_unused_ids():
    tracker = Tracker()
    for frame in range(5):
        tracker.update(scene_of(found(50, centre=(0, 0, 20))), 100 + frame / 10)
    (car,) = tracker.update(scene_of(found(50, centre=(0, 0, 30))), 3.0).detections
    assert (car.track_id, car.velocity, car.position[2]) == (2, None, 30)


def test_a_clock_that_stands_still_keeps_ids_and_invents_no_motion():
    tracker = Tracker()
    for frame in range(20):
        (car,) = tracker.update(scene_of(found(50 + 3 * frame, centre=(0, 0, 30 - frame))), 0.0).detections
        assert (car.track_id, car.velocity, car.position[2]) == (1, None, 30 - frame)


def test_tracks_survive_a_change_of_resolution_and_the_loss_of_the_camera():
    tracker = Tracker()
    for frame in range(5):
        ids(tracker, frame / 10, found(40, centre=(0, 0, 9)), found(200, centre=(3, 0, 9)))
    halved = scene_of(found(100, 50, width=20, height=12), found(20, 50, width=20, height=12), shape=(120, 160))
    assert [(car.track_id, car.velocity) for car in tracker.update(halved, 0.5).detections] == [(2, None), (1, None)]


def test_memory_is_bounded_even_when_time_hardly_passes():
    tracker, sizes = Tracker(), []
    for frame in range(MAX_TRACKS // 4):
        ids(tracker, frame * 1e-6, *(found(30 * column, name=f"{frame:03d}") for column in range(10)))
        sizes.append(len(pickle.dumps(tracker)) if frame % 60 == 0 else 0)
    assert sizes[120] < 1.05 * sizes[60]


def test_a_stamp_that_is_no_number_is_refused():
    with pytest.raises(InputError, match="finite number of seconds"):
        Tracker().update(scene_of(), float("nan"))


def test_the_drift_of_an_object_that_enters_cut_off_is_not_taken_for_speed():
    def worst_speed_error(said_to_be_cut_off):
        tracker, errors = Tracker(), []
        for frame in range(14):
            left = -30 + 6 * frame
            car = found(left, centre=np.array([0, 0, 10 + 0.7 * frame]) * (1 + max(-left, 0) / 200))
            car = replace(car, cut_off=car.cut_off and said_to_be_cut_off)
            (car,) = tracker.update(scene_of(car), frame / 10).detections
            errors += [] if car.velocity is None else [abs(car.velocity[2] - 7)]
        return max(errors)

    assert worst_speed_error(True) < 0.75 * worst_speed_error(False)


def test_tracks_end_although_every_stamp_is_zero():
    tracker = Tracker()
    seen = [ids(tracker, 0.0, *([found(50)] if frame in (0, 1, 5, 100) else [])) for frame in range(101)]
    assert [each for each in seen if each] == [[1], [1], [1], [2]]
    assert tracker.stalled == 100
    ids(tracker, 0.1)
    assert tracker.stalled == 0


def test_a_vehicle_whose_class_flickers_keeps_its_track_and_its_speed():
    tracker = Tracker()
    for frame in range(30):
        name = {2: "truck", 4: "bus"}.get(frame % 5, "car")
        centre = np.array([0, 0, 30 - frame]) * (1 if name == "car" else 1.9)
        (vehicle,) = tracker.update(scene_of(found(50 + 3 * frame, name=name, centre=centre)), frame / 10).detections
        assert (vehicle.track_id, vehicle.class_name) == (1, name)
        assert vehicle.position[2] == pytest.approx(30 - frame, abs=0.5)
    assert vehicle.velocity[2] == pytest.approx(-10, rel=0.02)
    assert ids(tracker, 3.0, found(140, name="person")) == [2]


def test_a_tracker_goes_on_from_its_saved_state_exactly():
    random, whole, resumed = np.random.default_rng(0), Tracker(), Tracker()
    camera = replace(CAMERA, mounting=Mounting(height=6, pitch=0.3))
    for frame in range(40):
        cars = [found(20 + 4 * frame + 60 * k, centre=random.normal((k, 0, 20), 0.2)) for k in range(2)]
        scene = scene_of(*(car for car in cars if random.random() < 0.7))
        resumed = Tracker.from_state(json.loads(json.dumps(resumed.state(), allow_nan=False)))
        first, second = (
            [(car.track_id, car.position, car.velocity) for car in each.update(scene, frame / 10, camera).detections]
            for each in (whole, resumed)
        )
        np.testing.assert_equal(first, second)


@pytest.mark.parametrize("fps", [10, 30])
@pytest.mark.parametrize("lane", [8, 24, 40])
def test_a_car_that_is_lost_in_the_dark_does_not_pass_its_id_to_an_oncoming_one(fps, lane):
    tracker, oncoming = Tracker(), []
    for stamp in np.arange(0, 3.2, 1 / fps):
        if stamp < 1.5:
            assert ids(tracker, stamp, found(20 + 60 * stamp)) == [1]
        else:
            oncoming += ids(tracker, stamp, *([found(290 - 60 * stamp, 100 - lane)] if stamp > 2.2 else []))
    # One that appears just where the first should be shows what it is by driving the other way.
    assert set(oncoming[0 if lane > 24 else round(0.3 * fps) :]) == {2}


def test_a_car_that_enters_where_another_is_leaving_gets_an_id_of_its_own():
    tracker = Tracker()
    for frame in range(12):
        assert ids(tracker, frame / 10, found(100 - 10 * frame)) == [1]
    entering = [ids(tracker, 1.2 + frame / 10, found(10 * frame - 20, 106)) for frame in range(8)]
    assert entering[3:] == [[2]] * 5


def test_tracks_hold_through_a_queue_that_stops_is_hidden_by_a_bus_and_starts():
    random, tracker, driven = np.random.default_rng(0), Tracker(), 0.0
    for stamp in np.arange(0, 24, 0.1):
        driven += 0.1 * np.interp(stamp, (0, 1, 3, 20, 23), (40, 40, 0, 0, 25))
        cars = [found(5 + driven + 42 * k + random.normal(0, 0.7), 100 + random.normal(0, 0.7)) for k in range(3)]
        hidden = 12 < stamp < 17
        assert ids(tracker, stamp, *([] if hidden else cars)) == ([] if hidden else [1, 2, 3])


def test_measured_depth_is_not_smoothed_nor_mixed_with_distances_from_looks():
    random, tracker = np.random.default_rng(0), Tracker()
    for frame in range(20):
        toy = found(100, centre=(0, 0, 15 if frame == 8 else 0.5 + 0.01 * frame + random.normal(0, 0.002)))
        toy = replace(toy, cuboid=replace(toy.cuboid, source="appearance" if frame == 8 else "depth"))
        (tracked,) = tracker.update(scene_of(toy), frame / 10).detections
        assert (tracked.track_id, tracked.position[2]) == (1, toy.position[2])
    assert tracked.velocity[2] == pytest.approx(0.1, abs=0.03)
