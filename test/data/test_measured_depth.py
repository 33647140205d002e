import contextlib
import itertools
import struct
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ism_perception.data.bags.storage import Bag
from ism_perception.data.depth import decode_depth, read_depth_file
from ism_perception.errors import InputError

MILLIMETRES = np.random.default_rng(0).integers(400, 6000, (12, 16)).astype(np.uint16)
MILLIMETRES[2:4], MILLIMETRES[7, 3], MILLIMETRES[-1, -2:] = 0, 0, 0
METRES = np.where(MILLIMETRES, MILLIMETRES / 1000, np.nan).astype(np.float32)
# image_transport's inverse depth, with its defaults: a quantisation of 100 and at most 10 m.
SCALE, SHIFT = 10_100, 1 - 1010
INVERSE = np.nan_to_num(SCALE / METRES + SHIFT).astype(np.uint16)


def raw(values, encoding):
    rows = np.pad(values.view(np.uint8), ((0, 0), (0, 3)))
    big = values.dtype.byteorder == ">"
    return SimpleNamespace(
        encoding=encoding, width=16, height=12, step=rows.shape[1], is_bigendian=big, data=rows.ravel()
    )


def picture(values, suffix=".png"):
    return cv2.imencode(suffix, values)[1].tobytes()


def rvl(values):
    codes, previous = [0] if values.flat[0] else [], 0
    for known, run in itertools.groupby(values.ravel().tolist(), bool):
        run = list(run)
        codes.append(len(run))
        for value in run * known:
            codes.append(2 * (value - previous) if value >= previous else 2 * (previous - value) - 1)
            previous = value
    digits = ""
    for code in [*codes, 0]:
        *more, last = reversed(f"{code:o}")
        digits += "".join(f"{int(digit) + 8:x}" for digit in more) + last
    words = [int(digits[k : k + 8].ljust(8, "0"), 16) for k in range(0, len(digits), 8)]
    return struct.pack(f"<{2 + len(words)}I", *values.shape[::-1], *words)


def compressed(description, body):
    header = struct.pack("<iff", 0, SCALE, SHIFT) if "compressedDepth" in description else b""
    return SimpleNamespace(format=description, data=header + body)


@pytest.mark.parametrize(
    "message",
    [
        raw(MILLIMETRES, "16UC1"),
        raw(np.where(MILLIMETRES, MILLIMETRES, 65_535).astype(">u2"), "mono16"),
        raw(np.nan_to_num(METRES, nan=np.inf), "32FC1"),
        raw(np.nan_to_num(METRES).astype(">f8"), "64FC1"),
        compressed("16UC1; png compressed ", picture(MILLIMETRES)),
        compressed("32FC1; tiff compressed ", picture(METRES, ".tiff")),
        compressed("16UC1; compressedDepth", picture(MILLIMETRES)),
        compressed("16UC1; compressedDepth rvl", rvl(MILLIMETRES)),
        compressed("32FC1; compressedDepth png", picture(INVERSE)),
        compressed("32FC1; compressedDepth rvl", rvl(INVERSE)),
    ],
    ids=lambda message: getattr(message, "format", None) or message.encoding,
)
def test_every_encoding_gives_the_metres(message):
    depth = decode_depth(message, "topic")
    assert depth.dtype == np.float32
    np.testing.assert_allclose(depth, METRES, atol=0.004)


@pytest.mark.parametrize(
    ("message", "cause"),
    [
        (raw(MILLIMETRES.astype(np.uint8), "mono8"), "got 'mono8'"),
        (raw(METRES * 1000, "32FC1"), "convert its unit"),
        (raw(MILLIMETRES // 1000, "16UC1"), "convert its unit"),
        (compressed("16UC1; jpeg compressed mono8", picture(MILLIMETRES.astype(np.uint8), ".jpg")), "got uint8"),
        (compressed("16UC1; compressedDepth png", b""), "only 12 bytes"),
        (compressed("16UC1; compressedDepth rvl", rvl(MILLIMETRES)[:-40]), "cut short"),
    ],
)
def test_bad_depth_names_its_topic_and_the_cause(message, cause):
    with pytest.raises(InputError, match=f"^/depth.*{cause}"):
        decode_depth(message, "/depth")


@settings(derandomize=True, deadline=None, max_examples=100, database=None)
@given(st.binary(max_size=40))
def test_any_rvl_data_gives_its_size_or_is_refused(data):
    with contextlib.suppress(InputError):
        message = compressed("16UC1; compressedDepth rvl", struct.pack("<II", 3, 2) + data)
        assert decode_depth(message, "topic").shape == (2, 3)


def test_files(tmp_path):
    (tmp_path / "a.png").write_bytes(picture(MILLIMETRES))
    (tmp_path / "b.tiff").write_bytes(picture(METRES, ".tiff"))
    np.save(tmp_path / "c.npy", METRES[..., None])
    np.save(tmp_path / "d.npy", MILLIMETRES)
    for path in tmp_path.iterdir():
        np.testing.assert_allclose(read_depth_file(path), METRES, atol=1e-6)


def test_a_real_robots_depth_is_the_same_in_every_transport(data):
    messages = []
    for name, suffix in (("raw", ""), ("compressed", "/compressed"), ("compressedDepth", "/compressedDepth")):
        bag = Bag(data / "bags" / f"spot_{name}.bag")
        messages += map(bag.decode, bag.messages({f"/spot/depth/frontleft/image{suffix}"}))
    millimetres = np.frombuffer(messages[0].data, "<u2").reshape(240, 424)
    assert len(messages) == 3 and 0.1 < (millimetres > 0).mean() < 1
    for message in messages:
        expected = np.where(millimetres, millimetres / 1000, np.nan)
        np.testing.assert_allclose(decode_depth(message, "topic"), expected, atol=1e-6)
