"""A frame: what every source of pixels produces, be it a file, a video, a bag or a topic."""

from dataclasses import dataclass
from typing import NamedTuple

from ism_perception.core.arrays import Array
from ism_perception.core.camera import Camera
from ism_perception.errors import InputError

MAX_SIDE = 16_384
MAX_PIXELS = 64 * 2**20


def check_frame_size(width: int, height: int, source: str) -> None:
    """Refuse an empty or oversized frame. Call it on a header's claim, before any pixel is allocated."""
    if min(width, height) < 1 or max(width, height) > MAX_SIDE or width * height > MAX_PIXELS:
        raise InputError(
            f"{source}: expected a frame of 1 to {MAX_SIDE} pixels a side and at most {MAX_PIXELS} in all, "
            f"got {width}x{height}"
        )


class Header(NamedTuple):
    """A recorded message's stamp and frame, exactly, and when it was recorded. Times are in nanoseconds."""

    stamp: int
    frame_id: str
    recorded: int


@dataclass(frozen=True, kw_only=True, eq=False)
class Frame:
    """(H, W, 3) 8-bit BGR pixels with their name, their time in seconds and their camera, where known."""

    image: Array
    name: str
    stamp: float | None = None
    camera: Camera | None = None
    depth: Array | None = None
    """Measured float32 metres along the optical axis, NaN where unknown. The same view, at any resolution."""
    header: Header | None = None
    """From a bag, so that results can be joined to their images."""
    gap: float = 0.0
    """Seconds for which a live source gave nothing, just before this frame."""
