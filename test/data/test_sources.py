import threading

import cv2
import numpy as np
import pytest
from exports import HEIGHT, PIXELS, WIDTH, native, save, write

from ism_perception.core.camera import Camera
from ism_perception.data.calibration import write_camera
from ism_perception.data.sources import open_frames
from ism_perception.errors import InputError

CAMERA = Camera(fx=80, fy=80, cx=45, cy=30, size=(WIDTH, HEIGHT))


def video(path, count=12):
    writer = cv2.VideoWriter(str(path), cv2.VideoWriter_fourcc(*"MJPG"), 20, (WIDTH, HEIGHT))
    for index in range(count):
        writer.write(PIXELS // 8 + index * 5)
    writer.release()
    return path


def test_loose_photos_are_a_sequence_only_with_a_rate(tmp_path):
    for name in ("10.png", "9.JPG"):
        save(tmp_path / name, PIXELS)
    write(tmp_path / "notes.txt", "passed over")
    frames = open_frames(tmp_path)
    assert frames.total == 2 and [(frame.name, frame.stamp) for frame in frames] == [("9", None), ("10", None)]
    assert [frame.stamp for frame in open_frames(tmp_path, fps=4)] == [0, 0.25]
    assert [frame.name for frame in open_frames(tmp_path / "10.png")] == ["10"]


def test_a_data_sets_calibration_serves_the_frames_that_it_fits(tmp_path):
    write_camera(native(tmp_path) / "camera_info.yaml", CAMERA)
    save(tmp_path / "images/a.png", PIXELS[1:])
    assert [frame.camera for frame in open_frames(tmp_path)] == [None, CAMERA, CAMERA]
    other = Camera(fx=70, fy=70, cx=45, cy=30, size=(WIDTH, HEIGHT))
    assert [frame.camera for frame in open_frames(tmp_path, camera=other)] == [None, other, other]


def test_a_given_calibration_that_fits_no_frame_is_refused(tmp_path):
    with pytest.raises(InputError, match="frame a: the calibration is for 90x60 pixels, but the image has 90x59"):
        list(open_frames(save(tmp_path / "a.png", PIXELS[1:]), camera=CAMERA))


def test_a_video_has_numbers_and_times(tmp_path):
    frames = open_frames(video(tmp_path / "my clip.AVI"))
    assert frames.total == 12 and [frame.name for frame in frames][::11] == ["000000", "000011"]
    np.testing.assert_allclose([frame.stamp for frame in frames], np.arange(12) / 20, atol=1e-6)
    np.testing.assert_allclose(np.diff([frame.image.mean() for frame in frames]), 5, atol=1.5)


def test_a_video_that_is_cut_short_gives_what_it_holds(tmp_path, caplog):
    path = video(tmp_path / "a.avi", 40)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    assert 5 < len(list(open_frames(path))) < 25 and "of its 40 frames" in caplog.text


def test_only_the_wanted_photos_are_decoded(tmp_path):
    save(tmp_path / "b.png", PIXELS)
    write(tmp_path / "a.png", "no picture")
    assert [frame.name for frame in open_frames(tmp_path, only={"b"})] == ["b"]
    assert [frame.name for frame in open_frames(video(tmp_path / "c.avi"), only={"000003"})] == ["000003"]


def test_stopping_early_leaves_no_thread(tmp_path):
    before, frames = set(threading.enumerate()), iter(open_frames(video(tmp_path / "a.avi")))
    next(frames)
    (reader,) = set(threading.enumerate()) - before
    frames.close()
    assert not reader.is_alive()


def test_a_broken_photo_is_named_and_keeps_its_place_in_time(tmp_path, caplog):
    for name in "bd":
        save(tmp_path / f"{name}.png", PIXELS)
    for name in "ac":
        write(tmp_path / f"{name}.png", "no picture")
    assert [(frame.name, frame.stamp) for frame in open_frames(tmp_path, fps=1, camera=CAMERA)] == [("b", 1), ("d", 3)]
    assert all(text in caplog.text for text in ("a.png", "c.png", "2 of 4 frames were passed over"))
    with pytest.raises(InputError, match=r"a\.png"):
        list(open_frames(tmp_path / "a.png"))


def test_what_lies_beside_the_photos_is_named(tmp_path, caplog):
    for name in ("a.png", "more/b.png"):
        save(tmp_path / name, PIXELS)
    for name in ("c.avif", "d.MOV", "notes.txt"):
        write(tmp_path / name, "other")
    assert open_frames(tmp_path).total == 1 and "and not c.avif, d.MOV, more\n" in caplog.text


def test_a_data_sets_impossible_calibration_is_named_and_not_used(tmp_path, caplog):
    write(native(tmp_path) / "camera_info.yaml", "camera_matrix: [1, 0, 0, 0, 1, 0, 0, 0, 1]")
    assert [frame.camera for frame in open_frames(tmp_path)] == [None, None]
    assert caplog.text.count("cannot belong to a 90x60 frame") == 1


def test_a_duration_ends_a_recording(tmp_path):
    assert [frame.name for frame in open_frames(video(tmp_path / "a.avi"), duration=0.1)] == ["000000", "000001"]


def test_depth_files_join_the_frames_of_their_names(tmp_path, caplog):
    for name in "abc":
        save(tmp_path / f"colour/{name}.png", PIXELS)
    save(tmp_path / "depth/b.png", np.full((HEIGHT // 2, WIDTH // 2), 1500, np.uint16))
    np.save(tmp_path / "depth/c.npy", np.full((HEIGHT, WIDTH), 2.5))
    frames = open_frames(tmp_path / "colour", depth=tmp_path / "depth")
    assert [None if frame.depth is None else frame.depth.max() for frame in frames] == [None, 1.5, 2.5]
    assert "1 of 3 frames have no measured depth" in caplog.text
    (lone,) = open_frames(tmp_path / "colour/a.png", depth=tmp_path / "depth/c.npy")
    assert lone.depth.max() == 2.5
    np.save(tmp_path / "depth/a.npy", np.ones((WIDTH, WIDTH)))
    with pytest.raises(InputError, match=r"depth: .*register it"):
        list(open_frames(tmp_path / "colour", depth=tmp_path / "depth"))


@pytest.mark.parametrize(
    ("files", "given", "cause"),
    [
        ([], "missing.mp4", "no such file"),
        (["a.mp4"], "a.mp4", "cannot open this video"),
        (["a.mcap"], "a.mcap", "no message in it can be read"),
        (["a.doc"], "a.doc", "expected a photo, a video or a bag"),
        (["a.jpg", "a.png"], "", "shares it"),
        (["train/a.jpg", "test/a.jpg"], "", "name one of test, train"),
    ],
)
def test_bad_input_is_refused_on_opening(tmp_path, files, given, cause):
    for name in files:
        write(tmp_path / name, "junk")
    with pytest.raises(InputError, match=cause):
        open_frames(tmp_path / given)
