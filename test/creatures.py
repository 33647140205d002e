"""A drawn animal whose places are known, with ROI crops of it, for the tests of outlines."""

from dataclasses import replace

import cv2
import numpy as np

from ism_perception.annotation import AnnotatedObject
from ism_perception.core.arrays import bounding_box, region
from ism_perception.core.roi import RoiCrop, Window
from ism_perception.core.scene import Landmarks
from ism_perception.describe.description import Description

SIZE = (320, 260)


def annotated(mask, **fields):
    box = bounding_box(mask)
    return AnnotatedObject(box=box, mask=mask[region(box)] > 0, **fields)


def creature(rng, *, mirrored=False, tail=None):
    """A mask with a neck, two legs and a tail of any length, and the points of its nose and its front foot."""
    mask = np.zeros(SIZE[::-1], np.uint8)
    head = np.array([70, 60]) + rng.integers(-12, 13, 2)
    nose, foot = np.add(head, (-35, 15)), np.array([125, 215]) + rng.integers(-15, 16, 2)
    cv2.ellipse(mask, (165, 125), (62, 28), 0, 0, 360, 1, -1)
    tip = 220 + (int(rng.integers(10, 80)) if tail is None else tail), 105
    limbs = ((120, 115), head, 22), (head, nose, 14), ((130, 140), foot, 12), ((200, 140), (205, 215), 12)
    for start, end, width in (*limbs, ((220, 120), tip, 8)):
        cv2.line(mask, tuple(map(int, start)), tuple(map(int, end)), 1, width)
    places = np.add([nose, foot], [(-6.0, 3.0), (0.0, 6.0)])
    if mirrored:
        return cv2.flip(mask, 1), places * (-1, 1) + (SIZE[0] - 1, 0)
    return mask, places


def crop(mask, *, mirrored=False, box=None, size=(160, 128)):
    """What an ISM with a blurred but right figure would give. Its descriptors say only how much figure is near."""
    window = Window.around(np.array(box or bounding_box(mask)), size, mirrored)
    sharp = window.sample(mask.astype(np.float32), smooth=True, fill=0)
    coarse, half = (cv2.resize(sharp, None, fx=1 / k, fy=1 / k, interpolation=cv2.INTER_AREA) for k in (8, 2))
    return RoiCrop(
        window=window.resized((160, 128)),
        image=np.repeat(np.uint8(60 + 120 * sharp)[..., None], 3, 2),
        descriptors=np.dstack([coarse, cv2.blur(coarse, (3, 3))]),
        summary=cv2.resize(coarse, (5, 4), interpolation=cv2.INTER_AREA).ravel(),
        figure=cv2.GaussianBlur(half, (0, 0), 0.7),
    )


def without_figure(item):
    return replace(item, figure=np.zeros_like(item.figure))


def training_set(masks):
    """The arguments of `train_outlines`."""
    crops = [(k, crop(mask, mirrored=side)) for k, mask in enumerate(masks) for side in (False, True)]
    return [annotated(mask) for mask in masks], crops


def ring(count, radii=(1, 1)):
    """Points on an ellipse, in the direction of OpenCV's contours."""
    turns = np.arange(count) * 2 * np.pi / count
    return np.float32(np.c_[np.cos(turns), -np.sin(turns)] * radii)


def outline(points, **fields):
    count = len(points)
    plain = {"confidences": np.ones(count), "visible": np.ones(count, bool), "names": ("",) * count}
    return Landmarks(points=np.float32(points), **plain | fields)


def blank_description(*counts):
    return Description(names=tuple(("",) * count for count in counts), classifiers=(None,) * len(counts))
