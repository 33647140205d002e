import exports
import pytest
from exports import SHAPES, parts_of, write

from ism_perception.data.bags.truth import write_truth_bag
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


BOXES = [("cat", (9, 6, 27, 30)), ("Duck.", (18, 12, 27, 24)), ("duck", (45, 30, 81, 54))]


def boxes_as(kind, folder):
    exports.save(folder / ("images/a.png" if kind == "native" else "a.png"), exports.PIXELS)
    labels = [label for label, _ in BOXES]
    sizes = [(x0, y0, x1 - x0, y1 - y0) for _, (x0, y0, x1, y1) in BOXES]
    if kind == "native":
        records = [{"id": k, "class": label, "box": box} for k, (label, box) in enumerate(BOXES, 1)]
        write(folder / "objects/a.json", {"objects": records})
    elif kind == "yolo":
        rows = [f"{k} {(x + w / 2) / 90} {(y + h / 2) / 60} {w / 90} {h / 60}" for k, (x, y, w, h) in enumerate(sizes)]
        write(folder / "a.txt", "\n".join(rows))
        write(folder / "classes.txt", "\n".join(labels))
    elif kind == "coco":
        content = {
            "images": [{"id": 1, "file_name": "a.png"}],
            "categories": [{"id": k, "name": label} for k, label in enumerate(labels)],
            "annotations": [{"image_id": 1, "category_id": k, "bbox": size} for k, size in enumerate(sizes)],
        }
        write(folder / "result.json", content)
    elif kind == "labelme":
        shapes = [{"label": label, "points": [box[:2], box[2:]], "shape_type": "rectangle"} for label, box in BOXES]
        exports.labelme(folder, {"a": shapes})
    else:
        exports.voc_xml(folder, {"a": BOXES}, images=".", labels=".")
    return folder


@pytest.mark.parametrize("kind", ["native", "yolo", "coco", "labelme", "voc_xml"])
def test_boxes_of_every_class_or_of_one(tmp_path, caplog, kind):
    dataset = open_dataset(boxes_as(kind, tmp_path))
    assert dataset.class_names == ("cat", "duck") and not caplog.text
    assert [(o.class_name, o.box, o.mask) for o in dataset[0].objects] == [
        (n.lower().rstrip("."), box, None) for n, box in BOXES
    ]
    assert [found.box for found in open_dataset(tmp_path, class_name="duck")[0].objects] == [BOXES[1][1], BOXES[2][1]]


def test_every_class_comes_with_its_parts(tmp_path):
    dataset = open_dataset(exports.labelme(tmp_path, {"a": [*ANIMALS["a"], rectangle("nose", 38, 35, 42, 39)]}))
    assert dataset.class_names == ("Cat", "dog", "fox")
    assert [parts_of(found) for found in dataset[0].objects if found.channels] == [{"body", "nose"}]


def two_mugs(folder, *classes):
    exports.native(folder, {"a": SHAPES["first"]})
    write(folder / "objects/a.json", {"objects": [{"id": k, "class": name} for k, name in enumerate(classes, 1)]})
    return folder


@pytest.mark.parametrize("in_a_bag", [False, True])
def test_classes_in_objects_are_chosen_from(tmp_path, in_a_bag):
    path = two_mugs(tmp_path / "set", "duck", "cat")
    if in_a_bag:
        write_truth_bag(tmp_path / "set.mcap", open_dataset(path))
        path = tmp_path / "set.mcap"
    assert [(found.class_name, found.id) for found in open_dataset(path, class_name="Cat")[0].objects] == [("cat", 2)]
    assert [found.class_name for found in open_dataset(path)[0].objects] == ["duck", "cat"]
    with pytest.raises(InputError, match="classes cat, duck, and none is 'cow'"):
        open_dataset(path, class_name="cow")


def test_an_object_of_no_class_is_of_the_only_one_or_else_ignored(tmp_path, caplog):
    assert [found.class_name for found in open_dataset(two_mugs(tmp_path, "duck"))[0].objects] == ["duck", "duck"]
    exports.native(tmp_path, {"b": SHAPES["zwölf a"]})
    write(tmp_path / "objects/b.json", {"objects": [{"id": 1, "class": "cat"}]})
    photo = open_dataset(tmp_path, class_name="duck")[0]
    assert len(photo.objects) == 1 and photo.ignore[30, 70] and "a: object 2 has no class" in caplog.text


def test_taking_the_only_class_for_another_is_said(tmp_path, caplog):
    open_dataset(two_mugs(tmp_path, "cat", "cat"), class_name="duck")
    assert "its only class, 'cat', is taken for 'duck'" in caplog.text
