"""A procedural street along x: road, pavements, houses, trees and lamps."""

import numpy as np

from ism_perception.core.arrays import Array
from ism_perception.render.surfaces import Surface, block, join, lathe, material, mottled, noise, rectangle, unit

REACH = 150.0
"""The street runs this many metres each way from the origin."""
KERB = 5.8
"""The y of the kerbs, on either side: a lane and a parking strip from the centre line."""
FRONTAGE = 13.0
WALLS = ((176, 204, 224), (104, 122, 176), (205, 212, 216), (150, 186, 214), (186, 182, 172), (124, 148, 190))


def ground(random: np.random.Generator) -> list[Surface]:
    """Road, markings, kerbs, pavements and grass, the uppermost first."""
    grain = noise(random, 256, 0.6)
    paint = mottled((215, 218, 218), 0.05 * grain)
    marks = [_strip(x, x + 3, -0.07, 0.07, 0.004, paint, 3) for x in np.arange(-REACH, REACH, 7)]
    marks += [_strip(-REACH, REACH, y - 0.05, y + 0.05, 0.004, paint, 3) for y in (-3.5, 3.5)]
    wear = 0.04 * np.cos(np.linspace(-KERB, KERB, 512) * 2 * np.pi / 1.75)[:, None]
    asphalt = mottled(np.array([1.02, 1, 0.99]) * random.uniform(100, 135), 0.045 * noise(random, 512, 0.85) + wear)
    joints = np.arange(256) % 32 < 1
    slabs = np.kron(random.normal(0, 0.03, (8, 8)), np.ones((32, 32))) - 0.22 * (joints | joints[:, None])
    paving = mottled((160, 168, 174), 0.03 * grain + slabs)
    kerb = block((-REACH, KERB, 0), (REACH, KERB + 0.18, 0.1), material((178, 182, 184)))
    return [
        join(marks),
        kerb.with_mirror_image(),
        _strip(-REACH, REACH, -KERB, KERB, 0.0, asphalt, 2 * KERB),
        _strip(-REACH, REACH, KERB, KERB + 3.2, 0.0, paving, 4.8).with_mirror_image(),
        _strip(-3000, 3000, -3000, 3000, -0.01, mottled((62, 124, 96), 0.13 * grain), 6),
    ]


def surroundings(random: np.random.Generator) -> list[Surface]:
    """Everything that stands beside the road."""
    surfaces, trunks, crowns, lamps = [], [], [], []
    leaves = mottled((52, 122, 88), np.linspace(-0.6, 0.35, 32)[None])
    steel = material((92, 90, 86), gloss=0.4)
    lamp = join([lathe((0.08, 0.05), (0, 7), steel), block((-0.1, -1.3, 6.95), (0.1, 0.1, 7.05), steel)])
    for side in (1, -1):
        facing = np.diag([side, side, 1.0])
        x = -REACH
        while x < REACH:
            bays = int(random.integers(3, 7))
            surfaces += [surface.moved(facing @ (x, FRONTAGE, 0), facing) for surface in _house(bays, random)]
            x += 3 * bays + random.choice([0, 0, 4, 7])
        for x in np.arange(-REACH, REACH, 13):
            foot = np.array([x + random.uniform(-3, 3), side * (KERB + 4.2), 0])
            radius = random.uniform(1.7, 2.6)
            trunks.append(lathe((0.2, 0.14, 0.1), (0, 1, 3 + radius), material((52, 66, 80))).moved(foot))
            crowns.append(
                _crown(radius, 5000 if abs(x) < 45 else 1000, leaves, random).moved((*foot[:2], 2.4 + radius))
            )
        lamps += [lamp.moved(facing @ (x, KERB + 0.6, 0), facing) for x in np.arange(-REACH + 20, REACH, 34)]
    for x in (-REACH - 4, REACH + 4):
        crowns += [_crown(7, 1200, leaves, random).moved((x, y, 4)) for y in (-14, -7, 0, 7, 14)]
    return [join(lamps), join(trunks), *crowns, *surfaces]


def _strip(x0: float, x1: float, y0: float, y1: float, z: float, texture: Array, tile: float) -> Surface:
    return rectangle((x0, y0, z), (x1 - x0, 0, 0), (0, y1 - y0, 0), texture, ((x1 - x0) / tile, (y1 - y0) / tile))


def _house(bays: int, random: np.random.Generator) -> list[Surface]:
    """A house whose front runs along x from the origin, facing -y. Bays and storeys are three metres."""
    storeys, deep = int(random.integers(2, 5)), 9.0
    wall = mottled(WALLS[random.integers(len(WALLS))], random.normal(0, 0.015, (60, 60)))
    left = int(random.integers(14, 20))
    wall[:2, :, :3] = wall[:2, :, :3] * 0.85
    wall[15:17, left - 3 : 63 - left, :3] = wall[15:17, left - 3 : 63 - left, :3] * 0.6
    wall[17:51, left - 2 : 62 - left] = material(232)
    wall[19:49, left : 60 - left] = material((74, 62, 52), gloss=1.0)
    wall[46:49, left : 60 - left] = material(30)
    wall[19:49, 29:31] = wall[39, left : 60 - left] = material(225)
    wide, tall, ridge = 3.0 * bays, 3.0 * storeys, random.uniform(2, 3.2)
    corners = np.array([[0, 0, 0], [wide, 0, 0], [wide, deep, 0], [0, deep, 0]])
    edges = np.roll(corners, -1, axis=0) - corners
    walls = [
        rectangle(c, e, (0, 0, tall), wall, (np.abs(e).sum() / 3, storeys)) for c, e in zip(corners, edges, strict=True)
    ]
    tiles = material((66, 84, 148) if random.random() < 0.6 else (88, 84, 84))
    pyramid = lathe((0.5**0.5, 0.2, 0.001), (0, ridge, ridge), tiles, 4).moved(
        0, np.array([[1, -1, 0], [1, 1, 0], [0, 0, 2**0.5]]) / 2**0.5
    )
    pyramid.vertices[:] = pyramid.vertices * (wide + 0.8, deep + 0.8, 1) + (wide / 2, deep / 2, tall)
    return [join(walls), pyramid, block((-0.3, -0.3, tall - 0.2), (wide + 0.3, deep + 0.3, tall), material(205))]


def _crown(radius: float, count: int, leaves: Array, random: np.random.Generator) -> Surface:
    """`count` small triangles in clumps about the origin, darker toward the inside and underside."""
    clumps = unit(random.normal(size=(26, 3))) * random.uniform(0.35, 0.8, (26, 1)) * (1, 1, 1.1)
    outward = unit(random.normal(size=(count, 3)))
    centres = clumps[random.integers(26, size=count)] + outward * random.uniform(0.15, 0.36, (count, 1))
    vertices = radius * (centres[:, None] + random.normal(0, 2.6 / np.sqrt(count), (count, 3, 3))).reshape(-1, 3)
    shade = 0.55 * np.linalg.norm(centres, axis=1) + 0.2 * outward[:, 2] + random.normal(0.1, 0.1, count)
    coordinates = np.repeat(np.clip(shade, 0.01, 0.99), 6).reshape(-1, 2)
    faces = np.arange(3 * count, dtype=np.int32).reshape(-1, 3)
    return Surface(vertices, np.repeat(unit(outward + centres), 3, axis=0), coordinates, faces, leaves)
