"""What `ism train` refuses and protects. test_ism_evaluate.py trains with it."""

import cv2
import numpy as np
import pytest
from click.testing import CliRunner

from ism_perception import training
from ism_perception.annotate import boxes as masking
from ism_perception.annotate import sam
from ism_perception.cli.main import main


@pytest.fixture(autouse=True)
def dataset(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for kind in ("images", "masks"):
        (tmp_path / "set" / kind).mkdir(parents=True)
        cv2.imwrite(f"set/{kind}/a.png", np.pad(np.full((50, 50), 255, np.uint8), 20))


def refusal(*arguments, name="mug", out="mug.ism"):
    result = CliRunner().invoke(main, ["train", *arguments, "--name", name, "--out", out])
    assert result.exit_code == 1
    # A terminal shows only what follows the last carriage return, which wipes a progress bar.
    (line,) = result.output.rpartition("\r")[2].strip().splitlines()
    return line


def test_bad_input_gets_one_line_and_no_output(tmp_path):
    assert "absent: no such data set" in refusal("set", "absent")
    assert "set/images: no annotations" in refusal("set/images")
    assert "rooms: expected a folder of photos" in refusal("set", "--backgrounds", "rooms")
    assert "printable" in refusal("set", name="")
    cv2.imwrite("set/masks/a.png", np.full((30, 70), 255, np.uint8))
    assert "set/masks/a.png" in refusal("set", out="new/folder/mug.ism")
    assert [path.name for path in tmp_path.iterdir()] == ["set"]


@pytest.mark.parametrize("out", ["set", "set/masks/a.png", "set/masks/a.png/mug.ism", "/proc/mug.ism"])
def test_a_wrong_place_is_found_before_training(out, monkeypatch):
    monkeypatch.setattr(training, "train", lambda *_, **__: pytest.fail("training started"))
    assert refusal("set", out=out).startswith(f"Error: {out}: ")


def test_ctrl_c_keeps_the_old_model(tmp_path, monkeypatch):
    def interrupt(*_, **__):
        raise KeyboardInterrupt

    monkeypatch.setattr(training, "train", interrupt)
    (tmp_path / "mug.ism").write_text("old")
    assert refusal("set") == "Aborted!"
    assert (tmp_path / "mug.ism").read_text() == "old"
    assert sorted(path.name for path in tmp_path.iterdir()) == ["mug.ism", "set"]


def test_the_options_reach_training(model, monkeypatch):
    given = {}
    monkeypatch.setattr(training, "train", lambda datasets, **options: given.update(options, sets=datasets) or model)
    words = "train set set --name mug --out mug.ism --features classic --seed 7 --size width 0.1 --backbone weights"
    assert CliRunner().invoke(main, [*words.split(), "--any-angle"]).exit_code == 0
    assert (len(given["sets"]), given["features"], given["seed"], given["size"]) == (2, "classic", 7, ("width", 0.1))
    assert (given["backbone"].name, given["any_angle"]) == ("weights", True)


@pytest.fixture
def boxes(tmp_path):
    """A YOLO set of a mug's and a cup's box."""
    for kind in ("images", "labels"):
        (tmp_path / "boxes" / kind).mkdir(parents=True)
    cv2.imwrite("boxes/images/a.png", np.zeros((100, 100), np.uint8))
    (tmp_path / "boxes/labels/a.txt").write_text("0 0.25 0.5 0.3 0.4\n1 0.75 0.5 0.3 0.4\n")
    (tmp_path / "boxes/classes.txt").write_text("mug\ncup\n")


def test_without_a_name_every_class_is_trained_and_boxes_get_masks(boxes, model, monkeypatch):
    given = {}
    monkeypatch.setattr(training, "train", lambda datasets, **options: given.update(options, sets=datasets) or model)
    monkeypatch.setattr(sam, "installed", lambda: True)
    monkeypatch.setattr(masking, "_cached_masks", lambda _, boxes: [np.ones((40, 30), bool) for _ in boxes])
    assert CliRunner().invoke(main, ["train", "boxes", "--out", "both.ism"]).exit_code == 0
    objects = given["sets"][0][0].objects
    assert given["name"] is None
    assert [(item.class_name, item.mask.sum()) for item in objects] == [("mug", 1200), ("cup", 1200)]


def test_without_the_extra_boxes_only_add_to_masks(boxes, model, monkeypatch):
    monkeypatch.setattr(training, "train", lambda *_, **__: model)
    monkeypatch.setattr(sam, "installed", lambda: False)
    assert "pip install '.[teach]'" in refusal("boxes")
    assert CliRunner().invoke(main, ["train", "boxes", "set", "--name", "mug", "--out", "mug.ism"]).exit_code == 0
