"""The one decoder of `Image` and `CompressedImage` messages, whether rclpy or a bag delivers them."""

import re
from typing import Any

import cv2
import numpy as np
from rosbags.image.image import ENCODINGMAP, Format, convert_color

from ism_perception.core.arrays import Array
from ism_perception.core.frame import check_frame_size
from ism_perception.data.contrast import Contrast
from ism_perception.data.images import decode_picture
from ism_perception.errors import InputError

ENCODINGS = tuple(ENCODINGMAP)
"""What a user may name in place of a message's own encoding."""
# What cv_bridge calls an OpenCV image when its publisher names no encoding.
_ALIASES = {"8uc1": "mono8", "8uc3": "bgr8", "8uc4": "bgra8", "16uc3": "bgr16", "16uc4": "bgra16"}
_NUMBERS = {"16uc1": "u2", "16sc1": "i2", "32sc1": "i4", "32fc1": "f4", "64fc1": "f8"}
"""Encodings of one number a pixel, which may be depth or brightness."""
_DEPTH_WORDS = {"depth", "disparity", "range"}
_PICTURE_WORDS = {"ir", "nir", "swir", "lwir", "infra", "infrared", "thermal", "mono", "intensity", "amplitude"}


def encoding_of(message: Any) -> str:
    """A message's encoding in lower case. image_transport's format is "ORIGINAL; CODEC compressed STORED"."""
    return _label(message).partition(";")[0].strip().lower()


def named_content(topic: str) -> str | None:
    """'depth' or 'picture', if a topic's name says which. Its last word on the matter counts."""
    for token in reversed(topic.lower().split("/")):
        words = set(re.findall(r"[a-z]+", token))
        if words & _DEPTH_WORDS:
            return "depth"
        if words & _PICTURE_WORDS:
            return "picture"
    return None


def is_depth(message: Any, topic: str = "") -> bool:
    """Whether an image message holds depth (REP 118) instead of a picture. Drivers mix up 16UC1 and mono16."""
    if "compressedDepth" in _label(message):
        return True
    if encoding_of(message) in _NUMBERS:
        return named_content(topic) != "picture"
    return encoding_of(message) == "mono16" and named_content(topic) == "depth"


def decode_image(
    message: Any, source: str, *, topic: str = "", encoding: str | None = None, contrast: Contrast | None = None
) -> Array:
    """The picture in an `Image` or a `CompressedImage`.

    Args:
        message: From rclpy or rosbags.
        source: What errors name.
        topic: The topic's full name, which tells infrared from depth.
        encoding: One of `ENCODINGS`, in place of the message's own.
        contrast: The topic's own, which keeps frames of more than 8 bits from flickering.

    Returns:
        (H, W, 3) uint8 BGR. It may share the message's memory, and then may be read-only.
    """
    if "compressedDepth" in _label(message) or (not encoding and is_depth(message, topic)):
        raise InputError(
            f"{source}: expected a colour or grey camera image, got depth ({_label(message)}); "
            "choose the camera's colour or mono topic, or set the encoding to mono16 if this is infrared"
        )
    decode = _decompress if hasattr(message, "format") else _unpack
    return decode(message, source, (encoding or encoding_of(message)).lower(), contrast or Contrast())


def numbers(message: Any, source: str) -> Array | None:
    """(H, W) values of an `Image` of one number a pixel, as they are; None for another encoding."""
    encoding = encoding_of(message)
    kind = "u2" if encoding == "mono16" else _NUMBERS.get(encoding)
    return None if kind is None else _pixels(message, source, kind, 1, message.height)[..., 0]


def _label(message: Any) -> str:
    return str(message.format if hasattr(message, "format") else message.encoding)[:80]


def _unpack(message: Any, source: str, encoding: str, contrast: Contrast) -> Array:
    if encoding in _NUMBERS:
        return cv2.cvtColor(
            contrast(_pixels(message, source, _NUMBERS[encoding], 1, message.height)), cv2.COLOR_GRAY2BGR
        )
    encoding = _ALIASES.get(encoding, encoding)
    if encoding not in ENCODINGMAP:
        raise InputError(
            f"{source}: unknown encoding {encoding!r}; expected one of {', '.join(ENCODINGS)}; "
            "if the driver mislabels it, set the encoding"
        )
    bits, colours, _, channels = ENCODINGMAP[encoding]
    width, height, planar = message.width, message.height, encoding.startswith("nv")
    if (colours.name.startswith("YUV") and width % 2) or (planar and height % 2):
        raise InputError(f"{source}: {encoding} needs an even size, got {width}x{height}")
    pixels = _pixels(message, source, f"u{bits // 8}", channels, height * 3 // 2 if planar else height)
    if bits == 16:
        # Alpha says nothing of brightness.
        name = colours.name[:3].lower() if colours in (Format.RGBA, Format.BGRA) else encoding[:-2]
        pixels, encoding = contrast(pixels[..., :3]), f"{name}8"
    return convert_color(pixels, encoding, "bgr8")


def _pixels(message: Any, source: str, kind: str, channels: int, rows: int) -> Array:
    """(rows, W, channels) values of the NumPy type `kind`, without the padding that rosbags-image would misread."""
    width, step = message.width, message.step
    check_frame_size(width, message.height, source)
    dtype = np.dtype(kind).newbyteorder(">" if message.is_bigendian else "<")
    row_bytes = width * channels * dtype.itemsize
    if step < row_bytes:
        raise InputError(
            f"{source}: step too small: a row of {width} {_label(message)} pixels takes {row_bytes} bytes, "
            f"got step {step}"
        )
    data = np.frombuffer(message.data, np.uint8)
    if len(data) < rows * step:
        raise InputError(f"{source}: short data: {rows} rows of step {step} take {rows * step} bytes, got {len(data)}")
    packed = np.ascontiguousarray(data[: rows * step].reshape(rows, step)[:, :row_bytes])
    return packed.view(dtype).astype(kind, copy=False).reshape(rows, width, channels)


def _decompress(message: Any, source: str, encoding: str, contrast: Contrast) -> Array:
    pixels = contrast(decode_picture(bytes(message.data), f"{source} (format {_label(message)!r})")[0])
    stored = message.format.partition(" compressed")[2].strip()
    if pixels.ndim == 2:
        # A mosaic is stored as it is, unless the format says that it was turned grey.
        mosaic = None if stored.startswith("mono") else re.match(r"bayer_(rggb|bggr|gbrg|grbg)", encoding)
        return convert_color(pixels, f"{mosaic[0]}8" if mosaic else "mono8", "bgr8")
    # For TIFF, image_transport hands the encoder the channels in their original order.
    order = encoding if "tiff compressed" in message.format and not stored else stored
    return cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR) if order.startswith("rgb") else pixels
