"""The `recorder` node: saves the overlays of a player's input as a video, and says what the detector published."""

import math
from collections import Counter
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageOps
from rclpy.node import Node

from ism_perception.core.arrays import Array
from ism_perception.core.files import atomic_file
from ism_perception.errors import InputError
from ism_perception.msgs import messages
from ism_perception.ros.observer import Observer
from ism_perception.ros.parameters import Spec, declare, warn_of_misspellings
from ism_perception.ros.process import Stopped
from ism_perception.ros.topics import OVERLAY

PARAMETERS = {"video": Spec("out/demo.mp4", "The MP4 file to write. It is replaced.")}
_MAX_SIDE = 1920
_STILLS_FPS = 10.0


class Video:
    """An MP4 file, with the size of its first picture and the rate of its first two."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._first: tuple[Array, float] | None = None
        self._writer: cv2.VideoWriter | None = None

    def add(self, picture: Array, stamp: float) -> None:
        if self._first is None:
            self._first = picture, stamp
            return
        if self._writer is None:
            step = stamp - self._first[1]
            self._open(round(1 / step, 2) if 1 / 240 <= step <= 1 else _STILLS_FPS)
        self._write(picture)

    def close(self) -> None:
        if self._writer is None:
            self._open(_STILLS_FPS)
        assert self._writer is not None
        self._writer.release()

    def _open(self, fps: float) -> None:
        if self._first is None:
            raise InputError("the input has no frames, so there is no video")
        height, width = self._first[0].shape[:2]
        scale = min(1.0, _MAX_SIDE / max(width, height))
        # The codec needs even sides.
        self._size = 2 * math.ceil(width * scale / 2), 2 * math.ceil(height * scale / 2)
        self._writer = cv2.VideoWriter(str(self._path), cv2.VideoWriter.fourcc(*"mp4v"), fps, self._size)
        if not self._writer.isOpened():
            raise InputError(f"{self._path.name}: cannot write a video there; name a file that ends in .mp4")
        self._write(self._first[0])

    def _write(self, picture: Array) -> None:
        assert self._writer is not None
        if picture.shape[1::-1] != self._size:
            picture = np.asarray(ImageOps.pad(Image.fromarray(picture), self._size))
        self._writer.write(picture)


class Totals:
    """What the frames held."""

    def __init__(self) -> None:
        self._classes: Counter[str] = Counter()
        self._tracks: set[int] = set()
        self._parts: set[str] = set()
        self._depths: list[float] = []

    def add(self, frame: dict[str, messages.Message]) -> None:
        detections, labels = frame[messages.DETECTIONS].detections, frame[messages.LABELS].parts
        self._classes.update(each.class_name for each in detections)
        self._tracks.update(each.track_id for each in detections if each.track_id)
        self._parts.update(
            labels[value].name for value in np.unique(messages.image_array(frame[messages.PARTS])) if value
        )
        if messages.DEPTH in frame and np.isfinite(depth := messages.image_array(frame[messages.DEPTH])).any():
            self._depths += [float(np.nanmin(depth)), float(np.nanmax(depth))]

    def summary(self, figures: dict[str, float]) -> str:
        classes = ", ".join(f"{count} {name}" for name, count in self._classes.most_common())
        rows = {
            "frames": "{frames_sent} sent, {frames_answered} answered, {frames_dropped} dropped".format(**figures),
            "detections": f"{classes}, in {len(self._tracks)} tracks" if classes else "none",
            "parts": ", ".join(sorted(self._parts)) or "none",
            "depth": f"{min(self._depths):.1f} to {max(self._depths):.1f} m" if self._depths else "none",
        }
        if "latency_median_ms" in figures:
            rows["latency"] = "median {latency_median_ms} ms, 95% within {latency_p95_ms} ms".format(**figures)
        return "\n".join(f"{name + ':':<12}{text}" for name, text in rows.items())


def run() -> None:
    node = Node("recorder")
    path = Path(declare(node, PARAMETERS)["video"]).expanduser()
    warn_of_misspellings(node, PARAMETERS)
    observer, totals = Observer(node, [messages.PARTS, messages.DEPTH, OVERLAY]), Totals()
    with atomic_file(path) as temporary:
        video = Video(temporary)
        try:
            for frame in observer.frames():
                video.add(messages.image_array(frame[OVERLAY]), messages.stamp_seconds(frame[OVERLAY].header))
                totals.add(frame)
        except Stopped:
            # What has been played so far is worth keeping.
            if not observer.figures()["frames_answered"]:
                raise
        video.close()
    print(f"{totals.summary(observer.figures())}\n{'video:':<12}{path}", flush=True)
