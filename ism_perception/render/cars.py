"""Procedural cars with labelled parts. A car's x is forward, y left and z up, from the ground under its centre."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from ism_perception.core.arrays import Array
from ism_perception.render import trim
from ism_perception.render.surfaces import Surface, block, ellipsoid, material, sheet
from ism_perception.render.trim import BODY, PART_NAMES, Design

__all__ = ["PART_NAMES", "Car", "make_car"]

STYLES = {
    "saloon": Design(4.65, 1.80, 1.44, 0.325, 0.19, 0.74, 0.95, 1.03, (0.245, 0.055, -0.235, -0.395)),
    "hatchback": Design(4.05, 1.74, 1.47, 0.305, 0.18, 0.75, 0.95, 1.02, (0.29, 0.075, -0.375, -0.485)),
    "estate": Design(4.65, 1.80, 1.48, 0.325, 0.19, 0.75, 0.95, 1.01, (0.245, 0.06, -0.405, -0.487)),
    "suv": Design(4.50, 1.85, 1.67, 0.365, 0.26, 0.94, 1.10, 1.16, (0.255, 0.085, -0.405, -0.487)),
}
PAINTS = (
    (238, 238, 236), (190, 186, 182), (160, 156, 150), (100, 96, 92), (48, 44, 42), (24, 22, 22),
    (34, 30, 180), (36, 26, 112), (160, 84, 30), (88, 48, 26), (176, 146, 112), (58, 78, 44), (140, 166, 182),
)  # fmt: skip


@dataclass(frozen=True, eq=False)
class Car:
    """A car's surfaces and their (3,) length, width and height in metres, mirrors apart."""

    surfaces: tuple[Surface, ...]
    size: Array


def make_car(random: np.random.Generator, *, plates: bool = True) -> Car:
    """A saloon, hatchback, estate or SUV of random proportions, paint and trim."""
    design = _vary(list(STYLES.values())[random.integers(len(STYLES))], random)
    colour = PAINTS[random.integers(len(PAINTS))] * random.uniform(0.92, 1.05, 1) + random.normal(0, 2, 3)
    coat = material(colour, gloss=1.0, part=BODY)
    rear_plate = design.tail - (0.25 if random.random() < 0.6 else 0.52)
    half, side = design.length / 2, design.width / 2

    points = _lower_body(design, random)
    body = sheet(points, trim.body_texture(_texels(points, 5, 5), design, coat, rear_plate, random))
    arch = np.sqrt(np.maximum((design.wheel + 0.05) ** 2 - design.from_axle(body.vertices[:, 0]) ** 2, 0))
    body.vertices[:, 2] = np.maximum(body.vertices[:, 2], (design.wheel + arch) * (arch > 0))

    points, plan = _cabin(design)
    cabin = sheet(points, trim.cabin_texture(_texels(points, 6, 6), _texels(plan, 6, 6), design, coat, random))
    mirror = ellipsoid((0.06, 0.11, 0.065), coat).moved(
        (design.cabin[0] * design.length - 0.52, side + 0.01, design.belt + 0.07)
    )
    wheel = trim.wheel(design.wheel, random)
    wheels = [wheel.moved((x, side - 0.015, design.wheel)) for x in design.axles]
    surfaces = [surface.with_mirror_image() for surface in (*wheels, mirror, cabin, body)]
    inner = half - 0.4, side - 0.27
    surfaces.append(
        block((-inner[0], -inner[1], design.clearance), (*inner, design.nose - 0.08), material(10, part=BODY))
    )
    if plates:
        surfaces += trim.plates(half + 0.004, design.nose - 0.31, rear_plate, random)
    return Car(tuple(surfaces), np.array([design.length, design.width, design.height]))


def _vary(design: Design, random: np.random.Generator) -> Design:
    length, width, height, wheel, nose = random.uniform(-1, 1, 5) * (0.05, 0.03, 0.035, 0.04, 0.04) + 1
    return replace(
        design,
        length=design.length * length,
        width=design.width * width,
        height=design.height * height,
        wheel=design.wheel * wheel,
        nose=design.nose * nose,
        belt=design.belt * height,
        tail=design.tail * height,
        cabin=tuple(np.array(design.cabin) + random.uniform(-1, 1, 4) * (0.02, 0.02, 0.02, 0.004)),
    )


def _plan(half_length: float, half_width: float, ends: tuple[float, float], boxiness: float, count: int) -> Array:
    """(count, 2) evenly spaced points along the left half of a rounded outline, from its front to its rear."""
    angles = np.linspace(0, np.pi / 2, 80)
    cos, sin = np.abs(np.cos(angles)) ** (2 / boxiness), np.sin(angles) ** (2 / boxiness)
    x = np.concatenate([half_length - ends[0] * (1 - cos), (ends[1] * (1 - cos) - half_length)[::-1]])
    y = half_width * np.concatenate([sin, sin[::-1]])
    arc = np.concatenate([[0], np.cumsum(np.hypot(np.diff(x), np.diff(y)))])
    even = np.linspace(0, arc[-1], count)
    return np.column_stack([np.interp(even, arc, x), np.interp(even, arc, y)])


def _lower_body(design: Design, random: np.random.Generator) -> Array:
    """The left half below the windows, as rings that climb the sides and then close over the bonnet and boot."""
    half, side = design.length / 2, design.width / 2 - 0.02
    x, y = _plan(half, side, (random.uniform(0.65, 0.95), random.uniform(0.5, 0.7)), random.uniform(2.7, 3.4), 130).T
    rise = np.concatenate([np.linspace(0, 0.9, 19), [0.935, 0.965, 0.985, 1.0, 1.015, 1.03, 1.045, 1.055, 1.06]])
    levels = [0, 0.05, 0.15, 0.25, 0.45, 0.55, 0.7, 0.76, 0.9, 0.965, 1.0, 1.03, 1.055, 1.06]
    flank = [0.95, 0.98, 0.985, 0.975, 0.99, 0.997, 1.0, 0.997, 0.968, 0.94, 0.895, 0.72, 0.3, 1e-6]
    nose = [0.92, 0.975, 0.99, 0.99, 1.0, 1.0, 0.975, 0.968, 0.935, 0.895, 0.84, 0.68, 0.3, 1e-6]
    tail = [0.86, 0.93, 0.98, 0.997, 1.0, 0.975, 0.97, 0.968, 0.955, 0.935, 0.88, 0.7, 0.3, 1e-6]
    flank_reach, nose_reach, tail_reach = (np.interp(rise, levels, reach)[:, None] for reach in (flank, nose, tail))
    spine = np.clip(x, side - half, half - side)
    x = spine + (x - spine) * np.where(x > 0, nose_reach, tail_reach)
    y = y * flank_reach
    floor = design.clearance + 0.09 * np.clip(-x - half + 0.9, 0, 1)
    z = floor + rise[:, None] * (design.deck(x) - floor)
    flare = np.exp(-(((np.hypot(design.from_axle(x), z - design.wheel) - design.wheel - 0.03) / 0.11) ** 2))
    return np.dstack([x, y * (1 + 0.035 * flare), z])


def _cabin(design: Design) -> tuple[Array, Array]:
    """The left half of the glasshouse and roof, and for each point its place (along, across, up), each up to 1."""
    base_front, roof_front, roof_rear, base_rear = np.array(design.cabin) * design.length
    along, across = (_plan(1.4, 0.75, (0.42, 0.3), 3.2, 90) / (1.4, 0.75)).T
    up = np.concatenate([np.linspace(0, 1, 13), np.ones(7)])[:, None]
    inward = np.concatenate([np.ones(11), [0.99, 0.965, 0.92, 0.86, 0.76, 0.62, 0.45, 0.25, 1e-6]])[:, None]
    lean = 0.75 * up + 0.25 * up**2.5
    front, rear = base_front + (roof_front - base_front) * lean, base_rear + (roof_rear - base_rear) * lean
    spine = np.clip(along, -0.4, 0.4)
    place = spine + (along - spine) * inward
    x = (front + rear) / 2 + (front - rear) / 2 * place
    y = (design.width / 2 - 0.085 - 0.19 * lean) * across * inward * (1 - 0.07 * place**2)
    roof = design.height - 0.055 * inward**3 - 0.065 * (place - 0.1) ** 2
    sill = design.deck(x) - 0.02
    return np.dstack([x, y, sill + (roof - sill) * up]), np.dstack(np.broadcast_arrays(along, across, up))


def _texels(grid: Array, across: int, down: int) -> Array:
    """(3, h, w) float32: a (rows, columns, 3) grid's values at the centres of several texels a cell."""
    rows, columns = grid.shape[:2]
    u, v = np.meshgrid(
        (np.arange((columns - 1) * across, dtype=np.float32) + 0.5) / across,
        (np.arange((rows - 1) * down, dtype=np.float32) + 0.5) / down,
    )
    return np.stack([cv2.remap(grid[..., k].astype(np.float32), u, v, cv2.INTER_LINEAR) for k in range(3)])
