"""Track ids, smoothed distances and velocities for one stream of scenes."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import astuple, dataclass, field, replace
from typing import Any

import numpy as np

from ism_perception.core.arrays import region
from ism_perception.core.camera import Camera, Mounting
from ism_perception.core.scene import Detection, Part, Scene
from ism_perception.errors import InputError
from ism_perception.tracking.association import CLUTTER, NEW_OBJECT, Trail, assign, place_of
from ism_perception.tracking.clock import Clock
from ism_perception.tracking.trajectory import Trajectory

PATIENCE = 1.5
"""Seconds for which an unseen object keeps its track."""
QUEUE_PATIENCE = 10.0
"""The same for one that stood for that long, as in a queue that a bus passes."""
LONGEST_GAP = 5.0
"""Seconds between two frames, across which the objects of the first keep their tracks."""
MAX_TRACKS = 512
_SUPERCLASSES = dict.fromkeys(("truck", "bus", "van"), "car") | {"motorcycle": "bicycle"}
"""Classes that a detector confuses from frame to frame, and that therefore share tracks."""


@dataclass(eq=False)
class _Track:
    id: int
    trail: Trail
    classes: Counter[str] = field(default_factory=Counter)
    """The number of frames that gave each class."""
    measured: bool = False
    """Whether the trajectory rests on measured depth."""
    trajectory: Trajectory | None = None

    @property
    def class_name(self) -> str:
        return max(self.classes, key=self.classes.__getitem__)

    def follow(self, found: Detection, stamp: float, mounting: Mounting | None) -> float:
        """Add a detection's class and cuboid, and return the factor that smooths its distance."""
        path, cuboid, before = self.trajectory, found.cuboid, (self.classes and self.class_name, self.measured)
        self.classes[found.class_name] += 1
        self.measured = cuboid is not None and cuboid.source == "depth"
        # Each class has its own size, and so its own distance for the same box; measured depth gives yet another.
        changed = (self.class_name, self.measured) != before or (path and path.mounting != mounting)
        if cuboid is None or path is None or stamp == path.stamp or changed or path.is_stale(cuboid, stamp):
            self.trajectory = None if cuboid is None else Trajectory(cuboid, found.cut_off, stamp, mounting)
            return 1.0
        if found.class_name == self.class_name or self.measured:
            path.extend(cuboid, found.cut_off, stamp)
        factor = float(path.position_at(stamp) @ cuboid.centre / (cuboid.centre @ cuboid.centre))
        return 1.0 if self.measured else min(max(factor, 0.5), 2.0)

    def state(self) -> list[Any]:
        path = self.trajectory and self.trajectory.state()
        return [self.id, astuple(self.trail), list(self.classes.items()), self.measured, path]

    @classmethod
    def from_state(cls, state: list[Any]) -> "_Track":
        number, trail, classes, measured, path = state
        return cls(number, Trail(*trail), Counter(dict(classes)), measured, path and Trajectory.from_state(path))


class Tracker:
    """Follows the objects of one stream.

    Only detections that reach `min_score` start and steer tracks. A weaker one takes the id of a track that would
    otherwise go unseen, so adding weak detections never changes what the others get.

    >>> tracker = Tracker.from_state(Tracker(min_score=0.4).state())
    >>> tracker.min_score, tracker.stalled
    (0.4, 0)
    """

    def __init__(self, *, min_score: float = 0.5) -> None:
        self.min_score = min_score
        self._last_id = 0
        self.reset()

    def reset(self) -> None:
        """End every track. Ids are never used twice."""
        self._tracks: list[_Track] = []
        self._clock = Clock()

    @property
    def stalled(self) -> int:
        """How many frames in a row have repeated the stamp before them. They get ids, but no velocities."""
        return self._clock.stalled

    def state(self) -> dict[str, Any]:
        """All that the tracker remembers, as plain values for JSON."""
        tracks = [track.state() for track in self._tracks]
        return {"min_score": self.min_score, "last_id": self._last_id, "clock": astuple(self._clock), "tracks": tracks}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> "Tracker":
        """A tracker that goes on exactly as the one whose `state` this is."""
        tracker = cls(min_score=state["min_score"])
        tracker._last_id, tracker._clock = state["last_id"], Clock(*state["clock"])
        tracker._tracks = [_Track.from_state(track) for track in state["tracks"]]
        return tracker

    def update(self, scene: Scene, stamp: float, camera: Camera | None = None) -> Scene:
        """A copy of the scene at `stamp` seconds with track ids, velocities and smoothed distances.

        A smoothed object slides along its rays, and its depth, parts and landmarks with it. Velocities lie in the
        road's plane when `camera` has a mounting. A stamp before the last one resets the tracker.
        """
        if not math.isfinite(stamp):
            raise InputError(f"expected a frame's stamp as a finite number of seconds, got {stamp}")
        if self._clock.jumps_back(stamp):
            self.reset()
        previous, now = self._clock.time, self._clock.advance(stamp)
        self._tracks = [track for track in self._tracks if _may_return(track, previous, now)]

        confident = [found for found in scene.detections if found.score >= self.min_score]
        continued = _match(self._tracks, confident, now, scene.instances.shape, NEW_OBJECT)
        unseen = [track for track in self._tracks if track not in continued.values()]
        weak = [found for found in scene.detections if found.score < self.min_score]
        continued |= _match(unseen, weak, now, scene.instances.shape, CLUTTER)

        detections, seen, depth = [], [], scene.depth
        for found in scene.detections:
            track, factor = continued.get(found), 1.0
            if found.score >= self.min_score:
                place = place_of(found.box, scene.instances.shape)
                if track is None or track.trail.turns_back(place, now):
                    self._last_id += 1
                    track = _Track(self._last_id, Trail.start(place, now))
                else:
                    track.trail.extend(place, now)
                factor = track.follow(found, stamp, camera.mounting if camera else None)
                seen.append(track)
            if factor != 1:
                depth = depth.copy() if depth is scene.depth else depth
                inside = region(found.box)
                np.multiply(depth[inside], factor, out=depth[inside], where=scene.instances[inside] == found.id)
            detections.append(found if track is None else _tracked(found, track, factor))
        self._tracks = (seen + unseen)[:MAX_TRACKS]
        return replace(scene, detections=tuple(detections), depth=depth)


def _may_return(track: _Track, previous: float, now: float) -> bool:
    unseen = now - track.trail.stamp
    if track.trail.stamp == previous:
        return unseen <= LONGEST_GAP
    # One that has driven out of the picture must not hand its id to the next that drives in.
    x, y, width, height = track.trail.forecast(now)[:4]
    gone = max(abs(2 * x - 1) - math.exp(width), abs(2 * y - 1) - math.exp(height)) > 1
    # What was seen once or twice may have been nothing, and its speed is unknown.
    patience = min(max(track.trail.rested, PATIENCE), QUEUE_PATIENCE, 0.7 * track.classes.total())
    return unseen <= patience and not gone


def _match(
    tracks: Sequence[_Track], detections: Sequence[Detection], stamp: float, shape: tuple[int, ...], max_cost: float
) -> dict[Detection, _Track]:
    if not (tracks and detections):
        return {}
    names = [track.class_name for track in tracks], [found.class_name for found in detections]
    tracked, detected = (np.array([_SUPERCLASSES.get(name, name) for name in each]) for each in names)
    allowed = tracked[:, None] == detected
    forecasts = [track.trail.forecast(stamp) for track in tracks]
    pairs = assign(forecasts, [place_of(found.box, shape) for found in detections], allowed, max_cost)
    return {detections[column]: tracks[row] for row, column in pairs}


def _tracked(found: Detection, track: _Track, factor: float) -> Detection:
    """A detection with its track's id and velocity, and `factor` times as far away."""
    cuboid, landmarks, parts = found.cuboid, found.landmarks, found.parts
    velocity = None if cuboid is None or track.trajectory is None else track.trajectory.velocity
    if cuboid is not None and factor != 1:
        cuboid = replace(cuboid, centre=cuboid.centre * factor)
        if landmarks.positions is not None:
            landmarks = replace(landmarks, positions=landmarks.positions * factor)
        parts = tuple(_further(part, factor) for part in parts)
    return replace(found, track_id=track.id, velocity=velocity, cuboid=cuboid, landmarks=landmarks, parts=parts)


def _further(part: Part, factor: float) -> Part:
    return part if part.position is None else replace(part, position=part.position * factor)
