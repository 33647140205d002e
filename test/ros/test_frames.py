"""Frames as cameras really send them: every encoding, broken ones, and calibrations of every kind."""

import struct
import zlib
from dataclasses import replace
from functools import partial

import cv2
import numpy as np
import pytest
from checks import boxes, found, has_poses, raw, set_parameters, yuv422
from diagnostic_msgs.msg import DiagnosticStatus
from ros_graph import Probe, Process, image_message, info_message, new_namespace, settled
from sensor_msgs.msg import CameraInfo, CompressedImage, Image, RegionOfInterest

from ism_perception.core.arrays import box_ious
from ism_perception.data.calibration import camera_from_info
from ism_perception.msgs import messages
from ism_perception.render.traffic import pole
from ism_perception.ros.topics import MARKERS, POINTS
from ism_perception_msgs.msg import DetectionArray

TRANSPORTS = {Image: "raw/image", CompressedImage: "packed/image/compressed"}


@pytest.fixture(scope="module")
def both_transports(model_path):
    namespace = new_namespace()
    settings = {"cameras": ["raw", "packed", "huge"], "packed.image_transport": "compressed"}
    with (
        Process.node("detector", namespace, model=str(model_path), **settings) as process,
        Probe(namespace, ()) as probe,
    ):
        for name in settings["cameras"]:
            probe.node.create_subscription(
                DetectionArray, f"{name}/{messages.DETECTIONS}", partial(probe.record, messages.DETECTIONS), 10
            )
        probe.step = 10.0
        yield process, probe


def packed(image, suffix):
    return CompressedImage(
        format=f"bgr8; {suffix} compressed bgr8", data=cv2.imencode(f".{suffix}", image)[1].tobytes()
    )


def bayer(image, order):
    mosaic = np.empty(image.shape[:2], np.uint8)
    for place, colour in enumerate(order):
        mosaic[place // 2 :: 2, place % 2 :: 2] = image[place // 2 :: 2, place % 2 :: 2, "bgr".index(colour)]
    return raw(mosaic, f"bayer_{order}8")


def grey(image):
    return cv2.cvtColor(image, cv2.COLOR_BGR2GRAY)


EXACT = {
    "bgr8": lambda image: raw(image, "bgr8"),
    "rgb8": lambda image: raw(image[..., ::-1], "rgb8"),
    "bgra8": lambda image: raw(cv2.cvtColor(image, cv2.COLOR_BGR2BGRA), "bgra8"),
    "rgba8": lambda image: raw(cv2.cvtColor(image, cv2.COLOR_BGR2RGBA), "rgba8"),
    "padded rows": lambda image: raw(image, "bgr8", padding=13),
    "png": lambda image: packed(image, "png"),
}
CLOSE = {
    "mono8": lambda image: raw(grey(image), "mono8"),
    "mono16": lambda image: raw(grey(image).astype("<u2") << 8, "mono16"),
    "mono16, big-endian": lambda image: raw((grey(image).astype("u2") << 8).astype(">u2"), "mono16", is_bigendian=1),
    **{order: lambda image, order=order: bayer(image, order) for order in ("rggb", "bggr", "gbrg", "grbg")},
    "uyvy": lambda image: yuv422(image, "yuv422", 1),
    "yuyv": lambda image: yuv422(image, "yuv422_yuy2", 0),
    "jpeg": lambda image: packed(image, "jpeg"),
}


@pytest.mark.parametrize("name", [*EXACT, *CLOSE])
def test_every_encoding_gives_the_clean_frames_objects(both_transports, pipeline, frame, name):
    message = (EXACT | CLOSE)[name](frame.image)
    got = boxes(both_transports[1].ask(message, topic=TRANSPORTS[type(message)], until=bool))
    clean = cv2.cvtColor(grey(frame.image), cv2.COLOR_GRAY2BGR) if name.startswith("mono") else frame.image
    detections = pipeline(clean).detections
    if name in EXACT:
        assert got == [each.box for each in detections]
    sure = np.array([each.box for each in detections if each.score > 0.8 and each.box[3] - each.box[1] >= 40])
    assert len(sure)
    assert (box_ious(sure, np.array(got)).max(axis=1) > 0.6).all()


def huge_png():
    """A few bytes whose header claims 30,000 pixels a side."""
    data = bytearray(packed(np.zeros((8, 8), np.uint8), "png").data)
    data[16:24] = struct.pack(">II", 30_000, 30_000)
    data[29:33] = struct.pack(">I", zlib.crc32(data[12:29]))
    return CompressedImage(format="png", data=data)


PIXELS = np.random.default_rng(0).integers(0, 255, (48, 64, 3), np.uint8)
BAD = {
    "short data": raw(PIXELS, "bgr8", data=bytes(100)),
    "got 0x0": raw(PIXELS, "bgr8", width=0, height=0),
    "step too small": raw(PIXELS, "bgr8", step=64),
    "unknown encoding 'h264'": raw(PIXELS, "h264"),
    "got depth (16UC1)": raw(PIXELS[..., 0].astype(np.uint16), "16UC1"),
    "got depth (32FC1)": raw(PIXELS[..., 0].astype(np.float32), "32FC1"),
    "got 100000x100000": raw(PIXELS, "bgr8", width=100_000, height=100_000, step=300_000),
    "truncated": CompressedImage(format="jpeg", data=bytes(packed(PIXELS, "jpeg").data)[:1500]),
    "compressedDepth": CompressedImage(format="16UC1; compressedDepth png", data=bytes(64)),
    "expected a frame of at most": huge_png(),
}


@pytest.mark.parametrize("cause", BAD)
def test_a_bad_frame_is_named_once_and_the_next_good_one_works(both_transports, frame, scene, cause):
    (process, probe), bad = both_transports, BAD[cause]
    topic, good = TRANSPORTS[type(bad)], EXACT["bgr8" if isinstance(bad, Image) else "png"](frame.image)
    # A camera's messages that differ only in their numbers have one cause, and are throttled together.
    topic = "huge/image" if "100000" in cause else topic
    probe.ask(good, topic=topic, until=bool)
    for _ in range(2):
        stamp = probe.send(bad, topic=topic)
        assert boxes(probe.ask(good, topic=topic, until=bool)) == [each.box for each in scene.detections]
        assert stamp not in probe.results
    (line,) = [line for line in process.log.splitlines() if cause in line]
    assert f"{probe.namespace}/{topic}" in line
    assert "Traceback" not in process.log
    assert process.megabytes < 1000


def test_diagnostics_count_and_name_bad_frames(probe, frame):
    probe.ask(image_message(frame.image))
    before = probe.status(settled)
    status = probe.status(lambda each: probe.send(BAD["short data"]) and "short data" in each["message"])
    assert status["level"] == DiagnosticStatus.ERROR
    assert status["refused"] > before["refused"]


def test_without_camera_info_the_flat_outputs_go_on(both_transports, frame):
    probe = both_transports[1]
    answer = probe.ask(image_message(frame.image), topic="raw/image", until=bool)
    assert found(answer)
    assert not has_poses(answer)
    assert "no CameraInfo has arrived" in probe.status(camera="raw")["message"]


@pytest.mark.parametrize("cause", ["all zeros", "is for 1920x1080"])
def test_a_useless_calibration_invents_nothing(probe, frame, scene, cause):
    info = CameraInfo() if cause == "all zeros" else info_message(replace(frame.camera, size=(1920, 1080)))
    metric = {messages.DEPTH, messages.DEPTH_INFO, POINTS, MARKERS}
    for topic in (*metric, messages.RELATIVE_DEPTH):
        probe.listen(topic)
    image = image_message(frame.image)
    probe.ask(image, info_message(frame.camera))
    answer = probe.ask(image, info, until=lambda each: len(each) == 2 and found(each) and not has_poses(each))
    assert cause in probe.status()["message"]
    assert answer.keys() == {messages.DETECTIONS, messages.RELATIVE_DEPTH}
    assert boxes(answer) == [each.box for each in scene.detections]
    for detection in found(answer):
        assert not any(each.has_position for each in (*detection.parts, *detection.landmarks))
        assert not detection.has_size
        assert not detection.has_velocity


def assert_metric_outputs(probe, pipeline, image, info, camera):
    """After one `info`, however old its stamp, the node works with `camera` and says so."""
    for topic in (messages.DEPTH, messages.DEPTH_INFO):
        probe.listen(topic)

    def fits(answer):
        return len(answer) == 3 and np.allclose(answer[messages.DEPTH_INFO].k, camera.matrix.ravel())

    probe.ask(image_message(image), info, until=lambda answer: fits(answer) and has_poses(answer))
    probe.ask(image_message(image), info)
    answer, expected = probe.ask(image_message(image)), pipeline(image, camera)
    published = camera_from_info(answer[messages.DEPTH_INFO])
    assert (published.size, published.distortion) == (image.shape[1::-1], camera.distortion)
    np.testing.assert_allclose(messages.image_array(answer[messages.DEPTH]), expected.depth, atol=1e-3)
    positions = [(each.pose.pose.position.x, each.pose.pose.position.z) for each in found(answer)]
    np.testing.assert_allclose(positions, [each.position[::2] for each in expected.detections], atol=1e-3)


def test_binning_and_roi(probe, pipeline, frame):
    camera, (width, height) = frame.camera, frame.camera.size
    sensor = {"fx": 2 * camera.fx, "fy": 2 * camera.fy, "cx": 2 * camera.cx + 100.5, "cy": 2 * camera.cy + 60.5}
    info = info_message(replace(camera, size=(1280, 960), **sensor))
    info.binning_x = info.binning_y = 2
    info.roi = RegionOfInterest(x_offset=100, y_offset=60, width=2 * width, height=2 * height)
    assert_metric_outputs(probe, pipeline, frame.image, info, camera)


LENSES = {
    "plumb_bob": (-0.3, 0.1, 0.001, -0.001, 0.0),
    "rational_polynomial": (0.2, 0.05, 0.0, 0.0, 0.0, 0.5, 0.1, 0.0),
    "equidistant": (0.05, -0.01, 0.0, 0.0),
}


@pytest.mark.parametrize("lens", LENSES)
def test_a_distorted_lens(probe, pipeline, frame, scene, lens):
    camera = replace(frame.camera, distortion_model=lens, distortion=LENSES[lens])
    pixels = np.stack(np.indices(frame.image.shape[:2])[::-1], axis=-1).reshape(-1, 2)
    sources = frame.camera.project(camera.rays(pixels)).reshape(*frame.image.shape[:2], 2).astype(np.float32)
    image = cv2.remap(frame.image, sources, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    assert_metric_outputs(probe, pipeline, image, info_message(camera), camera)
    # The same car, seen without the lens, is in the same direction.
    directions = [
        each.position[0] / each.position[2] for each in (*pipeline(image, camera).detections, scene.detections[0])
    ]
    assert np.abs(np.subtract(directions[:-1], directions[-1])).min() < 0.02


def test_a_rectified_image_takes_p(probe, pipeline, frame):
    info = info_message(replace(frame.camera, fx=300.0, fy=300.0, distortion=LENSES["plumb_bob"]))
    info.p = info_message(frame.camera).p
    assert set_parameters(probe, rectified=True).successful
    try:
        assert_metric_outputs(probe, pipeline, frame.image, info, frame.camera)
    finally:
        set_parameters(probe, rectified=False)


def test_a_mounting_gives_range_speed_and_heading_on_the_road(probe, pipeline):
    traffic = pole(15, size=(480, 360))
    camera, frames = traffic.camera, list(traffic)
    mounting = camera.mounting
    assert set_parameters(probe, mounting_height=int(mounting.height), mounting_pitch=mounting.pitch).successful
    try:
        assert_metric_outputs(probe, pipeline, frames[0].frame.image, info_message(camera), camera)
        probe.step, start = 0.1, probe.time + 100
        for index, each in enumerate(frames):
            probe.time = start + index / 10
            answer = probe.answer(probe.send(image_message(each.frame.image)))
    finally:
        set_parameters(probe, mounting_height=0, mounting_pitch=0)
    moving = [index for index, each in enumerate(found(answer)) if each.has_road_motion and not each.cut_off]
    overlaps = box_ious(np.array(boxes(answer))[moving], np.array([each.box for each in frames[-1].objects]))
    best, car = np.unravel_index(overlaps.argmax(), overlaps.shape)
    detection, velocity = found(answer)[moving[best]], traffic.velocity(frames[-1].objects[car].id)
    assert detection.speed == pytest.approx(np.linalg.norm(velocity), rel=0.3)
    assert np.cos(detection.heading) * velocity[2] / np.linalg.norm(velocity) > 0.7


def test_the_resolution_changes_mid_stream(probe, pipeline, frame):
    probe.listen(messages.PARTS)
    probe.step = 0.1
    for size in ((480, 320), (721, 481), (1, 1), (360, 240)):
        image = cv2.resize(frame.image, size)
        answer = probe.ask(image_message(image), info_message(frame.camera))
        np.testing.assert_array_equal(messages.image_array(answer[messages.PARTS]), pipeline(image).parts)
