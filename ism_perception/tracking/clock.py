"""The time by which tracks age. It passes even when a driver leaves its stamps at zero."""

from dataclasses import dataclass

FRAME_PERIOD = 0.05
"""Seconds that are taken to pass between two frames with the same stamp."""


@dataclass
class Clock:
    """Follows the stamps, and counts frames while they stand still.

    >>> clock = Clock()
    >>> [round(clock.advance(stamp), 2) for stamp in (7.0, 7.0, 7.0, 8.0)]
    [0.0, 0.05, 0.1, 1.0]
    """

    stamp: float | None = None
    time: float = 0.0
    stalled: int = 0
    """The number of frames in a row that repeated `stamp`."""

    def jumps_back(self, stamp: float) -> bool:
        return self.stamp is not None and stamp < self.stamp

    def advance(self, stamp: float) -> float:
        """Take the next frame's stamp, and return the seconds since the first frame."""
        if self.stamp is not None and stamp > self.stamp:
            # Stamps in whole seconds stand still too, and what was counted meanwhile is part of their step.
            step = stamp - self.stamp
            self.time, self.stalled = self.time + max(step - self.stalled * FRAME_PERIOD, min(step, FRAME_PERIOD)), 0
        elif self.stamp is not None:
            self.time, self.stalled = self.time + FRAME_PERIOD, self.stalled + 1
        self.stamp = stamp
        return self.time
