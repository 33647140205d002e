"""The LOOPS stage: an instance's landmarks, which of them are visible, and where they are in metres."""

from dataclasses import replace

import numpy as np

from ism_perception.core.arrays import Array
from ism_perception.core.scene import Landmarks
from ism_perception.loops.model import OutlineModel
from ism_perception.pose.placement import Placement
from ism_perception.segmentation.instances import Instance
from ism_perception.segmentation.regions import nearest_pixels

NO_LANDMARKS = Landmarks(
    points=np.empty((0, 2), np.float32), confidences=np.empty(0, np.float32), visible=np.empty(0, bool), names=()
)
"""Of a detection for which none were asked for."""

_REACH = 0.02  # A landmark takes its depth from the object's nearest pixel within this share of its box.


def find_landmarks(outlines: OutlineModel, instance: Instance, placement: Placement, owners: Array) -> Landmarks:
    """The instance's outline. `owners` is the frame's (H, W) image of instance ids."""
    landmarks = outlines.localize(instance.segmentation.crop, (owners.shape[1], owners.shape[0]))
    reach = 2 + int(_REACH * max(instance.mask.shape))
    pixels, covered = nearest_pixels(landmarks.points, owners, instance.id, reach)
    visible, positions = landmarks.visible & ~covered, placement.positions(landmarks.points, pixels)
    if positions is not None:
        positions[~visible] = np.nan
    return replace(landmarks, visible=visible, positions=positions)
