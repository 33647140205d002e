"""Procedural traffic with exact masks, parts, depth, normals, cuboids and tracks. Equal arguments give equal frames."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import numpy as np

from ism_perception.annotation import DEPTH, NORMALS, PARTS, AnnotatedImage, AnnotatedObject, LabelSets
from ism_perception.core.arrays import Array, bounding_box, region
from ism_perception.core.camera import Camera, Mounting
from ism_perception.core.frame import Frame
from ism_perception.core.scene import Cuboid
from ism_perception.data.datasets import Lazy
from ism_perception.render import scenery
from ism_perception.render.canvas import Canvas, Viewpoint
from ism_perception.render.cars import PART_NAMES, make_car
from ism_perception.render.lighting import Daylight
from ism_perception.render.surfaces import Surface, noise, turn_about_z, unit

PART_SETS = tuple(frozenset([name]) for name in PART_NAMES)
LANES = ((-1.75, 7.0, 14.0), (1.75, -6.0, 17.0))
"""Each lane's y in metres, its speed along x in metres a second, and the mean spacing of its cars in metres."""
MIN_HEIGHT = 12
MIN_VISIBLE = 0.15
"""Cars of fewer pixels' height, or that fill less of their whole box, go into `AnnotatedImage.ignore`."""


@dataclass(frozen=True, eq=False)
class _Vehicle:
    """A car turned to its heading, with its shadow."""

    surfaces: tuple[Surface, ...]
    shadow: Surface
    size: Array
    rotation: Array

    @classmethod
    def make(cls, random: np.random.Generator, heading: float, light: Daylight, plates: bool = True) -> "_Vehicle":
        car, rotation = make_car(random, plates=plates), turn_about_z(heading)
        surfaces = tuple(surface.moved(0, rotation) for surface in car.surfaces)
        corners = np.array([[1, 1, 0], [-1, 1, 0], [-1, -1, 0], [1, -1, 0]]) * car.size * 0.48
        return cls(surfaces, light.shadow(surfaces, 0.025, (corners @ rotation.T)[:, :2]), car.size, rotation)


class Traffic(Lazy[AnnotatedImage]):
    """A fixed camera's frames of a two-way street. An object's id is its track."""

    def __init__(
        self, count: int, seed: int, fps: float, camera: Camera, viewpoint: Viewpoint, *, built_up: bool = True
    ) -> None:
        super().__init__(range(count), self._frame)
        self.camera, self.viewpoint = camera, viewpoint
        self._seed, self._fps, self._built_up = seed, fps, built_up
        self._light = Daylight(unit(np.array([-0.55, -0.5, 0.95])), 0.9, noise(np.random.default_rng(seed), 256, 1.7))
        self._vehicle = lru_cache(32)(self._make_vehicle)

    def velocity(self, track_id: int) -> Array:
        """(3,) metres a second in the optical frame."""
        return self.viewpoint.rotation[:, 0] * LANES[(track_id - 1) % len(LANES)][1]

    @cached_property
    def _backdrop(self) -> Canvas:
        return _empty_street(self.camera, self.viewpoint, self._light, self._seed, built_up=self._built_up)

    def _make_vehicle(self, track_id: int) -> _Vehicle:
        heading = 0.0 if LANES[(track_id - 1) % len(LANES)][1] > 0 else math.pi
        return _Vehicle.make(np.random.default_rng([self._seed, track_id]), heading, self._light)

    def _frame(self, index: int) -> AnnotatedImage:
        stamp, placed = index / self._fps, {}
        for lane, (y, speed, spacing) in enumerate(LANES):
            # The car of rank 0 starts at the end of the street that its lane leaves by.
            lead = (scenery.REACH if speed > 0 else 0) + abs(speed) * stamp
            for rank in range(max(int((abs(speed) * stamp) / spacing) - 1, 0), int((lead + scenery.REACH) / spacing)):
                track_id = 1 + lane + rank * len(LANES)
                along, across = np.random.default_rng([self._seed, track_id, 0, 1]).uniform(-1, 1, 2)
                x = math.copysign(1, speed) * (lead - spacing * (rank + 0.5 + 0.25 * along))
                position = np.array([x, y + 0.25 * across, 0])
                if -6 < x < scenery.REACH and self._may_show(position):
                    placed[track_id] = self._vehicle(track_id), position
        return _photograph(self._backdrop.copy(), placed, self.camera, f"{index:06d}", stamp)

    def _may_show(self, position: Array) -> bool:
        """Whether a car there, or its shadow, can reach into the picture from the side."""
        right, _, ahead = self.viewpoint.to_optical(position)
        return abs(right) - 8 < (ahead + 8) * self.camera.cx / self.camera.fx


def street(count: int = 100, *, seed: int = 0, size: tuple[int, int] = (640, 480), fps: float = 10.0) -> Traffic:
    """`count` frames of (width, height) `size` from the roadside, at the height of a driver's eyes."""
    viewpoint = Viewpoint.looking(np.array([0.0, 5.2, 1.8]), math.radians(-25), math.radians(0.5))
    return Traffic(count, seed, fps, _camera(size, 1.1), viewpoint)


def pole(count: int = 100, *, seed: int = 0, size: tuple[int, int] = (640, 480), fps: float = 10.0) -> Traffic:
    """The same street from a pole, by a camera that knows its mounting."""
    mounting = Mounting(height=6.0, pitch=math.radians(17))
    viewpoint = Viewpoint.looking(np.array([0.0, 5.2, mounting.height]), math.radians(-15), mounting.pitch)
    return Traffic(count, seed, fps, replace(_camera(size, 1.4), mounting=mounting), viewpoint)


def road(
    count: int,
    mounting: Mounting,
    *,
    view: float,
    bearing: float,
    seed: int = 0,
    size: tuple[int, int] = (640, 480),
    fps: float = 10.0,
) -> Traffic:
    """The street without its houses, by a camera with any mounting that is aimed at the middle of the road.

    `view` is the horizontal field of view, and `bearing` is 0 along the road and pi/2 across it, both in radians.
    """
    reach = mounting.height / math.tan(mounting.pitch)
    position = np.array([60 - reach * math.cos(bearing), -reach * math.sin(bearing), mounting.height])
    rotation = turn_about_z(-mounting.roll) @ Viewpoint.looking(position, bearing, mounting.pitch).rotation
    camera = replace(_camera(size, 0.5 / math.tan(view / 2)), mounting=mounting)
    return Traffic(count, seed, fps, camera, Viewpoint(position, rotation), built_up=False)


def stills(
    count: int, *, seed: int = 0, size: tuple[int, int] = (480, 360), backgrounds: Sequence[Frame] = ()
) -> Sequence[AnnotatedImage]:
    """Unrelated pictures of one to three cars, from any side and from up to 35 degrees above; some have no plates.

    With `backgrounds`, the cars stand in front of those photos instead of in a street.
    """
    camera = _camera(size, 1.1)

    def draw(index: int) -> AnnotatedImage:
        random = np.random.default_rng([seed, index])
        light = Daylight.random(random)
        distance, bearing = random.uniform(6.5, 13), random.uniform(-0.6, 0.6) + math.pi * random.integers(2)
        height = 0.8 + distance * math.tan(0.03 + 0.58 * random.random() ** 3)
        away = turn_about_z(bearing)
        eye = np.array([random.uniform(-25, 25), 0, height]) - away[:, 0] * distance / 2
        aim = random.normal((bearing, math.atan2(height - 0.8, distance)), 0.045)
        viewpoint = Viewpoint.looking(eye, *aim)
        if backgrounds:
            canvas = Canvas(camera, size, viewpoint, light, backgrounds[int(random.integers(len(backgrounds)))].image)
        else:
            canvas = _empty_street(camera, viewpoint, light, seed + index // 50, shadows=False)
        left = random.choice([-1, 1])
        spots = [(distance, 0, 0), (distance + 4.6, 2.8 * left, 0), (distance + 7, -3.4 * left, 0)]
        placed = {
            number: (
                _Vehicle.make(random, random.uniform(0, 2 * math.pi), light, plates=random.random() < 0.8),
                eye * (1, 1, 0) + away @ spot,
            )
            for number, spot in enumerate(spots[: random.integers(1, 4)], 1)
        }
        return _photograph(canvas, placed, camera, f"{index:06d}", None)

    return Lazy(range(count), draw)


def _camera(size: tuple[int, int], focal_widths: float) -> Camera:
    focal = focal_widths * size[0]
    return Camera(fx=focal, fy=focal, cx=(size[0] - 1) / 2, cy=(size[1] - 1) / 2, size=size)


@lru_cache(2)
def _scenery(seed: int) -> tuple[list[Surface], list[Surface]]:
    random = np.random.default_rng(seed)
    return scenery.surroundings(random), scenery.ground(random)


def _empty_street(
    camera: Camera, viewpoint: Viewpoint, light: Daylight, seed: int, *, shadows: bool = True, built_up: bool = True
) -> Canvas:
    assert camera.size is not None
    canvas = Canvas(camera, camera.size, viewpoint, light)
    standing, ground = _scenery(seed)
    canvas.paint([*standing, *ground] if built_up else ground)
    if shadows and built_up:
        canvas.darken(light.shadow(standing, 0.08))
    return canvas


def _photograph(
    canvas: Canvas, placed: dict[int, tuple[_Vehicle, Array]], camera: Camera, name: str, stamp: float | None
) -> AnnotatedImage:
    """Paint vehicles, given by id with their positions, and read their annotations off the canvas."""
    viewpoint = canvas.viewpoint
    for vehicle, position in placed.values():
        canvas.darken(vehicle.shadow, position)
    # Nearest first, so that hidden surfaces are not shaded.
    for number, (vehicle, position) in sorted(placed.items(), key=lambda item: viewpoint.to_optical(item[1][1])[2]):
        canvas.paint(vehicle.surfaces, position, number)
    owners = np.ascontiguousarray(canvas.labels[..., 0])
    objects, ignore = [], np.zeros(owners.shape, bool)
    for number, (vehicle, position) in placed.items():
        whole = owners == number
        box = bounding_box(whole)
        inside, centre = region(box), viewpoint.to_optical(position + vehicle.size * (0, 0, 0.5))
        mask = whole[inside].copy()
        end_on = vehicle.size[1] * vehicle.size[2] * camera.fx * camera.fy / max(centre[2], 4) ** 2
        if len(mask) < MIN_HEIGHT or mask.sum() < MIN_VISIBLE * end_on:
            ignore[inside] |= mask
            continue
        normals = canvas.normals[inside] @ viewpoint.rotation.T.astype(np.float32)
        channels: dict[str, LabelSets | Array] = {
            PARTS: LabelSets((canvas.labels[inside][..., 1] * mask).astype(np.uint8), PART_SETS),
            DEPTH: np.where(mask, canvas.depth[inside], np.float32("nan")),
            NORMALS: np.where(mask[..., None], normals, np.float32("nan")),
        }
        cuboid = Cuboid(centre=centre, size=vehicle.size, rotation=viewpoint.rotation @ vehicle.rotation)
        objects.append(AnnotatedObject(box=box, mask=mask, channels=channels, cuboid=cuboid, id=number))
    frame = Frame(image=canvas.image, name=name, stamp=stamp, camera=camera)
    return AnnotatedImage(frame=frame, objects=tuple(objects), ignore=ignore)
