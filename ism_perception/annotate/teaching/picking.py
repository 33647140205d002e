"""Which frames of an input are worth a user's clicks, and in which order."""

from collections.abc import Iterable
from dataclasses import replace

import cv2
import numpy as np

from ism_perception.core.arrays import Array
from ism_perception.core.frame import Frame

MAX_SIDE = 1920
"""Larger frames are shrunk to this."""

_MAX_CANDIDATES = 2048
_THUMBNAIL = 32, 24


def varied(frames: Iterable[Frame], count: int) -> list[str]:
    """The names of up to `count` frames, ordered so that any first few stand well for all the others.

    This is the greedy start of k-medoids on thumbnails. Sharp frames are preferred, and blank ones and repeats
    are left out. Of a long input, one or two thousand evenly spread frames take part.
    """
    candidates: list[tuple[str, Array, float]] = []
    stride = 1
    for index, frame in enumerate(frames):
        if index % stride == 0:
            candidates.append((frame.name, *_describe(frame.image)))
        if len(candidates) == _MAX_CANDIDATES:
            candidates, stride = candidates[::2], 2 * stride
    if not (candidates := [each for each in candidates if each[2] > 0]):
        return []
    from scipy.spatial.distance import pdist, squareform

    names, thumbnails, sharpness = zip(*candidates, strict=True)
    distances = squareform(pdist(np.array(thumbnails), "sqeuclidean")).astype(np.float32)
    weights = np.minimum(sharpness / np.median(sharpness), 1)
    nearest, order = np.full(len(names), distances.max() + 1), list[str]()
    while len(order) < count and nearest.any():
        best = (weights * np.maximum(nearest - distances, 0).sum(axis=1)).argmax()
        nearest = np.minimum(nearest, distances[best])
        order.append(names[best])
    return order


def shrunk(frame: Frame) -> Frame:
    """The frame with no side over `MAX_SIDE`, and with a calibration to match."""
    height, width = frame.image.shape[:2]
    if (scale := MAX_SIDE / max(height, width)) >= 1:
        return frame
    size = max(round(width * scale), 1), max(round(height * scale), 1)
    x, y, camera = size[0] / width, size[1] / height, frame.camera
    if camera:
        cx, cy = (camera.cx + 0.5) * x - 0.5, (camera.cy + 0.5) * y - 0.5
        camera = replace(camera, fx=camera.fx * x, fy=camera.fy * y, cx=cx, cy=cy, size=size)
    return replace(frame, image=cv2.resize(frame.image, size, interpolation=cv2.INTER_AREA), camera=camera)


def _describe(image: Array) -> tuple[Array, float]:
    """A thumbnail as a vector, and the variance of the Laplacian, which blur lowers."""
    step = max(min(image.shape[:2]) // 480, 1)
    small = cv2.resize(image[::step, ::step], (320, 240), interpolation=cv2.INTER_AREA)
    sharpness = cv2.Laplacian(cv2.cvtColor(small, cv2.COLOR_BGR2GRAY), cv2.CV_32F).var()
    return cv2.resize(small, _THUMBNAIL, interpolation=cv2.INTER_AREA).ravel(), float(sharpness)
