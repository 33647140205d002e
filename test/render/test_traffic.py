import numpy as np
import pytest

from ism_perception.annotation import DEPTH, NORMALS, PARTS
from ism_perception.core.arrays import bounding_box, region
from ism_perception.core.frame import Frame
from ism_perception.render.cars import PART_NAMES
from ism_perception.render.traffic import pole, stills, street

SIZE = (320, 240)


@pytest.fixture(scope="module")
def from_the_pole():
    return pole(30, size=SIZE)


def positions(annotated, car):
    rows, columns = np.indices(car.mask.shape)
    rays = annotated.frame.camera.rays(np.dstack([columns + car.box[0], rows + car.box[1]]))
    return rays.reshape(*rows.shape, 3) * car.channels[DEPTH][..., None]


def test_annotations_agree_with_each_other(from_the_pole):
    seen = set()
    for annotated in (*stills(3, size=SIZE), street(size=SIZE)[7], from_the_pole[5]):
        assert annotated.objects
        for car in annotated.objects:
            assert bounding_box(car.mask) == (0, 0, car.box[2] - car.box[0], car.box[3] - car.box[1])
            assert not annotated.ignore[region(car.box)][car.mask].any()
            for known in (
                car.channels[PARTS].values > 0,
                car.channels[DEPTH] > 0,
                np.isfinite(car.channels[NORMALS][..., 0]),
            ):
                np.testing.assert_array_equal(known, car.mask)
            points = positions(annotated, car)
            local = (points - car.cuboid.centre) @ car.cuboid.rotation
            assert (np.abs(local[car.mask]) < np.add(car.cuboid.size / 2, (0.02, 0.14, 0.02))).all()
            assert (local[car.channels[PARTS].values == PART_NAMES.index("wheel")][:, 2] < 0).all()
            assert np.mean((car.channels[NORMALS] * points).sum(axis=2)[car.mask] < 0) > 0.9
            seen |= set(np.unique(car.channels[PARTS].values))
    assert len(seen) == len(PART_NAMES)


def test_normals_are_perpendicular_to_the_depth():
    annotated = stills(1, seed=2)[0]
    car = annotated.objects[0]
    step = np.diff(positions(annotated, car), axis=0)
    cosines = (step * car.channels[NORMALS][1:]).sum(axis=2) / np.linalg.norm(step, axis=2)
    assert np.nanmedian(np.abs(cosines)) < 0.08


def test_cars_keep_their_ids_and_drive_forward_on_the_road_at_their_stated_speed(from_the_pole):
    first, second = from_the_pole[10], from_the_pole[13]
    later = {car.id: car.cuboid for car in second.objects}
    staying = [car for car in first.objects if car.id in later]
    assert len(staying) >= 2
    mounting = first.frame.camera.mounting
    for car in staying:
        velocity = from_the_pole.velocity(car.id)
        moved = later[car.id].centre - car.cuboid.centre
        np.testing.assert_allclose(moved / (second.frame.stamp - first.frame.stamp), velocity, atol=1e-9)
        np.testing.assert_allclose(car.cuboid.rotation[:, 0], velocity / np.linalg.norm(velocity), atol=1e-9)
        assert car.cuboid.centre @ mounting.up + mounting.height == pytest.approx(car.cuboid.size[2] / 2)


def test_a_frame_depends_on_its_seed_and_index_alone(from_the_pole):
    from_the_pole[3]
    np.testing.assert_array_equal(from_the_pole[-1].frame.image, pole(30, size=SIZE)[29].frame.image)
    assert (stills(1, size=SIZE)[0].frame.image != stills(1, seed=1, size=SIZE)[0].frame.image).mean() > 0.5


def test_traffic_never_runs_out():
    assert len(pole(10**6, size=SIZE)[-1].objects) >= 2


def test_stills_can_stand_in_front_of_photos():
    photo = Frame(image=np.full((50, 70, 3), (10, 200, 30), np.uint8), name="lawn")
    assert stills(1, size=SIZE, backgrounds=[photo])[0].frame.image[0, 0].tolist() == [10, 200, 30]
