import json

import numpy as np
import pycocotools.mask
import pytest
from exports import HEIGHT, PIXELS, SHAPES, WIDTH, coco, names, save, write

from ism_perception.core.arrays import region
from ism_perception.data.datasets import open_dataset
from ism_perception.data.formats.coco import decode_runs
from ism_perception.errors import InputError


def test_compressed_runs_as_pycocotools_encodes_them():
    mask = np.zeros((12, 8), np.uint8)
    mask[2:11, 1:3] = mask[4:6, 3:7] = 1
    decoded = decode_runs({"size": [12, 8], "counts": ">9302I5000008"}, (12, 8))
    assert decoded.box == (1, 2, 7, 11) and np.array_equal(decoded.mask, mask[2:11, 1:7])


@pytest.mark.parametrize("counts", [[10**12], [30, -10], [2**63 - 1, 2**63 - 1, 22], "o" * 100])
def test_runs_that_do_not_fill_the_photo_are_refused_before_allocation(counts):
    with pytest.raises(ValueError, match="run length"):
        decode_runs({"size": [4, 5], "counts": counts}, (4, 5))


def test_crowds_are_ignored_and_boxes_have_no_mask(tmp_path):
    path = coco(tmp_path, {"a": SHAPES["first"][::3]}) / "annotations/instances_default.json"
    content = json.loads(path.read_text())
    content["annotations"][0] |= {"iscrowd": 1}
    content["annotations"][1] |= {"segmentation": [], "bbox": [50, 10, 20, 30]}
    photo = open_dataset(write(path, content))[0]
    assert [(found.box, found.mask) for found in photo.objects] == [((50, 10, 70, 40), None)]
    assert photo.ignore[20, 20] and not photo.ignore[20, 60]


def test_the_file_of_the_split_is_chosen(tmp_path):
    coco(tmp_path, {"a": SHAPES["first"]}, file="annotations/instances_train2017.json")
    coco(tmp_path, {"b": SHAPES["first"]}, file="annotations/instances_val2017.json")
    assert [open_dataset(tmp_path, split=split)[0].frame.name for split in ("train", "test")] == ["a", "b"]


def test_a_file_that_is_cut_short_is_named(tmp_path):
    path = coco(tmp_path) / "annotations/instances_default.json"
    write(path, path.read_text()[:300])
    with pytest.raises(InputError, match=r"instances_default\.json: expected JSON"):
        open_dataset(tmp_path)


def edited(folder, edit, photos=None, **options):
    path = coco(folder, photos or {"a": SHAPES["first"][::3]}, **options) / "annotations/instances_default.json"
    content = json.loads(path.read_text())
    edit(content)
    return open_dataset(write(path, content))


@pytest.mark.filterwarnings("ignore:__array__ implementation")
def test_polygons_cover_the_pixels_that_pycocotools_gives(tmp_path):
    rng = np.random.default_rng(0)
    outlines = [[[20, 20, 50, 20, 50, 40, 20, 40]]]
    outlines += [rng.uniform(-10, 100, (rng.integers(1, 3), 10)).round(1).tolist() for _ in range(20)]

    def edit(content):
        for record, outline in zip(content["annotations"], outlines, strict=True):
            record["segmentation"] = outline

    dataset = edited(tmp_path, edit, {str(k): SHAPES["first"][:1] for k in range(len(outlines))})
    assert dataset[0].objects[0].box == (20, 20, 50, 40)
    for photo, outline in zip(dataset, outlines, strict=True):
        mask = np.zeros((HEIGHT, WIDTH), bool)
        for found in photo.objects:
            mask[region(found.box)] = found.mask
        assert np.array_equal(
            mask, pycocotools.mask.decode(pycocotools.mask.frPyObjects(outline, HEIGHT, WIDTH)).any(2)
        )


@pytest.mark.parametrize(("tool", "count"), [("CVAT", 2), ("supervision", 2), ("another", 2), ("COCO itself", 1)])
def test_iscrowd_that_only_marks_run_lengths_loses_no_object(tmp_path, caplog, tool, count):
    def edit(content):
        first, second = content["annotations"]
        first |= {"iscrowd": 1} | ({"attributes": {"occluded": False}} if tool == "CVAT" else {})
        second |= {"iscrowd": 1} if tool == "another" else {"segmentation": [[50, 10, 80, 10, 80, 50]], "iscrowd": 0}
        content["categories"][0]["supercategory"] = "common-objects" if tool == "supervision" else "kitchen"

    photo = edited(tmp_path, edit, runs=True)[0]
    assert len(photo.objects) == count and (photo.ignore is None) == (count == 2)
    assert "iscrowd" in caplog.text


def test_keypoints_and_unlisted_photos_are_named(tmp_path, caplog):
    save(tmp_path / "images/default/forgotten.png", PIXELS)
    edited(tmp_path, lambda content: content["annotations"][0].update(keypoints=[5, 5, 2]))
    assert "keypoints are left out" in caplog.text and "does not list are left out: forgotten" in caplog.text


def test_a_class_that_is_declared_but_unused_is_not_replaced_by_another(tmp_path):
    edited(tmp_path, lambda content: content["categories"].append({"id": 9, "name": "duck"}))
    with pytest.raises(InputError, match="no object is labelled 'duck', only mug"):
        open_dataset(tmp_path, class_name="duck")


def test_photos_of_one_name_in_two_folders_or_splits_are_kept_apart(tmp_path):
    photos = dict.fromkeys(["monday/1", "tuesday/1"], SHAPES["first"])
    assert names(open_dataset(coco(tmp_path / "days", photos))) == ["monday_1", "tuesday_1"]
    for value, split in enumerate(("train", "val")):
        coco(tmp_path / "set", {"1": SHAPES["first"]}, file=f"annotations/instances_{split}.json")
        (tmp_path / "set/images/default").rename(tmp_path / f"set/images/{split}")
        save(tmp_path / f"set/images/{split}/1.png", np.full_like(PIXELS, value))
    assert [open_dataset(tmp_path / "set", split=split)[0].frame.image.max() for split in ("train", "test")] == [0, 1]
