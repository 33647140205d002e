"""What the detector publishes."""

import json
import os
import signal
import subprocess
import sys

import cv2
import numpy as np
import pytest
from checks import boxes, check_camera, found
from rclpy.qos import ReliabilityPolicy
from ros_graph import Probe, Process, image_message, info_message, settled
from sensor_msgs.msg import Image
from visualization_msgs.msg import Marker

from ism_perception.annotation import NORMALS
from ism_perception.data.calibration import camera_from_info
from ism_perception.drawing import part_colours
from ism_perception.msgs import messages
from ism_perception.pipeline import Pipeline
from ism_perception.ros.topics import LATCHED, MARKERS, OVERLAY, OVERLAY_JPEG, POINTS, TYPES
from ism_perception_msgs.msg import Labels
from ism_perception_msgs.srv import Detect

NORMALS_TOPIC = messages.channel_topic(NORMALS)


@pytest.fixture(scope="module")
def answers(detector, frame):
    """Every topic's message for the street, and for a frame with nothing in it."""
    with Probe(detector.namespace, TYPES) as probe:
        probe.listen(NORMALS_TOPIC, Image)
        probe.step, info = 10.0, info_message(frame.camera)
        images = frame.image, np.full_like(frame.image, 128)
        # The first answer may rest on an earlier test's calibration.
        return [probe.ask(image_message(image), info) for image in (frame.image, *images)][1:]


def test_one_camera(detector):
    with Probe(detector.namespace, ()) as probe:
        check_camera(probe)


def test_topics_hold_the_pipelines_scene(answers, scene, frame):
    answer = answers[0]
    images = {
        messages.INSTANCES: ("mono16", scene.instances),
        messages.PARTS: ("mono8", scene.parts),
        messages.DEPTH: ("32FC1", scene.depth),
        messages.RELATIVE_DEPTH: ("32FC1", scene.relative_depth),
    }
    for topic, (encoding, expected) in images.items():
        assert answer[topic].encoding == encoding
        np.testing.assert_allclose(messages.image_array(answer[topic]), expected, atol=1e-4)
    assert boxes(answer) == [each.box for each in scene.detections]
    for message, expected in zip(found(answer), scene.detections, strict=True):
        assert (message.class_name, message.score) == (expected.class_name, pytest.approx(expected.score))
        assert message.track_id > 0
        assert message.pose.pose.position.z == pytest.approx(expected.position[2])
        assert [part.name for part in message.parts] == [part.name for part in expected.parts]
        np.testing.assert_allclose([(point.x, point.y) for point in message.landmarks], expected.outline, atol=1e-3)
    np.testing.assert_allclose(camera_from_info(answer[messages.DEPTH_INFO]).matrix, frame.camera.matrix)


def test_every_output_has_the_frames_header(answers):
    for answer in answers:
        headers = [message.header for topic, message in answer.items() if topic != MARKERS]
        headers += [marker.header for marker in answer[MARKERS].markers]
        assert all(header == headers[0] and header.frame_id == "camera" for header in headers)


def test_a_frame_with_no_object_is_answered_on_every_topic(answers):
    empty = answers[1]
    assert not found(empty)
    assert not messages.image_array(empty[messages.INSTANCES]).any()
    assert np.isnan(messages.image_array(empty[messages.DEPTH])).all()
    assert empty[POINTS].width == 0
    assert [marker.action for marker in empty[MARKERS].markers] == [Marker.DELETEALL]


def test_a_further_channel_has_a_topic(answers, model, frame):
    expected = Pipeline(model, channels=[NORMALS])(frame.image, frame.camera).channels[NORMALS]
    assert np.isfinite(expected).any()
    np.testing.assert_allclose(messages.image_array(answers[0][NORMALS_TOPIC]), expected, atol=1e-4)


def test_points_lie_on_their_pixels(answers, scene, frame):
    cloud, formats = answers[0][POINTS], {7: "<f4", 4: "<u2", 2: "u1"}
    layout = {field.name: (formats[field.datatype], field.offset) for field in cloud.fields}
    table = np.frombuffer(cloud.data, np.uint8).reshape(cloud.width, cloud.point_step)
    x, y, z, rgb, instance, part = (
        table[:, offset : offset + np.dtype(kind).itemsize].copy().view(kind)[:, 0] for kind, offset in layout.values()
    )
    assert list(layout) == ["x", "y", "z", "rgb", "instance", "part"]
    assert cloud.width == np.isfinite(scene.depth).sum() > 0
    columns, rows = np.rint(frame.camera.project(np.c_[x, y, z])).astype(int).T
    np.testing.assert_allclose(z, scene.depth[rows, columns], atol=1e-4)
    np.testing.assert_array_equal(instance, scene.instances[rows, columns])
    np.testing.assert_array_equal(part, scene.parts[rows, columns])
    np.testing.assert_array_equal(rgb.view("<u4") >> 16 & 255, frame.image[rows, columns, 2])


def test_markers_show_each_objects_box(answers):
    cubes = [marker for marker in answers[0][MARKERS].markers if marker.ns == "boxes"]
    assert [(each.pose, each.scale) for each in cubes] == [(each.pose.pose, each.size) for each in found(answers[0])]


def test_the_overlay_is_the_frame_with_its_objects_drawn(answers, scene, frame):
    picture = messages.image_array(answers[0][OVERLAY])
    changed = (picture != frame.image).any(axis=2)
    assert changed[scene.instances > 0].mean() > 0.9 > 0.2 > changed[scene.instances == 0].mean()
    decoded = cv2.imdecode(np.frombuffer(answers[0][OVERLAY_JPEG].data, np.uint8), cv2.IMREAD_COLOR)
    assert cv2.PSNR(decoded, picture) > 25


CV_BRIDGE = """
import json, sys, types, numpy, cv_bridge
bridge, results = cv_bridge.CvBridge(), []
for method, fields, encoding in json.load(sys.stdin):
    message = types.SimpleNamespace(**fields | {"data": bytes.fromhex(fields["data"])})
    results.append(getattr(bridge, method)(message, encoding))
numpy.savez(sys.argv[1], *results)
"""


def through_cv_bridge(requests, folder):
    """cv_bridge is built for the system's Python and NumPy, which need not be those of the tests."""
    python = os.environ.get("ISM_CV_BRIDGE_PYTHON")
    if not python:
        pytest.importorskip("cv_bridge")
    calls = [
        (
            "imgmsg_to_cv2" if isinstance(message, Image) else "compressed_imgmsg_to_cv2",
            {name: getattr(message, name) for name in message.get_fields_and_field_types() if name != "header"}
            | {"data": bytes(message.data).hex()},
            encoding,
        )
        for message, encoding in requests
    ]
    command = [python, "-I"] if python else [sys.executable]
    subprocess.run([*command, "-c", CV_BRIDGE, folder / "out.npz"], input=json.dumps(calls), text=True, check=True)
    with np.load(folder / "out.npz") as results:
        return list(results.values())


def test_cv_bridge_reads_every_image(answers, tmp_path):
    images = [message for answer in answers for message in answer.values() if isinstance(message, Image)]
    assert {each.encoding for each in images} == {"mono8", "mono16", "32FC1", "32FC3", "bgr8"}
    overlays = [(answers[0][topic], "rgb8") for topic in (OVERLAY, OVERLAY_JPEG)]
    overlay, jpeg, *decoded = through_cv_bridge(overlays + [(each, "passthrough") for each in images], tmp_path)
    for message, array in zip(images, decoded, strict=True):
        np.testing.assert_array_equal(array, messages.image_array(message), strict=True)
    assert cv2.PSNR(jpeg, overlay) > 25


def test_a_late_subscriber_gets_the_labels(probe, scene):
    received = probe.collect(messages.LABELS, Labels, LATCHED)
    parts = probe.wait(lambda: received)[0].parts
    assert [(label.value, label.name) for label in parts] == list(enumerate(scene.part_names))
    colours = [(label.color.b, label.color.g, label.color.r) for label in parts]
    np.testing.assert_allclose(colours, part_colours(scene.part_names) / 255, atol=1e-6)


def test_nothing_is_computed_until_somebody_listens(detector, frame):
    with Probe(detector.namespace, ()) as probe:
        image, camera = image_message(frame.image), probe.publisher("image", Image)
        before = probe.status(lambda each: each["topics with listeners"].startswith("none") and settled(each))
        probe.wait(camera.get_subscription_count)
        after = probe.status(lambda each: probe.send(image) and each["ignored"] > before["ignored"])
        assert after["answered"] == before["answered"]
        probe.listen(messages.PARTS)
        probe.ask(image)
        assert probe.status()["topics with listeners"] == messages.PARTS


def test_diagnostics_give_rates_and_the_time_of_each_stage(probe, frame, scene):
    image, info = image_message(frame.image), info_message(frame.camera)
    status = probe.status(lambda each: probe.ask(image, info) and each["message"] == "OK" and each["answered"])
    assert float(status["input rate (Hz)"]) >= float(status["output rate (Hz)"]) > 0
    assert {f"{stage} (ms)" for stage in ("decoding", *scene.timings, "tracking", "publishing")} < status.keys()
    assert float(status["latency (ms)"]) > float(status["publishing (ms)"])


SUBSCRIBER = """
import sys, rclpy
from sensor_msgs.msg import Image
rclpy.init()
node = rclpy.create_node("slow")
node.create_subscription(Image, sys.argv[1], lambda _: print("got one", flush=True), 10)
rclpy.spin(node)
"""


def test_outputs_are_reliable_yet_a_frozen_subscriber_stalls_nothing(probe, frame):
    image, topic = image_message(frame.image), f"{probe.namespace}/{messages.RELATIVE_DEPTH}"
    with Process([sys.executable, "-c", SUBSCRIBER, topic]) as slow:
        probe.wait(lambda: probe.ask(image) and "got one" in slow.log)
        slow.child.send_signal(signal.SIGSTOP)
        try:
            # Far more than the publisher's queue and the subscriber's hold together.
            answers = [probe.answer(probe.send(image)) for _ in range(25)]
        finally:
            slow.child.send_signal(signal.SIGCONT)
    assert all(map(found, answers))
    (offer,) = probe.node.get_publishers_info_by_topic(topic)
    assert offer.qos_profile.reliability == ReliabilityPolicy.RELIABLE


def test_the_service_answers_one_image(probe, frame, scene):
    image = image_message(frame.image)
    image.header.frame_id = "asked"
    response = probe.call(Detect, "ism/detect", image=image, camera_info=info_message(frame.camera))
    assert (response.success, response.message, response.detections.header.frame_id) == (True, "", "asked")
    assert boxes({messages.DETECTIONS: response.detections}) == [each.box for each in scene.detections]
    for name in ("instances", "parts", "depth"):
        np.testing.assert_allclose(messages.image_array(getattr(response, name)), getattr(scene, name), atol=1e-4)

    flat = probe.call(Detect, "ism/detect", image=image)
    assert flat.success
    assert "no metric results" in flat.message
    assert flat.depth.width == 0 < flat.parts.width

    refused = probe.call(Detect, "ism/detect", image=Image(encoding="bgr8"))
    assert not refused.success
    assert "0x0" in refused.message
