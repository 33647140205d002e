"""The player, and evaluation through the live graph."""

import json
import time
from contextlib import ExitStack
from dataclasses import replace

import cv2
import numpy as np
import pytest
from checks import FRAMES, check_replay, traffic, write_bag
from click.testing import CliRunner
from planted import find, photo, scene_of
from rcl_interfaces.msg import ParameterEvent
from ros_graph import Probe, Process, new_namespace
from rosgraph_msgs.msg import Clock
from rtsp import RtspServer
from sensor_msgs.msg import CameraInfo, Image

from ism_perception.cli.main import main
from ism_perception.data.datasets import open_dataset
from ism_perception.data.video_writer import VideoWriter
from ism_perception.errors import InputError
from ism_perception.evaluation.figures import RANKING_SCORE
from ism_perception.msgs import messages
from ism_perception.ros.evaluator import join


@pytest.fixture(scope="module")
def bag(tmp_path_factory):
    return write_bag(tmp_path_factory.mktemp("replay") / "traffic.mcap")


@pytest.fixture(scope="module")
def replay(model_path, bag):
    namespace = new_namespace()

    def run(out, **playing):
        with ExitStack() as stack:
            evaluator = stack.enter_context(Process.node("evaluator", namespace, bag=str(bag), out=str(out)))
            player = stack.enter_context(
                Process.node("player", namespace, input=str(bag), observed=True, clock=True, **playing)
            )
            assert (player.wait(), evaluator.wait()) == (0, 0)

    with Process.node("detector", namespace, model=str(model_path), min_score=RANKING_SCORE, use_sim_time=True):
        yield run


def test_lock_step_gives_the_offline_figures(replay, bag, model_path, tmp_path):
    replay(tmp_path / "live", lock_step=True, rate=0)
    live = check_replay(tmp_path / "live")
    result = CliRunner().invoke(main, ["evaluate", str(model_path), str(bag), "--out", str(tmp_path / "offline")])
    assert result.exit_code == 0, result.output
    offline = json.loads((tmp_path / "offline" / "figures.json").read_text())
    assert live["confusion"] == offline.pop("confusion")
    assert {"box_ap50", "part_error", "outline_rms", "centre_distance_error", "idf1"} < offline.keys()
    assert {key: live[key] for key in offline} == pytest.approx(offline, rel=1e-5)


def test_only_objects_as_tall_as_the_detector_searches_for_count(model_path, bag, tmp_path):
    heights = [item.box[3] - item.box[1] for truth in open_dataset(bag) for item in truth.objects]
    namespace, tall = new_namespace(), max(heights) - 2
    with (
        Process.node("evaluator", namespace, bag=str(bag), out=str(tmp_path / "live")) as evaluator,
        Process.node("detector", namespace, model=str(model_path), min_height=tall),
        Process.node("player", namespace, input=str(bag), observed=True, lock_step=True, rate=0),
    ):
        assert evaluator.wait() == 0
    objects = json.loads((tmp_path / "live" / "figures.json").read_text())["objects"]
    assert objects == sum(height >= tall for height in heights) < sum(height >= 40 for height in heights)


def test_in_free_run_dropped_frames_are_reported(replay, tmp_path):
    replay(tmp_path / "live", rate=0)
    figures = json.loads((tmp_path / "live" / "figures.json").read_text())
    assert (
        figures["frames"] == figures["frames_sent"] == figures["frames_answered"] + figures["frames_dropped"] == FRAMES
    )
    assert figures["frames_answered"] > 0


def stamped(*stamps):
    return [replace(photo(), frame=replace(photo().frame, stamp=stamp)) for stamp in stamps]


def test_a_dropped_frame_is_scored_as_one_with_no_detections():
    scene = scene_of(find((0, 0, 9, 9)))
    pairs = list(join(stamped(1.0, 2.0, 3.0, 4.0), [(0.5, scene), (2.0, scene), (2.5, scene), (3.0, scene)]))
    assert [len(each.detections) for _, each in pairs] == [0, 1, 1, 0]
    assert all(each.part_names == scene.part_names for _, each in pairs)


@pytest.mark.parametrize("stamps", [(None,), (2.0, 1.0)])
def test_ground_truth_needs_rising_stamps(stamps):
    with pytest.raises(InputError, match="rising stamps"):
        list(join(stamped(*stamps), []))


def test_a_looping_player_repeats_the_bags_frames_and_clock(bag):
    namespace = new_namespace()
    with Probe(namespace, ()) as probe:
        clocks, infos = probe.collect("clock", Clock), probe.collect("camera_info", CameraInfo)
        images = probe.collect("image", Image)
        with Process.node("player", namespace, "-r", "/clock:=clock", input=str(bag), loop=True, clock=True) as player:
            probe.wait(lambda: min(map(len, (clocks, infos, images))) > FRAMES)
            assert player.stop() == 0
    stamps = [messages.stamp_seconds(image.header) for image in images[: FRAMES + 1]]
    assert stamps == pytest.approx([1 + index / 10 for index in (*range(FRAMES), 0)])
    assert [each.clock for each in clocks[:FRAMES]] == [each.header.stamp for each in images[:FRAMES]]
    np.testing.assert_array_equal(messages.image_array(images[2]), traffic()[2].frame.image)
    np.testing.assert_allclose(infos[0].k, traffic().camera.matrix.ravel())


def test_a_stream_is_a_camera_through_an_outage_and_its_password_stays_unseen(tmp_path):
    with VideoWriter(tmp_path / "road.mp4") as video:
        for number in range(100):
            video.add(np.full((48, 64, 3), number, np.uint8), number / 20)
    namespace = new_namespace()
    with RtspServer(tmp_path / "road.mp4") as server, Probe(namespace, ()) as probe:
        images, events = probe.collect("image", Image), probe.collect("/parameter_events", ParameterEvent)
        with Process.node("player", namespace, input=server.address) as player:
            probe.wait(lambda: images)
            server.stop()
            server.start()
            back = time.time()
            probe.wait(lambda: messages.stamp_seconds(images[-1].header) > back + 0.2 and "gap" in player.log)
            server.stop()
            assert player.stop() == 0
            assert "s3cr" not in player.log + str(events) and "Traceback" not in player.log


def test_depth_files_go_out_with_their_images_headers(tmp_path):
    cv2.imwrite(str(tmp_path / "photo.png"), np.zeros((8, 8, 3), np.uint8))
    np.save(tmp_path / "depth.npy", np.full((4, 4), 1.5))
    namespace, playing = new_namespace(), {"input": str(tmp_path / "photo.png"), "depth": str(tmp_path / "depth.npy")}
    with Probe(namespace, ()) as probe:
        images, depths = probe.collect("image", Image), probe.collect("depth", Image)
        with Process.node("player", namespace, loop=True, **playing):
            probe.wait(lambda: depths and depths[0].header in [image.header for image in images])
    assert messages.image_array(depths[0]).tolist() == [[1.5] * 4] * 4


def test_one_looping_photo_is_an_uncalibrated_camera_at_its_rate(tmp_path):
    cv2.imwrite(str(tmp_path / "photo.png"), np.zeros((8, 8, 3), np.uint8))
    namespace, start = new_namespace(), time.time()
    with Probe(namespace, ()) as probe:
        infos, images = probe.collect("camera_info", CameraInfo), probe.collect("image", Image)
        with Process.node("player", namespace, input=str(tmp_path / "photo.png"), loop=True, fps=20):
            probe.wait(lambda: infos and len(images) >= 10)
            stamps = [messages.stamp_seconds(image.header) for image in images]
            assert start < stamps[0] < stamps[-1] <= time.time()
    np.testing.assert_allclose(np.diff(stamps), 0.05, atol=1e-5)
    assert not infos[0].k.any()


@pytest.mark.parametrize(
    ("name", "topic", "code", "text"),
    [
        ("spot_raw.bag", "/spot/camera/hand_color/image", 0, "sent 1 frames"),
        ("spot_compressed.bag", "/spot/camera/frontleft/image/compressed", 0, "sent 1 frames"),
        ("spot_raw.bag", "", 1, "/spot/camera/hand_mono/image with topic:="),
        ("spot_raw.bag", "/spot/depth/frontleft/image", 1, "frontleft/image holds depth"),
    ],
)
def test_real_bags_run_and_their_depth_is_refused(data, detector, name, topic, code, text):
    playing = {"input": str(data / "bags" / name), "topic": topic, "lock_step": True}
    with Process.node("player", detector.namespace, **playing) as player:
        assert player.wait() == code
        assert text in player.log
