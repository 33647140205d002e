"""Which movers are single, well-cut objects, which frames are worth keeping, and their annotations."""

from collections.abc import Collection, Sequence

import cv2
import numpy as np

from ism_perception.annotate.motion.movers import Mover
from ism_perception.annotate.motion.survey import Sighting
from ism_perception.annotation import AnnotatedImage, AnnotatedObject
from ism_perception.core.arrays import Array, Box, bounding_box, box_ious, outer_contour, region
from ism_perception.core.frame import Frame

MIN_SIDE = 12
"""Working pixels. A smaller mask is mostly boundary."""
SAME_PLACE = 0.6
"""The box overlap above which an object has not moved enough to be worth another frame."""


def clean_movers(sightings: Sequence[Sighting]) -> set[Mover]:
    """The whole movers that are about as large and as solid as the rest, allowing for perspective.

    Two objects that touch are too large or too hollow, and a fragment is too small. Nothing is assumed of the class.
    """
    whole = [
        (mover, sighting.shape)
        for sighting in sightings
        for mover in sighting.movers
        if mover.whole and min(mover.mask.shape) >= MIN_SIDE
    ]
    if not whole:
        return set()
    boxes = np.array([np.divide(mover.box, 2 * shape[::-1]) for mover, shape in whole])
    areas = np.array([mover.mask.sum() for mover, _ in whole])
    x, y = (boxes[:, :2] + boxes[:, 2:] - 1).T
    places, weights = np.c_[np.ones_like(x), x, y, y * y], np.sqrt(areas)
    clean = np.ones(len(whole), bool)
    for sides in np.log(boxes[:, 2:] - boxes[:, :2]).T:
        clean &= abs(_oddness(sides, places, weights, 0.25)) < 1
    solidity = np.array([_solidity(mover.mask) for mover, _ in whole])
    clean &= _oddness(solidity, places[:, :1], weights, 0.07) > -1
    return {mover for (mover, _), keep in zip(whole, clean, strict=True) if keep}


def choose_frames(sightings: Sequence[Sighting], clean: Collection[Mover], limit: int) -> list[Sighting]:
    """At most `limit` sightings, evenly spread, in each of which most clean objects are new or have moved on."""
    chosen, before = [], np.zeros((1, 4))
    for sighting in sightings:
        boxes = np.array([mover.box for mover in sighting.movers if mover in clean])
        if len(boxes) and (box_ious(boxes, before).max(1) < SAME_PLACE).mean() >= 0.5:
            chosen.append(sighting)
            before = boxes
    return [chosen[index] for index in np.linspace(0, len(chosen) - 1, min(limit, len(chosen))).round().astype(int)]


def annotate(frame: Frame, sighting: Sighting, ids: dict[Mover, int], unknown: Sequence[Box]) -> AnnotatedImage:
    """The frame with the movers in `ids` as objects. Other movers, and the `unknown` boxes, are to be ignored."""
    size = frame.image.shape[1::-1]
    doubtful, objects = np.zeros(sighting.shape, np.uint8), []
    if sighting.view:
        doubtful[:] = 1
        doubtful[region(sighting.view)] = 0
    for mover in sighting.movers:
        if mover in ids:
            figure = np.zeros(sighting.shape, np.uint8)
            figure[region(mover.box)][mover.mask] = 255
            mask = cv2.resize(figure, size) > 127
            box = bounding_box(mask)
            objects.append(AnnotatedObject(box=box, mask=mask[region(box)], id=ids[mover]))
        else:
            (x0, y0, x1, y1), margin = mover.box, 2 + min(mover.mask.shape) // 10
            doubtful[max(y0 - margin, 0) : y1 + margin, max(x0 - margin, 0) : x1 + margin] = 1
    ignore = cv2.resize(doubtful, size, interpolation=cv2.INTER_NEAREST).astype(bool)
    for box in unknown:
        ignore[region(box)] = True
    for found in objects:
        ignore[region(found.box)][found.mask] = False
    return AnnotatedImage(frame=frame, objects=tuple(objects), ignore=ignore)


def _oddness(values: Array, terms: Array, weights: Array, least: float) -> Array:
    """Residuals of a robust linear fit, where 1 is three robust deviations, or `least` if that is more."""
    residuals = values - _weighted_median(values, weights)
    for scale in np.geomspace(4 * least, least / 2, 12):
        trust = weights / weights.mean() / (1 + (residuals / scale) ** 2) ** 2
        slopes = 0.05 * np.diag(np.arange(terms.shape[1]) > 0)  # a few movers must not each get a fit of their own
        residuals = values - terms @ np.linalg.solve(terms.T * trust @ terms + slopes, terms.T @ (trust * values))
    return residuals / max(3 * 1.48 * _weighted_median(abs(residuals), weights), least)


def _weighted_median(values: Array, weights: Array) -> float:
    order = values.argsort()
    return float(values[order][np.searchsorted(weights[order].cumsum(), weights.sum() / 2)])


def _solidity(mask: Array) -> float:
    contour = outer_contour(mask)
    return cv2.contourArea(contour) / max(cv2.contourArea(cv2.convexHull(contour)), 1)
