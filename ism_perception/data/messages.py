"""The one decoder of `Image` and `CompressedImage` messages, whether rclpy or a bag delivers them."""

import re
from typing import Any

import cv2
import numpy as np
from rosbags.image.image import ENCODINGMAP, convert_color

from ism_perception.core.arrays import Array
from ism_perception.core.frame import check_frame_size
from ism_perception.data.images import open_picture, to_8_bits, to_bgr
from ism_perception.errors import InputError

# What cv_bridge calls an OpenCV image when its publisher names no encoding.
_ALIASES = {"8UC1": "mono8", "8UC3": "bgr8", "8UC4": "bgra8"}
_DEPTH = re.compile(r"(16UC1|16SC1|32FC1|64FC1)\b|.*compressedDepth")


def is_depth(message: Any) -> bool:
    """Whether an image message holds depth (REP 118) instead of a picture."""
    return bool(_DEPTH.match(_encoding(message)))


def decode_image(message: Any, source: str) -> Array:
    """(H, W, 3) BGR from an `Image` or a `CompressedImage`. Errors name `source`, such as the topic.

    The result may share the message's memory, and then may be read-only.
    """
    if is_depth(message):
        raise InputError(
            f"{source}: expected a colour or grey camera image, got depth ({_encoding(message)}); "
            "choose the camera's colour or mono topic"
        )
    return _decompress(message, source) if hasattr(message, "format") else _unpack(message, source)


def _encoding(message: Any) -> str:
    return str(message.format if hasattr(message, "format") else message.encoding)[:80]


def _unpack(message: Any, source: str) -> Array:
    encoding = _ALIASES.get(message.encoding, message.encoding.lower())
    if encoding not in ENCODINGMAP:
        raise InputError(f"{source}: unknown encoding {_encoding(message)!r}; expected one of {', '.join(ENCODINGMAP)}")
    width, height, step = message.width, message.height, message.step
    check_frame_size(width, height, source)
    bits, colours, _, channels = ENCODINGMAP[encoding]
    planar = encoding.startswith("nv")
    if (colours.name.startswith("YUV") and width % 2) or (planar and height % 2):
        raise InputError(f"{source}: {encoding} needs an even size, got {width}x{height}")
    rows, row_bytes = height * 3 // 2 if planar else height, width * channels * bits // 8
    if step < row_bytes:
        raise InputError(
            f"{source}: step too small: a row of {width} {encoding} pixels takes {row_bytes} bytes, got step {step}"
        )
    data = np.frombuffer(message.data, np.uint8)
    if len(data) < rows * step:
        raise InputError(f"{source}: short data: {rows} rows of step {step} take {rows * step} bytes, got {len(data)}")
    # rosbags-image takes no notice of `step`, so the padding goes first.
    pixels = np.ascontiguousarray(data[: rows * step].reshape(rows, step)[:, :row_bytes])
    if bits == 16:
        pixels, encoding = to_8_bits(pixels.view(">u2" if message.is_bigendian else "<u2")), encoding[:-2] + "8"
    return convert_color(pixels.reshape(rows, width, channels), encoding, "bgr8")


def _decompress(message: Any, source: str) -> Array:
    with open_picture(bytes(message.data), f"{source} (format {_encoding(message)!r})") as picture:
        image = to_bgr(picture)
    # image_transport's format is "ORIGINAL; CODEC compressed STORED". It compresses a Bayer mosaic as grey.
    if mosaic := re.match(r"bayer_(rggb|bggr|gbrg|grbg)", message.format):
        return convert_color(cv2.extractChannel(image, 0), f"{mosaic[0]}8", "bgr8") if picture.mode != "RGB" else image
    return cv2.cvtColor(image, cv2.COLOR_RGB2BGR) if "compressed rgb" in message.format else image
