"""Lines and areas in the picture."""

import itertools
import math
from collections.abc import Mapping
from dataclasses import dataclass, field

import cv2
import numpy as np

from ism_perception import drawing
from ism_perception.core.arrays import Array
from ism_perception.errors import InputError

Point = tuple[float, float]

_NUDGE = 1e-5 * math.pi, 1e-5 * math.e
"""Pixels by which a line is moved, so that no step ends exactly on it or passes exactly through a bend."""
_LINE_COLOUR, _AREA_COLOUR = (51, 228, 255), (214, 230, 46)


@dataclass(frozen=True, eq=False)
class Zones:
    """Named lines and areas, each as (N, 2) points in pixels. A line may have bends.

    `size` is the (width, height) of the picture on which they were drawn, if that is known.

    >>> zones = Zones(lines={"gate": np.array([[0, 100], [200, 100]])}, size=(320, 240)).fitted((640, 480))
    >>> share, side = crossing(zones.lines["gate"], (50, 190), (50, 230))
    >>> round(share, 2), direction_name(zones.lines["gate"], side)
    (0.25, 'down')
    """

    lines: Mapping[str, Array] = field(default_factory=dict)
    areas: Mapping[str, Array] = field(default_factory=dict)
    size: tuple[int, int] | None = None

    def fitted(self, size: tuple[int, int]) -> "Zones":
        """The zones for frames of (width, height) `size`. Raises `InputError` if they cannot be meant for those."""
        scale = np.divide(size, self.size or size)
        if self.size and abs(scale[0] / scale[1] - 1) > 0.02:
            raise InputError(
                f"the zones were drawn on {self.size[0]}x{self.size[1]} pixels, and the frames have other proportions, "
                f"{size[0]}x{size[1]}; draw them on a whole frame"
            )
        lines, areas = ({name: points * scale for name, points in each.items()} for each in (self.lines, self.areas))
        for name, points in (*lines.items(), *areas.items()):
            if (points.max(0) <= 0).any() or (points.min(0) >= size).any():
                raise InputError(
                    f"the zone {name!r} lies outside the frames of {size[0]}x{size[1]} pixels; give its points in those"
                )
        return Zones(lines, areas, size)

    def draw(self, picture: Array, numbers: Mapping[str, int] | None = None) -> None:
        """Draw each zone with its name, and with its number if it has one, on a frame of their size."""
        unit = drawing.stroke_unit(picture)
        for zones, closed, colour in (self.areas, True, _AREA_COLOUR), (self.lines, False, _LINE_COLOUR):
            for name, points in zones.items():
                corners = np.rint(points).astype(np.int32)
                cv2.polylines(picture, [corners], closed, colour, round(2 * unit), cv2.LINE_AA)
                text = name if numbers is None else f"{name}: {numbers.get(name, 0)}"
                drawing.label(picture, text, tuple(corners[0].tolist()), colour, round(13 * unit))


def crossing(line: Array, start: Point, end: Point) -> tuple[float, int]:
    """The share of a step at which it last crosses a line, and the side that it ends on: 1, -1, or 0 for its own."""
    share, side, (x, y), points = 0.0, 0, start, (line + _NUDGE).tolist()
    dx, dy = end[0] - x, end[1] - y
    for (x0, y0), (x1, y1) in itertools.pairwise(points):
        before = (x1 - x0) * (y - y0) - (y1 - y0) * (x - x0)
        after = (x1 - x0) * (end[1] - y0) - (y1 - y0) * (end[0] - x0)
        if (before > 0) != (after > 0) and (dx * (y0 - y) > dy * (x0 - x)) != (dx * (y1 - y) > dy * (x1 - x)):
            share, side = max(share, before / (before - after)), side + (1 if after > 0 else -1)
    return share, side


def direction_name(line: Array, side: int) -> str:
    """The way in the picture to that side of a line: up or down for a flat line, and left or right for a steep one."""
    dx, dy = ((line[-1] - line[0]) * side).tolist()
    return ("down" if dx > 0 else "up") if abs(dx) >= abs(dy) else ("left" if dy > 0 else "right")


def contains(area: Array, point: Point) -> bool:
    return cv2.pointPolygonTest(area.astype(np.float32), point, False) >= 0
