import numpy as np
import pytest
from roads import CAMERA, box_of, outline

from ism_perception.pose.bodies import body_of
from ism_perception.pose.passages import road_speed
from ism_perception.pose.road import to_image
from ism_perception.pose.silhouette import box_silhouette

STAMPS = np.arange(-0.8, 0.81, 0.1)


def speed(outlines, name="car", stamp=0.0):
    looks = [box_silhouette(1.7e9 + t, box_of(points)) for t, points in zip(STAMPS, outlines, strict=True)]
    return road_speed(looks, body_of(name), CAMERA, 1.7e9 + stamp)


@pytest.mark.parametrize("heading", [0.0, 0.8, np.pi / 2, -np.pi / 2, 2.5])
def test_speed_is_right_in_every_direction(heading):
    places = (0, 22) + 9 * STAMPS[:, None] * (np.cos(heading), np.sin(heading))
    assert speed([outline(3, place, heading) for place in places]) == pytest.approx(9, rel=0.02)


def test_speed_is_that_of_the_moment_while_a_car_brakes_in_a_bend():
    turned = (10 * STAMPS - 1.5 * STAMPS**2) / 25
    places = np.c_[25 * np.cos(turned) - 25, 20 + 25 * np.sin(turned)]
    outlines = [outline(3, place, np.pi / 2 + angle) for place, angle in zip(places, turned, strict=True)]
    assert [speed(outlines, stamp=t) for t in (-0.3, 0.3)] == pytest.approx([10.9, 9.1], rel=0.05)


@pytest.mark.parametrize(("name", "size"), [("bus", (11, 2.5, 3.3)), ("person", (0.3, 0.5, 1.8)), ("cart", (1, 1, 1))])
def test_other_classes_need_no_known_size(name, size):
    corners = np.array([(y, x, z) for x in (-0.5, 0.5) for y in (-0.5, 0.5) for z in (0, 1)]) * np.take(size, (1, 0, 2))
    assert speed([to_image(CAMERA, np.add(corners, (3, 28 - 6 * t, 0))) for t in STAMPS], name) == pytest.approx(
        6, rel=0.06
    )


def test_a_track_that_flits_between_two_cars_has_no_speed():
    assert speed([outline(3, (2.5 * (k // 2 % 2), 22 + 9 * t), np.pi / 2) for k, t in enumerate(STAMPS)]) is None
