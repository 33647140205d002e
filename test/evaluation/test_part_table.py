import numpy as np
import pytest
from planted import NAMES, find, photo, scene_of, thing

from ism_perception.evaluation.matching import match
from ism_perception.evaluation.parts import PartTable, in_model_words

BOX = (10, 10, 50, 50)


def table(item, *finds):
    scene = scene_of(*finds)
    return PartTable(match(photo(item), scene, 0), scene.instances > 0, scene.parts, scene.part_names)


def test_a_wheel_that_is_too_wide_and_leaks():
    item = thing(BOX, parts=np.repeat([1, 3], [30, 10]))
    result = table(item, find((10, 10, 55, 50), parts=np.repeat([1, 3], [25, 20])))
    recalls = {"recall_body": 25 / 30, "recall_wheel": 1}
    assert result.errors() == pytest.approx(
        {"part_error": 5 / 40, "precision_body": 1, "precision_wheel": 0.5, **recalls}
    )
    assert result.confusion()["body"] == pytest.approx({"background": 0, "body": 25 / 30, "light": 0, "wheel": 5 / 30})
    assert result.confusion()["background"]["wheel"] == pytest.approx(200 / (20_000 - 1600))


def test_unknown_pixels_and_pixels_that_may_be_the_part_are_not_held_against_it():
    item = thing(BOX, parts=np.repeat([1, 2, 255, 0], 10), sets=[[], ["body", "light"], ["light"]])
    assert table(item, find(BOX, parts=2)).errors() == {"part_error": 0, "recall_light": 1, "precision_light": 1}
    assert table(item, find(BOX, parts=3)).errors()["part_error"] == 1


def test_a_missed_object_has_every_part_wrong():
    assert table(thing(BOX, parts=1)).errors() == {"part_error": 1, "recall_body": 0, "precision_body": 0}


def test_finer_parts_are_joined_under_the_models_word():
    sets = [[], ["front_left_light"], ["back light"], ["hood"]]
    errors = table(
        thing(BOX, parts=np.repeat([1, 2, 3], [5, 15, 20]), sets=sets), find((10, 10, 15, 50), parts=2)
    ).errors()
    assert (errors["recall_light"], errors["recall_hood"]) == (0.25, 0)
    assert in_model_words("skylight", NAMES) == "skylight"
    assert in_model_words("front_light", (*NAMES, "front_light")) == "front_light"
