"""The `recorder` node: saves the overlays of a player's input as a video, and says what the detector published."""

from collections import Counter
from pathlib import Path

import numpy as np
from rclpy.node import Node

from ism_perception.core.files import atomic_file
from ism_perception.data.video_writer import VideoWriter
from ism_perception.errors import InputError
from ism_perception.msgs import messages
from ism_perception.ros.observer import Observer
from ism_perception.ros.parameters import Spec, declare, warn_of_misspellings
from ism_perception.ros.process import Stopped
from ism_perception.ros.topics import OVERLAY

PARAMETERS = {"video": Spec("out/demo.mp4", "The MP4 file to write. It is replaced.")}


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
    if path.suffix.lower() != ".mp4":
        raise InputError(f"{path}: expected a video's name to end in .mp4")
    with atomic_file(path) as temporary, VideoWriter(temporary) as video:
        try:
            for frame in observer.frames():
                video.add(messages.image_array(frame[OVERLAY]), messages.stamp_seconds(frame[OVERLAY].header))
                totals.add(frame)
        except Stopped:
            # What has been played so far is worth keeping.
            if not observer.figures()["frames_answered"]:
                raise
        if not temporary.exists():
            raise InputError("the input has no frames, so there is no video")
    print(f"{totals.summary(observer.figures())}\n{'video:':<12}{path}", flush=True)
