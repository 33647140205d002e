import cv2
import numpy as np
import pytest
from exports import paletted, save
from PIL import Image

from ism_perception.data.label_images import read_depth, read_instances, read_labels, read_mask, read_values, voc_colour
from ism_perception.errors import InputError

MASK = cv2.circle(np.zeros((60, 90), np.uint8), (40, 30), 20, 1, -1)
NUMBERS = MASK * np.where(np.arange(90) < 40, 1, 2).astype(np.uint8)


def white_first_palette():
    picture = Image.fromarray(1 - MASK)
    picture.putpalette([255, 255, 255, 0, 0, 0])
    return picture


MASKS = {
    "0-1.png": MASK,
    "0-255.png": MASK * 255,
    "several-values.png": NUMBERS,
    "one-bit.png": MASK > 0,
    "16-bit.png": MASK * np.uint16(65_535),
    "palette.png": paletted(MASK),
    "white-first-palette.png": white_first_palette(),
    "red.png": np.dstack([MASK * 128, 0 * MASK, 0 * MASK]),
    "opaque.png": np.dstack([MASK * 255] * 3 + [MASK | 255]),
    "black-on-transparent.png": np.dstack([0 * MASK] * 3 + [MASK * 255]),
    "grey.jpg": MASK * 255,
    "colour.jpg": np.dstack([MASK * 255] * 3),
    "float.tif": MASK.astype(np.float32),
}


@pytest.mark.parametrize("name", MASKS)
def test_masks_as_people_save_them(tmp_path, name):
    assert np.array_equal(read_mask(save(tmp_path / name, MASKS[name])), MASK > 0)


def test_a_soft_edge_is_cut_at_half(tmp_path):
    soft = cv2.GaussianBlur(MASK * 255, (0, 0), 1.5)
    assert (read_mask(save(tmp_path / "a.png", soft)) != MASK).sum() < 10


@pytest.mark.parametrize(
    "picture", [NUMBERS, NUMBERS.astype(np.uint16), paletted(NUMBERS), paletted(NUMBERS).convert("RGB")]
)
def test_numbers_survive_palettes_and_colours(tmp_path, picture):
    path = save(tmp_path / "a.png", picture)
    assert np.array_equal(read_labels(path, 3), NUMBERS)
    instances = read_instances(path)[0]
    assert len(np.unique(instances)) == len(np.unique(instances * 3 + NUMBERS)) == 3


def test_grey_values_that_an_optimiser_put_into_a_palette(tmp_path):
    picture = Image.fromarray(NUMBERS)
    picture.putpalette([0, 0, 0, 4, 4, 4, 2, 2, 2])
    assert np.array_equal(read_labels(save(tmp_path / "a.png", picture), 5), np.array([0, 4, 2])[NUMBERS])


def test_255_is_ignored_only_in_8_bits(tmp_path):
    assert read_instances(save(tmp_path / "a.png", MASK * 255))[1].sum() == MASK.sum()
    instances, ignore = read_instances(save(tmp_path / "b.png", MASK.astype(np.uint16) * 255))
    assert instances.max() == 255 and not ignore.any()


def test_the_voc_colour_map():
    assert [voc_colour(value) for value in (1, 2, 15, 255)] == [0x800000, 0x008000, 0xC08080, 0xE0E0C0]


@pytest.mark.parametrize(
    ("read", "name", "pixels", "cause"),
    [
        (read_mask, "a.jpg", MASK * 2, "JPEG does not preserve"),
        (read_instances, "a.jpg", NUMBERS, "JPEG does not preserve"),
        (read_instances, "a.png", cv2.GaussianBlur(MASK * 200, (0, 0), 1), "anti-aliasing"),
        (lambda path: read_labels(path, 3), "a.png", np.dstack([MASK, MASK * 2, MASK]), "colour #010201"),
        (read_depth, "a.png", MASK * 200, "16-bit millimetres .* got an 8-bit"),
        (read_depth, "a.png", MASK.astype(np.uint16) * 12, "looks like metres"),
        (read_depth, "a.tif", MASK * np.float32(1.5), "floating-point"),
    ],
)
def test_what_cannot_be_recovered_is_explained(tmp_path, read, name, pixels, cause):
    with pytest.raises(InputError, match=cause):
        read(save(tmp_path / name, pixels))


def test_arrays_are_checked_by_their_header_and_never_unpickled(tmp_path):
    np.save(tmp_path / "objects.npy", np.full((2, 2), None))
    with (tmp_path / "huge.npy").open("wb") as file:
        np.lib.format.write_array_header_1_0(file, {"descr": "<f8", "fortran_order": False, "shape": (10**6, 10**6)})
    np.savez(tmp_path / "two.npz", np.ones((2, 2)), np.ones((2, 2)))
    for name in ("objects.npy", "huge.npy", "two.npz"):
        with pytest.raises(InputError, match=f"{name}: expected"):
            read_values(tmp_path / name, 4)
