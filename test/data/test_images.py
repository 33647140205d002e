import struct
import zlib

import cv2
import numpy as np
import pytest
from exports import PIXELS, exif, save
from PIL import Image, ImageOps

from ism_perception.data.images import Photo, list_images, read_image
from ism_perception.errors import InputError

GREY = PIXELS[..., 0]


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".tif", ".webp"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_every_exif_orientation(tmp_path, orientation, suffix):
    path = save(tmp_path / f"a{suffix}", PIXELS, exif=exif(orientation))
    with Image.open(path) as picture:
        expected = np.asarray(ImageOps.exif_transpose(picture))[..., ::-1]
    assert expected.shape[:2] == Photo(path).shape == ((90, 60) if orientation >= 5 else (60, 90))
    assert np.array_equal(read_image(path), expected)


@pytest.mark.parametrize(
    ("stored", "expected"),
    [
        (GREY, GREY[..., None]),
        (GREY * np.uint16(257), GREY[..., None]),
        (GREY.astype(np.uint16) * 16, GREY[..., None]),
        (PIXELS * np.uint16(257), PIXELS),
        (PIXELS.astype(np.uint16) * 16, PIXELS),
        (np.dstack([PIXELS, GREY]), PIXELS),
    ],
    ids=["grey", "16 bits", "12 bits in 16", "16-bit colour", "12-bit colour in 16", "alpha"],
)
@pytest.mark.parametrize("name", ["a.png", "a.tif", "a.pnm"])
def test_other_depths_and_channels_give_the_same_pixels(tmp_path, stored, expected, name):
    path = tmp_path / ("a.png" if stored.shape[2:] == (4,) else name)
    cv2.imwrite(str(path), stored)
    image = read_image(path)
    assert image.shape == PIXELS.shape and image.dtype == np.uint8 and (image == expected).all()


@pytest.mark.parametrize("suffix", [".jpg", ".png"])
def test_a_file_that_is_cut_short_is_refused(tmp_path, suffix):
    path = save(tmp_path / f"a{suffix}", PIXELS)
    path.write_bytes(path.read_bytes()[:2000])
    with pytest.raises(InputError, match="cut short"):
        read_image(path)


@pytest.mark.parametrize("size", [(20_000, 10), (9000, 9000), (12_000, 12_000), (60_000, 60_000)])
def test_an_oversized_header_is_refused(tmp_path, size):
    content = bytearray(save(tmp_path / "a.png", PIXELS).read_bytes())
    content[16:24] = struct.pack(">II", *size)
    content[29:33] = struct.pack(">I", zlib.crc32(content[12:29]))
    (tmp_path / "a.png").write_bytes(content)
    with pytest.raises(InputError, match="at most 67108864"):
        read_image(tmp_path / "a.png")


def test_frames_without_padding_are_in_order(tmp_path):
    for name in ("f10.JPG", "f9.png", "f100.jpeg", "._f1.jpg", "Thumbs.db", "notes.txt"):
        (tmp_path / name).touch()
    assert [path.stem for path in list_images(tmp_path)] == ["f9", "f10", "f100"]
