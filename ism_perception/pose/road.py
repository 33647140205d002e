"""The road's frame: metres from the point under a mounted camera, with x to its right, y ahead and z up."""

import math

import numpy as np

from ism_perception.core.arrays import Array
from ism_perception.core.camera import Camera, Mounting

_MIN_DEPRESSION = 0.003
"""Radians below the horizon. Rays above that are taken to meet the road there."""
_MIN_DEPTH = 0.1


def road_axes(mounting: Mounting) -> Array:
    """(3, 3) whose rows are the road's x, y and z in the optical frame."""
    right, up = np.array([math.cos(mounting.roll), -math.sin(mounting.roll), 0.0]), mounting.up
    return np.array([right, up[[1, 2, 0]] * right[[2, 0, 1]] - up[[2, 0, 1]] * right[[1, 2, 0]], up])


def to_road(camera: Camera, points: Array) -> Array:
    """(..., 2) metres on the road that (..., 2) points of the image show. The camera needs a mounting.

    >>> camera = Camera(fx=500, fy=500, cx=320, cy=240, mounting=Mounting(height=6, pitch=0))
    >>> to_road(camera, np.array([420.0, 340.0]))
    array([ 6., 30.])
    """
    assert camera.mounting is not None
    rays = (camera.rays(points) @ road_axes(camera.mounting).T).reshape(*points.shape[:-1], 3)
    return rays[..., :2] * (camera.mounting.height / np.maximum(-rays[..., 2:], _MIN_DEPRESSION))


def to_optical(mounting: Mounting, positions: Array) -> Array:
    """(..., 3) positions in the road's frame as positions in the optical frame."""
    axes = road_axes(mounting)
    return (positions.reshape(-1, 3) @ axes - mounting.height * axes[2]).reshape(positions.shape)


def to_image(camera: Camera, positions: Array) -> Array:
    """(..., 2) points at which (..., 3) positions in the road's frame appear."""
    assert camera.mounting is not None
    optical = to_optical(camera.mounting, positions)
    np.maximum(optical[..., 2], _MIN_DEPTH, out=optical[..., 2])
    return camera.project(optical).reshape(*positions.shape[:-1], 2)
