"""Results as a bag, on the topics that the node publishes."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path

import cv2

from ism_perception.core.frame import Frame
from ism_perception.core.scene import Scene
from ism_perception.data.bags.writer import FRAME_ID, make, open_bag_writer
from ism_perception.data.results import Overlay, Write
from ism_perception.data.threads import write_behind
from ism_perception.msgs import messages

OVERLAY = "ism/overlay/image/compressed"


@contextmanager
def write_result_bag(
    out: Path | str,
    *,
    source: Path | None = None,
    keep_images: bool = False,
    overwrite: bool = False,
    overlay: Overlay | None = None,
) -> Iterator[Write]:
    """As `results.write_results`, for a bag. Frames without a stamp are placed a second apart."""
    numbers = count()
    with open_bag_writer(Path(out), overwrite=overwrite, source=source) as bag:

        def write(frame: Frame, scene: Scene) -> None:
            number = next(numbers)
            header = messages.header_message(make, number if frame.stamp is None else frame.stamp, FRAME_ID)
            if number == 0:
                labels = messages.labels_message(make, scene.part_names, scene.channel_labels)
                bag.write(messages.LABELS, labels, header, latched=True)
            if keep_images:
                bag.write_frame(frame, header)
            for topic, message in messages.scene_messages(make, header, scene, frame.camera).items():
                bag.write(topic, message, header)
            if overlay:
                jpeg = cv2.imencode(".jpg", overlay(frame.image, scene))[1].ravel()
                fields = {"header": header, "format": "bgr8; jpeg compressed bgr8", "data": jpeg}
                bag.write(OVERLAY, make("sensor_msgs/msg/CompressedImage", **fields), header)

        with write_behind(write) as submit:
            yield submit
