import re
import shutil
import tempfile
from dataclasses import replace

import cv2
import numpy as np
import pytest
from recordings import CAMERA, STORAGES, camera_topics, picture, record

from ism_perception.data.bags import storage as bag_storage
from ism_perception.data.calibration import write_camera
from ism_perception.data.sources import open_frames
from ism_perception.errors import InputError

DEPTH = np.ones((60, 90), np.float32)
PNG = cv2.imencode(".png", picture(0))[1].tobytes()


@pytest.mark.parametrize("storage", [*STORAGES, "db3-file", "mcap-file", "db3-message"])
def test_the_camera_is_found_beside_depth_and_our_own_outputs(tmp_path, storage, caplog):
    others = [("/front/depth", DEPTH), ("/ism/overlay/image", picture(9)), ("/front/image_raw/compressed", PNG)]
    source = open_frames(record(tmp_path, storage, camera_topics(3) + others))
    frames = list(source)
    assert [(f.name, f.stamp, f.camera) for f in frames] == [(f"00000{k}", 100 + 2 * k, CAMERA) for k in range(3)]
    assert source.total == 3 and np.array_equal(frames[2].image, picture(2)) and not caplog.text


def test_several_cameras_are_listed_and_each_has_its_own_calibration(tmp_path):
    path = record(tmp_path, "mcap", [*camera_topics(1), ("/rear/image/compressed", PNG), ("/front/depth", DEPTH)])
    with pytest.raises(InputError, match="choose one of /front/image_raw, /rear/image/compressed with --topic"):
        open_frames(path)
    with pytest.raises(InputError, match="/front/depth holds depth"):
        open_frames(path, topic="/front/depth")
    (frame,) = open_frames(path, topic="rear/image")
    assert np.array_equal(frame.image, picture(0)) and frame.camera is None


def test_a_rectified_topic_has_no_lens(tmp_path):
    lens = replace(CAMERA, distortion=(-0.3, 0.1, 0, 0, 0))
    rows = [("/c/camera_info", lens), ("/c/image_raw", picture(0)), ("/c/image_rect_color", picture(0))]
    path = record(tmp_path, "mcap", rows)
    assert [next(iter(open_frames(path, topic=topic))).camera for topic, _ in rows[1:]] == [lens, CAMERA]
    write_camera(tmp_path / "given.yaml", lens)
    given = [next(iter(open_frames(path, topic=topic, camera=tmp_path / "given.yaml"))) for topic, _ in rows[1:]]
    assert [frame.camera for frame in given] == [lens, CAMERA]


def test_another_cameras_calibration_is_not_borrowed_from_a_namespace_above(tmp_path, caplog):
    rows = [("/camera_info", CAMERA), ("/same/image", picture(0)), ("/rear/image", picture(0), {"frame_id": "rear"})]
    path = record(tmp_path, "mcap", rows)
    assert [next(iter(open_frames(path, topic=topic))).camera for topic, *_ in rows[1:]] == [CAMERA, None]
    assert "/rear/image has no camera_info beside it" in caplog.text


def test_the_whole_one_of_raw_and_compressed_twins_is_read(tmp_path):
    assert open_frames(record(tmp_path, "mcap", [("/a", picture(0)), *[("/a/compressed", PNG)] * 3])).total == 3


def test_infrared_and_mislabelled_pictures(tmp_path):
    ramp = np.tile(np.arange(90, dtype=np.uint16) * 11, (60, 1))
    rows = [(topic, ramp, {"encoding": "16UC1"}) for topic in ("/c/ir/image_raw", "/c/depth/image_raw", "/flir/image")]
    path = record(tmp_path, "mcap", rows)
    for topic in (None, "/flir/image"):
        assert np.array_equal(next(iter(open_frames(path, topic=topic))).image[..., 0], ramp // 4)
    (tmp_path / "swapped").mkdir()
    path = record(tmp_path / "swapped", "mcap", [("/image", picture(0)[..., ::-1])])
    assert np.array_equal(next(iter(open_frames(path, encoding="rgb8"))).image, picture(0))


@pytest.mark.parametrize("storage", ["mcap", "db3"])
def test_metadata_that_disagrees_with_the_file_costs_no_message(tmp_path, storage):
    metadata = record(tmp_path, storage, camera_topics(2)) / "metadata.yaml"
    ages = "".join(f"{key}: {{sec: 0, nsec: 0}}, " for key in ("deadline", "lifespan", "liveliness_lease_duration"))
    qos = "history: 1, depth: 5, reliability: 1, durability: 2, liveliness: 1, avoid_ros_namespace_conventions: false"
    text, count = re.subn(r"(offered_qos_profiles:).*", rf"\1 '[{{{ages}{qos}}}]'", metadata.read_text())
    metadata.write_text(text)
    assert count == 2 and [frame.camera for frame in open_frames(metadata.parent)] == [CAMERA] * 2


@pytest.mark.parametrize("name", ["", "run.db3.zstd"])
def test_a_compressed_bag_is_unpacked_once_and_leaves_nothing(tmp_path, monkeypatch, name):
    path, opened = record(tmp_path, "db3-file", camera_topics(2)) / name, []
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.setattr(
        bag_storage.zstd, "open", lambda file, real=bag_storage.zstd.open: opened.append(file) or real(file)
    )
    assert len(list(open_frames(path))) == 2 and len(opened) == 1
    assert [entry.name for entry in tmp_path.iterdir()] == ["run"]


def test_the_missing_and_the_foreign_files_of_a_split_bag_are_named(tmp_path, caplog):
    path = record(tmp_path, "mcap", camera_topics(1))
    for name in ("run_2.mcap", "results.mcap"):
        shutil.copy(path / "run.mcap", path / name)
    (path / "preview.png").write_bytes(PNG)
    metadata = path / "metadata.yaml"
    metadata.write_text(metadata.read_text().replace("- run.mcap", "- run.mcap\n  - run_1.mcap\n  - run/run_2.mcap"))
    assert len(list(open_frames(path))) == 2
    assert "are missing: run_1.mcap" in caplog.text and "left out: results.mcap" in caplog.text
    assert open_frames(path / "run_2.mcap").total == 1 and "one of a bag's 3 files" in caplog.text


def test_each_frame_gets_the_nearest_depth_at_another_rate_and_resolution(tmp_path, caplog):
    def depth(milliseconds, metres, topic="/depth", **changes):
        return topic, np.full((30, 45), metres, np.float32), {"stamp": 10**12 + milliseconds * 10**6, **changes}

    colour = [("/image", picture(0), {"stamp": 10**12 + time * 10**6}) for time in (0, 60, 120, 500, 0)]
    rows = [
        colour[0],
        depth(-10, 1),
        depth(110, 2),
        *colour[1:4],
        depth(700, 3),
        depth(5, 4),
        *camera_topics(1),
        colour[4],
    ]
    path = record(tmp_path, "mcap", [*rows, depth(0, 1, "/raw_depth", frame_id="depth")])
    frames = open_frames(path, topic="/image", depth_topic="depth")
    assert [None if frame.depth is None else frame.depth.max() for frame in frames] == [1, 2, 2, None, 4]
    assert "1 of 5 frames have no measured depth" in caplog.text
    with pytest.raises(InputError, match="registered to the image"):
        list(open_frames(path, topic="/image", depth_topic="/raw_depth"))
    with pytest.raises(InputError, match="choose one of /depth, /raw_depth with --depth-topic"):
        open_frames(path, topic="/image", depth_topic="/deep")


def test_bad_frames_are_passed_over_unless_all_are_bad(tmp_path, caplog):
    path = record(tmp_path, "mcap", [("/a/compressed", PNG[:99]), ("/a/compressed", PNG), ("/b/compressed", b"junk")])
    assert [frame.name for frame in open_frames(path, topic="/a")] == ["000001"]
    assert "1 of 2 frames were passed over" in caplog.text
    with pytest.raises(InputError, match="/b/compressed, frame 0"):
        list(open_frames(path, topic="/b"))


@pytest.mark.parametrize(("name", "suffix"), [("spot_raw", ""), ("spot_compressed", "/compressed")])
def test_a_real_robots_bags(data, name, suffix):
    path = data / "bags" / f"{name}.bag"
    (frame,) = open_frames(path, topic="/spot/camera/hand_color/image")
    assert frame.image.shape == (480, 640, 3)
    with pytest.raises(InputError, match=f"/spot/depth/frontleft/image{suffix} holds depth"):
        open_frames(path, topic="/spot/depth/frontleft/image")
