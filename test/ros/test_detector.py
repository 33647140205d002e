"""The detector's lifecycle, its parameters and its models."""

import shutil
import time
from dataclasses import replace

import numpy as np
import pytest
from checks import found, set_parameters
from lifecycle_msgs.msg import Transition
from lifecycle_msgs.srv import ChangeState, GetState
from rcl_interfaces.srv import GetParameters
from ros_graph import Probe, Process, image_message, new_namespace, settled
from sensor_msgs.msg import Image

from ism_perception.msgs import messages
from ism_perception.pipeline import Pipeline
from ism_perception.ros.topics import LATCHED
from ism_perception_msgs.msg import Labels
from ism_perception_msgs.srv import Detect


def test_lifecycle_transitions_load_and_free(model_path, frame, tmp_path):
    namespace, path, image = new_namespace(), tmp_path / "late.ism", image_message(frame.image)
    settings = {"model": str(path), "autostart": False, "min_score": 1, "min_scor": 1}
    with Process.node("detector", namespace, **settings) as process, Probe(namespace) as probe:

        def change(name):
            transition = Transition(id=getattr(Transition, f"TRANSITION_{name.upper()}"))
            succeeded = probe.call(ChangeState, "detector/change_state", transition=transition).success
            return succeeded, probe.call(GetState, "detector/get_state").current_state.label

        def graph():
            outputs = probe.node.count_publishers(f"{namespace}/{messages.DETECTIONS}")
            return outputs, probe.node.count_subscribers(f"{namespace}/image")

        assert change("activate") == (False, "unconfigured")
        assert change("configure") == (False, "unconfigured")
        assert "late.ism" in process.log
        assert "there is no parameter min_scor; did you mean min_score?" in process.log
        assert probe.status(camera="lifecycle")["message"] == "not active"
        assert set_parameters(probe, min_score=0.5).successful
        shutil.copy(model_path, path)
        memory = []
        for _ in range(4):
            assert change("configure") == (True, "inactive")
            probe.wait(lambda: graph() == (1, 0))
            assert "not active" in probe.call(Detect, "ism/detect", image=image).message
            assert change("activate") == (True, "active")
            assert found(probe.ask(image))
            assert change("deactivate") == (True, "inactive")
            probe.wait(lambda: graph() == (1, 0))
            assert change("cleanup") == (True, "unconfigured")
            probe.wait(lambda: graph() == (0, 0))
            memory.append(process.megabytes)
        assert memory[-1] < memory[1] + 25
        assert change("unconfigured_shutdown") == (True, "finalized")
        assert process.stop() == 0
        assert "Traceback" not in process.log


def test_live_parameters_take_effect_and_accept_a_whole_number(probe, frame, scene):
    image, tallest = image_message(frame.image), max(each.box[3] - each.box[1] for each in scene.detections)
    try:
        assert set_parameters(probe, min_score=1).successful
        assert all(each.score == 1 for each in found(probe.ask(image)))
        assert set_parameters(probe, min_score=0.5, min_height=float(3 * tallest)).successful
        assert not found(probe.ask(image))
    finally:
        set_parameters(probe, min_score=0.5, min_height=0)
    assert len(found(probe.ask(image))) == len(scene.detections)


def test_bad_values_are_refused_with_the_reason(probe):
    refusals = {
        "out of range": {"min_score": 1.5},
        "min_score: expected a number from 0 to 1, got 2": {"min_score": 2},
        "got 'high'": {"min_score": "high"},
        "got None": {"min_score": None},
        "got 40.5": {"min_height": 40.5},
        "expected 0 or a whole number from 8": {"min_height": 3},
        "expected true or false": {"rectified": 1},
        "got 20": {"mounting_pitch": 20},
        "read-only": {"threads": 2},
        "got nothing": {"model": ""},
    }
    for reason, values in refusals.items():
        result = set_parameters(probe, **values)
        assert not result.successful
        assert reason in result.reason
    assert probe.call(GetParameters, "detector/get_parameters", names=["min_score"]).values[0].double_value == 0.5


def test_a_failed_swap_keeps_the_old_model(probe, model_path, frame, scene, tmp_path):
    (tmp_path / "cut.ism").write_bytes(model_path.read_bytes()[:-1000])
    for name in ("cut.ism", "absent.ism"):
        result = set_parameters(probe, model=str(tmp_path / name), min_score=1.0)
        assert not result.successful
        assert name in result.reason
        assert len(found(probe.ask(image_message(frame.image)))) == len(scene.detections)


def test_a_live_swap_to_another_model_and_to_several(probe, model, model_path, frame, tmp_path):
    other, image = replace(model, name="van"), image_message(frame.image)
    other.save(tmp_path / "van.ism")
    labels = probe.collect(messages.LABELS, Labels, LATCHED)
    probe.listen(messages.PARTS)
    both = Pipeline([model, other])(frame.image)
    try:
        assert set_parameters(probe, model=str(tmp_path / "van.ism")).successful
        assert {each.class_name for each in found(probe.ask(image))} == {"van"}
        assert set_parameters(probe, model=[str(model_path), str(tmp_path / "van.ism")]).successful
        probe.wait(lambda: labels and tuple(label.name for label in labels[-1].parts) == both.part_names)
        np.testing.assert_array_equal(messages.image_array(probe.ask(image)[messages.PARTS]), both.parts)
    finally:
        set_parameters(probe, model=str(model_path))
    assert len(set(both.part_names)) == 2 * len(model.part_names) - 1


def test_a_users_own_channel_comes_and_goes_with_its_model(probe, model, model_path, frame, scene, tmp_path):
    (car,) = model.classes
    channels = car.detail.channels
    figure, parts = channels.discrete
    channels = replace(channels, discrete=(figure, replace(parts, name="rust level")))
    detail, small = (replace(each, channels=channels) for each in (car.detail, car.small_detail))
    rusty = replace(model, classes=(replace(car, detail=detail, small_detail=small),))
    rusty.save(tmp_path / "rusty.ism")
    expected, topic = Pipeline(rusty, channels=["rust level"])(frame.image), "ism/channels/rust_level/image"
    labels = probe.collect(messages.LABELS, Labels, LATCHED)
    probe.listen(topic, Image)
    try:
        assert set_parameters(probe, model=str(tmp_path / "rusty.ism")).successful
        values = messages.image_array(probe.ask(image_message(frame.image))[topic])
        (channel,) = probe.wait(lambda: labels and labels[-1].channels)
    finally:
        set_parameters(probe, model=str(model_path))
    np.testing.assert_array_equal(values, expected.channels["rust level"])
    assert values.max() > 1
    assert (channel.name, *(label.name for label in channel.labels)) == ("rust level", *scene.part_names)
    probe.wait(lambda: not probe.node.count_publishers(f"{probe.namespace}/{topic}"))


def test_one_thread_computes_and_an_idle_detector_rests(detector, probe, frame):
    image = image_message(frame.image)
    probe.ask(image)
    before = {each.id: each.user_time + each.system_time for each in detector.child.threads()}
    for _ in range(25):
        probe.answer(probe.send(image))
    used = sorted(each.user_time + each.system_time - before.get(each.id, 0) for each in detector.child.threads())
    assert used[-1] > 0.6 * sum(used)

    probe.status(settled)
    start, cpu = time.monotonic(), detector.cpu_seconds
    probe.spin(2.0)
    assert (detector.cpu_seconds - cpu) / (time.monotonic() - start) < 0.03


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"model": "absent.ism"}, "absent.ism"),
        ({"model": __file__}, "test_detector.py"),
        ({"image_transport": "theora"}, "parameter image_transport: expected raw or compressed, got 'theora'"),
        ({"cameras": ["front left"]}, "parameter cameras: expected"),
    ],
)
def test_a_detector_that_cannot_start_says_why_in_one_line(settings, cause):
    with Process.node("detector", new_namespace(), **settings) as process:
        assert process.wait() == 1
        (line,) = process.log.splitlines()
        assert cause in line
