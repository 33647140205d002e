"""Plans augmented samples as layers of photos: mosaics, rows of parked cars, and things that stand in the way."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise, product

import numpy as np

from ism_perception.annotation import AnnotatedImage
from ism_perception.core.arrays import Array
from ism_perception.model.model import TRAFFIC_CLASSES

SIDE = 384
VEHICLES = "car", "truck", "bus"

_MAX_LAYERS = 18
_SOURCES = {"manaus": 1.3, "pole": 1.6, "inet": 0.8, "rendered": 0.5}
_CLASS_SHARES = {"car": 0.46, "truck": 0.12, "bus": 0.07, "motorcycle": 0.06, "bicycle": 0.06, "person": 0.23}


@dataclass(frozen=True, eq=False)
class Layer:
    photo: int
    texture: int
    """The photo of its shapes, and that of its colours."""
    only: int
    """The id of the one object that it shows, or 0 for the whole photo."""
    affine: Array
    """(2, 3) from the sample's pixels to the photo's."""
    clip: Array
    """The box of the sample that it may cover."""
    gain: Array
    """A factor for each colour."""


@dataclass(frozen=True)
class Thing:
    photo: int
    id: int
    name: str
    centre: Array
    sides: Array
    whole: bool
    """Whether it can be pasted elsewhere: it is large, compact and inside its photo."""

    @property
    def size(self) -> float:
        return float(np.sqrt(self.sides.prod()))


class Collages:
    """`photos` have the objects of every COCO class."""

    def __init__(self, photos: Sequence[AnnotatedImage]) -> None:
        self.extents = np.array([photo.frame.image.shape[1::-1] for photo in photos], float)
        things = [thing for index, photo in enumerate(photos) for thing in _things(index, photo)]
        self.subjects = [thing for thing in things if thing.name in TRAFFIC_CLASSES]
        crowds, names = Counter(thing.photo for thing in self.subjects), np.array([each.name for each in self.subjects])
        sources = [_SOURCES.get(photo.frame.name.partition("_")[0], 1) for photo in photos]
        odds = np.array([sources[t.photo] * min(t.size / 44, 1) ** 2 / crowds[t.photo] ** 0.3 for t in self.subjects])
        for name, share in _CLASS_SHARES.items():
            odds[names == name] *= share / odds[names == name].sum()
        self._cumulative = np.cumsum(odds / odds.sum())
        self._vehicles = [t for t in self.subjects if t.whole and t.name in VEHICLES]
        self._others = [t for t in things if t.whole and t.name not in VEHICLES]
        self._empty = [k for k, photo in enumerate(photos) if not crowds[k] and not np.any(photo.ignore)]

    def plan(self, rng: np.random.Generator) -> list[Layer]:
        """From back to front."""
        whole = np.array([0.0, 0, SIDE, SIDE])
        layers, shown = [self._scenery(rng, whole)], []
        count = rng.choice((1, 2, 3), p=(0.36, 0.4, 0.24))
        across, down = (
            np.r_[0, (np.arange(1, count) + rng.uniform(-0.3, 0.3, count - 1)) * SIDE / count, SIDE] for _ in "xy"
        )
        for (x0, x1), (y0, y1) in product(pairwise(across), pairwise(down)):
            if rng.random() < 0.75:
                layer, *place = self._around_subject(rng, np.array([x0, y0, x1, y1]))
                layers.append(layer)
                shown.append(place)
            else:
                layers.append(self._scenery(rng, np.array([x0, y0, x1, y1])))
        for index in rng.permutation(len(shown))[:3]:
            name, centre, sides = shown[index]
            if (draw := rng.random()) < 0.33 and name in VEHICLES:
                layers += self._row(rng, centre, sides, rng.integers(1, 3))
            elif 0.33 < draw < 0.6:
                layers.append(self._obstacle(rng, centre, sides))
        if rng.random() < 0.3:
            sides = _log_uniform(rng, 18, 70) * np.array([1.2, 0.85])
            layers += self._row(rng, rng.uniform(0.2, 0.8, 2) * SIDE, sides, rng.integers(2, 5))
        return layers[:_MAX_LAYERS]

    def _scenery(self, rng: np.random.Generator, tile: Array) -> Layer:
        """Any photo, or one that shows none of the classes, over all of a tile."""
        photo = _one_of(rng, self._empty) if rng.random() < 0.5 else rng.integers(len(self.extents))
        scale = ((tile[2:] - tile[:2]) / self.extents[photo]).max() * _log_uniform(rng, 1.05, 1.8)
        return self._tile(rng, photo, scale, rng.random(2) * self.extents[photo], (tile[:2] + tile[2:]) / 2, tile)[0]

    def _around_subject(self, rng: np.random.Generator, tile: Array) -> tuple[Layer, str, Array, Array]:
        """The layer, and its subject's class, centre and sides in the sample."""
        thing = self.subjects[min(np.searchsorted(self._cumulative, rng.random()), len(self.subjects) - 1)]
        room = np.sqrt((tile[2:] - tile[:2]).prod())
        filling = room / np.sqrt(self.extents[thing.photo].prod())
        scale = np.clip(_log_uniform(rng, 18, room) / thing.size, 0.4 * filling, rng.uniform(1, 1.9))
        place = rng.uniform(tile[:2], tile[2:])
        layer, centre = self._tile(rng, thing.photo, scale, thing.centre, place, tile)
        return layer, thing.name, centre, thing.sides * scale

    def _tile(
        self, rng: np.random.Generator, photo: int, scale: float, point: Array, place: Array, tile: Array
    ) -> tuple[Layer, Array]:
        """The photo's `point` goes near `place`, as far as the photo then covers the tile. Returns where it went."""
        linear, extent = _linear(rng, scale), self.extents[photo]
        offset, slack = linear @ (point - extent / 2), abs(abs(np.diag(linear)) * extent - (tile[2:] - tile[:2])) / 2
        middle = (tile[:2] + tile[2:]) / 2
        if rng.random() < 0.8:
            place = np.clip(place - offset, middle - slack, middle + slack) + offset
        return _layer(rng, photo, photo, 0, linear, point, place, tile), place

    def _row(self, rng: np.random.Generator, centre: Array, sides: Array, count: int) -> list[Layer]:
        """Vehicles that come nearer, each hiding much of the one before. Twins are the hardest to tell apart."""
        layers, direction, thing = [], rng.choice((-1, 1)), None
        for _ in range(count):
            if thing is None or rng.random() > 0.25:
                thing = _tall_enough(rng, self._vehicles, sides[1])
            nearer = thing.sides * sides[1] / thing.sides[1] * rng.uniform(0.95, 1.45)
            uncovered, drop = rng.uniform(0.15, 0.8), rng.uniform(0, 0.25)
            if rng.random() < 0.2:  # A queue, seen from above.
                uncovered, drop = rng.uniform(-0.1, 0.4), rng.uniform(0.3, 0.8)
            centre = centre + sides * (direction * uncovered, drop)
            centre, sides = centre + (nearer - sides) / 2 * (direction, 1), nearer
            layers.append(self._pasted(rng, thing, thing.photo, centre, sides[1]))
        return layers

    def _obstacle(self, rng: np.random.Generator, centre: Array, sides: Array) -> Layer:
        """A pole or a wall, another thing, or a vehicle's shape cut from scenery, since an edge makes no object."""
        scenery, kind = _one_of(rng, self._empty), rng.random()
        if kind < 0.35:
            place, bar = centre + sides * (rng.uniform(-0.45, 0.45), 0), sides * (rng.uniform(0.04, 0.2), 3)
            if rng.random() < 0.3:
                place, bar = centre + sides * (0, 0.5), sides * (3, rng.uniform(0.3, 1))
            linear = _linear(rng, max((bar / self.extents[scenery]).max(), 1) * 1.2)
            tile = np.r_[place - bar / 2, place + bar / 2]
            return _layer(rng, scenery, scenery, 0, linear, self.extents[scenery] / 2, place, tile)
        thing = _tall_enough(rng, self._vehicles if kind < 0.5 else self._others, 0.7 * sides[1])
        place = centre + sides * rng.uniform((-0.7, -0.1), (0.7, 0.5))
        height = np.sqrt(sides.prod()) * rng.uniform(0.5, 1.1) * thing.sides[1] / thing.size
        return self._pasted(rng, thing, scenery if kind < 0.5 else thing.photo, place, height)

    def _pasted(self, rng: np.random.Generator, thing: Thing, texture: int, place: Array, height: float) -> Layer:
        linear, anywhere = _linear(rng, height / thing.sides[1]), np.array([0, 0, SIDE, SIDE])
        return _layer(rng, thing.photo, texture, thing.id, linear, thing.centre, place, anywhere)


def _things(index: int, photo: AnnotatedImage) -> list[Thing]:
    things = []
    for obj in photo.objects:
        first, last = np.reshape(obj.box, (2, 2)).astype(float)
        inside = first.min() > 2 and (last < np.subtract(photo.frame.image.shape[1::-1], 2)).all()
        compact = np.mean(obj.mask) > (0.64 if obj.class_name in VEHICLES else 0.4)
        whole = inside and compact and (last - first).prod() >= 56**2
        things.append(Thing(index, obj.id, obj.class_name, (first + last) / 2, last - first, bool(whole)))
    return things


def _layer(
    rng: np.random.Generator, photo: int, texture: int, id: int, linear: Array, point: Array, place: Array, clip: Array
) -> Layer:
    inverse, gain = np.linalg.inv(linear), np.exp(rng.normal(-0.03, 0.15) + rng.normal(0, 0.03, 3))
    return Layer(photo, texture, id, np.c_[inverse, point - inverse @ place], clip, gain)


def _linear(rng: np.random.Generator, scale: float) -> Array:
    angle, stretch = rng.normal(0, 0.25 if rng.random() < 0.08 else 0.04), np.exp(rng.normal(0, 0.09))
    turn = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    return turn * (scale * stretch * (1 if rng.random() < 0.5 else -1), scale / stretch)


def _log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    return low * (high / low) ** rng.random()


def _tall_enough(rng: np.random.Generator, things: Sequence[Thing], height: float) -> Thing:
    """One that need not be enlarged much, if a few draws find one."""
    return max((_one_of(rng, things) for _ in range(6)), key=lambda thing: min(thing.sides[1], height))


def _one_of[Item](rng: np.random.Generator, items: Sequence[Item]) -> Item:
    return items[rng.integers(len(items))]
