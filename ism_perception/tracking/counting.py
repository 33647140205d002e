"""Counts tracks over lines and in areas, for `ism count` and the `counter` node alike."""

import math
from collections import Counter, deque
from collections.abc import Container, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import cv2
import numpy as np

from ism_perception.core.arrays import Array, Box, box_ious
from ism_perception.core.camera import Camera
from ism_perception.core.scene import Detection
from ism_perception.drawing import crop_around
from ism_perception.pose.bodies import body_of
from ism_perception.pose.passages import road_speed
from ism_perception.pose.silhouette import box_silhouette
from ism_perception.tracking.association import travel
from ism_perception.tracking.clock import Clock
from ism_perception.tracking.tracker import LONGEST_GAP, PATIENCE, QUEUE_PATIENCE
from ism_perception.tracking.zones import Point, Zones, contains, crossing, direction_name

PLATE = "plate"
MIN_PLATE_WIDTH = 48
"""Pixels. A narrower plate cannot be read."""
MIN_WIDTH_FOR_A_PLATE = 3 * MIN_PLATE_WIDTH
"""Pixels, of a vehicle's box. A car is more than three times as wide as its plate."""
MAX_DELAY = 30.0
"""Seconds after which a crossing is reported although its vehicle is still in view."""
_MIN_TRAVEL = 0.25
"""Box sides that a vehicle drives on before its crossing counts. The box of one that waits on the line trembles."""
_SPEED_SPAN = 1.5
"""Seconds before and after a crossing, whose looks give its speed."""
_LOOK_PERIOD = 0.06
_MIN_PRESENCE, _MANY_FRAMES = 0.4, 15
"""A track that is in a smaller share of the frames of its life, and not in many, is a string of false alarms."""
_TWIN_DELAY, _TWIN_IOU = 0.3, 0.5
"""Two tracks that cross within these seconds, with boxes that overlap so far, are one vehicle under two classes."""
_LINGER = 0.5
"""Seconds for which a moving vehicle that is unseen still occupies its area."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Crossing:
    """A vehicle has crossed a line."""

    time: float
    """Its stamp in seconds, between those of two frames."""
    track: int
    class_name: str
    line: str
    direction: str
    """up, down, left or right in the picture."""
    speed: float | None
    """Metres a second; None without a calibration, or with too few looks."""
    plate: Array | None
    """The sharpest (H, W, 3) BGR crop of its number plate, if one was large enough to read."""


@dataclass(frozen=True, kw_only=True)
class Visit:
    """A vehicle has been in an area, from the stamp `time` for `dwell` seconds."""

    time: float
    track: int
    class_name: str
    area: str
    dwell: float


Event = Crossing | Visit


class _Look(NamedTuple):
    time: float
    """By the clock."""
    stamp: float
    box: Box
    cut_off: bool
    speed: float | None

    @property
    def foot(self) -> Point:
        """Where the vehicle touches the road."""
        return (self.box[0] + self.box[2]) / 2, self.box[3] - 0.5


@dataclass
class _Passage:
    """A track's way over one line."""

    stamp: float
    before: _Look
    side: int
    looks: list[_Look]
    counted: bool = False


@dataclass
class _Vehicle:
    track: int
    first: Box
    first_frame: int
    last_frame: int = 0
    scores: float = 0.0
    looks: deque[_Look] = field(default_factory=lambda: deque(maxlen=round(2 * _SPEED_SPAN / _LOOK_PERIOD)))
    classes: Counter[str] = field(default_factory=Counter)
    passages: dict[str, _Passage] = field(default_factory=dict)
    reported: set[str] = field(default_factory=set)
    visits: dict[str, tuple[_Look, _Look]] = field(default_factory=dict)
    """The first and the last look inside each area."""
    plate: Array | None = None
    sharpness: float = 0.0
    last: _Look = field(init=False)

    @property
    def class_name(self) -> str:
        return self.classes.most_common(1)[0][0]

    @property
    def is_real(self) -> bool:
        return self.classes.total() >= min(_MIN_PRESENCE * (self.last_frame - self.first_frame + 1), _MANY_FRAMES)

    @property
    def stands(self) -> bool:
        return self.last.time - self.looks[0].time > 1 and travel(self.looks[0].box, self.last.box) < _MIN_TRAVEL

    def see_plate(self, found: Detection, image: Array) -> None:
        for box in readable_plates(found):
            crop = crop_around(image, box, 0.2)
            # A sum, so that of two equally sharp plates the larger wins.
            sharpness = cv2.norm(cv2.Laplacian(crop, cv2.CV_32F), cv2.NORM_L1) if crop.size else 0
            if sharpness > self.sharpness:
                self.plate, self.sharpness = crop.copy(), sharpness


def readable_plates(found: Detection) -> list[Box]:
    """The boxes of a detection's number plates that are large enough to read."""
    plates = (part.box for part in found.parts if part.name.rpartition("/")[2] == PLATE)
    return [box for box in plates if box[2] - box[0] >= MIN_PLATE_WIDTH]


class TrafficCounter:
    """Turns one stream's tracked detections into crossings and visits. Its memory follows the vehicles in view.

    A crossing is reported once its vehicle has left, so that all its frames have a say in class, speed and plate.

    Args:
        zones: The lines and areas.
        classes: The classes to report; None for all. It is the class of most of a track's frames that decides.

    >>> from ism_perception import Detection
    >>> counter = TrafficCounter(Zones(lines={"gate": np.array([[0, 100], [200, 100]])}))
    >>> for k in range(6):
    ...     box = 40, 50 + 10 * k, 80, 80 + 10 * k
    ...     car = Detection(id=1, class_name="car", score=0.9, box=box, landmarks=None, track_id=7)
    ...     _ = counter.update([car], k / 10)
    >>> [(each.track, each.line, each.direction, round(each.time, 2)) for each in counter.finish()]
    [(7, 'gate', 'down', 0.21)]
    """

    def __init__(self, zones: Zones, *, classes: Container[str] | None = None) -> None:
        self.zones = self._drawn = zones
        self._classes = classes
        self._size: tuple[int, int] | None = None
        self._reported = dict.fromkeys(zones.lines, 0)
        self._vehicles: dict[int, _Vehicle] = {}
        self._clock, self._frame = Clock(), 0
        self._camera: Camera | None = None

    @property
    def totals(self) -> dict[str, int]:
        """The crossings of each line so far, with those that are yet to be reported."""
        numbers = dict(self._reported)
        for vehicle in filter(self._is_wanted, self._vehicles.values()):
            for line, passage in vehicle.passages.items():
                numbers[line] += passage.counted
        return numbers

    @property
    def occupancy(self) -> dict[str, int]:
        """The number of vehicles in each area now. One that stood there still counts while it is hidden."""
        numbers = dict.fromkeys(self.zones.areas, 0)
        for vehicle in filter(self._is_wanted, self._vehicles.values()):
            for name, (_, last) in vehicle.visits.items():
                unseen = self._clock.time - last.time
                numbers[name] += last is vehicle.last and (unseen <= _LINGER * (not last.cut_off) or vehicle.stands)
        return numbers

    def fit(self, size: tuple[int, int]) -> None:
        """Scale the zones to frames of (width, height) `size`. Those of no stated size belong to the first."""
        if size != self._size:
            self.zones = self._drawn.fitted(size)
            if self._size is None:
                self._drawn = self.zones
            else:
                self._clock.stamp = math.inf  # The tracks' boxes are of another scale, so they end.
            self._size = size

    def update(
        self, detections: Sequence[Detection], stamp: float, camera: Camera | None = None, image: Array | None = None
    ) -> list[Event]:
        """Take a frame's detections from a `Tracker`, and return what has become final.

        Speeds are along the road if `camera` has a mounting, and else those of the tracker. Plates need the `image`.
        """
        broken = self._clock.stamp is not None and not 0 <= stamp - self._clock.stamp <= LONGEST_GAP
        events = self.finish() if broken else []
        now, self._camera = self._clock.advance(stamp), camera
        self._frame += 1
        for found in detections:
            if found.track_id:
                speed = None if found.velocity is None else math.hypot(*found.velocity)
                vehicle = self._follow(found.track_id, _Look(now, stamp, found.box, found.cut_off, speed))
                vehicle.classes[found.class_name] += 1
                vehicle.last_frame, vehicle.scores = self._frame, vehicle.scores + found.score
                if image is not None:
                    vehicle.see_plate(found, image)
        for track, vehicle in list(self._vehicles.items()):
            events += self._final_events(vehicle, now)
            if now - vehicle.last.time > QUEUE_PATIENCE:
                del self._vehicles[track]
        return events

    def finish(self) -> list[Event]:
        """End every track, and return all that has not been reported."""
        events = [event for vehicle in self._vehicles.values() for event in self._final_events(vehicle, math.inf)]
        self._vehicles, self._clock = {}, Clock()
        return sorted(events, key=lambda event: event.time)

    def _is_wanted(self, vehicle: _Vehicle) -> bool:
        return vehicle.is_real and (self._classes is None or vehicle.class_name in self._classes)

    def _follow(self, track: int, look: _Look) -> _Vehicle:
        vehicle = self._vehicles.get(track)
        if vehicle is None:
            vehicle = self._vehicles[track] = _Vehicle(track, look.box, self._frame)
            vehicle.last = look
        if not vehicle.looks or look.time - vehicle.looks[-1].time >= _LOOK_PERIOD:
            vehicle.looks.append(look)
            while look.time - vehicle.looks[0].time > 2 * _SPEED_SPAN and len(vehicle.looks) > 2:
                vehicle.looks.popleft()
            for passage in vehicle.passages.values():
                if look.time - passage.before.time < 2 * _SPEED_SPAN:
                    passage.looks.append(look)
        for name in self.zones.lines:
            if name not in vehicle.reported:
                self._cross(vehicle, name, look)
        for name, area in self.zones.areas.items():
            if contains(area, look.foot):
                vehicle.visits[name] = vehicle.visits.get(name, (look,))[0], look
        vehicle.last = look
        return vehicle

    def _cross(self, vehicle: _Vehicle, line: str, look: _Look) -> None:
        passage, last = vehicle.passages.get(line), vehicle.last
        if passage and passage.counted:
            return
        share, side = crossing(self.zones.lines[line], last.foot, look.foot)
        if side and passage and side != passage.side:
            del vehicle.passages[line]
            return
        if side:
            stamp = last.stamp + share * (look.stamp - last.stamp)
            passage = vehicle.passages[line] = _Passage(stamp, last, side, list(vehicle.looks))
        if passage and travel(passage.before.box, look.box) >= _MIN_TRAVEL:
            self._confirm(vehicle, line)

    def _confirm(self, vehicle: _Vehicle, line: str) -> None:
        """Count a passage. Of twins, the one that was seen more surely is kept."""
        passage = vehicle.passages[line]
        passage.counted = True
        for other in self._vehicles.values():
            twin = other.passages.get(line)
            if other is vehicle or not (twin and twin.counted and twin.side == passage.side):
                continue
            overlap = box_ious(np.array([twin.before.box]), np.array([passage.before.box])).item()
            if abs(twin.before.time - passage.before.time) < _TWIN_DELAY and overlap > _TWIN_IOU:
                weaker = min(vehicle, other, key=lambda each: each.scores)
                weaker.passages[line].counted = False
                del weaker.passages[line]
                weaker.reported.add(line)
                return

    def _final_events(self, vehicle: _Vehicle, now: float) -> list[Event]:
        events: list[Event] = []
        unseen = now - vehicle.last.time
        gone = unseen > PATIENCE and (unseen > QUEUE_PATIENCE or not vehicle.stands)
        for line, passage in list(vehicle.passages.items()):
            if gone and not passage.counted and travel(vehicle.first, vehicle.last.box) >= 2 * _MIN_TRAVEL:
                self._confirm(vehicle, line)
            if passage.counted and (gone or now - passage.before.time > MAX_DELAY):
                del vehicle.passages[line]
                vehicle.reported.add(line)
                if self._is_wanted(vehicle):
                    self._reported[line] += 1
                    events.append(self._crossing(vehicle, line, passage))
        for area, (first, last) in list(vehicle.visits.items()):
            if gone or vehicle.last.time - last.time > PATIENCE:
                del vehicle.visits[area]
                # A single frame is as likely a false alarm, or a box that trembles at the area's edge.
                if last is not first and self._is_wanted(vehicle):
                    name, dwell = vehicle.class_name, last.stamp - first.stamp
                    events.append(Visit(time=first.stamp, track=vehicle.track, class_name=name, area=area, dwell=dwell))
        return events

    def _crossing(self, vehicle: _Vehicle, line: str, passage: _Passage) -> Crossing:
        return Crossing(
            time=passage.stamp,
            track=vehicle.track,
            class_name=vehicle.class_name,
            line=line,
            direction=direction_name(self.zones.lines[line], passage.side),
            speed=_speed(passage, vehicle.class_name, self._camera),
            plate=vehicle.plate,
        )


def _speed(passage: _Passage, class_name: str, camera: Camera | None) -> float | None:
    """From the looks at the whole vehicle that are nearest in time to its crossing."""
    whole = sorted((look for look in passage.looks if not look.cut_off), key=lambda k: abs(k.stamp - passage.stamp))
    if len({look.stamp for look in whole}) < max(3, len(whole)):
        return None
    reach = max(abs(whole[0].stamp - passage.stamp) + _SPEED_SPAN, abs(whole[2].stamp - passage.stamp))
    looks = sorted(look for look in whole if abs(look.stamp - passage.stamp) <= reach)
    if camera is None or camera.mounting is None:
        speeds = [look.speed for look in looks if look.speed is not None]
        return float(np.median(speeds)) if speeds else None
    stamp = min(max(passage.stamp, looks[0].stamp), looks[-1].stamp)
    return road_speed([box_silhouette(look.stamp, look.box) for look in looks], body_of(class_name), camera, stamp)
