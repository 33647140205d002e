import cv2
import numpy as np
import pytest
from click.testing import CliRunner
from exports import HEIGHT, PIXELS, WIDTH, labelme, meaning, native, save, write, yolo

from ism_perception.cli.main import main
from ism_perception.core.camera import Camera
from ism_perception.data.calibration import write_camera
from ism_perception.data.datasets import open_backgrounds, open_dataset

MASK = np.zeros((HEIGHT, WIDTH), np.uint8)
MASK[10:50, 20:70] = 255


@pytest.fixture(autouse=True)
def scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def ism(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


def mugs(folder):
    for index in range(12):
        save(folder / f"images/{index}.png", np.roll(PIXELS, index))
        save(folder / f"masks/{index}.png", MASK)
        save(folder / f"depth/{index}.png", np.full(MASK.shape, 500, np.uint16))
    write_camera(folder / "camera_info.yaml", Camera(fx=200, fy=200, cx=45, cy=30))
    return folder


def test_a_clean_set_passes_and_is_drawn(tmp_path):
    result = ism("check", mugs(tmp_path / "set"))
    assert result.exit_code == 0 and "Errors: 0. Warnings: 0." in result.output
    assert "0.10 m tall and 0.50 m away" in result.output
    assert cv2.imread("ism-check.jpg").shape[1] > 1000


def test_every_problem_is_listed_at_once(tmp_path):
    folder = mugs(tmp_path / "set")
    save(folder / "masks/0.png", MASK[1:])
    save(folder / "depth/0.png", MASK)
    write(folder / "images/1.png", "no picture")
    save(folder / "masks/2.png", 255 - MASK)
    save(folder / "depth/3.png", np.full(MASK.shape, 5000, np.uint16))
    save(folder / "images/4.png", np.roll(PIXELS, 5))
    (folder / "masks/6.png").unlink()
    save(folder / "masks/7.png", cv2.circle(MASK.copy(), (88, 58), 0, 255))
    result = ism("check", folder)
    assert result.exit_code == 1 and "Errors: 3." in result.output
    for text in (
        "masks/0.png",
        "depth/0.png",
        "images/1.png",
        "Background is 0: 2",
        "millimetres?: 3",
        "5 = 4",
        "erase them: 7",
        "out: 6",
    ):
        assert result.output.count(text) == 1


def test_a_broken_labelme_file_does_not_hide_the_next(tmp_path):
    for path in labelme(tmp_path / "set").glob("*.json"):
        write(path, path.read_text()[:50])
    assert "Errors: 2." in ism("check", tmp_path / "set").output


def test_the_sheet_never_replaces_a_photo(tmp_path):
    photo = native(tmp_path / "set") / "images/first.png"
    before = photo.read_bytes()
    assert ism("check", tmp_path / "set", "--out", photo).exit_code == 1 and photo.read_bytes() == before


def test_ism_bag(tmp_path):
    assert ism("bag", labelme(tmp_path / "set"), "--out", "set.mcap").exit_code == 0
    assert meaning(open_dataset("set.mcap")) == meaning(open_dataset("set"))
    assert "--overwrite" in ism("bag", "set", "--out", "set.mcap").output


@pytest.mark.parametrize("options", [[], ["--out", "sheet.png"], ["--out", "sheet.jpg"]])
def test_the_sheet_never_joins_the_set(tmp_path, options):
    before = meaning(open_dataset(yolo(tmp_path, images=".", labels=".")))
    assert ism("check", ".", *options).exit_code == 0
    assert meaning(open_dataset(tmp_path)) == before and len(open_backgrounds(tmp_path)) == len(before)


def test_the_summary_counts_in_numbers(tmp_path):
    output = ism("check", labelme(tmp_path / "set", {"a": [("mug", [(5, 5), (50, 5), (30, 40)])]})).output
    assert "1 usable photos, 0 with a calibration; 1 objects" in output and "each class: mug 1" in output
