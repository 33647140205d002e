"""The scripts that merge the car model's partial annotations, on the first photos of the real sets."""

from importlib import import_module
from itertools import islice
from pathlib import Path

import numpy as np
import pytest

from ism_perception.annotation import DEPTH, PARTS, AnnotatedObject
from ism_perception.render.cars import PART_NAMES


@pytest.fixture
def script(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[1])
    return lambda name: import_module(f"scripts.traffic_model.car.{name}")


def possibilities(car):
    parts = car.channels[PARTS]
    return {parts.sets[value] for value in np.unique(parts.values[car.mask]) if value < len(parts.sets)}


def test_a_plate_is_where_it_is_labelled_and_nowhere_else(script):
    with_plate = script("labels").with_plate
    car = AnnotatedObject(box=(100, 50, 140, 80), mask=np.ones((30, 40), bool))
    others = frozenset(PART_NAMES[1:]) - {"plate"}
    assert with_plate(car, {"facing": True}) is car
    assert possibilities(with_plate(car, {"plate": None})) == {others}
    parts = with_plate(car, {"plate": [110, 70, 130, 90]}).channels[PARTS]
    assert parts.sets == (others, {"plate"})
    assert parts.values[20:, 10:30].sum() == parts.values.sum() == 200


def test_parts_photos_use_our_parts_and_leave_the_rest_unknown(script, data):
    labels = script("labels").read_labels("parts_photos")
    for annotated in islice(script("parts_photos").parts_photos(data), 4):
        (car,) = annotated.objects
        assert car.rough and not annotated.exhaustive
        assert frozenset() in possibilities(car)
        assert frozenset().union(*possibilities(car)) <= set(PART_NAMES[1:])
        assert ({"plate"} in possibilities(car)) == bool(labels[annotated.frame.name]["plate"])


def test_a_side_view_s_body_may_be_bumper_or_plate(script, data):
    (car,) = next(script("fitted").side_views(data)).objects
    assert {"body", "bumper", "plate"} in possibilities(car)
    assert 3.5 < car.cuboid.size[0] < 5.5


def test_meshes_in_boxes_do_not_overlap_and_lie_at_their_boxes(script, data):
    for annotated in islice(script("boxes").boxed_cars(data), 3):
        owners = np.zeros(annotated.frame.image.shape[:2], int)
        for car in annotated.objects:
            owners[car.box[1] : car.box[3], car.box[0] : car.box[2]] += car.mask
            assert np.nanmax(np.abs(car.channels[DEPTH] - car.cuboid.centre[2])) < np.linalg.norm(car.cuboid.size) / 2
        assert owners.max() == 1
