import pytest
from exports import PIXELS, SHAPES, save, write, yolo

from ism_perception.data.datasets import open_dataset
from ism_perception.errors import InputError


def test_a_split_can_be_named_and_a_photo_without_labels_is_empty(tmp_path):
    yolo(tmp_path)
    yolo(tmp_path, {"b": SHAPES["first"]}, images="images/val", labels="labels/val")
    save(tmp_path / "images/val/c.png", PIXELS)
    for dataset in (open_dataset(tmp_path / "images/val"), open_dataset(tmp_path / "data.yaml", split="test")):
        assert [[found.class_name for found in photo.objects] for photo in dataset] == [["mug", "mug"], []]


def test_a_box_with_a_confidence_and_a_class_that_yaml_would_take_for_false(tmp_path):
    yolo(tmp_path, {"a": []})
    write(tmp_path / "labels/train/a.txt", "0 0.5 0.5 0.2 0.5 0.93\r\n\r\n")
    write(tmp_path / "data.yaml", "names:\n  0: no\n")
    (found,) = open_dataset(tmp_path)[0].objects
    assert (found.box, found.mask, found.class_name) == ((36, 15, 54, 45), None, "no")


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("0 10 10 40 10 40 30", "fractions of the photo's size"),
        ("7 .1 .1 .5 .1 .5 .5", "3 named"),
        ("0 0,1 0,2", "0,1"),
    ],
)
def test_a_bad_line_is_named(tmp_path, line, cause):
    write(yolo(tmp_path, {"a": []}) / "labels/train/a.txt", line)
    with pytest.raises(InputError, match=rf"a\.txt, line 1: .*{cause}"):
        open_dataset(tmp_path)[0]
