"""Gathers from a stream of scenes the looks at cars that a calibration needs. Memory follows the number of cars."""

from collections import Counter, defaultdict, deque
from dataclasses import dataclass, field

import numpy as np

from ism_perception.core.camera import Camera
from ism_perception.core.scene import Detection, Scene
from ism_perception.pose.sight import sight_of
from ism_perception.pose.silhouette import Silhouette, mask_support
from ism_perception.tracking.association import travel
from ism_perception.tracking.tracker import QUEUE_PATIENCE

CAR = "car"
SPAN = 5.0
"""Seconds of a track that are used."""
_MIN_SUPPORTS = 10
_MIN_TRAVEL = 0.5
"""Box sides. A car that moves less shows no path, and may be parked off the road."""


@dataclass
class _Car:
    seen: float = 0.0
    classes: Counter[str] = field(default_factory=Counter)
    recent: deque[Silhouette] = field(default_factory=lambda: deque(maxlen=100))
    best: tuple[Silhouette, ...] = ()

    def add(self, look: Silhouette) -> None:
        self.recent.append(look)
        while not 0 <= look.stamp - self.recent[0].stamp <= SPAN:
            self.recent.popleft()
        self.best = max(self.best, tuple(self.recent), key=lambda looks: sum(s.box[3] - s.box[1] for s in looks))

    @property
    def usable(self) -> bool:
        moved = len(self.best) >= 3 and travel(self.best[0].box, self.best[-1].box) >= _MIN_TRAVEL
        return moved and self.best[-1].stamp > self.best[0].stamp and self.classes.most_common(1)[0][0] == CAR


class Survey:
    """Keeps the clearest seconds of each car that drives by, or each car of unrelated photos."""

    def __init__(self) -> None:
        self._open: dict[int, _Car] = defaultdict(_Car)
        self.finished: list[tuple[Silhouette, ...]] = []
        """The looks at the cars that have left."""

    def add(self, scene: Scene, stamp: float | None, camera: Camera) -> None:
        """Take a scene that is tracked, or has no stamp. `camera` is the guess with which it was made."""
        for found in scene.detections:
            if stamp is None:
                if found.class_name == CAR and (look := _look(scene, found, 0.0, camera)):
                    self.finished.append((look,))
            elif found.track_id:
                car = self._open[found.track_id]
                car.seen = stamp
                car.classes[found.class_name] += 1
                moved = not car.recent or travel(car.recent[-1].box, found.box) > 0.04
                if moved and (look := _look(scene, found, stamp, camera)):
                    car.add(look)
        for track in [k for k, car in self._open.items() if stamp is None or abs(stamp - car.seen) > QUEUE_PATIENCE]:
            if (car := self._open.pop(track)).usable:
                self.finished.append(car.best)

    def tracks(self) -> list[tuple[Silhouette, ...]]:
        """The looks at every car so far."""
        return self.finished + [car.best for car in self._open.values() if car.usable]


def _look(scene: Scene, found: Detection, stamp: float, camera: Camera) -> Silhouette | None:
    support, rotation = mask_support(scene, found), found.cuboid.rotation if found.cuboid else None
    if found.cut_off or np.isfinite(support).sum() < _MIN_SUPPORTS:
        return None
    heading = None if rotation is None else sight_of(found.box, camera).heading(rotation)
    return Silhouette(stamp, found.box, support, heading)
