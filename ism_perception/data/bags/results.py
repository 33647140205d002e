"""Results as a bag, on the topics that the node publishes."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import cv2

from ism_perception.core.address import Source
from ism_perception.core.frame import Frame
from ism_perception.core.scene import Scene
from ism_perception.data.bags.salvage import salvage
from ism_perception.data.bags.writer import FRAME_ID, BagWriter, make, mcap_writer
from ism_perception.data.partial import partial_file
from ism_perception.data.progress import Progress, Recipe, Writer
from ism_perception.data.results import Overlay
from ism_perception.msgs import messages

OVERLAY = "ism/overlay/image/compressed"
_LAST = f"/{messages.DETECTIONS}"
"""The topic that ends each frame's messages."""


@contextmanager
def write_result_bag(
    out: Path | str,
    *,
    source: Source | None = None,
    keep_images: bool = False,
    overwrite: bool = False,
    overlay: Overlay | None = None,
    recipe: Recipe | None = None,
) -> Iterator[Writer]:
    """As `results.write_results`, for an MCAP file.

    A bag's frames keep their headers and times of recording. Frames without a stamp are placed a second apart.
    """
    with (
        partial_file(Path(out), source, recipe, overwrite, _count_frames) as (path, scratch, progress),
        mcap_writer(scratch / "bag") as bag,
    ):
        if progress.done:
            _copy(path, progress.done, bag)
        # rosbags chooses the file's name, and keeps it open.
        (scratch / "bag" / "bag.mcap").replace(path)
        with progress.writing(partial(_write, bag, progress, keep_images, overlay)) as writer:
            yield writer


def _write(
    bag: BagWriter, progress: Progress, keep_images: bool, overlay: Overlay | None, frame: Frame, scene: Scene
) -> None:
    header = messages.header_message(make, progress.done if frame.stamp is None else frame.stamp, FRAME_ID)
    recorded = None
    if frame.header:
        header.stamp.sec, header.stamp.nanosec = divmod(frame.header.stamp, 10**9)
        header.frame_id, recorded = frame.header.frame_id, frame.header.recorded
    if not progress.done:
        labels = messages.labels_message(make, scene.part_names, scene.channel_labels)
        bag.write(messages.LABELS, labels, header, recorded)
    if keep_images:
        bag.write_frame(frame, header, recorded)
    if overlay:
        jpeg = cv2.imencode(".jpg", overlay(frame.image, scene))[1].ravel()
        fields = {"header": header, "format": "bgr8; jpeg compressed bgr8", "data": jpeg}
        bag.write(OVERLAY, make("sensor_msgs/msg/CompressedImage", **fields), header, recorded)
    found = messages.scene_messages(make, header, scene, frame.camera)
    for topic in sorted(found, key=lambda topic: topic == messages.DETECTIONS):
        bag.write(topic, found[topic], header, recorded)


def _count_frames(path: Path) -> int:
    return sum(raw.topic == _LAST for raw in salvage(path))


def _copy(path: Path, count: int, bag: BagWriter) -> None:
    for raw in salvage(path):
        bag.write_raw(raw)
        if not (count := count - (raw.topic == _LAST)):
            return
