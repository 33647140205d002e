"""Automatic landmarks: from annotated objects to corresponded outlines, view by view."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np

from ism_perception.annotation import AnnotatedImage, AnnotatedObject
from ism_perception.core.arrays import Array, outer_contour, region
from ism_perception.core.roi import RoiCrop
from ism_perception.loops.contours import resample
from ism_perception.training.outlines.correspondence import correspond, take
from ism_perception.training.outlines.pruning import prune
from ism_perception.training.outlines.views import group_by_view

OUTLINE_POINTS = 512
MAX_OBJECTS = 300
ENOUGH_OBJECTS = 8
"""With fewer good examples than this, the next best are used too."""
MAX_HIDDEN = 0.08
"""The share of an outline that may run along the frame's border or a nearer object."""


@dataclass(frozen=True, kw_only=True, eq=False)
class ViewExamples:
    """The training outlines of one view."""

    objects: Array
    """(M,) indices of their objects."""
    landmarks: Array
    """(M, N, 2) points of each object's image."""
    mirrored: Array
    """(M,) whether each is the mirror image of the view."""
    symmetric: bool


def mark_hidden(image: AnnotatedImage) -> list[AnnotatedObject]:
    """An image's objects, where those that are cut off or partly hidden are `rough`: their outline is not their own.

    Of two objects that touch, the one that reaches lower in the image counts as the nearer.
    """
    height, width = image.frame.image.shape[:2]
    covered = np.ones((height + 4, width + 4), np.uint8)
    inner = covered[2:-2, 2:-2]
    inner[:] = 0 if image.ignore is None else image.ignore
    marked = list(image.objects)
    for index, obj in sorted(enumerate(marked), key=lambda pair: -pair[1].box[3]):
        if obj.mask is None or not obj.mask.any():
            continue
        x0, y0, x1, y1 = obj.box
        near_cover = cv2.dilate(covered[y0 : y1 + 4, x0 : x1 + 4], np.ones((5, 5), np.uint8))[2:-2, 2:-2]
        x, y = outer_contour(obj.mask).astype(int).T
        if near_cover[y, x].mean() > MAX_HIDDEN:
            marked[index] = replace(obj, rough=True)
        inner[region(obj.box)] |= obj.mask
    return marked


def learn_landmarks(
    objects: Sequence[AnnotatedObject], crops: Sequence[tuple[int, RoiCrop]], rng: np.random.Generator
) -> list[ViewExamples]:
    """Landmarks on the best examples among the objects that have ROI crops."""
    shuffled = rng.permutation(sorted({index for index, _ in crops}))
    flaws = np.array([_flaws(objects[index]) for index in shuffled])
    bearable = np.sort(flaws)[:ENOUGH_OBJECTS][-1]
    chosen = shuffled[flaws <= bearable][:MAX_OBJECTS]

    outlines = np.stack([_outline(objects[index]) for index in chosen])
    centres = outlines.mean(1, keepdims=True)
    diagonals = np.linalg.norm(np.ptp(outlines, axis=1, keepdims=True) + 1, axis=2, keepdims=True)
    normalised = (outlines - centres) / diagonals
    views = []
    for group in group_by_view(normalised, _handedness(crops, chosen), rng):
        arranged = group.arrange(normalised)
        indices = correspond(arranged)
        landmarks = take(arranged, indices[:, prune(arranged, indices)])
        landmarks[group.mirrored, :, 0] *= -1
        landmarks = landmarks * diagonals[group.members] + centres[group.members]
        views.append(
            ViewExamples(
                objects=chosen[group.members], landmarks=landmarks, mirrored=group.mirrored, symmetric=group.symmetric
            )
        )
    return views


def _handedness(crops: Sequence[tuple[int, RoiCrop]], chosen: Array) -> Array:
    """For each chosen object, the unit vector from its mirrored ROI crops' summaries to those of its plain ones."""
    sample = np.array([crop.summary for _, crop in crops[:: 1 + len(crops) // 500]])
    deviation = sample.std(0)
    sides: dict[tuple[int, bool], list[Array]] = {}
    for index, crop in crops:
        sides.setdefault((index, crop.window.mirrored), []).append(crop.summary)
    changes = np.zeros((len(chosen), len(deviation)))
    for row, index in enumerate(chosen):
        if (index, False) in sides and (index, True) in sides:
            changes[row] = np.mean(sides[index, False], 0) - np.mean(sides[index, True], 0)
    changes /= deviation + 0.1 * np.median(deviation) + 1e-6
    return changes / (np.linalg.norm(changes, axis=1, keepdims=True) + 1e-9)


def _flaws(obj: AnnotatedObject) -> int:
    """0 for a good example of shape; more for one that is tiny, in pieces, rough or only a box."""
    if obj.mask is None or not obj.mask.any():
        return 8
    areas = cv2.connectedComponentsWithStats(obj.mask.astype(np.uint8))[2][1:, cv2.CC_STAT_AREA]
    return int(4 * obj.rough + 2 * (areas.max() < 0.95 * areas.sum()) + (max(obj.mask.shape) < 32))


def _outline(obj: AnnotatedObject) -> Array:
    """(OUTLINE_POINTS, 2) image points around an object, or around its box if it has no mask."""
    x0, y0, x1, y1 = obj.box
    mask = obj.mask if obj.mask is not None and obj.mask.any() else np.ones((y1 - y0, x1 - x0), bool)
    return resample(outer_contour(mask), OUTLINE_POINTS) + np.array([x0, y0], np.float32)
