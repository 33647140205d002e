import exports
import pytest
from exports import SHAPES, parts_of

from ism_perception.data.datasets import open_dataset
from ism_perception.errors import InputError


def rectangle(label, x0, y0, x1, y1):
    return label, [(x0, y0), (x1, y0), (x1, y1), (x0, y1)]


ANIMALS = {"a": [rectangle("Cat", 2, 2, 20, 20), rectangle("dog", 35, 30, 50, 55), rectangle("fox", 70, 2, 88, 20)]}


def test_the_label_that_holds_the_others_is_the_object_whatever_the_model_is_called(tmp_path):
    dataset = open_dataset(exports.coco(tmp_path), class_name="my cup")
    assert [found.class_name for found in dataset[0].objects] == ["mug", "mug"]


def test_a_part_can_be_chosen_as_the_object(tmp_path):
    objects = open_dataset(exports.coco(tmp_path), class_name="handle")[0].objects
    assert [(found.class_name, found.channels) for found in objects] == [("handle", {})] * 2


def test_several_classes_need_a_choice(tmp_path, caplog):
    exports.coco(tmp_path, ANIMALS)
    with pytest.raises(InputError, match="classes Cat, dog, fox, and none is 'cow'; choose one with --class"):
        open_dataset(tmp_path, class_name="cow")
    assert [found.class_name for found in open_dataset(tmp_path, class_name="cat|fox")[0].objects] == ["Cat", "fox"]
    assert "count as background: dog" in caplog.text


def test_a_missing_photo_is_not_mistaken_for_a_question_of_classes(tmp_path):
    for path in exports.coco(tmp_path).rglob("*.png"):
        path.unlink()
    with pytest.raises(InputError, match="is not in the data set's folder"):
        open_dataset(tmp_path)[0]


def test_parts_that_fit_together_are_the_object(tmp_path):
    parts = [rectangle("head", 10, 10, 25, 20), rectangle("torso", 20, 21, 70, 35), rectangle("leg", 60, 36, 65, 55)]
    (horse,) = open_dataset(exports.coco(tmp_path, {"a": parts}))[0].objects
    assert not horse.rough and horse.mask.sum() == 16 * 11 + 51 * 15 + 6 * 20


def test_parts_with_gaps_between_them_make_one_rough_object(tmp_path, caplog):
    parts = [rectangle("door", 10, 20, 37, 40), rectangle("hood", 41, 30, 70, 40), rectangle("wheel", 50, 41, 60, 50)]
    photo = open_dataset(exports.coco(tmp_path, {"a": parts}), class_name="car")[0]
    (car,) = photo.objects
    assert (car.box, car.rough, photo.exhaustive) == ((10, 20, 71, 51), True, False)
    assert parts_of(car) == {"door", "hood", "wheel", "body"}
    assert "read as parts" in caplog.text


def test_a_smaller_part_covers_a_larger_one_in_any_order(tmp_path):
    shapes = [rectangle("logo", 30, 20, 35, 25), rectangle("side", 28, 15, 50, 40), SHAPES["zwölf a"][0]]
    assert parts_of(open_dataset(exports.labelme(tmp_path, {"a": shapes}))[0].objects[0]) == {"logo", "side", "body"}
