from dataclasses import replace

import cv2
import numpy as np
import pytest
from recordings import CAMERA, STORAGES, camera_topics, picture, record

from ism_perception.data.sources import open_frames
from ism_perception.errors import InputError

DEPTH = np.ones((60, 90), np.float32)
PNG = cv2.imencode(".png", picture(0))[1].tobytes()


@pytest.mark.parametrize("storage", STORAGES)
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
