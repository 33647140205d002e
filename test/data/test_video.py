import struct
from fractions import Fraction

import av
import cv2
import numpy as np
import pytest

from ism_perception.data.sources import open_frames
from ism_perception.data.video_writer import VideoWriter

ROWS, COLUMNS = np.mgrid[:48, :64]
BGR = np.dstack([4 * COLUMNS, 5 * ROWS, 250 - 2 * COLUMNS]).astype(np.uint8)


def encode(path, pictures, codec="libx264", pixels="yuv420p", given="bgr24", options=None, **settings):
    with av.open(str(path), "w") as container:
        track = container.add_stream(codec, rate=25, options=options)
        settings |= {"height": pictures[0].shape[0], "width": pictures[0].shape[1], "pix_fmt": pixels}
        for name, value in settings.items():
            setattr(track.codec_context, name, value)
        for picture in pictures:
            container.mux(track.encode(av.VideoFrame.from_ndarray(picture, given)))
        container.mux(track.encode(None))
    return path


def images(path):
    return [frame.image for frame in open_frames(path)]


@pytest.mark.parametrize(
    ("matrix", "shown"),
    [
        ((0, 1, -1, 0), np.rot90(BGR, -1)),
        ((0, -1, 1, 0), np.rot90(BGR)),
        ((-1, 0, 0, -1), BGR[::-1, ::-1]),
        ((-1, 0, 0, 1), BGR[:, ::-1]),
        ((0, 1, 1, 0), BGR.swapaxes(0, 1)),
    ],
    ids=["clockwise", "anticlockwise", "upside down", "mirrored", "turned and mirrored"],
)
def test_a_phones_video_is_turned_as_its_track_says(tmp_path, matrix, shown):
    content = bytearray(encode(tmp_path / "a.mp4", [BGR] * 2).read_bytes())
    a, b, c, d = (value << 16 for value in matrix)
    struct.pack_into(">9i", content, content.rindex(b"tkhd") + 44, a, b, 0, c, d, 0, 0, 0, 1 << 30)
    (tmp_path / "a.mp4").write_bytes(content)
    assert [np.abs(image.astype(int) - shown).mean() < 4 for image in images(tmp_path / "a.mp4")] == [True] * 2


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.ts"])
def test_damage_costs_a_few_frames_and_the_later_ones_keep_their_times(tmp_path, name, caplog):
    noise = np.random.default_rng(0).integers(0, 200, (60, 48, 64, 3), np.uint8)
    path = encode(tmp_path / name, list(noise), gop_size=5)
    content = bytearray(path.read_bytes())
    content[len(content) // 4 : len(content) // 4 + 4096] = bytes(4096)
    path.write_bytes(content)
    stamps = [frame.stamp for frame in open_frames(path)]
    assert 45 <= len(stamps) < 60 and stamps[-1] == pytest.approx(59 / 25) and "damaged" in caplog.text


def test_tags_that_are_not_utf_8(tmp_path):
    path = encode(tmp_path / "a.mkv", [BGR])
    path.write_bytes(path.read_bytes().replace(b"Lavf", b"L\xe4vf"))
    assert len(images(path)) == 1


def test_pixels_that_are_not_square_are_stretched(tmp_path):
    (image,) = images(encode(tmp_path / "a.mp4", [BGR], sample_aspect_ratio=Fraction(3, 2)))
    assert cv2.absdiff(image, cv2.resize(BGR, (96, 48))).mean() < 4


def test_an_interlaced_video_has_no_combs(tmp_path):
    # A bar that moves 8 pixels from field to field.
    fields = [np.where(abs(COLUMNS - 8 * (2 * k + ROWS % 2) - 8) < 4, 220, 30).astype(np.uint8) for k in range(3)]
    path = encode(tmp_path / "a.mp4", fields, given="gray", options={"flags": "+ildct+ilme", "crf": "5"})
    frames = list(open_frames(path))
    assert [frame.stamp for frame in frames] == [0, 0.04, 0.08]
    assert np.abs(np.diff(frames[1].image.astype(int), axis=0)).mean() < 5


def test_an_hdr_video_is_not_washed_out(tmp_path):
    # In PQ, 58% of the signal is the white of paper, and 30% is a twentieth of that light.
    signal = np.where(COLUMNS < 32, 148, 76).astype(np.uint8)
    tags = {"color_trc": 16, "color_primaries": 9, "colorspace": 9}
    (image,) = images(encode(tmp_path / "a.mp4", [np.dstack([signal] * 3)], pixels="yuv420p10le", **tags))
    assert image[20, 10].min() > 235 and image[20, 50].max() < 90


def test_a_thermal_video_keeps_its_contrast(tmp_path):
    band = (29_000 + 10 * COLUMNS).astype(np.uint16)
    (image,) = images(encode(tmp_path / "a.mkv", [band], "ffv1", "gray16le", "gray16le"))
    assert len(np.unique(image)) == 64 and np.ptp(image) > 200


def test_a_written_video_keeps_its_colours_and_uneven_times(tmp_path):
    with VideoWriter(tmp_path / "a.mp4") as video:
        for picture, stamp in ((BGR[:, :63], 1.7e9), (BGR, 1.7e9 + 0.04), (BGR[:24], 1.7e9 + 0.5), (BGR, 0)):
            video.add(picture, stamp)
    frames = list(open_frames(tmp_path / "a.mp4"))
    assert [frame.stamp for frame in frames] == pytest.approx([0, 0.04, 0.5, 0.96], abs=1e-4)
    assert cv2.absdiff(frames[0].image, BGR).mean() < 4 and frames[2].image.shape == BGR.shape


@pytest.mark.parametrize("shapes", [[(375, 1241)], [(375, 1241), (100, 50), (900, 2000)]])
def test_opencv_reads_a_video_of_one_photo_or_of_photos_of_any_size(tmp_path, shapes):
    with VideoWriter(tmp_path / "video.mp4") as video:
        for shape in shapes:
            video.add(np.full((*shape, 3), (200, 100, 0), np.uint8), None)
    capture = cv2.VideoCapture(str(tmp_path / "video.mp4"))
    assert capture.get(cv2.CAP_PROP_FRAME_COUNT) == len(shapes)
    for _ in shapes:
        picture = capture.read()[1]
        assert picture.shape == (376, 1242, 3)
        np.testing.assert_allclose(picture[188, 621], (200, 100, 0), atol=8)


@pytest.mark.parametrize("name", ["a.avi", "a.h264", "a.flv"])
def test_reordered_frames_are_evenly_spaced(tmp_path, name):
    path = encode(
        tmp_path / name, [np.roll(BGR, shift, 1) for shift in range(12)], options={"bf": "2", "b_strategy": "0"}
    )
    assert [frame.stamp for frame in open_frames(path)] == pytest.approx(np.arange(12) / 25)


def test_recordings_that_were_joined_go_on_in_time(tmp_path):
    path = encode(tmp_path / "a.ts", [BGR] * 40)
    path.write_bytes(path.read_bytes() * 2)
    assert [frame.stamp for frame in open_frames(path)] == pytest.approx(np.arange(80) / 25)
