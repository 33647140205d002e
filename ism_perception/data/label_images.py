"""Annotation images as people save them: masks, instances, labels, depth and arrays of real values."""

import logging
import zipfile
import zlib
from contextlib import ExitStack
from pathlib import Path
from typing import IO

import cv2
import numpy as np

from ism_perception.core.arrays import Array
from ism_perception.data.images import open_picture, orientation_of, upright
from ism_perception.data.text import expecting
from ism_perception.errors import InputError

logger = logging.getLogger(__name__)

UNKNOWN = 255
IGNORE_16_BIT = 65_535
MAX_VECTOR_LENGTH = 64
MIN_MEDIAN_DEPTH_MM = 60
_MAX_FLAT_LEVELS = 16
_VISIBLE_GREY = 32
_VOC_VOID = 0xE0E0C0


def read_mask(path: Path) -> Array:
    """(H, W) booleans from 0/1, 0/255, palette, colour, transparent, anti-aliased or JPEG masks."""
    values, alpha, lossy = _read(path)
    if alpha is not None:
        values = alpha
    elif values.ndim == 3:
        values = values.max(axis=2)
    top = int(values.max())
    if lossy and 0 < top < _VISIBLE_GREY:
        raise InputError(f"{path}: JPEG does not preserve a mask of values up to {top}; save it as 0/255 or as PNG")
    counts = np.bincount(values[values > 0])
    soft = lossy or alpha is not None or np.count_nonzero(counts) >= _MAX_FLAT_LEVELS
    if not soft and (levels := np.count_nonzero(counts > 0.05 * counts.sum())) > 1:
        logger.warning(
            "%s: its %d values are read as one object; put several objects in instances/, and parts in parts/",
            path,
            levels,
        )
    return values > (top // 2 if soft else 0)


def read_instances(path: Path) -> tuple[Array, Array]:
    """(H, W) uint16 object numbers, and (H, W) booleans to ignore. In a colour image, each colour is an object."""
    values = _read_exact(path)
    if values.ndim == 3:
        colours, numbers = _colour_indices(values)
        if len(colours) > UNKNOWN:
            raise InputError(f"{path}: expected one flat colour an object, got {len(colours)}; turn anti-aliasing off")
        table = np.where(colours == _VOC_VOID, UNKNOWN, np.cumsum((colours != 0) & (colours != _VOC_VOID)))
        values = table.astype(np.uint8)[numbers]
    ignore = values == (UNKNOWN if values.dtype == np.uint8 else IGNORE_16_BIT)
    instances = values.astype(np.uint16)
    instances[ignore] = 0
    _refuse_soft_edges(instances, path)
    return instances, ignore


def read_labels(path: Path, count: int, colours: list[int] | None = None) -> Array:
    """(H, W) uint8 below `count`, or `UNKNOWN`. A colour image has the 0xRRGGBB `colours`, by default Pascal VOC's."""
    values = _read_exact(path)
    if values.ndim == 3:
        table = {_VOC_VOID: UNKNOWN} | {colour: k for k, colour in enumerate(colours or map(voc_colour, range(count)))}
        found, numbers = _colour_indices(values)
        for colour in found.tolist():
            if colour not in table:
                raise InputError(
                    f"{path}: nothing says which class the colour #{colour:06x} is; "
                    "save the image with a palette, or with the class numbers as grey values"
                )
        values = np.array([table[colour] for colour in found.tolist()], np.uint8)[numbers]
    unnamed = values[(values >= count) & (values != UNKNOWN)]
    if unnamed.size:
        raise InputError(
            f"{path}: expected values 0 to {count - 1} or {UNKNOWN}, got {unnamed.min()}; "
            "the class list needs a line for each value, starting with 0 for background"
        )
    return values.astype(np.uint8)


def read_depth(path: Path, *, check_unit: bool = True) -> Array:
    """(H, W) float32 metres, NaN for unknown, from 16-bit millimetres."""
    with open_picture(path, str(path)) as picture:
        if not picture.mode.startswith("I"):
            got = "floating-point values" if picture.mode == "F" else f"an 8-bit {picture.mode} picture"
            raise InputError(f"{path}: expected depth as 16-bit millimetres in one channel, got {got}; convert it")
        values = upright(np.asarray(picture), orientation_of(picture))
    known = values > 0
    if check_unit and known.any() and (median := np.median(values[known])) < MIN_MEDIAN_DEPTH_MM:
        raise InputError(
            f"{path}: expected depth in millimetres, got a median of {median:g}, "
            "which looks like metres or centimetres; convert it"
        )
    return np.where(known, values.astype(np.float32) / np.float32(1000), np.float32(np.nan))


def read_values(path: Path, pixels: int) -> Array:
    """(H, W) or (H, W, D) float32 from a .npy file or a .npz file of one array, for a photo of so many pixels."""
    with expecting(path, "one NumPy array of numbers"), ExitStack() as stack:
        file: IO[bytes] = stack.enter_context(path.open("rb"))
        try:
            if path.suffix.lower() == ".npz":
                archive = stack.enter_context(zipfile.ZipFile(file))
                (member,) = archive.namelist()
                file = stack.enter_context(archive.open(member))
            first_version = np.lib.format.read_magic(file) == (1, 0)
            read_header = np.lib.format.read_array_header_1_0 if first_version else np.lib.format.read_array_header_2_0
            shape, _, dtype = read_header(file)
            fits = len(shape) in (2, 3) and shape[0] * shape[1] == pixels and 0 < (*shape, 1)[2] <= MAX_VECTOR_LENGTH
            if not fits or dtype.kind not in "fiub":
                raise InputError(
                    f"expected numbers of shape (H, W) or (H, W, at most {MAX_VECTOR_LENGTH}) "
                    f"with the photo's H and W, got {dtype} of shape {shape}"
                )
            file.seek(0)
            values = np.lib.format.read_array(file, allow_pickle=False).astype(np.float32)
        except (zipfile.BadZipFile, zlib.error, EOFError) as error:
            raise ValueError(error) from None
    values[np.isinf(values)] = np.nan
    return values[..., 0] if values.shape[2:] == (1,) else values


def voc_colour(value: int) -> int:
    """0xRRGGBB of a value in Pascal VOC's colour map, which LabelMe and CVAT use too."""
    return sum((value >> bit & 1) << (23 - 8 * (bit % 3) - bit // 3) for bit in range(8))


def _read(path: Path) -> tuple[Array, Array | None, bool]:
    """Grey levels, palette indices or (H, W, 3) RGB; the alpha channel, if it varies; and whether it is a JPEG."""
    with open_picture(path, str(path)) as picture:
        lossy, orientation = picture.format in ("JPEG", "MPO"), orientation_of(picture)
        if picture.mode == "P":
            indices = np.asarray(picture)
            if _indices_are_labels(indices, np.array(picture.getpalette(), np.uint8).reshape(-1, 3)):
                return upright(indices, orientation), None, lossy
        plain = picture.mode in ("1", "L", "F") or picture.mode.startswith("I")
        values = upright(np.asarray(picture if plain else picture.convert("RGBA")), orientation)
        if picture.mode == "F" and not np.array_equal(values, values.round()):
            raise InputError(f"{path}: expected whole numbers, got fractions; save it as an 8-bit PNG")
    if plain:
        return values.astype(np.uint8 if values.itemsize == 1 else np.uint16), None, lossy
    alpha = values[..., 3] if values[..., 3].min() < values[..., 3].max() else None
    grey = (values[..., 0] == values[..., 1]).all() and (values[..., 0] == values[..., 2]).all()
    return values[..., 0] if grey else values[..., :3], alpha, lossy


def _indices_are_labels(indices: Array, palette: Array) -> bool:
    """They are not where an editor or an optimiser chose the palette, which keeps the colours and nothing else."""
    used = np.flatnonzero(np.bincount(indices.ravel())[: len(palette)])
    colours = palette[used]
    black_moved = palette[:1].any() and not colours.any(axis=1).all()
    were_numbers = (colours == colours[:, :1]).all() and ((colours > 0) & (colours < _VISIBLE_GREY)).any()
    return not (black_moved or were_numbers)


def _read_exact(path: Path) -> Array:
    values, alpha, lossy = _read(path)
    if lossy:
        raise InputError(f"{path}: JPEG does not preserve label values; export it again as PNG")
    if alpha is not None:
        values = values.copy()
        values[alpha < 128] = 0
    return values


def _colour_indices(rgb: Array) -> tuple[Array, Array]:
    """The sorted 0xRRGGBB colours of an image, and (H, W) uint8 indices into them, which hold for up to 256."""
    packed = cv2.cvtColor(rgb, cv2.COLOR_RGB2BGRA).view("<u4")[..., 0]
    packed &= 0xFFFFFF
    table = np.zeros(1 << 24, np.uint8)
    table[packed] = 1
    colours = np.flatnonzero(table)
    table[colours] = np.arange(len(colours)).astype(np.uint8)
    return colours, table[packed]


def _refuse_soft_edges(instances: Array, path: Path) -> None:
    """Blending leaves many values that exist only along edges, each of which would become an object."""
    count = np.count_nonzero(np.bincount(instances[instances > 0]))
    if count > _MAX_FLAT_LEVELS:
        square = np.ones((2, 2), np.uint8)
        flat = (cv2.erode(instances, square) == cv2.dilate(instances, square)) & (instances > 0)
        if (solid := np.count_nonzero(np.bincount(instances[flat]))) < count / 3:
            raise InputError(
                f"{path}: expected one value an object, but {count - solid} of its {count} values lie only along "
                "edges; turn anti-aliasing off, and resize with nearest-neighbour"
            )
