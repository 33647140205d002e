"""What every row of the speed benchmark shares: the peer, the frames and the form of a result."""

import re
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import cv2
import numpy as np

from ism_perception.core.arrays import Array
from ism_perception.core.camera import Camera
from ism_perception.data.sources import open_frames

VGA = 640, 480


@dataclass(frozen=True, kw_only=True)
class Bench:
    """What a run is given."""

    peer: Path
    model: str
    data: Path
    models: Path
    """The folder in which accuracy.py keeps what it trains."""
    scratch: Path

    def frames(self, size: tuple[int, int] = VGA, step: int = 1) -> list[Array]:
        """The middle of every `step`th street photo, scaled to the height of `size`."""
        return [middle(frame.image, size) for frame in list(open_frames(self.data / "street/test/images"))[::step]]


@dataclass(frozen=True, kw_only=True)
class Result:
    """One line of the table. `seconds` is the work's time, and `peer` that of a pass of the peer beside it."""

    work: str
    seconds: float
    peer: float
    figure: str = ""
    target: str = ""
    holds: bool | None = None
    megabytes: float | None = None
    objects: float | None = None
    stages: dict[str, float] = field(default_factory=dict)
    """Seconds a frame in each stage."""

    @property
    def passes(self) -> float:
        return self.seconds / self.peer


class Peer:
    """A segmenter's network alone, without its pre- and post-processing."""

    def __init__(self, path: Path, threads: int = 1) -> None:
        import onnxruntime  # After ism_perception, which turns its telemetry off.

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        # Its idle threads would otherwise go on spinning through our turn.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        self._network, self._threads = onnxruntime.InferenceSession(path, options), threads
        self._input = {self._network.get_inputs()[0].name: np.random.default_rng(0).random((1, 3, *VGA[::-1]), "f4")}
        self.seconds()

    def seconds(self) -> float:
        """The time of one pass."""
        return timed(lambda: self._network.run(None, self._input), self._threads)[0]

    def around[Value](self, work: Callable[[], Value]) -> tuple[float, Value]:
        """The median time of a pass just before and just after a long piece of work, and what that returns."""
        before = [self.seconds() for _ in range(7)]
        value = work()
        return float(np.median(before + [self.seconds() for _ in range(7)])), value


def timed[Value](work: Callable[[], Value], threads: int) -> tuple[float, Value]:
    """The larger of wall time and CPU time a thread, so that threads beyond the stated number gain nothing."""
    wall, cpu = time.perf_counter(), time.process_time()
    value = work()
    return max(time.perf_counter() - wall, (time.process_time() - cpu) / threads), value


def middle(image: Array, size: tuple[int, int]) -> Array:
    """A wide image scaled to the height of `size` and cut to its width."""
    left = round(image.shape[1] - size[0] * image.shape[0] / size[1]) // 2
    return cv2.resize(image[:, left : image.shape[1] - left], size)


def street_camera(size: tuple[int, int] = VGA) -> Camera:
    """About the camera of the street photos, after `middle`."""
    return Camera(fx=1.92 * size[1], fy=1.92 * size[1], cx=size[0] / 2, cy=0.46 * size[1], size=size)


def peak_megabytes(status: str) -> float:
    """The most memory that a process has held, from the text of its /proc/PID/status."""
    return int(re.findall(r"VmHWM:\s*(\d+)", status)[-1]) * 1024 / 1e6
