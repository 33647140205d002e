"""The recipes of docs/robots.md."""

import sys
from pathlib import Path

import yaml
from geometry_msgs.msg import Point, PointStamped
from ros_graph import Probe, Process, new_namespace

from ism_perception.msgs import messages
from ism_perception.ros.factory import make
from ism_perception.ros.topics import TYPES
from ism_perception_msgs.msg import Detection, DetectionArray, Part

ROOT = Path(__file__).parents[2]


def test_nav2_is_given_a_topic_and_a_node_that_exist(probe):
    config = yaml.safe_load((ROOT / "config" / "nav2.yaml").read_text())
    source = config["local_costmap"]["local_costmap"]["ros__parameters"]["obstacle_layer"]["objects"]
    assert TYPES[source["topic"].lstrip("/")].__name__ == source["data_type"]
    (name,) = config["lifecycle_manager_perception"]["ros__parameters"]["node_names"]
    services = {f"{probe.namespace}/{name}/{service}" for service in ("change_state", "get_state")}
    probe.wait(lambda: services <= dict(probe.node.get_service_names_and_types()).keys())


def test_the_grasp_point_is_the_named_part_of_a_measured_object():
    def thing(class_name, source, z):
        parts = [Part(name="body", position=Point(z=9.0)), Part(name="handle", position=Point(z=z))]
        return Detection(class_name=class_name, position_source=source, parts=parts)

    namespace, header = new_namespace(), messages.header_message(make, 7, "base_link")
    words = [sys.executable, str(ROOT / "examples" / "grasp_point.py"), "--ros-args", "-r", f"__ns:={namespace}"]
    with Process([*words, "-p", "class_name:=mug"]) as process, Probe(namespace, ()) as probe:
        points, out = probe.collect("grasp_point", PointStamped), probe.publisher(messages.DETECTIONS, DetectionArray)

        def show(*detections):
            out.publish(DetectionArray(header=header, detections=detections))
            probe.spin(0.05)

        others = thing("can", "depth", 1.0), thing("mug", "appearance", 2.0)
        probe.wait(lambda: show(*others) or "no measured depth" in process.log)
        probe.wait(lambda: show(*others, thing("mug", "depth", 3.0)) or points)
        assert (points[0].header, points[0].point.z) == (header, 3.0)
        assert process.stop() == 0
