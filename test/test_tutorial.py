"""Runs the commands of docs/tutorial.md, as they stand there, on small drawn photos of ducks."""

import json
import os
import re
import shlex
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import cv2
import numpy as np
import pytest
from click.testing import CliRunner

from ism_perception.cli.main import main
from ism_perception.core.camera import Camera
from ism_perception.data.calibration import write_camera
from ism_perception.data.records import read_records

ROOT = Path(__file__).parents[1]
PAGE = (ROOT / "docs" / "tutorial.md").read_text(encoding="utf-8")
COMMANDS = [
    shlex.split(line) for block in re.findall(r"```bash\n(.*?)```", PAGE, re.DOTALL) for line in block.splitlines()
]
CAMERA = Camera(fx=300, fy=300, cx=128, cy=96, size=(256, 192))
DUCK_HEIGHT = 0.08
# In duck heights, from the middle.
BEAK = np.array([(72, -22), (48, -33), (48, -12)]) / 100
BACK = [(42, -45), (27, -50), (12, -44), (5, -28), (10, -8), (-15, -2), (-42, -6), (-68, -22), (-62, 15), (-42, 42)]
DUCK = np.vstack([BEAK[:2], np.array([*BACK, (0, 50), (38, 44), (54, 22), (40, -2)]) / 100, BEAK[2:]])


def room(rng):
    image = cv2.resize(rng.integers(30, 200, (4, 5, 3), np.uint8), CAMERA.size, interpolation=cv2.INTER_CUBIC)
    for _ in range(10):
        axes, colour = rng.integers(3, 35, 2).tolist(), rng.integers(0, 220, 3).tolist()
        cv2.ellipse(image, rng.integers(CAMERA.size).tolist(), axes, rng.uniform(0, 180), 0, 360, colour, -1)
    return image


def photograph(folder, count, rng, *, ducks=True, outlined=True):
    """Write photos with LabelMe's files, and return each duck's distance."""
    folder.mkdir()
    distances = rng.uniform(0.22, 0.36, count)
    for number, distance in enumerate(distances):
        image, shapes = room(rng), []
        scale = CAMERA.fy * DUCK_HEIGHT / distance * np.array([rng.choice([-1, 1]) * rng.uniform(0.9, 1.1), 1])
        middle = np.array([CAMERA.cx, CAMERA.cy]) + rng.uniform(-30, 30, 2)
        for label, polygon, colour in (("duck", DUCK, (30, 215, 250)), ("beak", BEAK, (10, 70, 240))) if ducks else ():
            points = np.rint(polygon * scale + middle).astype(np.int32)
            cv2.fillPoly(image, [points], colour)
            shapes.append({"label": label, "points": points.tolist(), "shape_type": "polygon"})
        cv2.imwrite(str(folder / f"{number}.jpg"), image)
        if ducks and outlined:
            (folder / f"{number}.json").write_text(json.dumps({"shapes": shapes, "imagePath": f"{number}.jpg"}))
    return distances


@pytest.fixture(scope="module")
def followed(tmp_path_factory):
    """The folder after every `ism` command, what they printed, and the true distances of the test ducks."""
    folder, rng = tmp_path_factory.mktemp("tutorial"), np.random.default_rng(0)
    photograph(folder / "ducks", 12, rng)
    photograph(folder / "no-ducks", 8, rng, ducks=False)
    photograph(folder / "new-photos", 2, rng, outlined=False)
    distances = photograph(folder / "ducks-test", 4, rng)
    write_camera(folder / "camera.yaml", CAMERA)
    printed = {}
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        for _, name, *arguments in (words for words in COMMANDS if words[0] == "ism"):
            quicker = ["--effort", "0.15"] if name == "train" else []
            result = CliRunner().invoke(main, [name, *arguments, *quicker], catch_exceptions=False)
            assert result.exit_code == 0, result.output
            printed[name] = result.output
    return folder, printed, distances


def test_no_command_goes_untried():
    assert {words[0] for words in COMMANDS} == {"ism", "python", "ros2"}


def test_training_shows_progress_and_ends_with_held_back_figures(followed):
    _, printed, _ = followed
    assert re.search(r"Training 100%.*On validation photos.*Mask IoU.*Wrote duck.ism", printed["train"], re.DOTALL)
    assert re.search(
        r"Parts +beak, body\n.*Data sets +\S*ducks\n +Stated size +height, 0.08", printed["info"], re.DOTALL
    )


def test_unseen_ducks_are_found_with_beak_and_distance(followed):
    folder, printed, distances = followed
    figures = json.loads((folder / "report" / "figures.json").read_text())
    assert (figures["found"], figures["false_alarms"]) == (4, 0)
    assert figures["mask_iou"] > 0.85
    assert figures["recall_beak"] > 0.4
    found = [record["detections"][0]["position"][2] for record in read_records(folder / "results")]
    assert found == pytest.approx(distances, rel=0.25)
    lengths = [float(row.split(",")[-1]) for row in printed["describe"].splitlines()[1:]]
    assert lengths == pytest.approx([np.mean(lengths)] * 4, rel=0.3)


def test_the_python_example(followed, monkeypatch, capsys):
    monkeypatch.chdir(followed[0])
    exec(re.search(r"```python\n(.*?)```", PAGE, re.DOTALL)[1], {})
    assert "'beak'" in capsys.readouterr().out


@pytest.mark.skipif(
    not (find_spec("rclpy") and "AMENT_PREFIX_PATH" in os.environ), reason="needs ROS 2: see `make test`"
)
def test_the_node_runs_the_model(followed):
    (arguments,) = (words[1:] for words in COMMANDS if words[0] == "python")
    run = subprocess.run([sys.executable, *arguments], cwd=followed[0], capture_output=True, text=True, timeout=120)
    assert run.returncode == 0, run.stderr
    assert "beak" in run.stdout
    assert cv2.VideoCapture(str(followed[0] / "ducks.mp4")).get(cv2.CAP_PROP_FRAME_COUNT) == 4


def test_the_launch_file_has_the_arguments():
    ((file, *arguments),) = (words[3:] for words in COMMANDS if words[0] == "ros2")
    source = (ROOT / "launch" / file).read_text()
    assert arguments
    assert all(f'    "{argument.partition(":=")[0]}": ' in source for argument in arguments)
