import shutil
import signal
import subprocess
import sys
import time
from dataclasses import replace

import cv2
import numpy as np
import pytest
from click.testing import CliRunner
from model.test_format_1 import only_naming_its_backbone
from rosbags.highlevel import AnyReader
from rtsp import RtspServer

from ism_perception import Pipeline
from ism_perception.cli.main import main
from ism_perception.data.datasets import open_dataset
from ism_perception.data.native_writer import write_dataset
from ism_perception.data.records import count_records, read_records
from ism_perception.data.results import read_results
from ism_perception.data.sources import open_frames
from ism_perception.data.video_writer import VideoWriter
from ism_perception.render.traffic import street

FRAMES = 3


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    folder = tmp_path_factory.mktemp("detect") / "street"
    write_dataset(folder, street(FRAMES, size=(480, 320)))
    return folder


@pytest.fixture
def detect(model_path, tmp_path):
    """Runs the command with the output in `tmp_path`, checks its exit status, and returns what it printed."""

    def run(*arguments, model=model_path, out="out", status=0):
        result = CliRunner().invoke(
            main, [str(word) for word in ("detect", model, *arguments, "--out", tmp_path / out)]
        )
        assert result.exit_code == status, result.output
        return result.output

    return run


def detections(folder):
    found = [detection for record in read_records(folder) for detection in record["detections"]]
    assert found
    return found


def test_a_data_set_gives_what_the_pipeline_does_with_its_calibration_and_no_tracks(detect, dataset, model, tmp_path):
    assert f"Frames: {FRAMES}" in detect(dataset)
    frame, (name, stamp, scene) = open_dataset(dataset)[0].frame, next(read_results(tmp_path / "out"))
    expected = Pipeline(model)(frame.image, frame.camera)
    assert (name, stamp) == (frame.name, None)
    assert (scene.parts == expected.parts).all()
    np.testing.assert_allclose(scene.depth, expected.depth, atol=0.001)
    assert all(detection["position"] and detection["track_id"] is None for detection in detections(tmp_path / "out"))
    assert len(list((tmp_path / "out" / "overlays").iterdir())) == FRAMES


def test_fps_tracks_and_the_mounting_moves_positions(detect, dataset, tmp_path):
    options = "--camera-info", dataset / "camera_info.yaml", "--fps", 10
    detect(dataset / "images", *options)
    detect(dataset / "images", *options, "--mounting-height", 4, "--mounting-pitch", 0.1, out="mounted")
    assert [record["stamp"] for record in read_records(tmp_path / "out")] == [0, 0.1, 0.2]
    free, mounted = detections(tmp_path / "out"), detections(tmp_path / "mounted")
    nearest = [
        max(record["detections"], key=lambda detection: detection["box"][3])
        for record in read_records(tmp_path / "out")
    ]
    (track,) = {detection["track_id"] for detection in nearest}
    assert track
    assert free[0]["position"] != mounted[0]["position"]


def test_a_video_is_tracked_and_can_become_a_bag(detect, dataset, tmp_path):
    video = cv2.VideoWriter(str(tmp_path / "in.avi"), cv2.VideoWriter_fourcc(*"MJPG"), 10, (480, 320))
    for photo in open_dataset(dataset):
        video.write(photo.frame.image)
    video.release()
    detect(tmp_path / "in.avi", out="out.mcap")
    with AnyReader([tmp_path / "out.mcap"]) as bag:
        wanted = [connection for connection in bag.connections if connection.topic == "/ism/detections"]
        frames = [bag.deserialize(data, connection.msgtype) for connection, _, data in bag.messages(wanted)]
    # The nearest car stays in full view. Another, which may score higher at first, disappears behind it.
    nearest = [max(frame.detections, key=lambda found: found.box.y1 - found.box.y0) for frame in frames]
    assert [found.track_id for found in nearest] == [nearest[0].track_id] * FRAMES and nearest[0].track_id > 0


def test_kept_images_and_channels_make_a_data_set(detect, dataset, tmp_path):
    detect(dataset, "--keep-images", "--channels", "normals", "--no-overlays", "--threads", 2)
    assert set(open_dataset(tmp_path / "out")[0].objects[0].channels) == {"parts", "depth", "normals"}
    assert not (tmp_path / "out" / "overlays").exists()


def test_two_models_share_out_the_objects(detect, dataset, model, tmp_path, caplog):
    replace(model, name="cart", classes=(replace(model.classes[0], metric=None),)).save(tmp_path / "cart.ism")
    printed = detect(tmp_path / "cart.ism", dataset)
    classes = [detection["class"] for detection in detections(tmp_path / "out")]
    assert f"car {classes.count('car')}, cart {classes.count('cart')}" in printed
    assert len((tmp_path / "out" / "classes.txt").read_text().splitlines()) == 2 * len(model.part_names) - 1
    assert "cart knows no size" in caplog.text


def test_the_thresholds_reach_the_pipeline(detect, dataset, tmp_path):
    photo = dataset / "images" / "000000.png"
    assert "car 0" in detect(photo, "--min-score", 1)
    assert "car 0" in detect(photo, "--min-height", 2000)


def test_a_corrected_result_is_replaced_only_on_request(detect, dataset, tmp_path):
    photo, corrected = dataset / "images" / "000000.png", tmp_path / "out" / "classes.txt"
    detect(photo)
    corrected.write_text("mine")
    assert "--overwrite" in detect(photo, status=1)
    assert corrected.read_text() == "mine"
    detect(photo, "--overwrite")
    assert corrected.read_text() != "mine"


def test_bad_input_gets_one_line_and_no_output(detect, dataset, model_path, tmp_path):
    broken = shutil.copytree(dataset / "images", tmp_path / "broken")
    (broken / "000002.png").write_bytes(b"no picture")
    (tmp_path / "cut.ism").write_bytes(model_path.read_bytes()[:5000])
    messages = {
        "absent.mp4": detect("absent.mp4", status=1),
        "000002.png": detect(broken / "000002.png", status=1),
        "cut.ism": detect(dataset, model=tmp_path / "cut.ism", status=1),
        "their folder": detect(*sorted((dataset / "images").iterdir()), status=1),
        "overlays/": detect(dataset, out="out.jpg", status=1),
        "--keep-images": detect(dataset, "--keep-images", out="out.mp4", status=1),
        "--camera-info": detect(dataset / "images", "--depth", dataset / "depth", status=1),
        "normals": detect(dataset, "--channels", "rust", status=1),
        "--mounting-pitch": detect(dataset, "--mounting-height", 5, status=1),
        "radians": detect(dataset, "--mounting-height", 5, "--mounting-pitch", 20, status=1),
    }
    assert all(cause in line and line.count("\n") == 1 for cause, line in messages.items()), messages
    assert "finite" in detect(dataset, "--fps", "nan", status=2)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["broken", "cut.ism"]


def test_measured_depth_sets_the_scale(detect, dataset, tmp_path):
    (tmp_path / "toy").mkdir()
    np.save(tmp_path / "toy/000000.npy", np.full((160, 240), 0.8))
    options = dataset / "images/000000.png", "--camera-info", dataset / "camera_info.yaml"
    detect(*options, "--depth", tmp_path / "toy")
    found = detections(tmp_path / "out")
    assert all(each["position_source"] == "depth" and 0.7 < each["position"][2] < 1.5 for each in found)


def test_only_json_or_only_a_video(detect, dataset, tmp_path):
    for out in ("out", "only.jsonl", "only.mp4"):
        detect(dataset, "--fps", 5, out=out)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["only.jsonl", "only.mp4", "out"]
    assert (tmp_path / "only.jsonl").read_text() == (tmp_path / "out/detections.jsonl").read_text()
    frames = list(open_frames(tmp_path / "only.mp4"))
    assert [frame.stamp for frame in frames] == [0, 0.2, 0.4]
    assert cv2.absdiff(frames[2].image, cv2.imread(f"{tmp_path}/out/overlays/000002.jpg")).mean() < 5


@pytest.fixture(scope="module")
def clip(tmp_path_factory):
    path = tmp_path_factory.mktemp("clip") / "street.mp4"
    images = [annotated.frame.image for annotated in street(8, size=(320, 240), fps=5)]
    with VideoWriter(path) as video:
        for number, image in enumerate([*images, *images[::-1]] * 3):
            video.add(image, number / 10)
    return path


def started(model_path, source, out, frames):
    """A real process, once it has written so many frames."""
    command = [sys.executable, "-c", "from ism_perception.cli.main import main; main()", "detect"]
    arguments = [model_path, *source, "--out", out]
    process = subprocess.Popen([*command, *arguments], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    wait_for_frames(process, out, frames)
    return process


def wait_for_frames(process, out, frames):
    while count_records(out / "detections.jsonl") < frames:
        assert process.poll() is None, process.communicate()[0]
        time.sleep(0.005)


def test_a_killed_run_goes_on_to_the_same_detections(detect, clip, dataset, model_path, tmp_path):
    (tmp_path / "camera.yaml").write_text("camera_matrix: [290, 0, 160, 0, 290, 120, 0, 0, 1]")
    options = "--no-overlays", f"--camera-info={tmp_path}/camera.yaml"
    with started(model_path, [clip, *options], tmp_path / "out", 8) as process:
        process.kill()
    assert (tmp_path / "out/PARTIAL.txt").exists()
    assert "differs in --min-score" in detect(clip, *options, "--min-score", 0.6, status=1)
    resumed, whole = detect(clip, *options), detect(clip, *options, out="whole")
    assert "Going on after" in resumed and resumed.split("Detections")[1][:-4] == whole.split("Detections")[1][:-6]
    files = [
        {p.relative_to(out): p.is_file() and p.read_bytes() for p in out.rglob("*")}
        for out in (tmp_path / "out", tmp_path / "whole")
    ]
    assert files[0] == files[1] and any(found.get("velocity") for found in detections(tmp_path / "out"))


def test_a_stream_outlasts_its_server_and_ends_with_ctrl_c(clip, model_path, tmp_path):
    out = tmp_path / "out"
    with RtspServer(clip) as server, started(model_path, [server.address], out, 3) as process:
        server.stop()
        server.start()
        wait_for_frames(process, out, count_records(out / "detections.jsonl") + 10)
        process.send_signal(signal.SIGINT)
        said = process.communicate()[0]
    records = list(read_records(out))
    assert process.returncode == 0 and f"Frames: {len(records)}," in said and not (out / "PARTIAL.txt").exists()
    assert any("gap" in record for record in records) and "connecting again" in said
    assert all(b"s3cr" not in data for data in (said.encode(), *(p.read_bytes() for p in out.rglob("*.*"))))


def test_a_backbone_folder_is_used_in_place_of_the_hub(detect, dataset, tmp_path):
    old = only_naming_its_backbone(tmp_path / "old.ism")
    assert str(tmp_path / "weights") in detect(dataset, "--backbone", tmp_path / "weights", model=old, status=1)
