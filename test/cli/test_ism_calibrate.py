import itertools

import cv2
import numpy as np
import pytest
import yaml
from click.testing import CliRunner
from roads import CAMERA, WhiteShapes, road_frames

from ism_perception.cli.main import main
from ism_perception.data.calibration import read_camera
from ism_perception.pose.road import to_image, to_road

CORNERS = np.array([(-3, 12, 0), (3, 12, 0), (5, 26, 0), (-1, 26, 0.0)])


@pytest.fixture(autouse=True)
def white_shapes_are_cars(monkeypatch):
    monkeypatch.setattr("ism_perception.pipeline.Pipeline", WhiteShapes)


@pytest.fixture(scope="module")
def road(tmp_path_factory):
    folder = tmp_path_factory.mktemp("road")
    for number, image in enumerate(road_frames(7)):
        cv2.imwrite(str(folder / f"{number:03d}.png"), image)
    return folder


def calibrate(*arguments):
    return CliRunner().invoke(main, ["calibrate", *map(str, arguments)], catch_exceptions=False)


def test_four_points_and_the_cars_give_an_ordinary_calibration_and_a_grid(road, tmp_path):
    pixels = to_image(CAMERA, CORNERS)
    points = (("--point", f"{u:.1f},{v:.1f},{500 + y},{x}") for (u, v), (x, y, _) in zip(pixels, CORNERS, strict=True))
    result = calibrate(road, "--fps", 5, "--out", tmp_path / "camera.yaml", *itertools.chain(*points))
    assert result.exit_code == 0, result.output
    camera = read_camera(tmp_path / "camera.yaml")
    assert (camera.size, camera.mounting.height) == (CAMERA.size, pytest.approx(7, rel=0.03))
    assert np.linalg.norm(np.subtract(*to_road(camera, pixels[1:3]))) == pytest.approx(np.hypot(2, 14), rel=0.01)
    uncertainty = yaml.safe_load((tmp_path / "camera.yaml").read_text())["uncertainty"]
    assert (uncertainty["cars"], 0 < uncertainty["speed"] < 0.02) == (7, True)
    grid = cv2.imread(str(tmp_path / "camera-grid.png"))
    assert grid.shape[1::-1] == CAMERA.size
    assert 0.05 < (grid > 40).any(2).mean() < 0.6


def test_too_little_traffic_writes_no_guess(road, tmp_path):
    result = calibrate(road, "--fps", 5, "--duration", 5.9, "--out", tmp_path / "camera.yaml")
    assert result.exit_code == 1
    assert "too little traffic: expected at least 5 cars in clear view, got 3" in result.output
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([], "not from `ism calibrate`"),
        (["--overwrite", "--length", "1,2,3,4,5,5"], "expected 5 numbers"),
        (["--overwrite", "--length", "100,200,900,200,5"], "within the frame of 480x360"),
        (["--overwrite", "--point", "9,9,8.5417,47.3769", "--point", "90,9,8.5418,47.3769"], "metres, not degrees"),
        (["--overwrite", "--car-size", "4500,1800,1500"], "in metres"),
    ],
)
def test_a_mistake_is_named_and_costs_no_earlier_calibration(road, tmp_path, arguments, cause):
    (tmp_path / "camera.yaml").write_text("image_width: 480")
    result = calibrate(road, "--out", tmp_path / "camera.yaml", *arguments)
    assert result.exit_code
    assert cause in result.output
    assert (tmp_path / "camera.yaml").read_text() == "image_width: 480"
