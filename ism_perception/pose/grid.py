"""A metre grid on the road, by which a person can check a calibration."""

import math

import cv2
import numpy as np

from ism_perception import drawing
from ism_perception.core.arrays import Array
from ism_perception.pose.calibration import Calibration
from ism_perception.pose.road import to_image, to_optical

_FINE, _BOLD = (255, 255, 255), (51, 228, 255)
_AROUND = 10
"""Metres of grid around the cars."""
_MAX_REACH = 100


def grid_picture(image: Array, calibration: Calibration) -> Array:
    """A copy of a frame with squares of a metre where the cars drove, along their road. Every fifth line is bold."""
    camera, cos, sin = calibration.camera, math.cos(calibration.direction), math.sin(calibration.direction)
    assert camera.mounting is not None
    axes, unit = np.array([(cos, sin, 0), (-sin, cos, 0)]), drawing.stroke_unit(image)
    places = calibration.places @ axes[:, :2].T
    low, high = np.clip(
        np.percentile(places, (0, 100), axis=0) - (middle := np.median(places, 0)), -_MAX_REACH, _MAX_REACH
    )
    reach = _AROUND + np.array([0.5 * np.hypot(*middle), 0])
    along, across = (np.arange(*ends) for ends in np.rint([middle + low - reach, middle + high + reach]).T)
    positions = np.dstack(np.meshgrid(along, across, indexing="ij")) @ axes
    points, optical = to_image(camera, positions), to_optical(camera.mounting, positions)
    # Far outside the picture, a lens model folds back into it.
    corners = camera.rays(np.array([(0, 0), image.shape[1::-1]]))
    usable = np.hypot(optical[..., 0], optical[..., 1]) < 2 * np.abs(corners[:, :2]).max() * optical[..., 2]

    picture = image.copy()
    for bold in False, True:
        for metres, rows, seen in (along, points, usable), (across, points.swapaxes(0, 1), usable.T):
            # Lines that are closer than a few pixels would only whiten the road.
            roomy = np.linalg.norm(np.gradient(rows, axis=0), axis=2) * (5 if bold else 1) > 4 * unit
            shown = seen & roomy & ((metres % 5 == 0) == bold)[:, None]
            segments = np.stack([rows[:, :-1], rows[:, 1:]], 2)[shown[:, :-1] & shown[:, 1:]]
            colour = _BOLD if bold else _FINE
            cv2.polylines(
                picture, list(np.rint(16 * segments).astype(np.int32)), False, colour, round(unit), cv2.LINE_AA, 4
            )
        if not bold:
            picture = cv2.addWeighted(picture, 0.4, image, 0.6, 0)
    drawing.label(picture, "white 1 m, yellow 5 m", (0, len(image)), size=round(13 * unit))
    return picture
