import numpy as np
from planted import SHAPE, find, photo, scene_of, thing

from ism_perception.evaluation.matching import match

BOX = (10, 10, 50, 50)


def test_the_better_score_takes_the_object_and_its_double_is_a_false_alarm():
    matching = match(photo(thing(BOX)), scene_of(find(BOX, 0.6), find((12, 10, 52, 50), 0.8)), 0)
    assert [detection.score for detection, _ in matching.hits] == [0.8]
    assert [detection.score for detection in matching.false_alarms] == [0.6]


def test_half_an_overlap_is_a_hit_and_less_is_not():
    assert match(photo(thing(BOX)), scene_of(find((10, 10, 30, 50))), 0).hits
    assert not match(photo(thing(BOX)), scene_of(find((10, 10, 29, 50))), 0).hits


def test_short_objects_and_ignored_pixels_excuse_the_detections_on_them():
    ignore = np.zeros(SHAPE, bool)
    ignore[:, 150:] = True
    truth = photo(thing((10, 10, 50, 39), mask=None), ignore=ignore)
    short, on_ignored, beside = find((70, 0, 90, 29)), find((138, 0, 158, 40)), find((137, 50, 157, 90))
    matching = match(truth, scene_of(find(BOX), short, on_ignored, beside), 30)
    assert not matching.objects
    assert [detection.id for detection in matching.false_alarms] == [4]
    assert not ignore[:, :150].any()
