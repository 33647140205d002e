"""A silhouette as its support function: how far it reaches in each of a few directions of the image."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from ism_perception.core.arrays import Array, Box, region
from ism_perception.core.scene import Detection, Scene

DIRECTIONS = np.array([(math.cos(angle), math.sin(angle)) for angle in np.arange(16) * math.tau / 16])
"""Unit vectors, from right through down, left and up."""
_CONTACT = 3
"""Pixels within which an outline touches a nearer object or the frame's border."""


@dataclass(frozen=True, eq=False)
class Silhouette:
    """One look at a vehicle."""

    stamp: float
    box: Box
    support: Array
    """The greatest product of each of `DIRECTIONS` with a point of the vehicle; NaN where that point may be hidden."""
    heading: float | None = None
    """The model's estimate, in radians from facing right to facing away along the line of sight."""


def box_silhouette(stamp: float, box: Box) -> Silhouette:
    """What the box of a whole vehicle tells: four of the directions."""
    support = np.full(len(DIRECTIONS), np.nan)
    support[::4] = box[2] - 0.5, box[3] - 0.5, 0.5 - box[0], 0.5 - box[1]
    return Silhouette(stamp, box, support)


def mask_support(scene: Scene, detection: Detection) -> Array:
    """The support of a detection's mask, without what ends at the frame's border or at a nearer object."""
    mask = (scene.instances[region(detection.box)] == detection.id).view(np.uint8)
    contours = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE, offset=detection.box[:2])[0]
    if not contours:
        return np.full(len(DIRECTIONS), np.nan)
    points = max(contours, key=len)[:, 0]
    reaches = points @ DIRECTIONS.T
    # On one road, what ends lower in the picture is nearer.
    nearer = np.zeros(max(each.id for each in scene.detections) + 1, bool)
    nearer[[each.id for each in scene.detections if each.box[3] > detection.box[3]]] = True
    around = points[reaches.argmax(0), None] + np.rint(_CONTACT * DIRECTIONS[::2]).astype(int)
    inside = np.clip(around, 0, np.array(scene.instances.shape[::-1]) - 1)
    hidden = (around != inside).any(2) | nearer[scene.instances[inside[..., 1], inside[..., 0]]]
    return np.where(hidden.any(1), np.nan, reaches.max(0) + 0.5 * np.abs(DIRECTIONS).max(1))
