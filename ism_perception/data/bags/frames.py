"""A camera's frames in a bag."""

import logging
from collections.abc import Generator
from contextlib import closing
from functools import cache, partial
from typing import Any

from ism_perception.core.camera import Camera
from ism_perception.core.frame import Frame, Header
from ism_perception.data.bags.salvage import Raw
from ism_perception.data.bags.storage import Bag
from ism_perception.data.bags.topics import info_topic
from ism_perception.data.calibration import camera_from_info
from ism_perception.data.contrast import Contrast
from ism_perception.data.messages import decode_image
from ism_perception.data.skipped import Skipped
from ism_perception.errors import InputError
from ism_perception.msgs.messages import stamp_seconds

logger = logging.getLogger(__name__)


def bag_frames(
    bag: Bag, topic: str, *, rectified: bool, encoding: str | None, calibrate: bool
) -> Generator[Frame, None, None]:
    """The frames on `topic`, each with the latest calibration. Bad ones are passed over, and keep their numbers."""
    info = info_topic(bag, topic) if calibrate else None
    warn = cache(partial(logger.warning, "%s: %s: %s; such frames get no depth or position", bag.path, info))

    def read_info(raw: Raw) -> Camera | None:
        try:
            return camera_from_info(bag.decode(raw), rectified=rectified)
        except InputError as error:
            warn(str(error))
            return None

    # The first frame is often recorded just before its CameraInfo.
    camera = next(map(read_info, bag.first(info, 1)), None) if info else None
    number, skipped, contrast = 0, Skipped(), Contrast()
    with closing(bag.messages({topic, info or topic})) as messages:
        for raw in messages:
            if raw.topic == info:
                camera = read_info(raw)
                continue
            try:
                message, source = bag.decode(raw), f"{bag.path}: {topic}, frame {number}"
                image = decode_image(message, source, topic=topic, encoding=encoding, contrast=contrast)
            except InputError as error:
                skipped.add(error, number)
            else:
                # Some drivers leave the stamp empty.
                stamp = stamp_seconds(message.header) or raw.time / 1e9
                yield Frame(
                    image=image, name=f"{number:06d}", stamp=stamp, camera=camera, header=header_of(message, raw)
                )
            number += 1
    if not number:
        raise InputError(f"{bag.path}: no message on {topic} can be read")
    skipped.report(number)


def header_of(message: Any, raw: Raw) -> Header:
    """The header of a message that was decoded from `raw`."""
    stamp = message.header.stamp
    return Header(stamp.sec * 10**9 + stamp.nanosec, message.header.frame_id, raw.time)
