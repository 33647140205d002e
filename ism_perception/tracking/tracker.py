"""Track ids, smoothed distances and velocities for one stream of scenes."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ism_perception.core.arrays import region
from ism_perception.core.camera import Camera, Mounting
from ism_perception.core.scene import Cuboid, Detection, Part, Scene
from ism_perception.errors import InputError
from ism_perception.tracking.association import Trail, assign, place_of
from ism_perception.tracking.trajectory import Trajectory

PATIENCE = 1.5
"""Seconds for which an unseen object keeps its track."""
LONGEST_GAP = 5.0
"""Seconds between two frames, across which the objects of the first keep their tracks."""
MAX_TRACKS = 512


@dataclass(eq=False)
class _Track:
    id: int
    class_name: str
    trail: Trail
    cut_off: bool = False
    trajectory: Trajectory | None = None

    def follow(self, cuboid: Cuboid | None, stamp: float, mounting: Mounting | None) -> float:
        """Add a cuboid to the trajectory, and return the factor that smooths its distance."""
        path = self.trajectory
        if cuboid is None or path is None or stamp == path.stamp or mounting != path.mounting:
            self.trajectory = None if cuboid is None else Trajectory(cuboid, self.cut_off, stamp, mounting)
            return 1.0
        path.extend(cuboid, self.cut_off, stamp)
        return min(max(float(path.position @ cuboid.centre / (cuboid.centre @ cuboid.centre)), 0.5), 2.0)


class Tracker:
    """Follows the objects of one stream.

    Only detections that reach `min_score` start and steer tracks. A weaker one takes the id of a track that would
    otherwise go unseen, so adding weak detections never changes what the others get.
    """

    def __init__(self, *, min_score: float = 0.5) -> None:
        self.min_score = min_score
        self._last_id = 0
        self.reset()

    def reset(self) -> None:
        """End every track. Ids are never used twice."""
        self._tracks: list[_Track] = []
        self._stamp = -math.inf

    def update(self, scene: Scene, stamp: float, camera: Camera | None = None) -> Scene:
        """A copy of the scene at `stamp` seconds with track ids, velocities and smoothed distances.

        A smoothed object slides along its rays, and its depth, parts and landmarks with it. Velocities lie in the
        road's plane when `camera` has a mounting. A stamp before the last one resets the tracker.
        """
        if not math.isfinite(stamp):
            raise InputError(f"expected a frame's stamp as a finite number of seconds, got {stamp}")
        if stamp < self._stamp:
            self.reset()
        self._tracks = [track for track in self._tracks if self._may_return(track, stamp)]
        self._stamp = stamp

        confident = [found for found in scene.detections if found.score >= self.min_score]
        continued = _match(self._tracks, confident, stamp, scene.instances.shape)
        unseen = [track for track in self._tracks if track not in continued.values()]
        weak = [found for found in scene.detections if found.score < self.min_score]
        continued |= _match(unseen, weak, stamp, scene.instances.shape)

        detections, seen, depth = [], [], scene.depth
        for found in scene.detections:
            track, factor = continued.get(found), 1.0
            if found.score >= self.min_score:
                place = place_of(found.box, scene.instances.shape)
                if track is None:
                    self._last_id += 1
                    track = _Track(self._last_id, found.class_name, Trail(place, stamp))
                track.trail.extend(place, stamp)
                track.cut_off = found.cut_off
                factor = track.follow(found.cuboid, stamp, camera.mounting if camera else None)
                seen.append(track)
            if factor != 1:
                depth = depth.copy() if depth is scene.depth else depth
                inside = region(found.box)
                np.multiply(depth[inside], factor, out=depth[inside], where=scene.instances[inside] == found.id)
            detections.append(found if track is None else _tracked(found, track, factor))
        self._tracks = (seen + unseen)[:MAX_TRACKS]
        return replace(scene, detections=tuple(detections), depth=depth)

    def _may_return(self, track: _Track, stamp: float) -> bool:
        unseen = stamp - track.trail.stamp
        if track.trail.stamp == self._stamp:
            return unseen <= LONGEST_GAP
        # One that has driven out of the picture must not hand its id to the next that drives in.
        gone = track.cut_off and not all(0 < share < 1 for share in track.trail.forecast(stamp)[:2])
        return unseen <= PATIENCE and not gone


def _match(
    tracks: Sequence[_Track], detections: Sequence[Detection], stamp: float, shape: tuple[int, ...]
) -> dict[Detection, _Track]:
    if not (tracks and detections):
        return {}
    allowed = np.array([[track.class_name == found.class_name for found in detections] for track in tracks])
    forecasts = [track.trail.forecast(stamp) for track in tracks]
    pairs = assign(forecasts, [place_of(found.box, shape) for found in detections], allowed)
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
