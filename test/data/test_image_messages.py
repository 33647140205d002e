import array
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ism_perception.data.messages import decode_image
from ism_perception.errors import InputError

ROWS, COLUMNS = np.mgrid[:24, :32]
BGR = np.dstack([40 + 2 * COLUMNS, 120 + 2 * ROWS, 230 - ROWS - COLUMNS]).astype(np.uint8)
GREY = BGR[..., 2]


def raw(pixels, encoding, padding=0, **changes):
    rows = np.pad(np.ascontiguousarray(pixels).view(np.uint8).reshape(len(pixels), -1), ((0, 0), (0, padding)))
    fields = {"height": 24, "width": 32, "step": rows.shape[1], "is_bigendian": pixels.dtype.byteorder == ">"}
    return SimpleNamespace(**{**fields, "encoding": encoding, "data": array.array("B", rows.tobytes()), **changes})


def compressed(pixels, description, suffix=".png"):
    return SimpleNamespace(format=description, data=cv2.imencode(suffix, pixels)[1].ravel())


def mosaic(order):
    return BGR[ROWS, COLUMNS, np.array(["bgr".index(letter) for letter in order])[ROWS % 2 * 2 + COLUMNS % 2]]


def yuv():
    """BT.601 with studio swing, each (24, 32)."""
    matrix = np.array([[0.098, 0.504, 0.257], [0.439, -0.291, -0.148], [-0.071, -0.368, 0.439]])
    return np.moveaxis((BGR @ matrix.T + (16, 128, 128)).round().astype(np.uint8), 2, 0)


Y, U, V = yuv()
CHROMA = np.where(COLUMNS % 2, V, U)
ENCODED = [
    ("bgr8", BGR, BGR, 0),
    ("8UC3", BGR, BGR, 0),
    ("rgb8", BGR[..., ::-1], BGR, 0),
    ("bgra8", np.dstack([BGR, GREY]), BGR, 0),
    ("rgba8", np.dstack([BGR[..., ::-1], GREY]), BGR, 0),
    ("rgb16", BGR[..., ::-1] * np.uint16(257), BGR, 0),
    ("mono8", GREY, GREY[..., None], 0),
    ("mono16", GREY * np.uint16(256), GREY[..., None], 0),
    ("mono16", (GREY * np.uint16(256)).astype(">u2"), GREY[..., None], 0),
    ("mono16", (COLUMNS * 32).astype(np.uint16), COLUMNS[..., None] * 8, 0),
    ("bgra16", np.dstack([COLUMNS * 32] * 3 + [GREY * 0 + 60_000.0]).astype(np.uint16), COLUMNS[..., None] * 8, 0),
    *((f"bayer_{order}8", mosaic(order), BGR, 3) for order in ("rggb", "bggr", "gbrg", "grbg")),
    ("bayer_rggb16", mosaic("rggb") * np.uint16(256), BGR, 3),
    *((name, np.dstack([CHROMA, Y]), BGR, 5) for name in ("uyvy", "yuv422")),
    *((name, np.dstack([Y, CHROMA]), BGR, 5) for name in ("yuyv", "yuv422_yuy2")),
    ("nv12", np.vstack([Y, CHROMA[::2]]), BGR, 6),
]


@pytest.mark.parametrize("padding", [0, 5])
@pytest.mark.parametrize(("encoding", "pixels", "expected", "tolerance"), ENCODED, ids=[row[0] for row in ENCODED])
def test_every_encoding_gives_the_picture(encoding, pixels, expected, tolerance, padding):
    image = decode_image(raw(pixels, encoding, padding), "topic")
    assert image.shape == BGR.shape and image.dtype == np.uint8 and image.flags.c_contiguous
    assert np.abs(image.astype(int) - expected).max() <= tolerance


@pytest.mark.parametrize(
    "message",
    [
        compressed(BGR, "png"),
        compressed(BGR, "jpeg", ".jpg"),
        compressed(BGR, "rgb8; jpeg compressed bgr8", ".jpg"),
        compressed(BGR[..., ::-1], "rgb8; png compressed rgb8"),
        compressed(mosaic("grbg"), "bayer_grbg8; png compressed "),
        compressed(BGR[..., ::-1], "rgb8; tiff compressed ", ".tiff"),
        SimpleNamespace(format="jpeg without its end", data=compressed(BGR, "", ".jpg").data[:-2]),
    ],
    ids=lambda message: message.format,
)
def test_compressed_pictures(message):
    assert np.abs(decode_image(message, "topic").astype(int) - BGR).max() <= 6


def test_a_bayer_jpeg_that_ros_has_turned_grey_stays_as_it_is():
    stripes = np.where(COLUMNS % 2, 200, 60).astype(np.uint8)
    image = decode_image(compressed(stripes, "bayer_rggb8; jpeg compressed mono8", ".jpg"), "topic")
    assert np.abs(image.astype(int) - stripes[..., None]).max() <= 6


def test_the_users_encoding_replaces_a_wrong_label():
    image = decode_image(raw(np.dstack([Y, CHROMA]), "yuv422"), "topic", encoding="yuyv")
    assert np.abs(image.astype(int) - BGR).max() <= 5


@pytest.mark.parametrize(
    "told", [{"topic": "/depth_camera/ir/image_raw"}, {"topic": "/camera/infra1/image"}, {"encoding": "mono16"}]
)
def test_infrared_sent_as_16uc1(told):
    values = (COLUMNS * 32).astype(np.uint16)
    for message in (raw(values, "16UC1"), compressed(values, "16UC1; png compressed ")):
        assert (decode_image(message, "topic", **told) == COLUMNS[..., None] * 8).all()


@pytest.mark.parametrize("encoding", ["16UC1", "mono16"])
def test_a_topic_that_is_named_as_depth_is_no_picture(encoding):
    with pytest.raises(InputError, match="got depth"):
        decode_image(raw(GREY.astype(np.uint16), encoding), "topic", topic="/camera/aligned_depth_to_infra1/image_raw")


def claiming_30000_pixels_a_side():
    content = bytearray(cv2.imencode(".jpg", BGR)[1])
    start = content.index(b"\xff\xc0") + 5
    content[start : start + 4] = (30_000).to_bytes(2, "big") * 2
    return SimpleNamespace(format="jpeg", data=content)


@pytest.mark.parametrize(
    ("message", "cause"),
    [
        (raw(BGR[:-1], "bgr8"), "short data"),
        (raw(BGR, "bgr8", width=0), "got 0x24"),
        (raw(BGR, "bgr8", step=32), "step too small"),
        (raw(BGR, "bgr8", width=2**31, height=2**31), "at most"),
        (raw(BGR, "h264"), "unknown encoding 'h264'"),
        (raw(BGR, "yuyv", width=31), "even size"),
        (raw(GREY.astype(np.uint16), "16UC1"), r"got depth \(16UC1\)"),
        (raw(GREY.astype(np.float32), "32FC1"), "got depth"),
        (compressed(GREY, "16UC1; compressedDepth png"), "got depth"),
        (SimpleNamespace(format="jpeg", data=b""), "broken"),
        (SimpleNamespace(format="jpeg", data=compressed(BGR, "", ".jpg").data[:-80]), "cut short"),
        (claiming_30000_pixels_a_side(), "at most"),
    ],
)
def test_a_bad_frame_names_its_topic_and_the_cause(message, cause):
    with pytest.raises(InputError, match=f"^/camera/image.*{cause}"):
        decode_image(message, "/camera/image")


@settings(derandomize=True, deadline=None, max_examples=300, database=None)
@given(st.sampled_from([row[0] for row in ENCODED]), *[st.integers(0, 5)] * 2, st.integers(0, 32), st.integers(0, 200))
def test_any_header_gives_its_size_or_is_refused(encoding, width, height, step, length):
    try:
        image = decode_image(raw(BGR, encoding, width=width, height=height, step=step, data=bytes(length)), "topic")
    except InputError as error:
        assert str(error).startswith("topic: ")
    else:
        assert image.shape == (height, width, 3)
