"""The sums of a folder of counts. The tables are read row by row, so memory does not follow their length."""

import bisect
import math
import time
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from pathlib import Path

from ism_perception.data.counts.tables import CROSSINGS, OCCUPANCY, VISITS, WATCHED, read_rows
from ism_perception.tracking.zones import Zones, direction_name

INTERVALS = 10, 60, 300, 900, 3600, 86_400
"""Seconds. The shortest is used that gives at most `MAX_INTERVALS`."""
MAX_INTERVALS = 100
_CLOCK_TIMES = 1e9
"""Greater stamps are seconds since 1970."""

Flow = tuple[str, str]
"""A line and a direction."""


class Distribution:
    """Values, rounded to a tenth."""

    def __init__(self) -> None:
        self.counts: Counter[float] = Counter()

    def add(self, value: float) -> None:
        self.counts[round(value, 1)] += 1

    def __len__(self) -> int:
        return self.counts.total()

    @property
    def mean(self) -> float:
        return sum(value * count for value, count in self.counts.items()) / len(self)

    def percentile(self, percent: float) -> float:
        """The least value that so many percent do not exceed."""
        left = len(self) * percent / 100
        for value in sorted(self.counts):
            left -= self.counts[value]
            if left <= 1e-9:
                break
        return value


@dataclass
class AreaSummary:
    dwell: Distribution = field(default_factory=Distribution)
    seconds: dict[int, float] = field(default_factory=lambda: defaultdict(float))
    """For how long it held each number of vehicles."""

    @property
    def mean(self) -> float:
        return sum(vehicles * seconds for vehicles, seconds in self.seconds.items()) / self._total

    @property
    def occupied(self) -> float:
        """The share of the time in which it held any."""
        return sum(seconds for vehicles, seconds in self.seconds.items() if vehicles) / self._total

    @property
    def _total(self) -> float:
        return sum(self.seconds.values()) or math.inf


class Summary:
    """Counts by interval, flow and class, speeds by flow, and the use of each area."""

    def __init__(self, folder: Path, zones: Zones) -> None:
        self.periods = _joined(sorted((row["start"], row["end"]) for row in read_rows(folder / WATCHED)))
        """The (start, end) stamps between which the road was watched."""
        self.watched = sum(end - start for start, end in self.periods)
        self.has_clock_times = bool(self.periods) and self.periods[0][0] > _CLOCK_TIMES
        self.interval = next((step for step in INTERVALS if self._intervals(step) <= MAX_INTERVALS), INTERVALS[-1])
        self.seconds_watched: dict[float, float] = defaultdict(float)
        """By the start of each interval."""
        for start, end in self.periods:
            while start < end:
                stop = min(self._floor(self._floor(start) + 1.5 * self.interval), end)
                self.seconds_watched[self._floor(start)] += stop - start
                start = stop

        flows = [(name, direction_name(line, side)) for name, line in zones.lines.items() for side in (1, -1)]
        self.classes: dict[Flow, Counter[str]] = defaultdict(Counter, {flow: Counter() for flow in flows})
        self.speeds: dict[Flow, Distribution] = defaultdict(Distribution)
        self.counts: dict[float, Counter[tuple[Flow, str]]] = defaultdict(Counter)
        """By the start of each interval, then by flow and class."""
        for row in read_rows(folder / CROSSINGS):
            flow = row["line"], row["direction"]
            self.classes[flow][row["class"]] += 1
            self.counts[self._floor(row["time"])][flow, row["class"]] += 1
            if row["speed_kmh"] is not None:
                self.speeds[flow].add(row["speed_kmh"])

        self.areas: dict[str, AreaSummary] = defaultdict(AreaSummary, {name: AreaSummary() for name in zones.areas})
        for row in read_rows(folder / VISITS):
            self.areas[row["area"]].dwell.add(row["dwell_s"])
        latest: dict[str, tuple[float, int]] = {}
        for row in read_rows(folder / OCCUPANCY):
            if row["area"] in latest:
                self._hold(row["area"], *latest[row["area"]], row["time"])
            latest[row["area"]] = row["time"], row["vehicles"]
        for area, (since, vehicles) in latest.items():
            self._hold(area, since, vehicles, math.inf)

    def _hold(self, area: str, since: float, vehicles: int, until: float) -> None:
        """An occupancy lasts until the next one, or until the frames stop."""
        index = bisect.bisect_right(self.periods, (since, math.inf)) - 1
        end = self.periods[index][1] if index >= 0 else since
        self.areas[area].seconds[vehicles] += max(min(until if until >= since else end, end) - since, 0)

    def _intervals(self, step: float) -> float:
        touched = sum((end - start) / step + 1 for start, end in self.periods)
        return min(touched, (self.periods[-1][1] - self.periods[0][0]) / step) if self.periods else 0

    def _floor(self, stamp: float) -> float:
        """The start of a stamp's interval. Days start at the local midnight."""
        if self.interval == INTERVALS[-1] and stamp > _CLOCK_TIMES:
            return time.mktime((*time.localtime(stamp)[:3], 0, 0, 0, 0, 0, -1))
        offset = time.localtime(stamp).tm_gmtoff if stamp > _CLOCK_TIMES else 0
        return (stamp + offset) // self.interval * self.interval - offset


def _joined(periods: list[tuple[float, float]]) -> list[tuple[float, float]]:
    joined: list[tuple[float, float]] = []
    for start, end in periods:
        if joined and start <= joined[-1][1]:
            joined[-1] = joined[-1][0], max(end, joined[-1][1])
        else:
            joined.append((start, end))
    return joined
