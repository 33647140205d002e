"""Runs the commands of docs/tutorial.md, as they stand there, on small drawn pictures of ducks."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import time
from importlib.util import find_spec
from pathlib import Path

import av
import cv2
import numpy as np
import pytest
from click.testing import CliRunner
from clicking import FloodFill, User

from ism_perception.annotate import sam
from ism_perception.annotate.teaching import encoder
from ism_perception.cli.main import main
from ism_perception.core.camera import Camera
from ism_perception.data.calibration import write_camera
from ism_perception.data.records import read_records
from ism_perception.web import app

ROOT = Path(__file__).parents[1]
PAGE = (ROOT / "docs" / "tutorial.md").read_text(encoding="utf-8")
COMMANDS = [
    shlex.split(line) for block in re.findall(r"```bash\n(.*?)```", PAGE, re.DOTALL) for line in block.splitlines()
]
CAMERA = Camera(fx=300, fy=300, cx=128, cy=96, size=(256, 192))
DUCK_HEIGHT = 0.08
YELLOW, ORANGE = (30, 215, 250), (10, 70, 240)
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


def photograph(count, rng):
    """Photos of one duck each, and its distance in each."""
    images, distances = [], rng.uniform(0.22, 0.36, count)
    for distance in distances:
        images.append(room(rng))
        scale = CAMERA.fy * DUCK_HEIGHT / distance * np.array([rng.choice([-1, 1]) * rng.uniform(0.9, 1.1), 1])
        middle = np.array([CAMERA.cx, CAMERA.cy]) + rng.uniform(-30, 30, 2)
        for polygon, colour in ((DUCK, YELLOW), (BEAK, ORANGE)):
            cv2.fillPoly(images[-1], [np.rint(polygon * scale + middle).astype(np.int32)], colour)
    return images, distances


class Reader:
    """In place of the server: does in the page what the tutorial says."""

    port = 0

    def __init__(self, app, _):
        self.user = User(app)

    def serve_forever(self):
        user = self.user
        for _ in user.state["frames"][:10]:
            with user.client.get(f"/frames/{user.state['frame']['id']}.png") as response:
                image = cv2.imdecode(np.frombuffer(response.data, np.uint8), cv2.IMREAD_COLOR)
            body, beak = (middle_of(image, colour) for colour in (YELLOW, ORANGE))
            user.do("object", name="duck", point=body)
            user.do("add", point=beak)
            user.do("part", name="beak", point=beak)
            user.do("done")
        if user.state["folder"] == "ducks":
            user.do("train")
            while user.state["training"]["stage"] in ("training", "proposing"):
                time.sleep(0.5)
                user.do("review")
            assert user.state["proposals"] >= 2, user.state["training"]


def middle_of(image, colour):
    depth = cv2.distanceTransform(np.uint8(abs(image - np.array(colour)).max(axis=2) < 8), cv2.DIST_L2, 3)
    return divmod(int(depth.argmax()), depth.shape[1])[::-1]


@pytest.fixture(scope="module")
def followed(tmp_path_factory):
    """The folder after every `ism` command, what they printed, and the true distances of the test ducks."""
    folder, rng = tmp_path_factory.mktemp("tutorial"), np.random.default_rng(0)
    with av.open(str(folder / "ducks.mp4"), "w") as video:
        stream = video.add_stream("png", rate=1, width=CAMERA.size[0], height=CAMERA.size[1], pix_fmt="rgb24")
        for image in photograph(12, rng)[0]:
            video.mux(stream.encode(av.VideoFrame.from_ndarray(image, "bgr24")))
        video.mux(stream.encode())
    images, distances = photograph(4, rng)
    (folder / "ducks-test").mkdir()
    for number, image in enumerate(images):
        cv2.imwrite(str(folder / "ducks-test" / f"{number}.png"), image)
    write_camera(folder / "camera.yaml", CAMERA)
    printed = {}
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        patch.setattr(sam, "installed", lambda: True)
        patch.setattr(encoder, "Encoder", FloodFill)
        patch.setattr(app, "serve", Reader)
        for program, name, *arguments in COMMANDS:
            if program == "cp":
                shutil.copy(name, *arguments)
            elif program == "ism":
                quicker = ["--effort", "0.15", "--port", "0"] if name == "teach" else []
                result = CliRunner().invoke(main, [name, *arguments, *quicker], catch_exceptions=False)
                assert result.exit_code == 0, result.output
                printed[name] = result.output
    return folder, printed, distances


def test_no_command_goes_untried():
    assert {words[0] for words in COMMANDS} == {"ism", "cp", "python", "ros2"}


def test_the_clicks_give_a_data_set_and_a_model_with_figures(followed):
    folder, printed, _ = followed
    assert re.search(r"Parts +beak, body\n.*On validation photos.*Mask IoU", printed["info"], re.DOTALL)
    assert "Errors: 0. Warnings: 0." in printed["check"]
    assert len(list((folder / "ducks" / "images").glob("ducks-0000??.png"))) == 10


def test_unseen_ducks_are_found_with_beak_and_distance(followed):
    folder, printed, distances = followed
    figures = json.loads((folder / "report" / "figures.json").read_text())
    # So short a training may take a blob for a duck on one processor and not on another. No blob may outrank a duck.
    assert (figures["found"], figures["box_ap50"]) == (4, 1)
    assert figures["mask_iou"] > 0.85
    assert figures["recall_beak"] > 0.4
    found = [record["detections"][0]["position"][2] for record in read_records(folder / "results")]
    assert found == pytest.approx(distances, rel=0.25)
    rows = [row.split(",") for row in printed["describe"].splitlines()[1:]]
    lengths = list({row[0]: float(row[-1]) for row in reversed(rows)}.values())  # of each photo's best detection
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
    assert cv2.VideoCapture(str(followed[0] / "found.mp4")).get(cv2.CAP_PROP_FRAME_COUNT) == 4


def test_the_launch_file_has_the_arguments():
    ((file, *arguments),) = (words[3:] for words in COMMANDS if words[0] == "ros2")
    source = (ROOT / "launch" / file).read_text()
    assert arguments
    assert all(f'    "{argument.partition(":=")[0]}": ' in source for argument in arguments)
