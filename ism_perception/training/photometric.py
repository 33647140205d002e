"""Photometric augmentation: other light, other cameras, and bad weather."""

import cv2
import numpy as np

from ism_perception.core.arrays import Array


def relit(image: Array, rng: np.random.Generator) -> Array:
    """The image as another camera might have taken it in another light."""
    if rng.random() < 0.1:
        image = np.ascontiguousarray(image[..., rng.permutation(3)])
    levels = np.linspace(0, 1, 256)[:, None] ** np.exp(rng.normal(0, 0.22))
    levels = 0.45 + (levels - 0.45) * np.exp(rng.normal(0.05, 0.25))
    levels = levels * np.exp(rng.normal(0, 0.15) + rng.normal(0, 0.04, 3)) + rng.normal(0, 0.03)
    image = _mapped(image, levels)
    if rng.random() < 0.25:
        image = cv2.cvtColor(cv2.cvtColor(image, cv2.COLOR_BGR2GRAY), cv2.COLOR_GRAY2BGR)
    if (chance := rng.random()) < 0.2:
        image = cv2.GaussianBlur(image, (0, 0), rng.uniform(0.4, 1.2))
    elif chance < 0.45:  # Warping has softened the view, and many cameras sharpen.
        image = cv2.addWeighted(image, 1 + (amount := rng.uniform(0.3, 1.2)), cv2.blur(image, (3, 3)), -amount, 0)
    return image


def degraded(image: Array, rng: np.random.Generator) -> Array:
    """The image at night, in glare, in rain, in motion, or enlarged from fewer pixels."""
    return (_night, _night, _glare, _rain, _motion_blur, _enlarged, _enlarged)[rng.integers(7)](image, rng)


def _mapped(image: Array, levels: Array) -> Array:
    return cv2.LUT(image, np.clip(255 * levels, 0, 255).astype(np.uint8)[None])


def _night(image: Array, rng: np.random.Generator) -> Array:
    tint = np.exp(rng.uniform(-0.1, 0.35) * np.array([-1, 0, 0.6]))  # Street lamps are mostly orange.
    levels = np.linspace(0, 1, 256)[:, None] ** rng.uniform(1.2, 2.2) * rng.uniform(0.35, 0.9) * tint
    image = _mapped(image, levels + rng.uniform(0, 0.1))
    image = _glare(image, rng) if rng.random() < 0.6 else image
    noise = rng.integers(-(strength := int(rng.integers(1, 10))), strength + 1, image.shape, np.int8)
    return cv2.add(image, noise, dtype=cv2.CV_8U)


def _glare(image: Array, rng: np.random.Generator) -> Array:
    height, width = image.shape[:2]
    y, x = np.ogrid[: height // 2 + 1, : width // 2 + 1]
    light = np.zeros((len(y), x.size), np.float32)
    for _ in range(rng.integers(1, 7)):
        radius = np.exp(rng.uniform(0, 2.2))
        light += 500 / (1 + ((x - rng.random() * x.size) ** 2 + (y - rng.random() * len(y)) ** 2) / radius**2)
    glow = (light[..., None] * rng.uniform((0.6, 0.8, 0.9), 1)).clip(0, 255).astype(np.uint8)
    return cv2.add(image, cv2.resize(glow, (width, height)))


def _rain(image: Array, rng: np.random.Generator) -> Array:
    drops = (rng.random(image.shape[:2], np.float32) < rng.uniform(0.003, 0.03)).astype(np.uint8) * np.uint8(255)
    streaks = cv2.filter2D(drops, -1, _line(int(rng.integers(5, 13)), rng.normal(np.pi / 2, 0.25)))
    haze = rng.uniform(0.1, 0.45)
    streaks = cv2.cvtColor(streaks, cv2.COLOR_GRAY2BGR)
    return cv2.addWeighted(cv2.GaussianBlur(image, (3, 3), 0.7), 1 - haze, streaks, 1.5, 150 * haze)


def _motion_blur(image: Array, rng: np.random.Generator) -> Array:
    return cv2.filter2D(image, -1, _line(int(rng.integers(3, 10)), rng.normal(0, 0.6)))


def _enlarged(image: Array, rng: np.random.Generator) -> Array:
    size, factor = image.shape[1::-1], rng.uniform(0.3, 0.7)
    small = cv2.resize(image, [max(round(side * factor), 1) for side in size], interpolation=cv2.INTER_AREA)
    return cv2.resize(small, size)


def _line(length: int, angle: float) -> Array:
    """A square filter that averages along a line."""
    weights, steps = np.zeros((length | 1, length | 1), np.float32), np.linspace(-0.5, 0.5, 2 * length) * (length - 1)
    np.add.at(weights, tuple(np.rint(length // 2 + steps * f(angle)).astype(int) for f in (np.sin, np.cos)), 1)
    return weights / weights.sum()
