"""The counter runs as users run it, and is told of planted cars."""

import csv
import re
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

import cv2
import numpy as np
import pytest
import yaml
from roads import CAMERA, box_of, outline, vehicle, white_shapes
from ros_graph import Probe, Process, image_message, new_namespace

from ism_perception.data.calibration import write_camera
from ism_perception.msgs import messages
from ism_perception.pose.road import to_image
from ism_perception.render.traffic import pole
from ism_perception.ros import counter
from ism_perception.ros.factory import make
from ism_perception_msgs.msg import Crossing, DetectionArray, Occupancy


def test_crossings_occupancy_plates_and_the_report(tmp_path):
    corners = to_image(CAMERA, np.array([(-8, 18, 0), (9, 18, 0), (9, 24, 0), (-8, 24, 0.0)])).tolist()
    (tmp_path / "zones.yaml").write_text(yaml.safe_dump({"lines": {"gate": corners[:2]}, "areas": {"box": corners}}))
    write_camera(tmp_path / "camera.yaml", CAMERA)
    files = {"zones": tmp_path / "zones.yaml", "calibration": tmp_path / "camera.yaml", "out": tmp_path / "out"}
    picture, namespace = np.random.default_rng(0).integers(0, 255, (360, 480, 3), np.uint8), new_namespace()
    empty, crossings, states = white_shapes(0 * picture), [], []
    with (
        Process.node("counter", namespace, **{k: str(v) for k, v in files.items()}) as process,
        Probe(namespace, ()) as probe,
    ):
        probe.node.create_subscription(Crossing, counter.CROSSINGS, crossings.append, 10)
        probe.node.create_subscription(Occupancy, counter.OCCUPANCY, states.append, 10)
        detections = probe.publisher(messages.DETECTIONS, DetectionArray)

        def show(*cars):
            image, answered = image_message(picture), len(states)
            probe.send(image)
            probe.spin(0.02)
            scene = replace(empty, detections=cars)
            detections.publish(messages.scene_messages(make, image.header, scene, None)[messages.DETECTIONS])
            probe.spin(0.5, lambda: len(states) > answered)
            return len(states) > answered

        probe.wait(lambda: show() and probe.node.count_publishers(counter.CROSSINGS))
        for track, plate in (7, (50, 40, 110, 52)), (8, None):
            for step in range(18):
                show(vehicle(box_of(outline(1, (2, 32 - step), -np.pi / 2)), track, plate=plate))
        probe.wait(lambda: crossings)
        # The second is still in view, and Ctrl-C reports it.
        assert process.stop() == 0
        probe.wait(lambda: len(crossings) == 2)
    assert [(each.track_id, each.line, each.direction) for each in crossings] == [
        (7, "gate", "down"),
        (8, "gate", "down"),
    ]
    assert [each.speed for each in crossings] == pytest.approx([10, 10], rel=0.03)
    np.testing.assert_array_equal(cv2.imread(crossings[0].plate), picture[28:64, 38:122])
    assert ({state.areas[0].count for state in states}, states[-1].lines[0].count) == ({0, 1}, 2)
    assert "<b>2</b>crossings" in (tmp_path / "out" / "report.html").read_text()


@pytest.mark.skipif(not find_spec("ros2launch"), reason="needs ROS 2's launch system")
def test_the_launch_file_counts_a_recording_and_ends(tmp_path):
    (tmp_path / "road").mkdir()
    for each in pole(30, size=(480, 360)):
        cv2.imwrite(str(tmp_path / "road" / f"{each.frame.name}.png"), each.frame.image)
    (tmp_path / "zones.yaml").write_text("lines: {gate: [[0, 220], [480, 220]]}")
    given = {"input": "road", "zones": "zones.yaml", "out": "out", "model": "car", "namespace": new_namespace()}
    words = (
        "ros2",
        "launch",
        "ism_perception",
        "traffic.launch.py",
        *(f"{name}:={text}" for name, text in given.items()),
    )
    with Process(words, cwd=tmp_path) as process:
        assert process.wait() == 0
        assert not re.search("Traceback|has died", process.log)
    crossings = csv.DictReader((tmp_path / "out" / "crossings.csv").read_text().splitlines())
    assert {row["direction"] for row in crossings} == {"up", "down"}


def test_the_manual_lists_the_parameters():
    page = (Path(__file__).parents[2] / "docs" / "traffic.md").read_text()
    for name, spec in counter.PARAMETERS.items():
        default = f"`{str(spec.default).lower()}` " if spec.default else ""
        assert f"| `{name}` | {default}| {spec.description} |" in page
