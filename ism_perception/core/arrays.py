"""Array vocabulary, and the project's coordinates.

* Images are indexed ``[row, column]``. Colour is 8-bit BGR.
* A *point* is ``(x, y)`` in pixels, with pixel centres at whole numbers, as in OpenCV and ``CameraInfo``.
* A *box* is ``(x0, y0, x1, y1)`` and bounds ``image[y0:y1, x0:x1]``, so its edges lie half a pixel
  before the points with the same numbers.
* 3D is metres in the camera's optical frame: x right, y down, z forward. Angles are radians.
"""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Box = tuple[int, int, int, int]


def region(box: Box) -> tuple[slice, slice]:
    """The index that cuts `box` out of an image."""
    return slice(box[1], box[3]), slice(box[0], box[2])


def bounding_box(mask: Array) -> Box:
    """The tightest box around the non-zero pixels of a boolean or 8-bit mask; all zeros when there is none."""
    x, y, width, height = cv2.boundingRect(np.ascontiguousarray(mask).view(np.uint8))
    return x, y, x + width, y + height


def box_areas(boxes: Array) -> Array:
    """Areas of (..., 4) boxes."""
    return (boxes[..., 2] - boxes[..., 0]) * (boxes[..., 3] - boxes[..., 1])


def box_intersections(first: Array, second: Array) -> Array:
    """(N, M) areas that (N, 4) boxes share with (M, 4) boxes."""
    sides = np.minimum(first[:, None, 2:], second[:, 2:]) - np.maximum(first[:, None, :2], second[:, :2])
    return np.maximum(sides[..., 0], 0) * np.maximum(sides[..., 1], 0)


def box_ious(first: Array, second: Array) -> Array:
    """(N, M) intersection over union of (N, 4) boxes with (M, 4) boxes."""
    shared = box_intersections(first, second)
    return shared / np.maximum(box_areas(first)[:, None] + box_areas(second) - shared, 1e-9)


def outer_contour(mask: Array) -> Array:
    """(N, 2) points along the longest outer boundary of a mask that is not empty."""
    contours = cv2.findContours(np.ascontiguousarray(mask).view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)[0]
    return max(contours, key=len)[:, 0].astype(np.float32)
