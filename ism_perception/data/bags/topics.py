"""Finding a camera's topics in a bag."""

import logging
import re
from typing import Any

from ism_perception.data.bags.storage import Bag
from ism_perception.data.messages import encoding_of, is_depth, named_content
from ism_perception.data.text import listing
from ism_perception.errors import InputError

logger = logging.getLogger(__name__)

IMAGE_TYPES = ("sensor_msgs/msg/Image", "sensor_msgs/msg/CompressedImage")
CAMERA_INFO = "sensor_msgs/msg/CameraInfo"
_OUR_OUTPUT = re.compile(r"(^|/)(ism|ground_truth)/")


def choose_topic(bag: Bag, wanted: str | None, encoding: str | None) -> tuple[str, str | None]:
    """The image topic that is `wanted`, or else the only camera's, and the encoding to read in place of its own."""
    chosen = _named(bag, wanted, ("", "/compressed")) if wanted else None
    if chosen and (encoding or not _holds_depth(bag, chosen)):
        return chosen, encoding
    if chosen and not named_content(chosen) and encoding_of(_first(bag, chosen)[0]) == "16uc1":
        logger.warning("%s: %s is 16UC1, which is often depth; it is read as a grey picture", bag.path, chosen)
        return chosen, "mono16"
    depth = [topic for topic in _images(bag) if _holds_depth(bag, topic)]
    cameras = [topic for topic in _images(bag) if topic not in depth and not _OUR_OUTPUT.search(topic)]
    for raw in [topic for topic in cameras if f"{topic}/compressed" in cameras]:
        # Recorders often throttle or drop the raw one of two twins.
        whole = bag.topics[raw].messages >= 0.9 * bag.topics[f"{raw}/compressed"].messages
        cameras.remove(f"{raw}/compressed" if whole else raw)
    choices = f"choose one of {listing(cameras, 30)} with --topic" if cameras else "it has no colour or grey camera"
    if wanted:
        problem = f"{chosen} holds depth, not a camera's picture" if chosen else f"it has no images on {wanted}"
        raise InputError(f"{bag.path}: {problem}; {choices}")
    if len(cameras) > 1:
        raise InputError(f"{bag.path}: it has several cameras; {choices}")
    if not cameras:
        held = f"only depth on {listing(depth)}" if depth else f"only {listing(bag.topics) or 'an empty bag'}"
        hint = "; if one is infrared, name it with --topic" if depth else ""
        raise InputError(f"{bag.path}: expected a colour or grey camera's images, got {held}{hint}")
    return cameras[0], encoding


def choose_depth_topic(bag: Bag, wanted: str) -> str:
    """The topic `wanted`, in whichever transport the bag has it."""
    if chosen := _named(bag, wanted, ("", "/compressedDepth", "/compressed")):
        return chosen
    depth = [topic for topic in _images(bag) if _holds_depth(bag, topic)]
    choices = f"choose one of {listing(depth, 30)} with --depth-topic" if depth else "it has no depth"
    raise InputError(f"{bag.path}: it has no images on {wanted}; {choices}")


def info_topic(bag: Bag, topic: str) -> str | None:
    """The `CameraInfo` beside an image topic, as in image_transport, or else that of its frame in a namespace above."""
    infos = {name.strip("/"): name for name, content in bag.topics.items() if content.msgtype == CAMERA_INFO}
    tokens = topic.strip("/").removesuffix("/compressed").split("/")
    for length in range(len(tokens), -1, -1):
        if info := infos.get("/".join([*tokens[:length], "camera_info"])):
            frames = {message.header.frame_id for name in (topic, info) for message in _first(bag, name)[:1]}
            if length >= len(tokens) - 1 or len(frames - {""}) < 2:
                return info
    if others := [name for name in infos.values() if not _OUR_OUTPUT.search(name)]:
        logger.warning(
            "%s: %s has no camera_info beside it, so there is no depth or position; if one of %s is its own, "
            "save that and give --camera-info",
            *(bag.path, topic, listing(others)),
        )
    return None


def _images(bag: Bag) -> list[str]:
    return [topic for topic, content in bag.topics.items() if content.msgtype in IMAGE_TYPES]


def _named(bag: Bag, wanted: str, transports: tuple[str, ...]) -> str | None:
    names = [wanted.strip().strip("/") + transport for transport in transports]
    return next((topic for name in names for topic in _images(bag) if topic.strip("/") == name), None)


def _first(bag: Bag, topic: str) -> list[Any]:
    """A topic's first two messages; none if they are broken."""
    try:
        return [bag.decode(raw) for raw in bag.first(topic, 2)]
    except InputError:
        return []


def _holds_depth(bag: Bag, topic: str) -> bool:
    """By its first two messages, so that one stray frame does not hide a camera."""
    messages = _first(bag, topic)
    return bool(messages) and all(is_depth(message, topic) for message in messages)
