"""Learning a `MetricModel` from depth, from cuboids, or from one stated dimension."""

import math
from collections.abc import Sequence
from typing import Literal

import cv2
import numpy as np

from ism_perception.annotation import AnnotatedObject
from ism_perception.core.arrays import Array, outer_contour
from ism_perception.core.camera import Camera
from ism_perception.core.roi import RoiCrop, rotation
from ism_perception.errors import InputError
from ism_perception.pose.model import (
    ASPECT,
    CUES,
    FIGURE_CUES,
    HEADING,
    OFFSET,
    SIZE,
    MetricModel,
    features_of,
    framed_share,
    harmonics,
    likeliest_heading,
)
from ism_perception.pose.ridge import Ridge, fit_ridge
from ism_perception.pose.sight import sight_of
from ism_perception.pose.surface import CENTRE_BEHIND, centre_behind_surface, surface_distance

Example = tuple[AnnotatedObject, Camera | None, RoiCrop, tuple[int, int]]
StatedSize = tuple[Literal["length", "width", "height"], float]

MIN_SPREAD = 0.04
"""No log distance is claimed to be surer than this: new objects and cameras differ from the training set's."""
UNMEASURED_SPREAD = 0.15
"""The deviation of the log distance where nothing measured it, and of an offset in units of the object's height."""

_FIGURE_WEIGHT = 3.0
_LONG, _ONE_TILT = 1.5, 0.75  # A long object's least aspect, and how well its tilts agree if they are all the same.


def train_metric(examples: Sequence[Example], size: StatedSize | None = None) -> MetricModel | None:
    """Learn from (object, its camera, an ROI crop of it, the image's width and height); None if nothing gives a scale.

    An object's scale comes from its depth or its cuboid, given a camera, and otherwise from `size`, the metres of
    one dimension of a typical object. Neighbouring examples are held out together, so keep those of a photo adjacent.
    """
    if size is not None and not 0 < size[1] < math.inf:
        raise InputError(f"expected the objects' {size[0]} as a positive number of metres, got {size[1]}")
    if not examples:
        return None
    features, extents, bodies, poses, groups = _measure(examples)
    sides = features[:, :4] > 0
    cut = sides.any(1)
    aspects = np.exp(features[:, ASPECT].astype(np.float64))
    measured = np.isfinite(extents[:, 0])
    if size is not None:
        tilted = _tilted_extents(size, [annotated for annotated, _, _, _ in examples], cut)
        stated = np.log(_stated_extents(size, aspects, sides) if tilted is None else tilted)
        stated += np.log([framed_share(crop, annotated.box) for annotated, _, crop, _ in examples])
        _check_units(extents[:, 0] - stated, size)
        extents[~measured, 0] = stated[~measured]
    known = np.isfinite(extents[:, 0])
    if not known.any():
        return None
    whole, partial = (known & rows if (known & rows).any() else known for rows in (~cut, cut))
    has_bodies = np.isfinite(bodies).all(1).any()
    shifts = bodies[:, :2].copy()
    if not has_bodies:
        rows = np.flatnonzero(whole)
        behind = np.array([centre_behind_surface(*examples[row][:2]) for row in rows[:: 1 + len(rows) // 64]])
        bodies[known] = _guessed_body(np.exp(extents[whole, 0]), aspects[whole], behind[np.isfinite(behind)], size)

    # Each number of the summary weighs the same, and all of them together as much as one cue.
    spreads = features[:, CUES:-FIGURE_CUES].std(0)
    summary_scales = 1 / ((spreads + 1e-3 * spreads.mean() + 1e-9) * math.sqrt(len(spreads)))
    scales = np.r_[np.ones(CUES), summary_scales, np.full(FIGURE_CUES, _FIGURE_WEIGHT)]

    def fit(targets: Array, among: Array | bool = True) -> tuple[Ridge, Array]:
        rows = np.isfinite(targets).all(1) & among
        held_out = np.full(targets.shape, np.nan)
        ridge, held_out[rows] = fit_ridge(features[rows], scales, targets[rows], groups[rows])
        return ridge, held_out

    (whole_extent, whole_guess), (cut_extent, cut_guess) = fit(extents, whole), fit(extents, partial)
    body, body_guess = fit(bodies)
    pose, heading_deviations = None, np.zeros((2, 1))
    if np.isfinite(poses).any():
        pose, pose_guess = fit(poses)
        heading_deviations = _heading_deviations(poses[:, HEADING], pose_guess[:, HEADING])

    height = math.exp(np.nanmedian(bodies[:, SIZE][:, 2]))
    errors = np.c_[np.where(cut[:, None], cut_guess, whole_guess) - extents, (body_guess - bodies)[:, OFFSET]]
    errors[~measured, 0] = np.nan
    if not has_bodies:
        errors[:, 1:] = np.nan
    units = np.array([1, height, height, height])
    deviations = [
        [_deviation(column, groups[rows], uncertainty * UNMEASURED_SPREAD) for column in (errors[rows] / units).T]
        for rows, uncertainty in ((~cut, 1), (cut, 2))
    ]
    return MetricModel(
        whole_extent=whole_extent,
        cut_extent=cut_extent,
        body=body,
        cut_shift=fit(shifts, cut)[0] if not has_bodies and np.isfinite(shifts[cut]).any() else None,
        pose=pose,
        extent_range=np.array([np.nanmin(extents) - 0.2, np.nanmax(extents) + 0.2], np.float32),
        deviations=(units * deviations).astype(np.float32),
        heading_deviations=heading_deviations.astype(np.float32),
        reads_figure=True,
    )


def _measure(examples: Sequence[Example]) -> tuple[Array, Array, Array, Array, Array]:
    """The examples' features, their extent, body and pose targets with NaN for unknown, and their groups."""
    features, groups = [], []
    extents, bodies, poses = (np.full((len(examples), count), np.nan) for count in (1, 6, 7))
    distances: dict[int, float] = {}
    numbers: dict[int, int] = {}
    for row, (annotated, camera, crop, image_size) in enumerate(examples):
        cuboid = annotated.cuboid
        groups.append(numbers.setdefault(id(cuboid or annotated), len(numbers)))
        sight = None if camera is None else sight_of(annotated.box, camera, crop.window.mirrored)
        features.append(features_of(crop, annotated.box, image_size, sight))
        if camera is None or sight is None:
            continue
        if id(annotated) not in distances:
            distances[id(annotated)] = surface_distance(annotated, camera)
        distance = distances[id(annotated)]
        extents[row] = math.log(distance * sight.height * framed_share(crop, annotated.box))
        if cuboid is not None:
            bodies[row, OFFSET] = sight.axes @ cuboid.centre - (0, 0, distance)
        if cuboid is not None and cuboid.size is not None:
            bodies[row, SIZE] = np.log(cuboid.size)
        if cuboid is not None and cuboid.rotation is not None:
            poses[row] = *(sight.axes @ cuboid.rotation[:, 2]), *harmonics(sight.heading(cuboid.rotation))
    return np.array(features), extents, bodies, poses, np.array(groups)


def _view_aspects(aspects: Array) -> dict[str, float]:
    """The typical aspect of the widest views, taken to show the length, and of the narrowest, the width."""
    narrow, wide = np.percentile(aspects, (10, 90), method="nearest")
    return {"length": np.median(aspects[aspects >= 0.75 * wide]), "width": np.median(aspects[aspects <= narrow / 0.75])}


def _stated_extents(size: StatedSize, aspects: Array, sides: Array) -> Array:
    """Metres of each box's height, given one dimension; NaN for boxes that are cut off both ways."""
    whole = aspects[~sides.any(1)]
    if not len(whole):
        # Photos cropped to their object reach every border without hiding anything.
        whole, sides = aspects, np.zeros_like(sides)
    height = size[1] / _view_aspects(whole).get(size[0], 1.0)
    from_width = np.where(sides[:, ::2].any(1), np.nan, height * np.minimum(np.median(whole) / aspects, 1))
    return np.where(sides[:, 1::2].any(1), from_width, height)


def _tilted_extents(size: StatedSize, objects: Sequence[AnnotatedObject], cut: Array) -> Array | None:
    """`_stated_extents` for a long object that the photos show at many tilts, and None for any other.

    A lying bottle's box is not as high as the bottle, so the stated dimension is measured along the mask's own axes.
    """
    lengths, widths, tilts = np.array([_principal_axes(annotated) for annotated in objects]).T
    whole = ~cut & np.isfinite(lengths)
    if not whole.any() or np.median((lengths / widths)[whole]) < _LONG:
        return None
    direction = np.exp(2j * tilts[whole]).mean()
    if abs(direction) > _ONE_TILT:
        return None
    mostly_lying = direction.real > 0.3
    sides = widths if size[0] == "width" or (size[0] == "height" and mostly_lying) else lengths
    return np.where(whole, size[1] * np.array([obj.box[3] - obj.box[1] for obj in objects]) / sides, np.nan)


def _principal_axes(annotated: AnnotatedObject) -> tuple[float, float, float]:
    """A mask's length and width in pixels, and the angle of its length from the horizontal; NaN without a mask."""
    if annotated.mask is None:
        return math.nan, math.nan, math.nan
    moments = cv2.moments(annotated.mask.view(np.uint8), True)
    tilt = math.atan2(2 * moments["mu11"], moments["mu20"] - moments["mu02"]) / 2
    length, width = np.ptp(outer_contour(annotated.mask) @ rotation(tilt).T, axis=0) + 1
    return length, width, tilt


def _check_units(log_ratios: Array, size: StatedSize) -> None:
    """Refuse measured extents that are far from what the stated dimension implies."""
    log_ratios = log_ratios[np.isfinite(log_ratios)]
    if len(log_ratios) and not 1 / 3 < (ratio := math.exp(np.median(log_ratios))) < 3:
        raise InputError(
            f"expected a {size[0]} of about {size[1]:g} m as stated, but training depth gives {ratio * size[1]:.3g} m; "
            "state the size in metres, and store depth in millimetres"
        )


def _guessed_body(heights: Array, aspects: Array, behind: Array, size: StatedSize | None) -> Array:
    """Body targets for a class without cuboids: as large as its outlines show, and as deep as `behind` measured."""
    height = float(np.median(heights))
    dimensions = {name: height * aspect for name, aspect in _view_aspects(aspects).items()} | {"height": height}
    if size is not None:
        dimensions[size[0]] = size[1]
    shortest = min(dimensions.values())
    offset = max(np.median(behind), 0.1 * shortest) if len(behind) else CENTRE_BEHIND * shortest
    return np.r_[0, 0, offset, np.log(list(dimensions.values()))]


def _deviation(errors: Array, groups: Array, unmeasured: float) -> float:
    """The rms of the known errors, drawn towards `unmeasured` as if two more objects had shown that."""
    known = np.isfinite(errors)
    objects = len(np.unique(groups[known]))
    variance = np.square(errors[known]).mean() if objects else 0.0
    return max(math.sqrt((objects * variance + 2 * unmeasured**2) / (objects + 2)), MIN_SPREAD)


def _heading_deviations(true: Array, predicted: Array) -> Array:
    """See `MetricModel.heading_deviations`. An unsure regression predicts weak harmonics."""
    known = np.isfinite(true[:, 0])
    true, predicted = true[known], predicted[known]
    errors = np.angle(np.exp(1j * likeliest_heading(predicted)) / (true[:, 0] + 1j * true[:, 1]))
    strengths = np.linalg.norm(predicted, axis=1)
    bins = np.array_split(strengths.argsort(), min(1 + len(errors) // 50, 5))
    return np.array([(strengths[rows].mean(), math.sqrt(np.square(errors[rows]).mean() + 0.05**2)) for rows in bins]).T
