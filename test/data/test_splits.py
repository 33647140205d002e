import exports
import pytest
from exports import PIXELS, SHAPES, names, save

from ism_perception.data.datasets import open_dataset
from ism_perception.data.folders import split_role
from ism_perception.errors import InputError

BOX = "mug", (10, 20, 40, 50)


def native_inside(folder, split, photos):
    for name, shapes in photos.items():
        save(folder / f"images/{split}/{name}.png", PIXELS)
        save(folder / f"instances/{split}/{name}.png", exports.rasters(shapes)[0])


LAYOUTS = {
    "native": lambda folder, split, photos: exports.native(folder / split, photos),
    "native-inside": native_inside,
    "labelme": lambda folder, split, photos: exports.labelme(folder / split, photos),
    "coco": lambda folder, split, photos: exports.coco(folder, photos, file=f"annotations/instances_{split}.json"),
    "coco-roboflow": lambda folder, split, photos: exports.coco(folder / split, photos, file="_annotations.coco.json"),
    "yolo": lambda folder, split, photos: exports.yolo(
        folder, photos, images=f"images/{split}", labels=f"labels/{split}"
    ),
    "yolo-roboflow": lambda folder, split, photos: exports.yolo(
        folder, photos, images=f"{split}/images", labels=f"{split}/labels"
    ),
    "voc-xml": lambda folder, split, photos: exports.voc_xml(
        folder,
        {name: [BOX] * bool(shapes) for name, shapes in photos.items()},
        images=f"images/{split}",
        labels=f"xml/{split}",
    ),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_evaluation_takes_the_first_labelled_split_and_never_the_training_photos(tmp_path, caplog, layout):
    LAYOUTS[layout](tmp_path, "train", {"a": SHAPES["first"]})
    LAYOUTS[layout](tmp_path, "testing", {"c": []})
    with pytest.raises(InputError, match="no annotations in a test or val split"):
        open_dataset(tmp_path, split="test")
    LAYOUTS[layout](tmp_path, "valid", {"b": SHAPES["first"]})
    assert [names(open_dataset(tmp_path, split=split)) for split in ("train", "test")] == [["a"], ["b"]]
    assert "has no annotations" in caplog.text
    LAYOUTS[layout](tmp_path, "testing", {"c": SHAPES["first"]})
    assert names(open_dataset(tmp_path, split="test")) == ["c"]


def test_a_stray_picture_beside_the_splits_does_not_join_them(tmp_path, caplog):
    for split in ("train", "val"):
        exports.labelme(tmp_path / split, {split: SHAPES["first"]})
    save(tmp_path / "test/unlabelled.png", PIXELS)
    save(tmp_path / "preview.png", PIXELS)
    assert names(open_dataset(tmp_path, split="test")) == ["val"] and "left out: preview.png" in caplog.text


def test_the_only_split_serves_with_a_warning_and_two_of_a_kind_need_a_choice(tmp_path, caplog):
    exports.labelme(tmp_path / "train_1")
    assert len(open_dataset(tmp_path, split="test")) == 2 and "no test split, so train_1 is used" in caplog.text
    exports.labelme(tmp_path / "train_2")
    with pytest.raises(InputError, match="expected one train split, got train_1, train_2"):
        open_dataset(tmp_path)


def test_names_of_splits():
    roles = {
        "instances_val2017.json": "val",
        "Validation": "val",
        "TrainImages": "train",
        "train_val": "trainval",
        "speed_test_train.json": "train",
        "contest": None,
        "valley": None,
    }
    assert {name: split_role(name) for name in roles} == roles


def test_photos_without_any_file_are_an_unlabelled_split(tmp_path):
    exports.labelme(tmp_path / "train")
    save(tmp_path / "test/c.png", PIXELS)
    with pytest.raises(InputError, match="no annotations in a test or val split"):
        open_dataset(tmp_path, split="test")


def test_files_in_one_folder_follow_their_photos_splits(tmp_path):
    for split in ("train", "val"):
        exports.voc_xml(tmp_path, {f"of-{split[0]}": [BOX]}, images=f"images/{split}")
    exports.write(tmp_path / "classes.txt", "")
    assert [names(open_dataset(tmp_path, split=split)) for split in ("train", "test")] == [["of-t"], ["of-v"]]
