"""The outline model, and localising it in an ROI crop."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from ism_perception.core.arrays import Array
from ism_perception.core.roi import RoiCrop
from ism_perception.core.scene import Landmarks
from ism_perception.errors import InputError
from ism_perception.jit.kernels import expect, kernel, times
from ism_perception.loops.boundary import find_boundary, flip_points, zoom_of
from ism_perception.loops.detectors import Detectors
from ism_perception.loops.inference import Weights, choose_candidates, refine
from ism_perception.loops.shape import Shape

WEIGHTS = Weights()
HIDDEN = 0.08
"""A landmark with less confidence has found nothing that looks like it, and counts as hidden."""


@dataclass(frozen=True, kw_only=True, eq=False)
class OutlineModel:
    """A shape model and landmark detectors for each view of a class."""

    shapes: tuple[Shape, ...]
    detectors: tuple[Detectors, ...]
    symmetric: tuple[bool, ...]
    """For each view, whether it is its own mirror image, and so is never reported as mirrored."""
    chooser: Array
    """(2 views, G) float32: scores each view, unflipped and flipped, from the pooled features of the ROI crop."""

    def __post_init__(self) -> None:
        counts = [len(shape.mean) for shape in self.shapes]
        if (
            not counts
            or counts != [len(detector.inputs) for detector in self.detectors]
            or len(self.symmetric) != len(counts)
        ):
            raise InputError("expected at least one view of the outline, with a detector for each of its landmarks")
        expect(self.chooser, np.float32, (2 * len(counts), None), "the view chooser")

    def localize(self, crop: RoiCrop, image_size: tuple[int, int]) -> Landmarks:
        """The outline of an ROI crop's object, as points of the image, whose (width, height) is `image_size`."""
        window, pooled = crop.window, chooser_features(crop)
        expect(self.chooser[:0], np.float32, (0, len(pooled)), "the view chooser")
        view, side = divmod(int(times(self.chooser, pooled).argmax()), 2)
        flipped = window.mirrored if self.symmetric[view] else bool(side)
        shape = self.shapes[view]

        boundary = find_boundary(crop, flipped, shape.mean)
        scores = self.detectors[view].score(boundary, flipped)
        found, anchors = choose_candidates(boundary.points, scores, shape.mean, *shape.sparse, WEIGHTS)
        green = crop.image[:, :: -1 if flipped else 1, 1]  # stands for brightness, and needs no copy
        refine(found, anchors, boundary.points, scores, green, zoom_of(crop), shape.mean, shape.precision, WEIGHTS)

        points = window.to_image(flip_points(found, window.width) if flipped else found).astype(np.float32)
        confidences, visible = _judge(points, scores, anchors, boundary.found, int(image_size[0]), int(image_size[1]))
        return Landmarks(
            points=points,
            confidences=confidences,
            visible=visible,
            names=("",) * len(found),
            view=view,
            mirrored=flipped != window.mirrored,
        )


@kernel
def _judge(points: Array, scores: Array, anchors: Array, found: bool, width: int, height: int) -> tuple[Array, Array]:
    """Each landmark's confidence and visibility. One on or beyond the frame's border is cut off, and moves in."""
    confidences, visible = np.empty(len(points), np.float32), np.empty(len(points), np.bool_)
    for i in range(len(points)):
        x, y = points[i, 0], points[i, 1]
        confidences[i] = found / (1 + np.exp(-scores[i, anchors[i]]))
        visible[i] = confidences[i] > HIDDEN and 1 <= x <= width - 2 and 1 <= y <= height - 2
        points[i, 0], points[i, 1] = min(max(x, 0), width - 1), min(max(y, 0), height - 1)
    return confidences, visible


def chooser_features(crop: RoiCrop) -> Array:
    """What a view is chosen by: the proportions, a thumbnail of the figure, the summary, and a constant."""
    dx, dy = crop.window.step
    thumbnail = cv2.resize(crop.figure, (12, 12)).ravel()
    return np.concatenate([[math.log(abs(dx / dy))], thumbnail, crop.summary, [1]], dtype=np.float32)
