"""An object's visible surface: from measured depth to the channel that the ISM transfers, and back."""

import math

import cv2
import numpy as np

from ism_perception.annotation import DEPTH, AnnotatedObject
from ism_perception.core.arrays import Array, Box
from ism_perception.core.camera import Camera
from ism_perception.core.scene import Cuboid
from ism_perception.pose.sight import sight_of

MIN_MEASUREMENTS = 12
NOMINAL_FOCAL_LENGTH = 700.0
"""Pixels. Without a camera, it only sets how far from the rest a measurement counts as a stray."""

# In units of the object's apparent size, the geometric mean of its box's sides.
_DEEPEST = 2.0
_ROUGHEST = 0.3
_REACH = 0.12

_SOLID = 0.85
"""A rounded object's visible surface lies about as far away as that of its cuboid shrunk to this share."""

CENTRE_BEHIND = 0.25
"""How far a centre typically lies behind the mean visible surface, as a share of the object's shortest side."""
_RIM, _RIM_FACTOR = 0.025, 1.4
"""The width of a silhouette's rim, and the factor that takes a sphere's depth from that band to its very edge."""


def relative_depth(annotated: AnnotatedObject, camera: Camera | None) -> Array | None:
    """The channel that the ISM transfers: box-sized float32 metres along the line of sight, NaN where unknown.

    Zero is the mean of the visible surface. Unlike the object's centre, that is known for every source of depth, so
    that occurrences from lidar and from meshes agree; `MetricModel.behind_centre` moves it to the centre after the
    transfer. Strays, as lidar leaves through glass and around edges, are dropped and small gaps are filled.
    None when the object has too little depth.
    """
    distances = _measured_distances(annotated, camera)
    return None if distances is None else distances - np.nanmean(distances)


def absolute_depth(relative: Array, box: Box, cuboid: Cuboid, camera: Camera) -> Array:
    """Box-sized float32 metres along the optical axis, from metres behind the cuboid's centre."""
    sight = sight_of(box, camera)
    return sight.depths(relative, float(cuboid.centre.dot(sight.axes[2])))


def centre_behind_surface(annotated: AnnotatedObject, camera: Camera | None) -> float:
    """Metres from the mean visible surface back to the centre, from depth alone; NaN without enough of it.

    The rim of a symmetric body's silhouette is, on average, as far away as its centre.
    """
    relative = relative_depth(annotated, camera)
    if relative is None or annotated.mask is None:
        return math.nan
    inward = cv2.distanceTransform(np.pad(annotated.mask, 1).view(np.uint8), cv2.DIST_L2, 3)[1:-1, 1:-1]
    rim = relative[(inward <= max(_RIM * math.sqrt(relative.size), 1.5)) & np.isfinite(relative)]
    return _RIM_FACTOR * float(rim.mean()) if len(rim) >= MIN_MEASUREMENTS else math.nan


def rough_centre(annotated: AnnotatedObject, camera: Camera) -> Array | None:
    """(3,) metres: behind the middle of an object that is wholly in view; None without enough depth."""
    distance, sight = surface_distance(annotated, camera), sight_of(annotated.box, camera)
    centre = distance * (1 + CENTRE_BEHIND * min(sight.width, sight.height)) * sight.axes[2]
    return None if math.isnan(distance) else centre


def surface_distance(annotated: AnnotatedObject, camera: Camera) -> float:
    """Mean metres to the visible surface along the line of sight: measured, or else from the cuboid, or else NaN."""
    distances = _measured_distances(annotated, camera)
    if distances is not None:
        return float(np.nanmean(distances))
    cuboid = annotated.cuboid
    if cuboid is None or cuboid.size is None or cuboid.rotation is None:
        return math.nan
    sight = sight_of(annotated.box, camera)
    rays = sight.rays.reshape(-1, 3) / (sight.rays @ sight.axes[2]).reshape(-1, 1)
    faces = cuboid.centre @ cuboid.rotation + np.outer((-0.5, 0.5), _SOLID * cuboid.size)
    crossings = faces[:, None] / (rays @ cuboid.rotation + 1e-12)
    enters, leaves = crossings.min(0).max(1), crossings.max(0).min(1)
    hits = (enters > 0) & (enters < leaves)
    return float(enters[hits].mean()) if hits.any() else math.nan


def _measured_distances(annotated: AnnotatedObject, camera: Camera | None) -> Array | None:
    depth = annotated.channels.get(DEPTH)
    if not isinstance(depth, np.ndarray):
        return None
    on_object = np.ones(depth.shape, bool) if annotated.mask is None else annotated.mask
    known = on_object & np.isfinite(depth) & (depth > 0)
    if known.sum() < MIN_MEASUREMENTS:
        return None
    pixels = math.sqrt(depth.size)
    if camera is None:
        distances, angle = depth.astype(np.float32), pixels / NOMINAL_FOCAL_LENGTH
    else:
        sight = sight_of(annotated.box, camera)
        distances = np.divide(depth, sight.depths(np.ones(depth.shape, np.float32)), dtype=np.float32)
        angle = math.sqrt(sight.width * sight.height)

    # Most strays lie behind the object, so a low percentile is on it.
    near = float(np.percentile(distances[known], 30, method="nearest"))
    cuboid = annotated.cuboid
    deepest = _DEEPEST * angle * near if cuboid is None or cuboid.size is None else math.hypot(*cuboid.size)
    known &= abs(distances - near) < deepest

    coarse = cv2.resize(_fill(distances, known)[0], (24, 24), interpolation=cv2.INTER_NEAREST)
    around = cv2.resize(cv2.medianBlur(coarse, 5), depth.shape[::-1])
    known &= abs(distances - around) < _ROUGHEST * angle * near
    if known.sum() < MIN_MEASUREMENTS:
        return None

    filled, gap = _fill(distances, known)
    filled = np.where(known, filled, cv2.GaussianBlur(filled, (0, 0), 0.02 * pixels))
    return np.where(on_object & (gap <= _REACH * pixels), filled, np.float32(np.nan))


def _fill(values: Array, known: Array) -> tuple[Array, Array]:
    """Each pixel's nearest known value, and how many pixels away that is."""
    gap, nearest = cv2.distanceTransformWithLabels(
        (~known).view(np.uint8), cv2.DIST_L2, 5, labelType=cv2.DIST_LABEL_PIXEL
    )
    return values[known][nearest - 1], gap
