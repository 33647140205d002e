"""Cameras with depth, and drivers that name, label or stamp their frames in their own way."""

import struct
from dataclasses import replace

import cv2
import numpy as np
import pytest
from checks import boxes, found, has_poses, yuv422
from diagnostic_msgs.msg import DiagnosticStatus
from ros_graph import Probe, Process, image_message, info_message, new_namespace
from sensor_msgs.msg import CompressedImage, Image, PointCloud2

from ism_perception.data.messages import decode_image
from ism_perception.msgs import messages
from ism_perception.ros.factory import make
from ism_perception.ros.topics import POINTS
from ism_perception_msgs.msg import DetectionArray
from ism_perception_msgs.srv import Detect

CAMERAS = "rgbd", "packed", "right", "usb", "thermal"
TOY = 1 / 20


@pytest.fixture(scope="module")
def rig(model_path):
    namespace = new_namespace()
    qos = f"qos_overrides.{namespace}/usb/image.subscription"
    settings = {
        "cameras": CAMERAS,
        "target_frame": "map",
        "rgbd.depth_topic": "depth",
        "packed.depth_topic": "depth/compressedDepth",
        "right.image_topic": "image_rect",
        "usb.encoding": "yuv422_yuy2",
        "usb.camera_info_topic": f"{namespace}/thermal/camera_info",
        f"{qos}.reliability": "system_default",
        f"{qos}.durability": "best_available",
        f"{qos}.history": "keep_last",
        f"{qos}.dept": 5,
        f"qos_overrides.{namespace}/usb/imag.subscription.reliability": "reliable",
    }
    with (
        Process.node("detector", namespace, model=str(model_path), **settings) as process,
        Probe(namespace, ()) as probe,
    ):
        for name in CAMERAS:
            probe.listen(f"{name}/{messages.DETECTIONS}", DetectionArray)
        probe.step = 10.0
        yield process, probe
        assert "Traceback" not in process.log


@pytest.fixture(scope="module")
def millimetres(scene):
    """The street as a toy, at half the resolution."""
    return np.nan_to_num(1000 * TOY * scene.depth[::2, ::2]).astype(np.uint16)


def raw_depth(millimetres):
    message = image_message(millimetres)
    message.encoding = "16UC1"
    return message


def ask_with_depth(probe, camera, frame, depth, source, late=0.0):
    """The first detection once it has its metres from `source`. The depth is stamped `late` seconds earlier."""
    topic = f"{camera}/depth" + ("" if isinstance(depth, Image) else "/compressedDepth")

    def first():
        depth.header = messages.header_message(make, probe.time + probe.step - late, "camera")
        probe.publisher(topic, type(depth)).publish(depth)
        stamp = probe.send(image_message(frame.image), info_message(frame.camera), topic=f"{camera}/image")
        answer = probe.spin(1.5, lambda: probe.results.get(stamp))
        return answer and found(answer, f"{camera}/")[0].position_source == source and found(answer, f"{camera}/")[0]

    return probe.wait(first)


def assert_is_toy(detection, scene):
    real = scene.detections[0].cuboid
    assert detection.position_source == "depth"
    np.testing.assert_allclose(messages.read_xyz(detection.pose.pose.position), TOY * real.centre, rtol=0.02)
    np.testing.assert_allclose(messages.read_xyz(detection.size), TOY * real.size, rtol=0.02)


def test_depth_is_used_and_its_absence_is_explained(rig, frame, scene, millimetres):
    probe, depth = rig[1], raw_depth(millimetres)
    answer = probe.ask(image_message(frame.image), info_message(frame.camera), topic="rgbd/image", until=has_poses)
    assert found(answer, "rgbd/")[0].position_source == "appearance"
    rig[0].wait_for(f"metres from appearance: no depth arrives on {probe.namespace}/rgbd/depth: nobody publishes it")

    assert_is_toy(ask_with_depth(probe, "rgbd", frame, depth, "depth", late=0.03), scene)

    def late():
        return ask_with_depth(probe, "rgbd", frame, depth, "appearance", late=0.5)

    assert late().pose.pose.position.z == pytest.approx(scene.detections[0].position[2])
    status = probe.status(lambda each: late() and "is late" in each["message"], camera="rgbd")
    assert status["level"] == DiagnosticStatus.WARN


def test_compressed_depth(rig, frame, scene, millimetres):
    data = struct.pack("<iff", 0, 0, 0) + cv2.imencode(".png", millimetres)[1].tobytes()
    depth = CompressedImage(format="16UC1; compressedDepth png", data=data)
    assert_is_toy(ask_with_depth(rig[1], "packed", frame, depth, "depth"), scene)


def test_the_service_takes_depth(rig, frame, scene, millimetres):
    request = {"image": image_message(frame.image), "camera_info": info_message(frame.camera)}
    response = rig[1].call(Detect, "ism/detect", measured_depth=raw_depth(millimetres), **request)
    assert_is_toy(response.detections.detections[0], scene)
    response = rig[1].call(Detect, "ism/detect", measured_depth=raw_depth(millimetres[:, :100]), **request)
    assert response.detections.detections[0].position_source == "appearance"
    assert "register it" in response.message


def test_a_topic_named_image_rect_takes_p_with_its_baseline(rig, frame, scene):
    probe, info = rig[1], info_message(replace(frame.camera, fx=300.0, fy=300.0, distortion=(-0.3, 0.1, 0, 0, 0)))
    info.p = info_message(replace(frame.camera, baseline=(0.5, 0.0))).p
    probe.listen(f"right/{POINTS}", PointCloud2)
    answer = probe.ask(
        image_message(frame.image),
        info,
        topic="right/image_rect",
        until=lambda each: len(each) == 2 and has_poses(each),
    )
    got, expected, shift = messages.read_detection(found(answer, "right/")[0]), scene.detections[0], (0.5, 0, 0)
    np.testing.assert_allclose(got.position, expected.position + shift, atol=1e-3)
    np.testing.assert_allclose(got.parts[0].position, expected.parts[0].position + shift, atol=1e-3)
    np.testing.assert_allclose(got.landmarks.positions, expected.landmarks.positions + shift, atol=1e-3)
    row, column = np.argwhere(np.isfinite(scene.depth))[0]
    point = frame.camera.rays([column, row])[0] * scene.depth[row, column] + shift
    np.testing.assert_allclose(np.frombuffer(answer[f"right/{POINTS}"].data, "<f4", 3), point, atol=1e-3)


def test_the_encoding_parameter_mends_a_wrong_label(rig, frame, pipeline):
    expected = pipeline(decode_image(yuv422(frame.image, "yuv422_yuy2", 0), "")).detections
    answer = rig[1].ask(yuv422(frame.image, "yuv422", 0), topic="usb/image", until=bool)
    assert boxes(answer, "usb/") == [each.box for each in expected] != []


def test_infrared_in_16uc1_is_a_picture(rig, frame, pipeline):
    image = raw_depth(cv2.cvtColor(frame.image, cv2.COLOR_BGR2GRAY).astype(np.uint16) << 8)
    expected = pipeline(decode_image(image, "", encoding="mono16")).detections
    assert boxes(rig[1].ask(image, topic="thermal/image", until=bool), "thermal/") == [each.box for each in expected]


def test_misspelt_qos_overrides_are_named(rig):
    process, probe = rig
    process.wait_for("listening to")
    warnings = [line.partition("there is no parameter ")[2] for line in process.log.splitlines()]
    qos = f"qos_overrides.{probe.namespace}/usb"
    assert set(filter(None, warnings)) == {
        f"{qos}/image.subscription.dept; did you mean {qos}/image.subscription.depth?",
        f"{qos}/imag.subscription.reliability; did you mean {qos}/image.subscription.reliability?",
    }


def test_stamps_of_zero_are_a_warning(rig, frame):
    probe, image = rig[1], image_message(frame.image)
    camera = probe.publisher("thermal/image", Image)
    probe.wait(lambda: camera.publish(image) or probe.spin(0.05) or "stand still" in rig[0].log)
    status = probe.status(camera="thermal")
    assert status["level"] == DiagnosticStatus.WARN
    assert f"the stamps on {probe.namespace}/thermal/image stand still" in status["message"]
