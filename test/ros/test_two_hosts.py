"""A camera on one host and the detector on another: two network namespaces and a cable."""

import os
import shutil
import subprocess
import sys
from contextlib import ExitStack

import pytest
from checks import write_photos
from ros_graph import Process

from ism_perception.ros.demo import command

LISTENER = """
import rclpy
from ism_perception_msgs.msg import DetectionArray
from pathlib import Path
def show(array):
    print(f"{Path('phase').read_text()}: cars {any(each.has_pose for each in array.detections)}", flush=True)
rclpy.init()
node = rclpy.create_node("listener")
node.create_subscription(DetectionArray, "/road/ism/detections", show, 5)
rclpy.spin(node)
"""
# Each host has its own shared memory, so that frames can only take the cable.
BOOT = 'mount -t tmpfs none /dev/shm && ROS_AUTOMATIC_DISCOVERY_RANGE=SUBNET exec "$@"'


def ip(*words):
    subprocess.run(["ip", *words], check=True)


@pytest.fixture
def hosts():
    names = [f"ism_{role}_{os.getpid()}" for role in ("camera", "computer")]
    with ExitStack() as stack:
        for name in names:
            if not shutil.which("ip") or subprocess.run(["ip", "netns", "add", name], capture_output=True).returncode:
                pytest.skip("needs iproute2 and the right to make network namespaces")
            stack.callback(ip, "netns", "delete", name)
        ip("-n", names[0], "link", "add", "cable", "type", "veth", "peer", "name", "cable", "netns", names[1])
        for number, name in enumerate(names, 1):
            ip("-n", name, "address", "add", f"192.0.2.{number}/24", "dev", "cable")
            ip("-n", name, "link", "set", "lo", "up")
            ip("-n", name, "link", "set", "cable", "up")
        yield names


def test_results_resume_when_a_cut_link_is_restored(hosts, model_path, tmp_path):
    camera, computer = hosts
    (tmp_path / "phase").write_text("before")

    def on(host, words):
        return Process(["ip", "netns", "exec", host, "sh", "-c", BOOT, "sh", *words], cwd=tmp_path)

    playing = {"input": str(write_photos(tmp_path / "photos")), "loop": True, "fps": 3}
    with (
        on(computer, command("detector", "/road", {"model": str(model_path)})) as detector,
        on(camera, command("player", "/road", playing)) as player,
        on(camera, [sys.executable, "-c", LISTENER]) as listener,
    ):
        listener.wait_for("before: cars True")
        earlier = len(detector.log)
        ip("-n", camera, "link", "set", "cable", "down")
        detector.wait_for("no image arrives on /road/image: it has a publisher", since=earlier)
        (tmp_path / "phase").write_text("after")
        ip("-n", camera, "link", "set", "cable", "up")
        listener.wait_for("after: cars True\n" * 5)
        assert (detector.stop(), player.stop()) == (0, 0)
