"""Cameras that start late, restart, stay silent, outrun the detector, go back in time, or come in numbers."""

import itertools
import time

import pytest
from ament_index_python import get_package_share_path
from checks import check_rig, found, has_poses
from rclpy.qos import ReliabilityPolicy, qos_profile_sensor_data
from ros_graph import Probe, Process, image_message, info_message, new_namespace, settled
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import CameraInfo, CompressedImage, Image

from ism_perception.msgs import messages
from ism_perception.ros.topics import LATCHED
from ism_perception_msgs.msg import DetectionArray

CAMERAS = "a", "b", "c", "d"


def requested(probe, topic="image"):
    return [each.qos_profile for each in probe.node.get_subscriptions_info_by_topic(f"{probe.namespace}/{topic}")]


def test_the_subscription_follows_a_camera_that_restarts_with_other_qos(detector, frame):
    for qos, reliability in (
        (qos_profile_sensor_data, "best_effort"),
        (5, "reliable"),
        (qos_profile_sensor_data, "best_effort"),
    ):
        with Probe(detector.namespace) as camera:
            camera.publisher("image", Image, qos)
            camera.wait(lambda r=reliability: [each.reliability.short_key for each in requested(camera)] == [r])
            assert found(camera.ask(image_message(frame.image)))


@pytest.fixture(scope="module")
def rig(model_path):
    """Four cameras under sim time. Each test that needs a camera in a fresh state takes its own."""
    namespace = new_namespace()
    settings = {
        "cameras": CAMERAS,
        "use_sim_time": True,
        f"qos_overrides.{namespace}/a/image.subscription.reliability": "best_effort",
    }
    with (
        Process.node("detector", namespace, model=str(model_path), **settings) as process,
        Probe(namespace, ()) as probe,
    ):
        for name in CAMERAS:
            probe.listen(f"{name}/{messages.DETECTIONS}", DetectionArray)
        process.wait_for("listening to")
        yield process, probe


def test_silence_is_explained_with_the_topics_that_exist(rig):
    process, probe = rig
    with Probe(probe.namespace, ()) as camera:
        camera.publisher("elsewhere/image_raw", Image)
        camera.publisher("c/image/compressed", CompressedImage)
        message = probe.status(lambda each: "elsewhere/image_raw" in each["message"], camera="b")["message"]
        assert f"no image arrives on {probe.namespace}/b/image: nobody publishes it" in message
        assert "/ism/" not in message
        process.wait_for(f"{probe.namespace}/c/image: the camera publishes compressed images, so set image_transport")
        process.wait_for(f"{probe.namespace}/elsewhere/image_raw")


def test_a_qos_override_has_the_last_word(rig, frame):
    probe = rig[1]
    assert found(probe.ask(image_message(frame.image), topic="a/image", until=bool), "a/")
    assert "no image arrives" not in probe.status(camera="a")["message"]
    assert [each.reliability for each in requested(probe, "a/image")] == [ReliabilityPolicy.BEST_EFFORT]


def test_a_calibration_that_was_latched_once_is_used(rig, frame):
    probe = rig[1]
    probe.publisher("d/camera_info", CameraInfo, LATCHED).publish(info_message(frame.camera))
    assert found(probe.ask(image_message(frame.image), topic="d/image", until=has_poses), "d/")[0].has_size


def test_cameras_that_outrun_the_detector_get_equal_turns(rig, frame):
    probe, image = rig[1], image_message(frame.image)
    for name in CAMERAS:
        probe.ask(image, topic=f"{name}/image", until=bool)
    probe.results.clear()
    while len(probe.results) < 40:
        # The first camera sends three times as many frames as any other.
        for name in ("a", "b", "a", "c", "a", "d"):
            probe.send(image, topic=f"{name}/image")
        probe.spin(0.015)
    turns = [sum(f"{name}/{messages.DETECTIONS}" in each for each in probe.results.values()) for name in CAMERAS]
    assert min(turns) >= 0.6 * max(turns)


def test_a_fast_sim_clock_costs_nothing(rig, frame):
    process, probe = rig
    for name in CAMERAS:
        probe.status(settled, camera=name)
    clock, start, cpu = probe.publisher("/clock", Clock), time.monotonic(), process.cpu_seconds
    for _ in range(2000):
        clock.publish(Clock())
        time.sleep(0.001)
    assert (process.cpu_seconds - cpu) / (time.monotonic() - start) < 0.05
    assert found(probe.ask(image_message(frame.image), topic="b/image", until=bool), "b/")


def test_the_example_rig(model_path):
    rig = get_package_share_path("ism_perception") / "config" / "rig.yaml"
    namespace = new_namespace()
    with Process.node("detector", namespace, "--params-file", str(rig), "-p", f"model:={model_path}"):
        check_rig(namespace)


def test_under_a_flood_the_newest_frame_is_taken_and_the_rest_are_counted(probe, frame):
    image = image_message(frame.image)
    probe.ask(image)
    before = probe.status(settled)
    probe.results.clear()
    stamps, answered_when_sent = [], []
    while len(probe.results) < 20:
        for _ in range(5):
            stamps.append(probe.send(image))
            answered_when_sent.append(len(probe.results))
        probe.spin(0.01)
    probe.wait(lambda: stamps[-1] in probe.results)
    after = probe.status(lambda each: settled(each) and each["received"] == before["received"] + len(stamps))
    answered = after["answered"] - before["answered"]
    probe.wait(lambda: len(probe.results) == answered)
    assert after["dropped"] - before["dropped"] == len(stamps) - answered > answered
    # Age, counted in answers: a queue would make it grow with every frame.
    ages = [turn - answered_when_sent[stamps.index(stamp)] for turn, stamp in enumerate(probe.results)]
    assert sorted(ages)[len(ages) // 2] <= 4
    assert all(earlier < later for earlier, later in itertools.pairwise(probe.results))


def test_tracks_last_until_time_jumps_back(probe, frame):
    image, probe.step = image_message(frame.image), 0.01

    def tracks():
        return {each.track_id for each in found(probe.ask(image))}

    first = tracks()
    assert tracks() == first != {0}
    probe.time -= 0.995
    assert tracks().isdisjoint(first)
