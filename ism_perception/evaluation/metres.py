"""Errors of depth, distance, position, size and heading."""

import math

import numpy as np

from ism_perception.annotation import DEPTH, AnnotatedObject
from ism_perception.core.arrays import region
from ism_perception.core.scene import Cuboid, Detection, Scene
from ism_perception.pose.model import cut_sides

MIN_DEPTH_PIXELS = 50
MAX_RELIEF = 3.15
"""Half of the paper's depth range, in metres. True depth that is further off was measured through a window."""
MIN_ANSWERED_SHARE = 0.9


def depth_errors(detection: Detection, item: AnnotatedObject, scene: Scene) -> dict[str, float]:
    """Compare depth where both masks agree, split into an offset (the distance) and what is left (the shape).

    An object that was given no depth has a distance error of 100%. One that the frame cuts off has a figure of its own.
    """
    true_depth, inside = item.channels.get(DEPTH), region(item.box)
    if item.mask is None or not isinstance(true_depth, np.ndarray):
        return {}
    shared = item.mask & (scene.instances[inside] == detection.id) & np.isfinite(true_depth)
    if np.count_nonzero(shared) < MIN_DEPTH_PIXELS:
        return {}
    true, found = true_depth[shared], np.nan_to_num(scene.depth[inside][shared])
    on_object = np.abs(true - np.quantile(true, 0.3, method="nearest")) < MAX_RELIEF
    true, found = true[on_object], found[on_object]
    distance, offset = float(np.median(true)), float(np.median(found - true))
    error = abs(offset) / distance if np.count_nonzero(found) > MIN_ANSWERED_SHARE * len(found) else 1.0
    if any(cut_sides(item.box, (scene.depth.shape[1], scene.depth.shape[0]))):
        return {"distance_error_cut_off": error}
    return {
        "distance_error": error,
        "depth_shape_error_m": float(np.abs(found - true - offset).mean()),
        "flat_shape_error_m": float(np.abs(true - distance).mean()),
    }


def cuboid_errors(found: Cuboid | None, true: Cuboid | None) -> dict[str, float]:
    """Compare whatever both cuboids know. Heading is the turn about the true up direction."""
    if found is None or true is None:
        return {}
    miss, distance = float(np.linalg.norm(found.centre - true.centre)), float(np.linalg.norm(true.centre))
    errors = {
        "position_error_m": miss,
        "centre_distance_error": abs(float(np.linalg.norm(found.centre)) / distance - 1),
    }
    if found.size is not None and true.size is not None:
        errors["size_error_m"] = float(np.abs(found.size - true.size).mean())
    if found.rotation is not None and true.rotation is not None:
        ahead, left, _ = found.rotation[:, 0] @ true.rotation
        turn = abs(math.degrees(math.atan2(left, ahead)))
        errors |= {"heading_error_deg": turn, "axis_error_deg": min(turn, 180 - turn)}
    return errors


def true_distance(item: AnnotatedObject) -> float:
    """Metres to an object that has a cuboid or depth."""
    if item.cuboid is not None:
        return float(np.linalg.norm(item.cuboid.centre))
    return float(np.nanmedian(np.asarray(item.channels[DEPTH])[item.mask]))
