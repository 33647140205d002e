"""Measured depth from messages and files, as float32 metres with NaN for unknown."""

import struct
from pathlib import Path
from typing import Any

import numpy as np

from ism_perception.core.arrays import Array
from ism_perception.core.frame import check_frame_size
from ism_perception.data.images import decode_picture, upright
from ism_perception.data.label_images import MIN_MEDIAN_DEPTH_MM
from ism_perception.data.messages import encoding_of, numbers
from ism_perception.data.text import expecting
from ism_perception.errors import InputError

MAX_DEPTH_OFFSET = 0.1
"""Seconds by which the stamp of a depth image may differ from that of its colour image."""
DEPTH_SUFFIXES = frozenset({".png", ".tif", ".tiff", ".pgm", ".npy"})
_MAX_MEDIAN_METRES = 200
_HEADER = struct.Struct("<iff")
"""What compressedDepth puts before the picture: a kind, and two parameters of inverse depth."""
_PNG = b"\x89PNG"


def decode_depth(message: Any, source: str) -> Array:
    """The depth in an `Image` or a `CompressedImage`.

    Args:
        message: 16UC1 or mono16 millimetres, or 32FC1 or 64FC1 metres (REP 118): raw, `compressed` as PNG or TIFF,
            or `compressedDepth` as PNG or RVL.
        source: What errors name, such as the topic.

    Returns:
        (H, W) float32 metres along the optical axis, NaN where unknown.

    >>> from types import SimpleNamespace
    >>> pixels = np.array([1500, 0], "<u2").tobytes()
    >>> message = SimpleNamespace(encoding="16UC1", width=2, height=1, step=4, is_bigendian=0, data=pixels)
    >>> decode_depth(message, "/depth").tolist()
    [[1.5, nan]]
    """
    if not hasattr(message, "format"):
        values = numbers(message, source)
        if values is None:
            raise InputError(
                f"{source}: expected depth as 16UC1 or 32FC1, got {message.encoding[:80]!r}; choose the depth topic"
            )
        return _metres(values, source)
    content, source = bytes(message.data), f"{source} (format {message.format[:80]!r})"
    if "compressedDepth" not in message.format or content.startswith(_PNG):
        return _metres(decode_picture(content, source)[0], source)
    with expecting(source, "compressedDepth's header and a picture"):
        if len(content) < _HEADER.size + 8:
            raise ValueError(f"it has only {len(content)} bytes")
        (_, scale, shift), body = _HEADER.unpack_from(content), content[_HEADER.size :]
        values = _decode_rvl(body, source) if "rvl" in message.format else decode_picture(body, source)[0]
    if encoding_of(message) == "32fc1":
        with np.errstate(all="ignore"):
            values = np.where(values > 0, scale / (values.astype(np.float32) - shift), np.nan)
    return _metres(values, source)


def read_depth_file(path: Path) -> Array:
    """(H, W) float32 metres from a picture or a .npy file of whole millimetres or floating-point metres."""
    if path.suffix.lower() != ".npy":
        return _metres(upright(*decode_picture(path, str(path))), str(path))
    with expecting(path, "a NumPy array of depth"):
        values = np.lib.format.open_memmap(path, "r").squeeze()
        check_frame_size(values.shape[1], values.shape[0], str(path))
        return _metres(np.array(values), str(path))


def check_registered(depth_frame: str, image_frame: str, source: str) -> None:
    """Refuse depth whose header names another frame than the colour image's: its pixels show other things."""
    if depth_frame and image_frame and depth_frame.lstrip("/") != image_frame.lstrip("/"):
        raise InputError(
            f"{source}: expected depth that is registered to the image, in the frame {image_frame!r}, got the frame "
            f"{depth_frame!r}; choose the driver's aligned depth topic, or use depth_image_proc's register node"
        )


def _metres(values: Array, source: str) -> Array:
    if values.ndim != 2 or values.dtype.kind not in "fiu" or values.itemsize == 1:
        raise InputError(
            f"{source}: expected depth in one channel, as 16-bit millimetres or floating-point metres, "
            f"got {values.dtype} of shape {values.shape}"
        )
    whole = values.dtype.kind != "f"
    with np.errstate(all="ignore"):
        metres = values.astype(np.float32) / np.float32(1000 if whole else 1)
    # Drivers mark what is out of range with the largest value.
    metres[~((metres > 0) & (values != 65_535) & np.isfinite(metres))] = np.nan
    sample = metres[::7, ::7]
    if (known := sample[sample > 0]).size and not (
        MIN_MEDIAN_DEPTH_MM / 1000 <= (median := float(np.median(known))) <= _MAX_MEDIAN_METRES
    ):
        unit = "whole millimetres" if whole else "floating-point metres"
        raise InputError(f"{source}: expected depth as {unit}, but its median is then {median:g} m; convert its unit")
    return metres


def _decode_rvl(content: bytes, source: str) -> Array:
    """(H, W) uint16 from Wilson's run-length and variable-length coding, after its width and height."""
    width, height = struct.unpack_from("<II", content)
    check_frame_size(width, height, source)
    words = np.frombuffer(content, "<u4", (len(content) - 8) // 4, 8).astype(">u4").view(np.uint8)
    nibbles = np.column_stack([words >> 4, words & 15]).ravel()
    # A number is groups of three bits, lowest first. A nibble's top bit says that more follow.
    ends = np.flatnonzero(nibbles < 8)
    starts = np.r_[0, ends[:-1] + 1]
    places = np.arange(ends[-1] + 1) - np.repeat(starts, ends - starts + 1)
    codes = np.add.reduceat((nibbles[: len(places)] & 7).astype(np.int64) << 3 * np.minimum(places, 10), starts)
    # Runs alternate: a count of zeros, a count of other pixels, and the differences of those.
    known, is_difference = np.zeros(width * height, bool), np.zeros(len(codes), bool)
    pixel = code = 0
    while pixel < len(known):
        zeros, count = codes[code : code + 2].tolist() if code + 2 <= len(codes) else (len(known), 1)
        pixel, code = pixel + zeros + count, code + 2 + count
        if pixel > len(known) or code > len(codes):
            raise ValueError("its RVL data is broken or cut short")
        known[pixel - count : pixel] = is_difference[code - count : code] = True
    zigzag, values = codes[is_difference], np.zeros(len(known), np.uint16)
    values[known] = np.cumsum((zigzag >> 1) ^ -(zigzag & 1))
    return values.reshape(height, width)
