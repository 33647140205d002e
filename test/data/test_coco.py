import json

import numpy as np
import pytest
from exports import SHAPES, coco, write

from ism_perception.data.datasets import open_dataset
from ism_perception.data.formats.coco import decode_runs
from ism_perception.errors import InputError


def test_compressed_runs_as_pycocotools_encodes_them():
    mask = np.zeros((12, 8), np.uint8)
    mask[2:11, 1:3] = mask[4:6, 3:7] = 1
    assert np.array_equal(decode_runs({"size": [12, 8], "counts": ">9302I5000008"}, (12, 8)), mask)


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
