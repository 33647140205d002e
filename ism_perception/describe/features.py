"""What outlines are compared by: the shape or the colour of a part."""

from collections.abc import Sequence

import cv2
import numpy as np

from ism_perception.core.arrays import Array
from ism_perception.core.scene import Landmarks
from ism_perception.loops.classifier import normalised

Part = Sequence[Array]
"""For each view of a model, the numbers of the part's landmarks, in order; empty where the view lacks the part."""


def whole(counts: Sequence[int]) -> Part:
    """The part that is the whole outline, for views with these numbers of landmarks."""
    return [np.arange(count) for count in counts]


def shape_features(outlines: Sequence[Landmarks], part: Part) -> Array:
    """(M, F) rows whose distance is the rms distance between a part's normalised landmarks.

    Each view has columns of its own, so outlines in different views are far apart.
    """
    views = np.array([outline.view for outline in outlines], int)
    blocks = []
    for view, numbers in enumerate(part):
        block = np.zeros((len(outlines), 2 * len(numbers)), np.float32)
        rows = np.flatnonzero(views == view).tolist()
        if len(rows) and len(numbers):
            points = np.array([outlines[row].points for row in rows], np.float32)[:, numbers]
            points = normalised(points, np.array([outlines[row].mirrored for row in rows]))
            block[rows] = points.reshape(len(rows), -1) / np.sqrt(len(numbers))
        blocks.append(block)
    return np.concatenate(blocks, axis=1)


def colour_feature(image: Array, outline: Landmarks, part: Part) -> Array:
    """(3,) the median CIELAB colour of the object inside the polygon of a part's landmarks."""
    points = np.rint(np.clip(outline.points, 0, np.array(image.shape[1::-1]) - 1)).astype(np.int32)
    corners = points[part[outline.view]]
    x, y, width, height = cv2.boundingRect(corners)
    inside, on_object = np.zeros((2, height, width), np.uint8)
    cv2.fillPoly(inside, [corners], (1,), offset=(-x, -y))
    cv2.fillPoly(on_object, [points], (1,), offset=(-x, -y))
    pixels = image[y : y + height, x : x + width][inside & on_object > 0]
    pixels = pixels[:: 1 + len(pixels) // 2000]
    return np.median(cv2.cvtColor(pixels[None] / np.float32(255), cv2.COLOR_BGR2Lab)[0], axis=0)
