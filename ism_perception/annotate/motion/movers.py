"""The things that move in one frame, without their shadows."""

from dataclasses import dataclass

import cv2
import numpy as np
from scipy import ndimage

from ism_perception.annotate.motion.background import Background, edge_strength
from ism_perception.core.arrays import Array, Box, region

SMALLEST = 30
"""Pixels. Smaller changes are noise."""

# Changes of light, as natural logarithms of the ratio of a frame to its background.
_RELIT = -1.6, 0.2
"""From the deepest shadow on open ground to the brightest sheen."""
_TINT = 0.13
"""How far one colour may shift against another, for each unit of dimming: a shadow is lit by the blue sky."""
_SHARP = 0.09
"""The change from one pixel to the next at an edge of the object itself."""
_RISE = 0.08

_FOOT = 0.22
"""How far up from its bottom a mover may be deep shadow, as a share of its shorter side."""


@dataclass(frozen=True, eq=False)
class Mover:
    box: Box
    mask: Array
    """Box-sized booleans."""
    whole: bool
    """False if it is cut off by the frame, or is the gap that something left by driving away."""


def find_movers(levelled: Array, background: Background) -> list[Mover]:
    """The movers in a frame that has been through `Background.level`."""
    changed = _morph(_morph(background.changed(levelled), cv2.MORPH_CLOSE, 1), cv2.MORPH_OPEN, 1)
    height, width = changed.shape
    movers = []
    for (x0, y0, x1, y1), blob in _components(changed):
        around = max(x0 - 4, 0), max(y0 - 4, 0), min(x1 + 4, width), min(y1 + 4, height)
        blob = np.pad(blob, ((y0 - around[1], around[3] - y1), (x0 - around[0], around[2] - x1)))
        image, usual = levelled[region(around)], background.image[region(around)]
        for inner, mask in _components(_without_shadow(blob, image, usual)):
            box = inner[0] + around[0], inner[1] + around[1], inner[2] + around[0], inner[3] + around[1]
            inside = box[0] > 1 and box[1] > 1 and box[2] < width - 1 and box[3] < height - 1
            # An object brings its outline with it. The outline of a gap is in the background.
            rim = mask & ~ndimage.binary_erosion(mask, iterations=2)
            now, before = (edge_strength(picture)[region(inner)][rim].mean() for picture in (image, usual))
            movers.append(Mover(box, mask, inside and now > 1.3 * before))
    return movers


def _without_shadow(blob: Array, image: Array, usual: Array) -> Array:
    """A shadow only dims the ground, evenly and with little change of colour.

    So do grey paint and windows. They are kept where they lie between parts that are surely the object's.
    """
    dimming = np.log((cv2.GaussianBlur(image, (3, 3), 0) + 4) / (cv2.GaussianBlur(usual, (3, 3), 0) + 4))
    brightness = dimming.mean(2)
    tint = np.ptp(dimming, axis=2)
    relit = (brightness < _RELIT[1]) & (tint < _TINT * (0.5 + abs(brightness)))
    blob = ndimage.binary_fill_holes(blob)
    marked = _morph((edge_strength(dimming) > _SHARP) & _morph(blob, cv2.MORPH_ERODE, 3), cv2.MORPH_DILATE, 1)
    sure = blob & (~relit | marked | (brightness < _RELIT[0]))
    # At its foot, an object's shadow may be as dark as it likes. It ends where the picture stops getting darker.
    ground = np.where(blob, np.where(relit, brightness, -np.inf), 0)
    descending = np.zeros_like(sure)
    for axis, backwards in ((0, True), (1, False), (1, True)):
        descending |= brightness < _running(np.minimum, ground, axis, backwards) + _RISE
    foot = np.arange(len(blob))[:, None] > len(blob) - _FOOT * min(blob.shape)
    sure &= ~(descending & foot)
    between = np.ones_like(sure)
    for axis in (0, 1):
        between &= _running(np.maximum, sure, axis, False) & _running(np.maximum, sure, axis, True)
    reach = max(round(0.05 * np.sqrt(blob.sum())), 1)
    body = ndimage.binary_fill_holes(_morph(between & _morph(blob, cv2.MORPH_CLOSE, reach), cv2.MORPH_CLOSE, 1))
    return _morph(body, cv2.MORPH_OPEN, reach)


def _running(operation: np.ufunc, values: Array, axis: int, backwards: bool) -> Array:
    flipped = (axis,) if backwards else ()
    return np.flip(operation.accumulate(np.flip(values, flipped), axis), flipped)


def _morph(mask: Array, operation: int, radius: int) -> Array:
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * radius + 1,) * 2)
    padded = np.pad(mask, radius, mode="edge").view(np.uint8)
    return cv2.morphologyEx(padded, operation, disc)[radius:-radius, radius:-radius].astype(bool)


def _components(mask: Array) -> list[tuple[Box, Array]]:
    _, labels, stats, _ = cv2.connectedComponentsWithStats(mask.view(np.uint8))
    boxes = {
        label: (x, y, x + w, y + h)
        for label, (x, y, w, h, area) in enumerate(stats.tolist())
        if label and area >= SMALLEST
    }
    return [(box, labels[region(box)] == label) for label, box in boxes.items()]
