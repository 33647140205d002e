"""What is painted on a car or bolted to it: lights, grille, glass, wheels and plates, each with its part label."""

from dataclasses import dataclass

import cv2
import numpy as np

from ism_perception.annotation import BACKGROUND
from ism_perception.core.arrays import Array
from ism_perception.render.surfaces import Surface, lathe, material, rectangle

PART_NAMES = (BACKGROUND, "body", "bumper", "light", "window", "wheel", "plate")
BODY, BUMPER, LIGHT, WINDOW, WHEEL, PLATE = range(1, 7)
PLASTIC = material(34, gloss=0.25, part=BODY)
CHROME = material(205, gloss=1.0, part=BODY)


@dataclass(frozen=True)
class Design:
    """A car's proportions, in metres."""

    length: float
    width: float
    height: float
    wheel: float
    """The tyres' radius."""
    clearance: float
    nose: float
    """The height of the bonnet's front edge."""
    belt: float
    """The height of the windscreen's base."""
    tail: float
    """The height of the boot lid."""
    cabin: tuple[float, ...]
    """The x of the windscreen's base, the roof's two ends and the rear window's base, as shares of the length."""

    @property
    def axles(self) -> tuple[float, float]:
        """The x of the front and rear axles."""
        return 0.305 * self.length, -0.295 * self.length

    def from_axle(self, x: Array) -> Array:
        """How far each x is from the nearer axle."""
        return np.minimum(np.abs(x - self.axles[0]), np.abs(x - self.axles[1]))

    def deck(self, x: Array) -> Array:
        """The height of the line along the bonnet, the windows' sills and the boot."""
        cowl, half = self.cabin[0] * self.length - 0.3, self.length / 2
        bonnet = np.clip((x - cowl) / (half - cowl), 0, 1)
        rake = (self.tail - self.belt) * np.clip((cowl - x) / (cowl + half), 0, 1)
        return self.belt + rake - (self.belt - self.nose) * (0.3 * bonnet + 0.7 * bonnet**3)


def body_texture(points: Array, design: Design, coat: Array, rear_plate: float, random: np.random.Generator) -> Array:
    """The texture of the lower body's left half, given its texels' (3, h, w) positions."""
    x, y, z = points
    texture = np.tile(coat, (*x.shape, 1))
    half, side, deck = design.length / 2, design.width / 2, design.deck(x)
    seam = material(coat[:3] * 0.35, part=BODY)
    flank = (y > side - 0.13) & (z < deck - 0.01)
    arch = np.hypot(design.from_axle(x), z - design.wheel) - design.wheel - 0.05

    doors = design.axles[0] - design.wheel - 0.17, -0.05 * design.length, design.axles[1] + 0.05
    for edge in doors:
        texture[flank & (np.abs(x - edge - 0.25 * (z - 0.6) ** 2) < 0.007)] = seam
    handle = CHROME if random.random() < 0.4 else material(coat[:3] * 0.8, gloss=1.0, part=BODY)
    for edge in doors[1:]:
        texture[flank & _blob(x - edge - 0.2, z - deck + 0.145, 0.09, 0.025)] = seam
        texture[flank & _blob(x - edge - 0.2, z - deck + 0.13, 0.1, 0.016)] = handle
    texture[np.argmax(z[:, z.shape[1] // 2] > deck[:, z.shape[1] // 2]), : z.shape[1] // 2] = seam
    texture[(x < 0.4 - half) & (z > design.tail - 0.42) & (np.abs(y - side + 0.32) < 0.006)] = seam
    if random.random() < 0.3:
        texture[flank & (arch > 0.1) & (np.abs(x) < design.axles[0]) & (np.abs(z - 0.55 * deck) < 0.02)] = PLASTIC
    cladding = 0.06 if design.clearance > 0.22 and random.random() < 0.7 else 0.012
    texture[(arch < cladding) | (z < design.clearance + 1.5 * cladding + 0.02)] = PLASTIC

    front, rear = x > design.axles[0] + design.wheel, x < design.axles[1] - design.wheel
    front_top, rear_top = design.nose - 0.19, design.tail - 0.40
    texture[(front & (np.abs(z - front_top) < 0.005)) | (rear & (np.abs(z - rear_top) < 0.006))] = seam
    if random.random() < 0.2:
        texture[(front & _blob(0, z - front_top + 0.08, 1, 0.05)) | (rear & _blob(0, z - rear_top + 0.1, 1, 0.05))] = (
            PLASTIC
        )
    _paint_face(texture, front, points, design, random)
    _paint_tail(texture, rear, points, design, rear_plate, random)
    grille = (y < 0.47) & (z < design.nose - 0.03)
    bumper = (front & ((z < front_top) | grille)) | (rear & (z < rear_top))
    texture[bumper & (texture[..., 5] == BODY), 5] = BUMPER
    grime = np.clip(0.6 + 0.9 * (z - design.clearance), 0, 1)
    texture[..., :3] = texture[..., :3] * grime[..., None]
    return texture


def _paint_face(texture: Array, front: Array, points: Array, design: Design, random: np.random.Generator) -> None:
    x, y, z = points
    side, level = design.width / 2, design.nose - 0.095
    wide, tall, taper = random.uniform(0.3, 0.44), random.uniform(0.05, 0.1), random.uniform(0, 0.8)
    across, up = y - taper * (z - level), z - level + tall - 0.05
    texture[front & _blob(across, up, wide + 0.014, tall + 0.012)] = CHROME if random.random() < 0.6 else PLASTIC
    grille = front & _blob(across, up, wide, tall)
    intake = front & _blob(y + taper * (z - 0.3), z - design.clearance - 0.115, random.uniform(0.38, 0.58), 0.06)
    texture[grille | intake] = material(14, part=BODY)
    texture[(grille | intake) & (z % 0.042 < 0.012)] = material(random.uniform(35, 120), gloss=0.6, part=BODY)
    texture[front & (np.hypot(y, up) < 0.045)] = CHROME
    texture[front & _blob(y - side + 0.21, z - design.clearance - 0.14, 0.09, 0.045)] = PLASTIC

    around = y + 0.6 * np.maximum(design.length / 2 - x - 0.15, 0)
    reach, tall = random.uniform(0.22, 0.33), random.uniform(0.05, 0.075)
    across = around - wide - 0.05 - reach
    up = z - level - 0.015 - random.uniform(0.08, 0.2) * across
    texture[front & _blob(across, up, reach + 0.012, tall + 0.012, 3)] = material(22, gloss=1.0, part=LIGHT)
    lamp = front & _blob(across, up, reach, tall, 3)
    texture[lamp] = material(np.array([1.05, 1, 0.97]) * random.uniform(90, 190), gloss=1.0, glow=0.2, part=LIGHT)
    for centre in (-0.5 * reach, 0.15 * reach):
        distance = np.hypot(across - centre, up)
        texture[lamp & (distance < 0.055)] = material(60, gloss=1.0, part=LIGHT)
        texture[lamp & (distance < 0.038)] = material(240, gloss=1.0, glow=0.5, part=LIGHT)
    texture[lamp & (across > 0.7 * reach)] = material((70, 150, 225), gloss=1.0, part=LIGHT)


def _paint_tail(
    texture: Array, rear: Array, points: Array, design: Design, plate: float, random: np.random.Generator
) -> None:
    x, y, z = points
    side = design.width / 2
    texture[rear & _blob(y, z - plate, 0.33, 0.085, 6), :3] //= 2
    texture[rear & _blob(y, z - plate - 0.09, 0.34, 0.012)] = CHROME if random.random() < 0.4 else PLASTIC
    texture[rear & (np.hypot(y, z - design.tail + 0.09) < 0.035)] = CHROME
    texture[rear & (z < design.clearance + random.uniform(0.12, 0.22)) & (y < side - 0.12)] = PLASTIC
    texture[rear & _blob(y - side + 0.27, z - design.clearance - 0.25, 0.09, 0.014)] = material(
        (20, 20, 140), part=BODY
    )
    reach = random.uniform(0.19, 0.33)
    tall = 0.021 / reach * random.uniform(0.9, 1.2)
    across = y + 0.6 * np.maximum(x + design.length / 2 - 0.15, 0) - side - 0.1 + reach
    up = z - design.tail + 0.1 + tall - random.uniform(0, 0.12) * across
    texture[rear & _blob(across, up, reach + 0.01, tall + 0.01)] = material((14, 12, 60), gloss=1.0, part=LIGHT)
    lamp = rear & _blob(across, up, reach, tall)
    texture[lamp] = material((24, 20, random.uniform(130, 200)), gloss=1.0, glow=random.uniform(0, 0.5), part=LIGHT)
    texture[lamp & _blob(across + 0.2 * reach, up + 0.3 * tall, 0.6 * reach, 0.018)] = material(
        (165, 170, 205), part=LIGHT
    )


def cabin_texture(points: Array, places: Array, design: Design, coat: Array, random: np.random.Generator) -> Array:
    """The texture of the cabin's left half, given its texels' (3, h, w) positions and places (along, across, up)."""
    (x, y, _), (along, across, up) = points, places
    texture = np.tile(coat, (*x.shape, 1))
    tint = np.array([1.12, 1.08, 0.9]) * random.uniform(26, 62)
    last = random.uniform(-0.8, -0.66)

    def panes(rim: float) -> tuple[Array, Array]:
        sides = _blob(along - (0.79 + last) / 2, up - 0.47, (0.79 - last) / 2 + rim / 1.4, 0.385 + 2 * rim, 10)
        windscreen = (along > 0) & _blob(across, up - 0.51, 0.83 + rim, 0.41 + 2 * rim, 12)
        return sides, windscreen | (along < 0) & _blob(across, up - 0.54, 0.78 + rim, 0.34 + 2 * rim, 7)

    sides, screens = panes(0.02)
    texture[screens] = PLASTIC
    texture[sides] = CHROME if random.random() < 0.35 else PLASTIC
    sides, screens = panes(0.0)
    texture[sides | screens] = material(tint, gloss=1.0, glow=0.3, part=WINDOW)
    pillar = -0.05 * design.length - 0.12 * up
    seats = screens & (_blob(y - 0.35, up - 0.5, 0.11, 0.13) | _blob(y - 0.35, up, 0.24, 0.38))
    seats |= sides & (_blob(x - pillar - 0.17, up - 0.5, 0.06, 0.17) | _blob(x - pillar - 0.22, up, 0.12, 0.33))
    texture[seats, :3] = tint * 0.55
    texture[sides & ((np.abs(x - pillar) < 0.05) | (np.abs(x - pillar + 0.85) < 0.025))] = material(
        18, gloss=0.6, part=BODY
    )
    return texture


def wheel(radius: float, random: np.random.Generator) -> Surface:
    """A left wheel about the origin, whose outer face lies in y = 0."""
    rim = random.uniform(0.62, 0.74)
    shares = np.array([0.01, 0.95, 1.0, 1.0, 0.95, (1 + rim) / 2, rim, rim - 0.05, 0.4, 0.2, 0.001])
    heights = [-0.22, -0.22, -0.19, -0.04, -0.01, 0.004, -0.008, -0.02, -0.012, -0.004, -0.004]
    share = np.interp(np.linspace(0, 10, 80), np.arange(11), shares)[:, None]
    outer = np.linspace(0, 10, 80)[:, None] > 5
    spokes = random.choice([5, 5, 6, 7, 10])
    angle = np.abs((np.linspace(0, spokes, 160) + random.random()) % 1 - 0.5)
    texture = np.tile(material(36, gloss=0.1, part=WHEEL), (80, 160, 1))
    metal = material(random.uniform(170, 225) if random.random() < 0.85 else 70, gloss=0.7, glow=0.1, part=WHEEL)
    texture[(outer & (share < rim))[:, 0]] = metal
    texture[outer & (share < rim - 0.06) & (share > 0.22) & (angle * share > random.uniform(0.06, 0.13))] = material(
        20, part=WHEEL
    )
    texture[(outer & (share < 0.07))[:, 0]] = material(70, part=WHEEL)
    return lathe(shares * radius, heights, texture, 28).moved(0, np.array([[1.0, 0, 0], [0, 0, 1], [0, -1, 0]]))


def plates(reach: float, front_height: float, rear_height: float, random: np.random.Generator) -> list[Surface]:
    """The front and rear plates, `reach` metres from the car's centre."""
    width, height = (0.52, 0.115) if random.random() < 0.75 else (0.34, 0.15)
    letters = "".join(random.choice(list("ABCDEFGHKLMNPRSTVXZ"), 3))
    picture = np.full((32, 140, 3), (235, 238, 238) if random.random() < 0.85 else (50, 200, 235), np.uint8)
    picture[:, :10] = (160, 70, 20)
    cv2.putText(
        picture, f"{letters} {random.integers(100, 1000)}", (14, 25), cv2.FONT_HERSHEY_SIMPLEX, 0.85, (25,) * 3, 2
    )
    cv2.rectangle(picture, (0, 0), (139, 31), (30,) * 3, 2)
    texture = np.tile(material(0, glow=0.2, part=PLATE), (32, 140, 1))
    texture[..., :3] = picture[::-1]
    return [
        rectangle((end * reach, -end * width / 2, level - height / 2), (0, end * width, 0), (0, 0, height), texture)
        for end, level in ((1, front_height), (-1, rear_height))
    ]


def _blob(u: Array | float, v: Array, half_width: float, half_height: float, boxiness: int = 4) -> Array:
    """Whether (u, v) lies in a superellipse about the origin."""
    return np.abs(u / half_width) ** boxiness + np.abs(v / half_height) ** boxiness < 1
