"""Which detection continues which track, judged in the image, so that it needs no camera."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import linear_sum_assignment

from ism_perception.core.arrays import Array, Box

Place = Sequence[float]
"""A box's centre x and y and the logarithms of its width and height, all as shares of the image's sides. Then, for x
and for y, the border that cuts it off: -1 for the low one, 1 for the high one, or 0."""
Filter = Sequence[float]
"""A constant-velocity Kalman filter of one number: its value, its rate, and their variance, covariance and variance."""

NEW_OBJECT = 11.0
"""What it costs to explain a detection as a new object, in the units of `assign`: nats of log likelihood."""
CLUTTER = 7.0
"""The same for explaining a weak detection as a false alarm."""
GATE = 4.0
"""Standard deviations from its forecast, beyond which a box's centre cannot continue a track."""

# Each of these has a value for the centre's x and y, in box sides, and for the log width and height.
_JITTER = (0.06, 0.06, 0.14, 0.12)
"""The deviation between two looks at one moment."""
_NEW_RATE = (2.5, 1.5, 0.8, 0.8)
"""The deviation of a new object's rates, a second."""
_ACCELERATION = (0.3, 0.3, 0.4, 0.4)
"""How much the rates of an object at rest change in a second."""
_MANOEUVRE = 0.5
"""The share of its rates by which those of a moving object change in a second."""
_MAX_DRIFT = 0.4
"""The greatest deviation of a forecast, apart from what the object's speed adds."""
_TAIL = 4.0
"""Student's degrees of freedom. Boxes jump when something passes in front."""
_BORDER = 0.012
"""The share of the image within which a box touches its border."""
_AT_REST = 0.2
"""Box sides a second, below which an object stands."""
_LOST = 0.25
"""Seconds unseen, after which the object that is found may be another."""


def place_of(box: Box, shape: tuple[int, ...]) -> Place:
    """The place of a box in an image of that shape."""
    x0, y0, x1, y1 = box[0] / shape[1], box[1] / shape[0], box[2] / shape[1], box[3] / shape[0]
    borders = (int(high > 1 - _BORDER) - int(low < _BORDER) for low, high in ((x0, x1), (y0, y1)))
    return (x0 + x1) / 2, (y0 + y1) / 2, math.log(max(x1 - x0, 1e-6)), math.log(max(y1 - y0, 1e-6)), *borders


def travel(first: Box, second: Box) -> float:
    """Box sides by which an object has moved. Opposite edges must both shift: one does when something hides it.

    >>> travel((0, 0, 40, 20), (20, 0, 60, 20)), travel((0, 0, 40, 20), (0, 0, 40, 8))
    (0.5, 0.0)
    """
    return max(
        min(abs(first[k] - second[k]), abs(first[k + 2] - second[k + 2]))
        / max(first[k + 2] - first[k], second[k + 2] - second[k], 1)
        for k in (0, 1)
    )


@dataclass
class Trail:
    """Where a box was last seen, and how it was moving. Of a box that is cut off, the inner edge is followed."""

    filters: Sequence[Filter]
    """For x, y, log width and log height."""
    borders: Sequence[float]
    stamp: float
    rested: float = 0.0
    """Seconds for which the box has stood."""
    course: Sequence[float] = (0.0, 0.0)
    """Box sides a second in x and y, averaged over about a second."""
    handover: Sequence[float] = ()
    """The stamp, x and y at which another object last had the chance to take this one's place: when it was found
    after a gap, or at the frame's border."""

    @classmethod
    def start(cls, place: Place, stamp: float) -> "Trail":
        rows = zip(place[:4], _units(place), _JITTER, _NEW_RATE, strict=True)
        filters = [(at, 0.0, (unit * jitter) ** 2, 0.0, (unit * rate) ** 2) for at, unit, jitter, rate in rows]
        return cls(filters, place[4:], stamp)

    def extend(self, place: Place, stamp: float) -> None:
        elapsed, units = stamp - self.stamp, _units(place)
        if (elapsed > _LOST or any(place[4:])) and self._progress(place, stamp) >= 0:
            self.handover = stamp, place[0], place[1]
        filters = self._predict(elapsed)
        for k in 0, 1:
            if border := place[4 + k] or self.borders[k]:
                shown = math.exp(place[2 + k]) - math.exp(filters[2 + k][0])
                filters[k] = filters[k][0] + border * shown / 2, *filters[k][1:]
                filters[2 + k] = place[2 + k], *filters[3 - k][1:]
        self.filters = [_update(filters[k], place[k], (units[k] * _JITTER[k]) ** 2 / 2) for k in range(4)]
        self.borders, self.stamp, kept = place[4:], stamp, math.exp(-min(elapsed, _LOST))
        self.course = [kept * self.course[k] + (1 - kept) * self.filters[k][1] / units[k] for k in (0, 1)]
        self.rested = self.rested + elapsed if self._speed() < _AT_REST else self.rested * math.exp(-elapsed)

    def forecast(self, stamp: float) -> tuple[float, ...]:
        """The expected place at `stamp`, then the deviations of its first four numbers."""
        elapsed, along = stamp - self.stamp, int(abs(self.course[1]) > abs(self.course[0]))
        predicted, drifts = self._predict(elapsed), []
        # While an object slides behind something, its box shrinks and its centre lags.
        shrinking = max(-self.filters[2 + along][1] - abs(self._growth()), 0)
        hiding = min(shrinking * elapsed, 1.5) * max(self._units()[:2])
        for k, (before, after, unit) in enumerate(zip(self.filters, predicted, self._units(), strict=True)):
            unknown = min(before[4] * elapsed**2, (0.7 * unit) ** 2)
            most = unknown + (_MAX_DRIFT * unit) ** 2 + (after[0] - before[0]) ** 2 / 9
            drifts.append(math.sqrt(min(after[2], most) + (k == along) * hiding**2))
        return *(each[0] for each in predicted), *self.borders, *drifts

    def turns_back(self, place: Place, stamp: float) -> bool:
        """Whether the box has gone against its course since a recent handover: it is an oncoming object's."""
        return math.hypot(*self.course) > 2 * _AT_REST and self._progress(place, stamp) < -0.25

    def _progress(self, place: Place, stamp: float) -> float:
        """Box sides along the course since a handover in the last second; 0 without one."""
        if not self.handover or stamp - self.handover[0] > 1:
            return 0.0
        along = sum((place[k] - self.handover[1 + k]) / _units(place)[k] * self.course[k] for k in (0, 1))
        return along / (math.hypot(*self.course) + 1e-9)

    def _units(self) -> Sequence[float]:
        return _units([*(each[0] for each in self.filters), *self.borders])

    def _speed(self) -> float:
        """Box sides a second."""
        units = self._units()
        return math.hypot(self.filters[0][1] / units[0], self.filters[1][1] / units[1])

    def _growth(self) -> float:
        """The rate of the box's log size. One that grows on one axis alone is coming out from behind something."""
        return sorted((self.filters[2][1], self.filters[3][1], 0.0))[1]

    def _predict(self, elapsed: float) -> list[Filter]:
        ahead = min(elapsed, 0.2) if self.rested > 1 else elapsed
        # At a steady speed in space, the rates in the picture rise as the object nears.
        nearer = 1 / (1 - min(max(self._growth() * ahead, -0.5), 0.3))
        swerve, units, predicted = 0.3 * self._speed(), self._units(), list[Filter]()
        for k, (value, rate, variance, covariance, rate_variance) in enumerate(self.filters):
            turning = _MANOEUVRE**2 * (rate**2 + (k < 2) * (swerve * units[k]) ** 2)
            noise = ((_ACCELERATION[k] * units[k]) ** 2 + turning) * elapsed
            step, rate = (
                (rate * ahead * nearer, rate * nearer**2) if k < 2 else (min(max(rate * ahead, -0.4), 0.4), rate)
            )
            variance += elapsed * (2 * covariance + elapsed * (rate_variance + noise / 3))
            covariance += elapsed * (rate_variance + noise / 2)
            predicted.append((value + step, rate, variance, covariance, rate_variance + noise))
        return predicted


def assign(
    forecasts: Sequence[tuple[float, ...]], places: Sequence[Place], allowed: Array, max_cost: float
) -> list[tuple[int, int]]:
    """The likeliest (forecast, place) pairs among those that (forecasts, places) booleans allow."""
    if not allowed.any():
        return []
    expected, found = np.array(forecasts)[:, None], np.array(places)
    borders = np.where(found[:, 4:], found[:, 4:], expected[..., 4:6])
    sides, errors = (np.exp(expected[..., 2:4]), np.exp(found[:, 2:4])), found[:, :4] - expected[..., :4]
    errors[..., :2] -= borders * (sides[1] - sides[0]) / 2
    units, longer = np.ones(errors.shape), np.maximum(*sides)
    units[..., :2] = np.where(borders, np.maximum(longer, 0.7 * longer[..., ::-1]), longer)
    deviations = np.hypot(_JITTER, expected[..., 6:] / units)
    deviations[..., 2:] += 0.5 * np.abs(borders)
    misses = np.square(errors / (units * deviations))
    costs = (_TAIL + 4) / 2 * np.log1p(misses.sum(2) / _TAIL) + np.log(deviations / _JITTER).sum(2)
    gains = np.maximum(max_cost - costs + np.abs(borders).sum(2), 0) * (allowed & (misses[..., :2].sum(2) < GATE**2))
    rows, columns = linear_sum_assignment(gains, maximize=True)
    return [(row, column) for row, column in zip(rows.tolist(), columns.tolist(), strict=True) if gains[row, column]]


def _units(place: Place) -> Sequence[float]:
    """What the four numbers of a place are measured in. A side that is cut off is shorter than its object's."""
    width, height = math.exp(place[2]), math.exp(place[3])
    return max(width, 0.7 * height * abs(place[4])), max(height, 0.7 * width * abs(place[5])), 1.0, 1.0


def _update(predicted: Filter, seen: float, noise: float) -> Filter:
    value, rate, variance, covariance, rate_variance = predicted
    miss = seen - value
    # A jump is more likely a change in what shows of the object than in its speed.
    variance = max(variance, miss**2 / _TAIL - noise)
    gain, rate_gain = variance / (variance + noise), covariance / (variance + noise)
    spread = variance * (1 - gain), covariance * (1 - gain), rate_variance - rate_gain * covariance
    return value + gain * miss, rate + rate_gain * miss, *spread
