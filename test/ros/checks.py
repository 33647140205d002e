"""Checks that run both on nodes that a test starts itself and on those that a launch file starts."""

import itertools
import json

import cv2
import driving
import numpy as np
from rcl_interfaces.srv import SetParametersAtomically
from rclpy.parameter import Parameter
from ros_graph import Probe, image_message, info_message
from sensor_msgs.msg import Image

from ism_perception.core.arrays import box_ious
from ism_perception.data.bags.truth import write_truth_bag
from ism_perception.data.native_writer import write_dataset
from ism_perception.msgs import messages
from ism_perception.render.traffic import pole, street
from ism_perception.ros.factory import make
from ism_perception.ros.topics import LATCHED, TRANSFORMED, TYPES
from ism_perception.ros.visuals import jpeg_message
from ism_perception_msgs.msg import DetectionArray

FRAMES = 6


def traffic():
    return street(FRAMES, size=(480, 320))


def write_photos(folder):
    write_dataset(folder, traffic())
    return folder


def write_bag(path):
    write_truth_bag(path, traffic())
    return path


def raw(pixels, encoding, padding=0, **fields):
    rows = np.pad(np.ascontiguousarray(pixels).view(np.uint8).reshape(len(pixels), -1), ((0, 0), (0, padding)))
    fields = {"height": len(rows), "width": pixels.shape[1], "step": rows.shape[1], "data": rows.tobytes()} | fields
    return Image(encoding=encoding, **fields)


def yuv422(image, encoding, luma_at):
    luma, red, blue = cv2.split(cv2.cvtColor(image, cv2.COLOR_BGR2YCrCb))
    pairs = np.empty((*luma.shape, 2), np.uint8)
    pairs[..., luma_at] = np.rint(16 + luma * (219 / 255))
    for column, chroma in enumerate((blue, red)):
        pairs[:, column::2, 1 - luma_at] = np.rint(128 + (chroma[:, ::2] - 128.0) * (224 / 255))
    return raw(pairs, encoding)


def found(answer, prefix=""):
    return answer[prefix + messages.DETECTIONS].detections


def boxes(answer, prefix=""):
    return [(each.box.x0, each.box.y0, each.box.x1, each.box.y1) for each in found(answer, prefix)]


def has_poses(answer):
    return any(each.has_pose for topic in answer if topic.endswith("detections") for each in answer[topic].detections)


def set_parameters(probe, **values):
    parameters = [Parameter(name, value=value).to_parameter_msg() for name, value in values.items()]
    return probe.call(SetParametersAtomically, "detector/set_parameters_atomically", parameters=parameters).result


def check_camera(probe, *, name="", topic="image", compressed=False, scene=street):
    """The detector answers a calibrated frame with its tallest car in the right place, with parts and depth."""
    truth, prefix = scene(1, size=(480, 320))[0], f"{name}/" if name else ""
    wanted = [prefix + each for each in (messages.DETECTIONS, messages.PARTS, messages.DEPTH)]
    for each in wanted:
        probe.listen(each, TYPES[each.removeprefix(prefix)])
    image = image_message(truth.frame.image)
    image = jpeg_message(image.header, truth.frame.image) if compressed else image
    answer = probe.ask(
        image, info_message(truth.frame.camera), topic=topic, until=lambda each: each.keys() >= {*wanted}
    )
    car = max(truth.objects, key=lambda each: each.box[3] - each.box[1])
    overlaps = box_ious(np.array(boxes(answer, prefix)), np.array([car.box]))
    assert overlaps.max() > 0.6
    assert 0.75 < found(answer, prefix)[overlaps.argmax()].pose.pose.position.z / car.cuboid.centre[2] < 1.3
    parts, depth = (messages.image_array(answer[each]) for each in wanted[1:])
    assert len(np.unique(parts)) > 2
    assert np.isfinite(depth[parts > 0]).all()


def check_rig(namespace):
    """The cameras of config/rig.yaml are served, each in its own way."""
    with Probe(namespace, ()) as probe:
        check_camera(probe, name="gate", topic="/gate/image_raw", scene=pole)  # The rig states its mounting.
        check_camera(probe, name="yard", topic="/yard/image_rect/compressed", compressed=True)


def check_demo(printed, video):
    """The demo on `write_photos` has said what it saw, and saved every frame."""
    assert f"{FRAMES} sent, {FRAMES} answered, 0 dropped" in printed
    for text in (" car, in ", "wheel", " m\n", "latency:    median"):
        assert text in printed
    capture = cv2.VideoCapture(str(video))
    pictures = [picture for ok, picture in (capture.read() for _ in range(FRAMES + 1)) if ok]
    assert [picture.shape for picture in pictures] == [(320, 480, 3)] * FRAMES
    assert capture.get(cv2.CAP_PROP_FPS) == 10
    changed = cv2.absdiff(pictures[0], traffic()[0].frame.image).max(axis=2) > 40
    assert 0.002 < changed.mean() < 0.5


def check_replay(out):
    """The replay of `write_bag` in lock-step has lost no frame, and written the report. Returns its figures."""
    figures = json.loads((out / "figures.json").read_text())
    assert [figures[key] for key in ("frames", "frames_sent", "frames_answered")] == [FRAMES] * 3
    assert figures["frames_dropped"] == 0
    assert figures["found"] > 0
    assert 0 < figures["latency_median_ms"] <= figures["latency_max_ms"]
    assert "latency" in (out / "report.html").read_text().lower()
    return figures


def check_adapter(namespace):
    """The adapter's boxes and transforms are the detector's."""
    from tf2_msgs.msg import TFMessage
    from vision_msgs.msg import Detection2DArray, Detection3DArray

    frame = traffic()[0].frame
    with Probe(namespace) as probe:
        probe.listen("ism/detections_2d", Detection2DArray)
        probe.listen("ism/detections_3d", Detection3DArray)
        tf = probe.collect("/tf", TFMessage)

        def transforms(answer):
            header = answer[messages.DETECTIONS].header
            return [each for message in tf for each in message.transforms if each.header == header]

        answer = probe.ask(
            image_message(frame.image), info_message(frame.camera), until=lambda a: len(a) == 3 and transforms(a)
        )
    rows = (
        found(answer),
        answer["ism/detections_2d"].detections,
        answer["ism/detections_3d"].detections,
        transforms(answer),
    )
    for ours, flat, solid, transform in zip(*rows, strict=True):
        assert flat.bbox.center.position.x - flat.bbox.size_x / 2 == ours.box.x0
        assert flat.bbox.center.position.y + flat.bbox.size_y / 2 == ours.box.y1
        assert (flat.id, flat.results[0].hypothesis.class_id) == (str(ours.track_id), ours.class_name)
        assert (solid.bbox.center, solid.bbox.size) == (ours.pose.pose, ours.size)
        assert transform.child_frame_id == f"camera/{ours.class_name}_{ours.track_id}"
        assert transform.transform.translation.z == ours.pose.pose.position.z
        assert transform.transform.rotation == ours.pose.pose.orientation


def check_target_frame(namespace):
    """With `target_frame:=map`, a parked car stands still under a camera whose tf comes late, and between stamps."""
    from tf2_msgs.msg import TFMessage
    from vision_msgs.msg import Detection3DArray

    with Probe(namespace, ()) as probe:
        probe.listen(TRANSFORMED, DetectionArray)
        probe.listen("ism/detections_3d", Detection3DArray)
        out, tf = probe.publisher(messages.DETECTIONS, DetectionArray), probe.publisher("/tf", TFMessage, 100)
        heard = probe.collect("/tf", TFMessage)

        def unplaced(status):
            out.publish(driving.seen(make, 50, 0))
            return "no transform from 'optical' to 'map'" in status["message"]

        assert probe.status(unplaced, node="adapter")["answered"] == 0
        mount = driving.transform(make, 0, "base_link", "optical", driving.OPTICAL, driving.MOUNT)
        probe.publisher("/tf_static", TFMessage, LATCHED).publish(TFMessage(transforms=[mount]))

        def drive(start):
            for seconds in np.arange(8) / 10:
                out.publish(driving.seen(make, start + seconds, seconds))
                probe.spin(0.02)
                poses = [(start + each, driving.base(each)) for each in (seconds - 0.013, seconds + 0.007)]
                moves = [driving.transform(make, stamp, "map", "base_link", *pose) for stamp, pose in poses]
                tf.publish(TFMessage(transforms=moves))
            stamp = messages.stamp_seconds(messages.header_message(make, start + 0.7, ""))
            return probe.spin(3, lambda: len(answer := probe.results.get(stamp, ())) == 2 and answer)

        # The second drive is a bag that has looped.
        for starts in (itertools.count(1000, 20), itertools.count(100, 20)):
            answer = probe.wait(lambda starts=starts: drive(next(starts)))
            driving.check_in_map(answer[TRANSFORMED], 0.7)
        parked, solid = answer[TRANSFORMED].detections[0], answer["ism/detections_3d"]
        assert (solid.header.frame_id, solid.detections[0].bbox.center) == ("map", parked.pose.pose)
        frames = {(each.header.frame_id, each.child_frame_id) for message in heard for each in message.transforms}
        assert ("map", "optical/car_1") in frames
