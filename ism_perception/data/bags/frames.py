"""Finding a camera's topics in a bag, and its frames."""

import logging
import re
from collections.abc import Generator
from contextlib import closing
from functools import cache, partial
from itertools import islice
from typing import Any

from ism_perception.core.camera import Camera
from ism_perception.core.frame import Frame
from ism_perception.data.bags.salvage import Raw
from ism_perception.data.bags.storage import Bag
from ism_perception.data.calibration import camera_from_info
from ism_perception.data.messages import decode_image, is_depth
from ism_perception.data.text import listing
from ism_perception.errors import InputError
from ism_perception.msgs.messages import stamp_seconds

logger = logging.getLogger(__name__)

IMAGE_TYPES = ("sensor_msgs/msg/Image", "sensor_msgs/msg/CompressedImage")
CAMERA_INFO = "sensor_msgs/msg/CameraInfo"
_OUR_OUTPUT = re.compile(r"(^|/)(ism|ground_truth)/")
_BAD_FRAMES_SHOWN = 3


def choose_topic(bag: Bag, wanted: str | None) -> str:
    """The image topic that is `wanted`, or else the only camera's. Of raw and compressed twins, that is the raw one."""
    images = [topic for topic, content in bag.topics.items() if content.msgtype in IMAGE_TYPES]
    if wanted:
        names = wanted.strip("/"), f"{wanted.strip('/')}/compressed"
        chosen = next((topic for name in names for topic in images if topic.strip("/") == name), None)
        if chosen and not _holds_depth(bag, chosen):
            return chosen
    depth = [topic for topic in images if _holds_depth(bag, topic)]
    cameras = [topic for topic in images if topic not in depth and not _OUR_OUTPUT.search(topic)]
    cameras = [t for t in cameras if not (t.endswith("/compressed") and t.removesuffix("/compressed") in cameras)]
    choices = f"choose one of {listing(cameras, 30)} with --topic" if cameras else "it has no colour or grey camera"
    if wanted:
        problem = f"{chosen} holds depth, not a camera's picture" if chosen else f"it has no images on {wanted}"
        raise InputError(f"{bag.path}: {problem}; {choices}")
    if len(cameras) > 1:
        raise InputError(f"{bag.path}: it has several cameras; {choices}")
    if not cameras:
        held = f"only depth on {listing(depth)}" if depth else f"only {listing(bag.topics) or 'an empty bag'}"
        raise InputError(f"{bag.path}: expected a colour or grey camera's images, got {held}")
    return cameras[0]


def info_topic(bag: Bag, topic: str) -> str | None:
    """The `CameraInfo` beside an image topic, as in image_transport, or else in a namespace above it."""
    infos = {name.strip("/"): name for name, content in bag.topics.items() if content.msgtype == CAMERA_INFO}
    tokens = topic.strip("/").split("/")
    candidates = ("/".join([*tokens[:length], "camera_info"]) for length in range(len(tokens), -1, -1))
    return next((infos[name] for name in candidates if name in infos), None)


def bag_frames(bag: Bag, topic: str, rectified: bool, *, calibrate: bool = True) -> Generator[Frame, None, None]:
    """The frames on `topic`, each with the latest calibration. Bad ones are passed over, and keep their numbers."""
    info = info_topic(bag, topic) if calibrate else None
    rectified = rectified or bool(re.search(r"[/_]rect(ified)?(\b|_)", topic))
    warn = cache(partial(logger.warning, "%s: %s: %s; such frames get no depth or position", bag.path, info))

    def read_info(raw: Raw) -> Camera | None:
        try:
            return camera_from_info(bag.decode(raw), rectified=rectified)
        except InputError as error:
            warn(str(error))
            return None

    # The first frame is often recorded just before its CameraInfo.
    camera = next(map(read_info, _first(bag, info, 1)), None) if info else None
    number, bad, first_error = 0, 0, None
    with closing(bag.messages({topic, info or topic})) as messages:
        for raw in messages:
            if raw.topic == info:
                camera = read_info(raw)
                continue
            try:
                message = bag.decode(raw)
                image = decode_image(message, f"{bag.path}: {topic}, frame {number}")
            except InputError as error:
                bad, first_error = bad + 1, first_error or error
                if bad <= _BAD_FRAMES_SHOWN and bad <= number:
                    logger.warning("%s", error)
            else:
                yield Frame(image=image, name=f"{number:06d}", stamp=_stamp(message, raw), camera=camera)
            number += 1
    if bad == number:
        raise first_error or InputError(f"{bag.path}: no message on {topic} can be read")
    if bad:
        logger.warning("%d of %d frames were passed over; the first: %s", bad, number, first_error)


def _stamp(message: Any, raw: Raw) -> float:
    """The header's stamp in seconds, or the time of recording if the driver left that empty."""
    return stamp_seconds(message.header) or raw.time / 1e9


def _first(bag: Bag, topic: str, count: int) -> list[Raw]:
    with closing(bag.messages({topic})) as messages:
        return list(islice(messages, count))


def _holds_depth(bag: Bag, topic: str) -> bool:
    """By its first two messages, so that one stray frame does not hide a camera."""
    try:
        messages = [bag.decode(raw) for raw in _first(bag, topic, 2)]
    except InputError:
        return False
    # Some drivers send depth as mono16.
    named_depth = "depth" in topic.lower().split("/")[-3:]
    return bool(messages) and all(
        is_depth(message) or (named_depth and getattr(message, "encoding", "") == "mono16") for message in messages
    )
