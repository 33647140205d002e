"""Frames from a video file."""

import logging
import math
import os
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from pathlib import Path

import cv2

from ism_perception.core.frame import Frame, check_frame_size
from ism_perception.errors import InputError

logger = logging.getLogger(__name__)

VIDEO_SUFFIXES = frozenset(
    {".mp4", ".m4v", ".mov", ".avi", ".mkv", ".webm", ".mpg", ".mpeg", ".mts", ".ts", ".wmv", ".flv", ".h264", ".mjpeg"}
)
_USUAL_RATE = 25.0


def count_frames(path: Path) -> int | None:
    """The number of frames that a video's header states, if it does."""
    with _open(path) as capture:
        return _stated_count(capture)


def video_frames(path: Path) -> Generator[Frame, None, None]:
    """The frames, each stamped with its own time, so that a variable frame rate gives true speeds."""
    with _open(path) as capture:
        rate = capture.get(cv2.CAP_PROP_FPS)
        period = 1 / (rate if 0 < rate < math.inf else _USUAL_RATE)
        count, stamp = 0, -period
        while (image := capture.read()[1]) is not None:
            # Raw streams have no times, and some OpenCV versions give 0 for the last few frames.
            stated = capture.get(cv2.CAP_PROP_POS_MSEC) / 1000
            stamp = stated if stated > max(stamp, 0) else stamp + period
            yield Frame(image=image, name=f"{count:06d}", stamp=stamp)
            count += 1
        if not count:
            raise InputError(f"{path}: no frame of this video can be decoded; convert it to H.264")
        total = _stated_count(capture) or count
        if max(count, stamp / period + 1) < 0.98 * total - 1:
            logger.warning("%s: the video ends after %d of its %d frames; it may be cut short", path, count, total)


@contextmanager
def _open(path: Path) -> Iterator[cv2.VideoCapture]:
    os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "-8")  # We report what goes wrong, in one line.
    # FFmpeg would take a relative name with a colon for a network address.
    capture = cv2.VideoCapture(str(path.absolute()), cv2.CAP_FFMPEG)
    try:
        if not capture.isOpened():
            raise InputError(f"{path}: cannot open this video; it is broken, cut short or of an unknown codec")
        size = (int(capture.get(side)) for side in (cv2.CAP_PROP_FRAME_WIDTH, cv2.CAP_PROP_FRAME_HEIGHT))
        check_frame_size(next(size), next(size), str(path))
        capture.set(cv2.CAP_PROP_ORIENTATION_AUTO, 1)
        yield capture
    finally:
        capture.release()


def _stated_count(capture: cv2.VideoCapture) -> int | None:
    count = capture.get(cv2.CAP_PROP_FRAME_COUNT)
    return int(count) if 0 < count < 2**31 else None
