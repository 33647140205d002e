from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from roads import CAMERA, box_of, outline

from ism_perception import InputError, Mounting
from ism_perception.pose.calibration import KnownLength, calibrate
from ism_perception.pose.road import to_image, to_road
from ism_perception.pose.silhouette import DIRECTIONS, Silhouette


@cache
def traffic(heading, scale=1.0, cars=10):
    """Cars that are `scale` times their usual size, with a pixel of noise."""
    random, along, tracks = np.random.default_rng(0), np.array([np.cos(heading), np.sin(heading)]), []
    camera = replace(CAMERA, mounting=replace(CAMERA.mounting, height=CAMERA.mounting.height / scale))
    for number in range(cars):
        way, speed, looks = (-1) ** number, random.uniform(6, 10), []
        for stamp in np.linspace(-0.7, 0.7, 6):
            place = (0, 19) + way * (speed * stamp * along + 2 * along[::-1] * (1, -1))
            points = outline(number, place / scale, heading + np.pi * (way < 0), camera)
            looks.append(Silhouette(stamp, box_of(points), (points @ DIRECTIONS.T).max(0) + random.normal(0, 1, 16)))
        tracks.append(looks)
    return tracks


def ends(heading):
    return to_image(CAMERA, np.array([(k * np.cos(heading), 19 + k * np.sin(heading), 0) for k in (-5, 5)]))


def scale_error(calibration, heading):
    return np.linalg.norm(np.diff(to_road(calibration.camera, ends(heading)), axis=0)) / 10 - 1


@pytest.mark.parametrize("heading", [0.0, 1.4])
def test_cars_give_the_camera_within_its_stated_uncertainty(heading):
    found = calibrate(traffic(heading), CAMERA.size)
    assert abs(found.camera.fx - CAMERA.fx) < 3 * found.deviations["focal_length"] < 0.35 * CAMERA.fx
    for name, most in ("height", 1.8), ("pitch", 0.12), ("roll", 0.08):
        error = getattr(found.camera.mounting, name) - getattr(CAMERA.mounting, name)
        assert abs(error) < 3 * found.deviations[name] < most
    assert abs(scale_error(found, heading)) < 0.04
    assert np.sin(found.direction - heading) == pytest.approx(0, abs=0.05)


def test_a_known_length_or_a_stated_size_corrects_for_unusually_large_cars():
    tracks, length = traffic(1.4, 1.1), KnownLength(*map(tuple, ends(1.4)), 10.0)
    alone, measured = calibrate(tracks, CAMERA.size), calibrate(tracks, CAMERA.size, lengths=[length])
    stated = calibrate(tracks, CAMERA.size, car_size=(4.93, 1.98, 1.7))
    assert scale_error(alone, 1.4) < -0.06
    assert abs(scale_error(measured, 1.4)) < 0.01
    assert abs(scale_error(stated, 1.4)) < 0.04
    assert measured.deviations["speed"] < 0.5 * alone.deviations["speed"]


def test_a_length_that_the_cars_contradict_is_refused():
    with pytest.raises(InputError, match=r"given as 32.8 m, but the cars make it about (9|10)\.\d m"):
        calibrate(traffic(1.4), CAMERA.size, lengths=[KnownLength(*map(tuple, ends(1.4)), 32.8)])


def test_a_known_lens_is_kept_and_vans_do_not_bias_the_height():
    found = calibrate(traffic(1.4) + traffic(1.4, 1.5, 2), CAMERA.size, lens=replace(CAMERA, mounting=None))
    assert (found.camera.fx, found.deviations["focal_length"]) == (CAMERA.fx, 0)
    assert found.camera.mounting.height == pytest.approx(CAMERA.mounting.height, rel=0.04)


def test_photos_of_single_cars_give_the_height():
    random, camera, photos = np.random.default_rng(0), replace(CAMERA, mounting=Mounting(height=1.6, pitch=0.02)), []
    for number in range(40):
        place, heading = (random.choice([-4, -2.5, 0, 3, 5]), random.uniform(12, 25)), (-1) ** number * np.pi / 2
        points = outline(number, place, heading, camera)
        seen = heading - np.arctan2(place[1], place[0]) + np.pi / 2 + random.normal(0, 0.15)
        photos.append([Silhouette(0.0, box_of(points), (points @ DIRECTIONS.T).max(0), seen)])
    found = calibrate(photos, CAMERA.size).camera
    assert (found.mounting.height, found.fx) == pytest.approx((1.6, CAMERA.fx), rel=0.08)


def test_too_few_cars_and_shapes_that_are_no_cars_give_no_guess():
    with pytest.raises(InputError, match="too little traffic: expected at least 5 cars in clear view, got 4"):
        calibrate(traffic(1.4)[:4], CAMERA.size)
    random = np.random.default_rng(0)
    noisy = [[replace(s, support=s.support + random.normal(0, 25, 16)) for s in track] for track in traffic(1.4)]
    with pytest.raises(InputError, match="too little traffic"):
        calibrate(noisy, CAMERA.size)
