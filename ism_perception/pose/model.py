"""From an ROI crop and a camera to a cuboid.

A box that spans an angle a and shows e metres of an object is e / a metres away. The *extent* e is regressed from
the ROI crop, so a hidden or cut-off object gives the extent of what is left of it, and no focal length is learned.
"""

import math
from dataclasses import dataclass

import numpy as np

from ism_perception.core.arrays import Array, Box
from ism_perception.core.camera import Camera, Mounting
from ism_perception.core.roi import MARGIN, RoiCrop, Window
from ism_perception.core.scene import Cuboid
from ism_perception.errors import InputError
from ism_perception.jit.kernels import expect, kernel
from ism_perception.pose.ridge import Ridge
from ism_perception.pose.sight import Sight, sight_of, upright_box

CUES, ASPECT = 8, 5
"""How many numbers about the box precede the ROI crop's summary in the features, and which is the log aspect."""
_SAMPLES, _THUMBNAIL = 48, 8
FIGURE_CUES = 5 + _THUMBNAIL**2
"""How many numbers about the figure follow that summary."""
NEAR_BORDER = 0.06
"""A hypothesis counts as cut off when it ends within this share of its own side from the image's border."""

# The targets of `MetricModel.body`: metres from the middle of the visible surface to the centre, along the sight's
# axes; and the logarithms of length, width and height.
OFFSET, SIZE = slice(0, 3), slice(3, 6)
# The targets of `MetricModel.pose`: the up direction along the sight's axes; and the heading's first two harmonics.
UP, HEADING = slice(0, 3), slice(3, 7)

ROAD_SLOPE = 0.01
"""Radians by which a real road and a stated pitch are expected to disagree."""

_MAX_LEAN = 0.3
"""Radians from upright in the image, beyond which an object is not taken to stand on the road."""

_ANGLES = np.radians(np.arange(360))


def harmonics(heading: Array | float) -> Array:
    """(..., 4). The second harmonic holds an object's axis even where its front and back look alike."""
    return np.stack([np.cos(heading), np.sin(heading), np.cos(2 * heading), np.sin(2 * heading)], -1)


_HARMONICS = (harmonics(_ANGLES) * (1, 1, 2, 2)).T.astype(np.float32, order="C")


def likeliest_heading(predicted: Array) -> Array:
    """The headings that fit (..., 4) predicted `harmonics` best."""
    return _ANGLES[predicted.dot(_HARMONICS).argmax(-1)]


def cut_sides(box: Box, image_size: tuple[int, int]) -> tuple[bool, bool, bool, bool]:
    """Whether a box reaches the left, top, right and bottom of its image."""
    return box[0] <= 1, box[1] <= 1, box[2] >= image_size[0] - 2, box[3] >= image_size[1] - 2


def _framed_sides(window: Window) -> tuple[float, float]:
    """The width and height in pixels of the box that a window was put around."""
    return abs(window.x1 - window.x0) * (1 - 2 * MARGIN), (window.y1 - window.y0) * (1 - 2 * MARGIN)


def framed_share(crop: RoiCrop, box: Box) -> float:
    """The height that an ROI crop frames, over that of the mask's box. A summary tells the extent of the former."""
    return _framed_sides(crop.window)[1] / (box[3] - box[1])


def _near_border(window: Window, image_size: tuple[int, int]) -> list[bool]:
    """Whether the left, top, right and bottom of the box that a window frames are near or beyond the image's border."""
    sides = _framed_sides(window) * 2
    if window.angle:
        middles = np.array([(MARGIN, 0.5), (0.5, MARGIN), (1 - MARGIN, 0.5), (0.5, 1 - MARGIN)])
        points = window.to_image(middles * (window.width, window.height) - 0.5) + 0.5
        return (np.minimum(points, image_size - points).min(1) <= NEAR_BORDER * np.array(sides)).tolist()
    reach, edges = NEAR_BORDER - MARGIN / (1 - 2 * MARGIN), (window.x0, window.y0, window.x1, window.y1)
    return [min(edge, end - edge) <= reach * side for edge, end, side in zip(edges, image_size * 2, sides, strict=True)]


def features_of(crop: RoiCrop, box: Box, image_size: tuple[int, int], sight: Sight | None) -> Array:
    """(CUES + S + FIGURE_CUES,) float32, which start with whether the ROI crop's four sides are cut off.

    Without a sight, pixels stand in for angles.
    """
    width, height = _framed_sides(crop.window)
    left, top, right, bottom = _near_border(crop.window, image_size)
    stretch = 1 if sight is None else sight.width / sight.height * (box[3] - box[1]) / (box[2] - box[0])
    aspect, beside, level = math.log(stretch * width / height), left or right, top or bottom
    features = np.empty(CUES + len(crop.summary) + FIGURE_CUES, np.float32)
    features[:CUES] = left, top, right, bottom, beside and level, aspect, aspect * beside, aspect * level
    features[CUES:-FIGURE_CUES] = crop.summary
    _figure_cues(crop.figure, features[-FIGURE_CUES:])
    return features


@kernel
def _figure_cues(figure: Array, cues: Array) -> None:
    """How the figure fills its crop, which tells a box that is too large or too small from an object that is.

    They are the logs of its area, and of its spread and extent along each axis, and then a thumbnail.
    """
    rows, columns = np.zeros((2, _SAMPLES), np.float32), np.zeros((2, _SAMPLES), np.float32)
    cues[:], cell = 0, _SAMPLES // _THUMBNAIL
    for row in range(_SAMPLES):
        for column in range(_SAMPLES):
            y, x = (
                ((2 * row + 1) * figure.shape[0]) // (2 * _SAMPLES),
                ((2 * column + 1) * figure.shape[1]) // (2 * _SAMPLES),
            )
            value = figure[y, x]
            rows[0, row], rows[1, row] = rows[0, row] + value, max(rows[1, row], value)
            columns[0, column], columns[1, column] = columns[0, column] + value, max(columns[1, column], value)
            cues[5 + row // cell * _THUMBNAIL + column // cell] += value / (4 * cell**2)
    for axis, profile in enumerate((rows, columns)):
        area, extent, mean, square = 1.0, 1.0, 0.0, 0.0
        for k in range(_SAMPLES):
            place = (k + 0.5) / _SAMPLES - 0.5
            area, extent = area + profile[0, k], extent + profile[1, k]
            mean, square = mean + place * profile[0, k], square + place**2 * profile[0, k]
        cues[0], cues[1 + axis] = np.log(area), np.log(square / area - (mean / area) ** 2 + 1e-4) / 2
        cues[3 + axis] = np.log(extent)


@dataclass(frozen=True, kw_only=True, eq=False)
class MetricModel:
    """How large one class of object is, and how that shows in an ROI crop."""

    whole_extent: Ridge
    cut_extent: Ridge
    """The logarithm of the metres of height that an ROI crop frames, for objects inside the image and cut off."""
    body: Ridge
    """The centre's `OFFSET` and the `SIZE`."""
    cut_shift: Ridge | None = None
    """Metres right and down from what is left of a cut-off object to its centre, where `body` is only a guess."""
    pose: Ridge | None
    """`UP` and `HEADING`; None for a class that was taught without headings."""
    extent_range: Array
    """(2,) float32: the minimum and the maximum logarithm of an extent to believe."""
    deviations: Array
    """(2, 4) float32, inside the frame and cut off: the standard deviations of the log extent and of the offset."""
    heading_deviations: Array
    """(2, K) float32: radians (second row) by the strength of the predicted harmonics (first row, rising)."""
    reads_figure: bool = False
    """Whether its features end with the `FIGURE_CUES`."""

    def __post_init__(self) -> None:
        features = self.body.weights.shape[1]
        extents = (self.whole_extent, 1), (self.cut_extent, 1)
        for ridge, targets in (*extents, (self.body, 6), (self.cut_shift, 2), (self.pose, 7)):
            if ridge is not None:
                expect(ridge.weights, np.float32, (targets, features), "metric weights")
        expect(self.extent_range, np.float32, (2,), "the range of extents")
        expect(self.deviations, np.float32, (2, 4), "metric deviations")
        expect(self.heading_deviations, np.float32, (2, None), "heading deviations")
        if self.deviations.min() <= 0 or not self.heading_deviations.size:
            raise InputError("expected positive deviations in the metric model")

    def _features(self, crop: RoiCrop, box: Box, image_size: tuple[int, int], sight: Sight | None) -> Array:
        return features_of(crop, box, image_size, sight)[: None if self.reads_figure else -FIGURE_CUES]

    def behind_centre(self, crop: RoiCrop, box: Box, transferred: Array, image_size: tuple[int, int]) -> Array:
        """The transferred `relative_depth` channel as metres behind the object's centre. It needs no camera."""
        return transferred - self.body(self._features(crop, box, image_size, None))[OFFSET][2]

    def locate(
        self,
        crop: RoiCrop,
        box: Box,
        mask: Array,
        relative_depth: Array | None,
        camera: Camera,
        image_size: tuple[int, int],
    ) -> Cuboid:
        """The cuboid of the object in `box`, in an image of (width, height) `image_size`.

        `mask` and `relative_depth`, from `behind_centre`, are box-sized. The centre is placed so that
        `absolute_depth` puts that surface at the estimated distance.
        """
        angle, mounting = crop.window.angle, camera.mounting
        if angle and mounting is not None and abs(angle - mounting.roll) > _MAX_LEAN:
            mounting = None
        box = upright_box(box, mask, angle)
        sight = sight_of(box, camera, crop.window.mirrored, angle)
        features = self._features(crop, box, image_size, sight)
        cut = any(features[:4].tolist())
        low, high = self.extent_range.tolist()
        log_extent = (self.cut_extent if cut else self.whole_extent)(features).item()
        distance = math.exp(min(max(log_extent, low), high)) / (sight.height * framed_share(crop, box))
        body = self.body(features).tolist()
        (right, down, behind), size = body[OFFSET], [math.exp(value) for value in body[SIZE]]
        if cut and self.cut_shift is not None:
            right, down = self.cut_shift(features).tolist()
        spread, x, y, z = self.deviations[int(cut)].tolist()

        scale, unaided = 1.0, spread
        if mounting is not None:
            centre = np.dot((right, down, distance + behind), sight.axes)
            scale, spread = _stand_on_road(centre, size[2], spread, y, mounting)
        if relative_depth is not None:
            behind = -_mean_on(relative_depth, mask, -behind)
        right, down, ahead = right * scale, down * scale, max(distance * scale + behind, distance * scale / 2)
        centre = np.dot((right, down, ahead), sight.axes)
        # Independent errors: of each offset, and of the distance, which moves the centre along its ray.
        errors = np.dot(((x, 0, 0), (0, y, 0), (0, 0, z), (spread * right, spread * down, spread * ahead)), sight.axes)

        rotation, heading_deviation = None, None
        if self.pose is not None:
            pose = self.pose(features)
            up = pose[UP].dot(sight.axes) if mounting is None else mounting.up
            rotation = sight.rotation(up, float(likeliest_heading(pose[HEADING])))
            heading_deviation = float(np.interp(math.hypot(*pose[HEADING].tolist()), *self.heading_deviations))
        return Cuboid(
            centre=centre,
            size=np.array([scale * side for side in size]),
            rotation=rotation,
            covariance=errors.T.dot(errors),
            heading_deviation=heading_deviation,
            source="road" if spread < unaided else "appearance",
        )


def _stand_on_road(
    centre: Array, height: float, spread: float, vertical_spread: float, mounting: Mounting
) -> tuple[float, float]:
    """The factor on an object's distance and size given the road too, and its logarithm's deviation.

    Scaling an object about the camera leaves its picture as it is, and one scale sets it on the road. That one is
    weighed against the scale that its appearance suggests. An object far off the road, as on a bridge, stays.
    """
    drop = height / 2 - float(centre @ mounting.up)
    if not 0.4 < drop / mounting.height < 2.5:
        return 1.0, spread
    road_variance = (vertical_spread**2 + (ROAD_SLOPE * math.hypot(*centre)) ** 2) / drop**2
    trust = spread**2 / (spread**2 + road_variance)
    return (mounting.height / drop) ** trust, spread * math.sqrt(1 - trust)


@kernel
def _mean_on(values: Array, mask: Array, otherwise: float) -> float:
    """The mean of the known values on a mask, from about a thousand of its pixels."""
    step, total, count = 1 + int(math.sqrt(mask.size) / 32), 0.0, 0
    for y in range(step // 2, min(mask.shape[0], values.shape[0]), step):
        for x in range(step // 2, min(mask.shape[1], values.shape[1]), step):
            if mask[y, x] and not math.isnan(values[y, x]):
                total, count = total + values[y, x], count + 1
    return total / count if count else otherwise
