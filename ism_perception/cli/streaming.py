"""What the commands that read frames share."""

import atexit
import logging
import shutil
import signal
import sys
import tempfile
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from time import monotonic
from typing import TYPE_CHECKING, Any

import cv2
from tqdm import tqdm

from ism_perception.core.camera import Mounting
from ism_perception.core.frame import Frame
from ism_perception.core.scene import Scene
from ism_perception.data.images import read_image
from ism_perception.data.sources import Frames
from ism_perception.data.threads import in_parallel
from ism_perception.errors import InputError
from ism_perception.tracking import Tracker

if TYPE_CHECKING:
    from ism_perception.pipeline import Pipeline

logger = logging.getLogger(__name__)

RECORDED_SECONDS = 60.0
_SIGNALS = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]


class Stream:
    """Finds the scenes of one input's frames, in order, and tracks those that have a stamp."""

    def __init__(
        self, pipeline: "Pipeline", mounting: Mounting | None, options: Callable[[Frame], dict[str, Any]] = lambda _: {}
    ) -> None:
        """`options` gives the keywords of the pipeline's call for a frame."""
        self._pipeline, self._mounting, self.tracker, self._options = pipeline, mounting, Tracker(), options

    def __call__(self, frame: Frame) -> Scene:
        return self._tracked(frame, self._detected(frame))

    def scenes(self, frames: Iterable[Frame], threads: int) -> Iterator[tuple[Frame, Scene]]:
        """Each frame with its scene. With more than one thread, successive frames are at work side by side."""
        for frame, scene in in_parallel(self._detected, frames, threads):
            yield frame, self._tracked(frame, scene)

    def _detected(self, frame: Frame) -> Scene:
        camera = self.mounted(frame).camera
        return self._pipeline(frame.image, camera, depth=frame.depth if camera else None, **self._options(frame))

    def _tracked(self, frame: Frame, scene: Scene) -> Scene:
        return scene if frame.stamp is None else self.tracker.update(scene, frame.stamp, self.mounted(frame).camera)

    def mounted(self, frame: Frame) -> Frame:
        """The frame, with the user's mounting on its camera."""
        if frame.camera and self._mounting:
            return replace(frame, camera=replace(frame.camera, mounting=self._mounting))
        return frame


@contextmanager
def stop_on_signal(frames: Frames) -> Iterator[None]:
    """Let Ctrl-C, `kill` and a closed terminal end the iteration over `frames` between two of them.

    That is a live source's ordinary end. For a recording, the signal takes effect when the block is left.
    Another signal, a second or more later, does so at once.
    """
    received: list[tuple[int, float]] = []

    def handle(number: int, _: object) -> None:
        # A shell, `timeout` and a closing terminal each pass a signal on twice.
        if received and monotonic() - received[0][1] > 1:
            _leave(number)
        received.append((number, monotonic()))
        frames.stop()

    # What is ignored, as under `nohup`, stays so.
    earlier = {each: signal.signal(each, handle) for each in _SIGNALS if signal.getsignal(each) != signal.SIG_IGN}
    try:
        yield
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)
    if received and not frames.live:
        _leave(received[0][0])


def _leave(number: int) -> None:
    if number == signal.SIGINT:
        raise KeyboardInterrupt
    sys.exit(128 + number)


def recorded(frames: Frames) -> Frames:
    """Frames that can be read more than once. A live source is recorded first, for its duration or until Ctrl-C."""
    if not frames.live:
        return frames
    seconds, stored, folder = frames.duration or RECORDED_SECONDS, [], tempfile.mkdtemp(prefix="ism-live-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    logger.warning("recording for %g s; Ctrl-C ends that early, and --duration sets it", seconds)
    end = monotonic() + seconds
    with stop_on_signal(frames):
        for frame in progress(frames, None):
            Path(folder, frame.name).write_bytes(cv2.imencode(".jpg", frame.image)[1].tobytes())
            stored.append(replace(frame, image=frame.image[:0].copy()))
            if monotonic() > end:
                break

    def replay() -> Generator[Frame, None, None]:
        for frame in stored:
            yield replace(frame, image=read_image(Path(folder, frame.name)))

    return Frames(replay, len(stored))


def mounting_of(height: float | None, pitch: float | None) -> Mounting | None:
    """The mounting that the two options give."""
    if height is None and pitch is None:
        return None
    if height is None or pitch is None:
        raise InputError("expected --mounting-height and --mounting-pitch together; a level camera has pitch 0")
    return Mounting(height=height, pitch=pitch)


def progress[Item](frames: Iterable[Item], total: int | None) -> "tqdm[Item]":
    """A bar that shows only on a terminal, and is gone afterwards."""
    return tqdm(frames, total=total, unit=" frames", disable=None, leave=False)
