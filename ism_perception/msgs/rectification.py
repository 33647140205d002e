"""Depth for the tools that take it as a pinhole's, such as depth_image_proc and RViz."""

from functools import lru_cache

import cv2
import numpy as np

from ism_perception.core.arrays import Array
from ism_perception.core.camera import Camera


def rectified_depth(depth: Array, camera: Camera) -> Array:
    """(H, W) float32 depth as a pinhole with the camera's matrix would see it; NaN where the lens does not."""
    if not camera.distortion:
        return depth
    sources = _sources(camera, (depth.shape[1], depth.shape[0]))
    return cv2.remap(depth, sources, None, cv2.INTER_NEAREST, borderValue=(np.nan,))


@lru_cache(8)
def _sources(camera: Camera, size: tuple[int, int]) -> Array:
    """(H, W, 2) int16: the pixel of the distorted image that each rectified pixel shows."""
    lens = cv2.fisheye if camera.distortion_model == "equidistant" else cv2
    maps = lens.initUndistortRectifyMap(
        camera.matrix, np.array(camera.distortion), np.eye(3), camera.matrix, size, cv2.CV_32FC1
    )
    return cv2.convertMaps(*maps, cv2.CV_16SC2, nninterpolation=True)[0]
