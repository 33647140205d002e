"""The examples run as users run them, and are told of planted cars."""

import sys
from importlib.util import find_spec
from pathlib import Path

import cv2
import numpy as np
import pytest
from ros_graph import Probe, Process, image_message, new_namespace
from sensor_msgs.msg import Image

from ism_perception.msgs import messages
from ism_perception.ros.factory import make
from ism_perception.ros.topics import OVERLAY
from ism_perception_msgs.msg import Box, Detection, DetectionArray, Part

pytestmark = pytest.mark.skipif(not find_spec("cv_bridge"), reason="needs cv_bridge")
EXAMPLES = Path(__file__).parents[2] / "examples"


def example(name, namespace, parameter):
    return Process([sys.executable, str(EXAMPLES / name), "--ros-args", "-r", f"__ns:={namespace}", "-p", parameter])


def test_save_plates_keeps_the_best_view_of_each_track(tmp_path):
    picture, namespace = np.random.default_rng(0).integers(0, 255, (100, 200, 3), np.uint8), new_namespace()
    with example("save_plates.py", namespace, f"folder:={tmp_path}") as process, Probe(namespace, ()) as probe:
        image = image_message(picture)

        def show(track, name, width):
            """Publish a frame, then its detections. Returns the saved picture of the track, if any."""
            probe.send(image)
            probe.spin(0.05)
            car = Detection(track_id=track, parts=[Part(name=name, box=Box(x0=50, y0=40, x1=50 + width, y1=50))])
            probe.publisher(messages.DETECTIONS, DetectionArray).publish(
                DetectionArray(header=image.header, detections=[car])
            )
            return process.log.count(f"{track}.png")

        probe.wait(lambda: show(7, "plate", 20))
        probe.wait(lambda: show(7, "plate", 40) == 2)
        probe.wait(lambda: (show(7, "plate", 30), show(8, "wheel", 30), show(9, "plate", 30))[-1])
        assert process.stop() == 0
    saved = {path.name: cv2.imread(str(path)) for path in tmp_path.glob("*/*")}
    assert saved.keys() == {"7.png", "9.png"}
    np.testing.assert_array_equal(saved["7.png"], picture[32:58, 42:98])


def test_count_cars_counts_each_crossing_once_with_its_speed():
    namespace = new_namespace()
    with example("count_cars.py", namespace, "line:=[100,0,100,80]") as process, Probe(namespace, ()) as probe:
        probe.listen("counter/image", Image)
        detections = probe.publisher(messages.DETECTIONS, DetectionArray, 100)
        drawn = probe.ask(image_message(np.zeros((100, 200, 3), np.uint8)), topic=OVERLAY)["counter/image"]
        assert tuple(messages.image_array(drawn)[60, 100]) == (0, 255, 255)
        probe.wait(detections.get_subscription_count)
        # The first dithers on the line, the second passes beyond its end, and the third comes the other way.
        paths = {1: (50, (80, 105, 95, 110, 130)), 2: (95, (80, 90, 110, 120, 130)), 3: (50, (140, 130, 120, 110, 90))}
        for step in range(5):
            cars = [
                Detection(
                    track_id=track,
                    class_name="car",
                    box=Box(x0=xs[step] - 10, y0=y - 10, x1=xs[step] + 10, y1=y),
                    has_velocity=True,
                    has_road_motion=True,
                    speed=5.0 * track,
                )
                for track, (y, xs) in paths.items()
            ]
            detections.publish(DetectionArray(header=messages.header_message(make, step / 10, ""), detections=cars))
        process.wait_for("car 3 went back at 54 km/h; 1 forward, 1 back")
        assert "car 1 went forward at 18 km/h" in process.log
        assert process.stop() == 0
