import json
import tracemalloc
import unicodedata
from functools import partial

import exports
import numpy as np
import pytest
from exports import SHAPES, meaning, names, parts_of, save, write
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from ism_perception.data.bags.truth import write_truth_bag
from ism_perception.data.datasets import open_backgrounds, open_dataset
from ism_perception.data.layers import NoAnnotations
from ism_perception.errors import InputError

EXPORTS = {
    "labelme": exports.labelme,
    "coco": exports.coco,
    "coco-rle": partial(exports.coco, runs=True, file="_annotations.coco.json"),
    "yolo": exports.yolo,
    "yolo-roboflow": partial(exports.yolo, images="train/images", labels="train/labels"),
    "yolo-flat": partial(exports.yolo, images=".", labels="."),
    "voc": exports.voc,
    "voc-in-an-archive's-folder": lambda folder: exports.voc(folder / "VOCdevkit/VOC2012"),
    "bag": lambda folder: write_truth_bag(folder, open_dataset(exports.native(folder.parent / "source"))),
}


@pytest.mark.parametrize("kind", EXPORTS)
def test_every_format_gives_the_same_objects(tmp_path, kind):
    EXPORTS[kind](tmp_path / "export")
    dataset = open_dataset(tmp_path / "export", class_name="mug")
    assert meaning(dataset) == meaning(open_dataset(exports.native(tmp_path / "native")))
    assert [found.box for found in dataset[0].objects] == [(4, 5, 41, 51), (50, 10, 86, 56)]
    assert [parts_of(found) for found in dataset[0].objects] == [{"body", "handle", "logo"}, {"body", "handle"}]


def test_photos_of_one_object_each_are_not_exhaustive(tmp_path):
    assert open_dataset(exports.labelme(tmp_path / "several"))[1].exhaustive
    assert not open_dataset(exports.labelme(tmp_path / "one", {"a": SHAPES["zwölf a"]}))[0].exhaustive


def test_the_split_is_chosen_and_named(tmp_path, caplog):
    exports.labelme(tmp_path / "train", {"a": SHAPES["first"]})
    exports.labelme(tmp_path / "valid", {"b": SHAPES["first"]})
    assert [photo.frame.name for photo in open_dataset(tmp_path)] == ["a"]
    assert [photo.frame.name for photo in open_dataset(tmp_path, split="test")] == ["b"]
    assert "using this split of train, valid" in caplog.text


def test_clutter_and_the_spelling_of_file_names_make_no_difference(tmp_path):
    clean = meaning(open_dataset(exports.native(tmp_path / "clean")))
    folder = exports.native(tmp_path / "untidy")
    for name in ("images/.DS_Store", "images/._first.png", "images/Thumbs.db", "instances/Thumbs.db"):
        write(folder / name, "junk")
    (folder / "images/first.png").rename(folder / "images/first.PNG")
    (folder / "images/zwölf a.png").rename(folder / unicodedata.normalize("NFD", "images/zwölf a.png"))
    assert meaning(open_dataset(folder)) == clean


def test_a_broken_photo_fails_when_it_is_read_and_spares_the_others(tmp_path):
    write(exports.native(tmp_path) / "images/first.png", "no picture")
    dataset = open_dataset(tmp_path)
    assert len(dataset[1:][0].objects) == 1
    with pytest.raises(InputError, match=r"first\.png: expected a JPEG"):
        dataset[0]


def test_what_is_no_data_set_is_named(tmp_path):
    with pytest.raises(InputError, match="nowhere: no such data set"):
        open_dataset(tmp_path / "nowhere")
    save(tmp_path / "images/a.jpg", exports.PIXELS)
    with pytest.raises(NoAnnotations, match="no annotations"):
        open_dataset(tmp_path)


def test_backgrounds_are_found_in_subfolders(tmp_path):
    with pytest.raises(InputError, match="expected a folder of photos"):
        open_backgrounds(tmp_path)
    for name in ("a/1.png", "b/1.png", "2.png"):
        save(tmp_path / name, exports.PIXELS)
    assert [frame.name for frame in open_backgrounds(tmp_path)] == ["2", "1", "1"]


JSON_VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=4),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(st.sampled_from(["counts", "size", "id"]), inner),
    max_leaves=6,
)


def read_or_refuse(folder):
    try:
        for photo in open_dataset(folder, class_name="mug"):
            for found in photo.objects:
                x0, y0, x1, y1 = found.box
                assert 0 <= x0 < x1 <= exports.WIDTH and 0 <= y0 < y1 <= exports.HEIGHT
                assert found.mask is None or found.mask.shape == (y1 - y0, x1 - x0)
    except InputError as error:
        assert str(folder) in str(error) and "\n" not in str(error)


@pytest.mark.parametrize("kind", ["labelme", "coco", "coco-rle"])
@settings(derandomize=True, deadline=None, max_examples=60, database=None, suppress_health_check=list(HealthCheck))
@given(data=st.data())
def test_any_value_anywhere_in_the_json_is_read_or_refused(tmp_path, kind, data):
    EXPORTS[kind](tmp_path)
    path = min(tmp_path.rglob("*.json"))
    node = content = json.loads(path.read_text())
    while True:
        key = data.draw(st.sampled_from(list(node) if isinstance(node, dict) else range(len(node))))
        if not isinstance(node[key], (dict, list)) or data.draw(st.integers(0, 3)) == 3:
            break
        node = node[key]
    node[key] = data.draw(JSON_VALUES)
    write(path, content)
    read_or_refuse(tmp_path)


@pytest.mark.parametrize("kind", ["native", "yolo", "voc"])
@settings(derandomize=True, deadline=None, max_examples=50, database=None, suppress_health_check=list(HealthCheck))
@given(data=st.data())
def test_any_damage_to_any_file_is_read_or_refused(tmp_path, kind, data):
    getattr(exports, kind)(tmp_path)
    path = data.draw(st.sampled_from(sorted(path for path in tmp_path.rglob("*") if path.is_file())))
    content = path.read_bytes()
    start = data.draw(st.integers(0, min(len(content), 200)))
    path.write_bytes(
        content[:start] + data.draw(st.binary(max_size=4)) + content[start + data.draw(st.integers(0, 300)) :]
    )
    read_or_refuse(tmp_path)


def test_a_second_format_in_the_folder_is_named(tmp_path, caplog):
    exports.yolo(tmp_path, {"a": SHAPES["first"]}, images=".", labels=".")
    assert names(open_dataset(exports.labelme(tmp_path, {"b": SHAPES["first"]}))) == ["a"]
    assert "its YOLO annotations are read, and not its LabelMe ones" in caplog.text


def test_a_result_folder_inside_a_set_adds_no_photos(tmp_path):
    exports.yolo(tmp_path, {"a": SHAPES["first"]})
    save(tmp_path / "images/train/results/overlays/a.jpg", exports.PIXELS)
    write(tmp_path / "images/train/results/.ism-output.json", {})
    assert names(open_dataset(tmp_path)) == ["a"]


@pytest.mark.parametrize("kind", ["labelme", "coco", "yolo"])
def test_memory_does_not_grow_with_the_photos_size_times_its_shapes(tmp_path, monkeypatch, kind):
    triangle = np.array([(2, 2), (30, 2), (15, 30)])
    shapes = [("mug", (triangle + 40 * np.array(divmod(k, 10))).tolist()) for k in range(100)]
    shapes.append(("logo", [(12, 5), (18, 5), (15, 10)]))
    for name, value in {"HEIGHT": 1000, "WIDTH": 1000, "PIXELS": np.zeros((1000, 1000, 3), np.uint8)}.items():
        monkeypatch.setattr(exports, name, value)
    monkeypatch.setattr(exports, "along_pixel_edges", lambda points: np.ravel(points).tolist())
    getattr(exports, kind)(tmp_path, {"a": shapes})
    tracemalloc.start()
    try:
        assert len(open_dataset(tmp_path)[0].objects) == 100
        assert tracemalloc.get_traced_memory()[1] < 25e6
    finally:
        tracemalloc.stop()
