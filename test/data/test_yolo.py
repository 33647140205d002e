import numpy as np
import pytest
from exports import PIXELS, SHAPES, names, save, write, yolo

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


@pytest.mark.parametrize(
    ("keypoints", "config"),
    [
        ("0.15 0.2 0.4 0.2 0.3 0.5", "kpt_shape: [3, 2]"),
        ("0.15 0.2", "kpt_shape: [1, 2]"),
        ("0.15 0.2 0.4 0.2 0.3 0.5", ""),
        ("0.15 0.2 2 0 0 0 0.3 0.5 1", ""),
        ("0.15 0.2 1 0.3 0.5 1", ""),
    ],
)
def test_keypoints_make_no_polygon(tmp_path, caplog, keypoints, config):
    write(yolo(tmp_path, {"a": []}) / "labels/train/a.txt", f"0 0.3 0.4 0.4 0.5 {keypoints}")
    write(tmp_path / "data.yaml", f"names: [duck]\n{config}")
    (found,) = open_dataset(tmp_path)[0].objects
    assert (found.box, found.mask) == ((9, 9, 45, 39), None) and "keypoints are left out" in caplog.text


@pytest.mark.parametrize("corners", [3, 4, 5, 8])
def test_polygons_of_equal_length_are_no_poses(tmp_path, corners):
    rng = np.random.default_rng(0)
    angles = np.linspace(0, 2 * np.pi, corners, endpoint=False)
    circles = [(45, 30) + rng.uniform(-4, 4, 2) + 7 * np.c_[np.cos(angles), np.sin(angles)] for _ in range(12)]
    dataset = open_dataset(yolo(tmp_path, {str(k): [("mug", points)] for k, points in enumerate(circles)}))
    assert all(photo.objects[0].mask is not None for photo in dataset)


@pytest.mark.parametrize(
    "splits",
    [
        "train: [images/monday, images/tuesday]\nval: images/sunday\ntest:",
        "path: /content/mugs\ntrain: [images/monday/, ./images/tuesday]\nval: images/sunday\ntest: images/absent",
        "train:\n  - ../images/monday\n  - C:\\mugs\\images\\tuesday\nval: ../images/sunday",
        "train: lists/one.txt\nval: lists/two.txt",
    ],
)
def test_the_splits_are_those_that_the_yaml_file_states(tmp_path, splits):
    for day, name in (("monday", "a"), ("tuesday", "b"), ("sunday", "c")):
        yolo(tmp_path, {name: SHAPES["first"]}, images=f"images/{day}", labels=f"labels/{day}")
    write(tmp_path / "lists/one.txt", "./images/monday/a.png\r\n/home/me/mugs/images/tuesday/b.png\r\n")
    write(tmp_path / "lists/two.txt", "c.png\n")
    write(tmp_path / "data.yaml", f"names: [mug, handle, logo]\n{splits}\n")
    for path in (tmp_path, tmp_path / "data.yaml"):
        assert [names(open_dataset(path, split=split)) for split in ("train", "test")] == [["a", "b"], ["c"]]


def test_darknet_lists_split_one_folder(tmp_path):
    yolo(tmp_path, dict.fromkeys("ab", SHAPES["first"]), images="obj", labels="obj")
    (tmp_path / "data.yaml").unlink()
    for name, text in {
        "obj.names": "mug\nhandle\nlogo",
        "train.txt": "data/obj/a.png",
        "test.txt": "obj/b.png",
    }.items():
        write(tmp_path / name, text)
    assert [names(open_dataset(tmp_path, split=split)) for split in ("train", "test")] == [["a"], ["b"]]
    assert open_dataset(tmp_path).class_names == ("mug",)


def test_a_path_in_the_yaml_file_never_leads_out_of_its_folder(tmp_path):
    yolo(tmp_path / "private")
    config = write(tmp_path / "set/data.yaml", f"path: {tmp_path}/private\ntrain: images/train\nnames: [mug]")
    with pytest.raises(InputError, match="images/train' is not in the data set's folder"):
        open_dataset(config)


def test_shared_and_missing_photos_of_lists_are_named(tmp_path, caplog):
    yolo(tmp_path, {"a": SHAPES["first"]})
    write(tmp_path / "data.yaml", "names: [mug, handle, logo]\ntrain: images/train\nval: val.txt")
    write(tmp_path / "val.txt", "images/train/a.png\nimages/train/lost.png")
    dataset = open_dataset(tmp_path, split="test")
    assert "training photos too: a.png" in caplog.text
    with pytest.raises(InputError, match=r"val\.txt: 'images/train/lost\.png' is not in"):
        dataset[1]


def test_subfolders_are_read_and_whatever_has_no_partner_is_named(tmp_path, caplog):
    for day in ("monday", "tuesday"):
        yolo(tmp_path, {"1": SHAPES["first"]}, images=f"images/{day}", labels=f"labels/{day}")
    write(tmp_path / "labels/monday/lost.txt", "0 .5 .5 .2 .2")
    for name in ("empty", "other"):
        save(tmp_path / f"images/monday/{name}.png", PIXELS)
    write(tmp_path / "images/monday/other.xml", "<annotation/>")
    dataset = open_dataset(tmp_path)
    assert names(dataset) == ["monday_1", "empty", "tuesday_1"] and dataset.class_names == ("mug",)
    for text in ("without a photo are left out: lost.txt", "no object: empty.png", "format are left out: other.png"):
        assert text in caplog.text


def test_oriented_boxes_are_pointed_out(tmp_path, caplog):
    open_dataset(yolo(tmp_path, {"a": [("mug", [(20, 10), (40, 20), (35, 30), (15, 20)])] * 10}))
    assert "every polygon is a rectangle" in caplog.text
