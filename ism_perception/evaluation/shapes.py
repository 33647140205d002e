"""Errors of masks and outlines."""

import numpy as np

from ism_perception.annotation import AnnotatedObject
from ism_perception.core.arrays import Array, outer_contour, region

MAX_OUTLINE_RMS = 20.0
"""What a missed object costs, and the most that a bad outline does, so that one photo cannot rule the mean."""


def mask_iou(found: Array, item: AnnotatedObject) -> float:
    """Intersection over union of (H, W) booleans with the mask of `item`."""
    assert item.mask is not None
    shared = np.count_nonzero(found[region(item.box)] & item.mask)
    return shared / (np.count_nonzero(found) + np.count_nonzero(item.mask) - shared)


def figure_ground(found: Array, figure: Array, ground: Array) -> dict[str, float]:
    """The paper's coverage and leakage, and IoU, from (H, W) booleans. A pixel may be neither figure nor ground."""
    covered, leaked = np.count_nonzero(found & figure), np.count_nonzero(found & ground)
    return {
        "coverage": covered / np.count_nonzero(figure),
        "leakage": leaked / (np.count_nonzero(ground) or 1),
        "mask_iou": covered / (np.count_nonzero(figure) + leaked),
    }


def outline_rms(outline: Array, item: AnnotatedObject) -> float:
    """LOOPS's symmetric rms distance from a closed (N, 2) polygon to the object's contour, in % of its box diagonal."""
    from scipy.spatial import KDTree

    assert item.mask is not None
    if not len(outline):
        return MAX_OUTLINE_RMS
    x0, y0, x1, y1 = item.box
    contour = outer_contour(item.mask) + np.array([x0, y0])
    # As many points on the polygon as on the contour, so that both directions weigh the same.
    corners = np.vstack([outline, outline[:1]]) @ np.array([1, 1j])
    travelled = np.abs(np.diff(corners, prepend=corners[0])).cumsum()
    spread = np.interp(np.arange(len(contour)) * travelled[-1] / len(contour), travelled, corners)
    polygon = np.column_stack([spread.real, spread.imag])
    squares = [KDTree(target).query(source)[0] ** 2 for source, target in ((polygon, contour), (contour, polygon))]
    return min(float(100 * np.sqrt(np.mean(squares)) / np.hypot(x1 - x0, y1 - y0)), MAX_OUTLINE_RMS)
