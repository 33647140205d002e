"""Which detection continues which track, judged in the image, so that it needs no camera."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import linear_sum_assignment

from ism_perception.core.arrays import Array, Box

Place = tuple[float, float, float, float]
"""A box's centre x and y and the logarithms of its width and height, all as shares of the image's sides."""

MEMORY = 0.15
"""Seconds over which a box's velocity is averaged."""
NEW_OBJECT = 11.0
"""What it costs to explain a detection as a new object, in the units of `assign`: nats of log likelihood."""

_JITTER = np.array([0.1, 0.1, 0.15, 0.1])
"""A place's deviation between two looks at one moment; that of the centre is in box sides."""
_TAIL = 4.0
"""Student's degrees of freedom. Boxes jump when something passes in front."""


def place_of(box: Box, shape: tuple[int, ...]) -> Place:
    """The place of a box in an image of that shape."""
    x0, y0, x1, y1 = box[0] / shape[1], box[1] / shape[0], box[2] / shape[1], box[3] / shape[0]
    return (x0 + x1) / 2, (y0 + y1) / 2, math.log(max(x1 - x0, 1e-6)), math.log(max(y1 - y0, 1e-6))


@dataclass
class Trail:
    """Where a box was last seen, and how it was moving."""

    place: Place
    stamp: float
    moved: tuple[float, float, float] = (0.0, 0.0, 0.0)
    span: float = 0.0
    """Fading sums of the steps in x, y and log height, and of the seconds that they took."""

    def extend(self, place: Place, stamp: float) -> None:
        elapsed = stamp - self.stamp
        if elapsed > 0:
            fade, (x, y, scale), old = math.exp(-elapsed / MEMORY), self.moved, self.place
            self.moved = fade * x + place[0] - old[0], fade * y + place[1] - old[1], fade * scale + place[3] - old[3]
            self.span = fade * self.span + elapsed
        self.place, self.stamp = place, stamp

    def forecast(self, stamp: float) -> tuple[float, ...]:
        """The expected place at `stamp`, then how far each of its four numbers may have drifted by then."""
        (x, y, width, height), elapsed = self.place, stamp - self.stamp
        ahead = elapsed / (self.span + 0.01)
        dx, dy, growth = ahead * self.moved[0], ahead * self.moved[1], min(max(ahead * self.moved[2], -0.3), 0.3)
        # A new track may be crossing at several of its own sides a second; later, its error is a share of its speed.
        unknown = elapsed * (0.25 + 4 * math.exp(-self.span / 0.04))
        drift_x = min(unknown, 1.0) * math.exp(width) + 0.5 * abs(dx)
        drift_y = min(unknown / 2, 0.7) * math.exp(height) + 0.5 * abs(dy)
        change = min(0.4 * elapsed, 0.3) + 0.5 * abs(growth)
        return x + dx, y + dy, width + growth, height + growth, drift_x, drift_y, 2 * change, change


def assign(forecasts: Sequence[tuple[float, ...]], places: Sequence[Place], allowed: Array) -> list[tuple[int, int]]:
    """The likeliest (forecast, place) pairs among those that (forecasts, places) booleans allow."""
    if not allowed.any():
        return []
    expected, found = np.array(forecasts)[:, None], np.array(places)
    units = np.ones((*allowed.shape, 4))
    units[..., :2] = np.exp(np.maximum(expected[..., 2:4], found[:, 2:]))
    deviations = np.hypot(_JITTER, expected[..., 4:] / units)
    misses = np.square((found - expected[..., :4]) / (units * deviations))
    costs = (_TAIL + 4) / 2 * np.log1p(misses.sum(2) / _TAIL) + np.log(deviations / _JITTER).sum(2)
    gains = np.maximum(NEW_OBJECT - costs, 0) * allowed
    rows, columns = linear_sum_assignment(gains, maximize=True)
    return [(row, column) for row, column in zip(rows.tolist(), columns.tolist(), strict=True) if gains[row, column]]
