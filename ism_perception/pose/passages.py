"""Vehicles that drive on a flat road, as a model of their silhouettes.

A vehicle's *block* of parameters holds its place and heading at its middle look, how it moves from there, and the
coefficients of its body. The place is a point of the image, so it stays put while a camera is being estimated.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ism_perception.core.arrays import Array
from ism_perception.core.camera import Camera
from ism_perception.pose.bodies import Body
from ism_perception.pose.bundle import Residuals, fit_blocks
from ism_perception.pose.road import to_image, to_optical, to_road
from ism_perception.pose.silhouette import DIRECTIONS, Silhouette

PLACE, HEADING, SPEED, MANOEUVRE, SLOPE, SHAPE = slice(0, 2), 2, 3, slice(4, 8), 8, slice(9, None)
"""The parts of a block. The manoeuvre is acceleration, jerk, curvature, and the change of curvature a metre.
The slope is the angle by which the road under the vehicle lies above the plane, as the camera sees it."""
USUAL_MANOEUVRE = np.array([1.0, 0.5, 0.02, 0.002])
"""Its standard deviations in town."""
SHADOWS = DIRECTIONS[[1, 4, 7]]
"""The directions in which a mask may take in some of its vehicle's shadow."""

_REAR_AXLE = 0.3
"""Lengths behind the centre. That point moves along the heading, in a bend too."""
_OUTLINE_ERROR = 0.7, 0.015
"""The deviation of a support: pixels, and a share of the silhouette's mean side."""
_LOWER, _DIAGONAL = 1.5, 0.5
"""The shares by which it is greater in the lower half, where the shadow is, and at corners, which masks round."""
_INDEPENDENT_LOOKS = 4
"""The looks at one vehicle err alike, so more of them weigh no more than this many."""
_MAX_MISFIT = 0.15
"""The share of its side by which a third of a vehicle's boxes may miss. More is a track that changed its vehicle."""
_NODES = np.array([0.1127, 0.5, 0.8873]), np.array([5, 8, 5]) / 18
"""Gauss-Legendre nodes and weights on 0 to 1."""


class Passages:
    """The silhouettes of several vehicles of one kind, as (vehicles, looks, directions) arrays."""

    def __init__(self, tracks: Sequence[Sequence[Silhouette]], body: Body, max_looks: int = 10) -> None:
        self.body, count = body, min(max(map(len, tracks)), max_looks)
        self._seconds, boxes = np.zeros((len(tracks), count)), np.zeros((len(tracks), count, 4))
        support = np.full((len(tracks), count, len(DIRECTIONS)), np.nan)
        self._real = np.zeros((len(tracks), count), bool)
        for row, track in enumerate(tracks):
            looks = [track[k] for k in np.linspace(0, len(track) - 1, min(len(track), count)).round().astype(int)]
            middle, known = track[len(track) // 2], slice(len(looks))
            boxes[row], self._real[row, known] = middle.box, True
            boxes[row, known], support[row, known] = [each.box for each in looks], [each.support for each in looks]
            self._seconds[row, known] = [each.stamp - middle.stamp for each in looks]
        used = np.isfinite(support).any((0, 1))
        self._directions, self._support = DIRECTIONS[used], np.nan_to_num(support[..., used])
        self.sides = np.sqrt(np.prod(boxes[..., 2:] - boxes[..., :2], -1))
        """(vehicles, looks) the mean side of each box in pixels."""
        error = np.hypot(_OUTLINE_ERROR[0], _OUTLINE_ERROR[1] * self.sides)
        error *= np.maximum(self._real.sum(1, keepdims=True) / _INDEPENDENT_LOOKS, 1) ** 0.5
        self.weights = (
            np.isfinite(support[..., used]) / error[..., None] / (1 + _LOWER * (self._directions[:, 1] > -0.1))
        )
        self.weights /= 1 + _DIAGONAL * (np.abs(self._directions).max(1) < 0.99)
        self._shadows = np.maximum(self._directions @ SHADOWS.T, 0) ** 4
        self._feet = np.stack([(boxes[..., 0] + boxes[..., 2]) / 2, boxes[..., 3]], -1) - 0.5
        self.moving = np.ptp(self._seconds, axis=1) > 0
        self._headings = np.array([track[len(track) // 2].heading for track in tracks], float)

    def first_guess(self, camera: Camera) -> Array:
        """(vehicles, B) blocks: a steady drive along the lower edges of the boxes."""
        feet, weights = to_road(camera, self._feet), self._real * self.sides**2
        weights = weights / weights.sum(1, keepdims=True)
        mean_time, mean = (weights * self._seconds).sum(1), np.einsum("tn,tnk->tk", weights, feet)
        times = self._seconds - mean_time[:, None]
        velocity = np.einsum("tn,tnk->tk", weights * times, feet) / ((weights * times**2).sum(1)[:, None] + 1e-12)
        place = mean - velocity * mean_time[:, None]
        bearing = np.arctan2(place[:, 1], place[:, 0])
        heading = np.where(self.moving, np.arctan2(velocity[:, 1], velocity[:, 0]), self.seen_headings(place))
        length, width, _ = self.body.size
        depth = 0.45 * (length * np.abs(np.cos(heading - bearing)) + width * np.abs(np.sin(heading - bearing)))
        place = place + depth[:, None] * _unit(bearing)
        blocks = np.zeros((len(place), SHAPE.start + len(self.body.stretches)))
        blocks[:, PLACE] = to_image(camera, np.c_[place, np.zeros(len(place))])
        blocks[:, HEADING], blocks[:, SPEED] = heading, np.hypot(*velocity.T)
        return blocks

    def seen_headings(self, places: Array) -> Array:
        """The model's headings in the road's frame, for vehicles at (..., vehicles, 2) metres; else facing away."""
        return np.arctan2(places[..., 1], places[..., 0]) + np.nan_to_num(self._headings - math.pi / 2)

    def project(self, camera: Camera, blocks: Array) -> Array:
        """(vehicles, looks, V, 2) points at which the vertices appear."""
        return to_image(camera, self.positions(camera, blocks, self.body.vertices(blocks[:, SHAPE])[:, None]))

    def outline_points(self, camera: Camera, blocks: Array) -> Array:
        """(vehicles, looks, directions) indices of the vertices that reach furthest."""
        return (self._directions @ self.project(camera, blocks).swapaxes(-1, -2)).argmax(-1)

    def misses(
        self, camera: Camera, blocks: Array, outline: Array, margin: float = 0.0, shadows: Array | None = None
    ) -> Array:
        """(..., vehicles, R) standard deviations by which those vertices miss the supports.

        Masks are taken to be too large by `margin` pixels all round, and by `shadows` metres toward each of `SHADOWS`.
        """
        vertices = self.body.vertices(blocks[..., SHAPE])[..., np.arange(len(outline))[:, None, None], outline, :]
        positions = self.positions(camera, blocks, vertices)
        points = to_image(camera, positions)
        reaches = points[..., 0] * self._directions[:, 0] + points[..., 1] * self._directions[:, 1] + margin
        if shadows is not None and camera.mounting:
            depths = to_optical(camera.mounting, positions[..., :1, :])[..., 2]
            reaches += camera.fx / np.maximum(depths, 1) * (self._shadows @ shadows)
        return ((reaches - self._support) * self.weights).reshape(*blocks.shape[:-1], -1)

    def positions(self, camera: Camera, blocks: Array, vertices: Array) -> Array:
        """(..., vehicles, looks, V, 3) metres in the road's frame for (..., vehicles, 1 or looks, V, 3) vertices."""
        heading, speed, seconds = blocks[..., HEADING, None], blocks[..., SPEED, None], self._seconds
        acceleration, jerk, curvature, winding = np.moveaxis(blocks[..., MANOEUVRE, None], -2, 0)
        driven = seconds * (speed + seconds * (acceleration / 2 + seconds * jerk / 6))

        def heading_after(metres: Array) -> Array:
            return heading + metres * (curvature + metres * winding / 2)

        chord = sum(weight * _unit(heading_after(node * driven)) for node, weight in zip(*_NODES, strict=True))
        forward, axle = _unit(heading_after(driven)), _REAR_AXLE * self.body.size[0]
        place = to_road(camera, blocks[..., None, PLACE])
        centres = place + driven[..., None] * chord + axle * (forward - _unit(heading))
        (cos, sin), (x, y, z) = np.moveaxis(forward[..., None], -2, 0), np.moveaxis(vertices, -1, 0)
        across, ahead = centres[..., :1] + cos * x - sin * y, centres[..., 1:] + sin * x + cos * y
        z = z + (blocks[..., SLOPE, None] * np.hypot(place[..., 0], place[..., 1]))[..., None]
        return np.stack([across, ahead, np.broadcast_to(z, ahead.shape)], -1)


@dataclass(frozen=True, eq=False)
class _KnownCamera:
    passages: Passages
    camera: Camera

    def near(self, shared: Array, blocks: Array) -> Residuals:
        outline = self.passages.outline_points(self.camera, blocks)

        def residuals(_: Array, blocks: Array) -> Array:
            misses = self.passages.misses(self.camera, blocks, outline)
            manoeuvre, flat = blocks[..., MANOEUVRE] / USUAL_MANOEUVRE, blocks[..., SLOPE, None] / 1e-5
            return np.concatenate([misses, manoeuvre, flat, blocks[..., SHAPE]], -1)

        return residuals

    def priors(self, shared: Array) -> Array:
        return shared


def road_speed(track: Sequence[Silhouette], body: Body, camera: Camera, stamp: float) -> float | None:
    """Metres a second at `stamp`, of the body that best fits a few seconds of silhouettes; None if none fits.

    No point of a box is fixed to its vehicle, or lies on the road, so following one would misjudge speed by several
    percent. The camera needs a mounting.
    """
    passages = Passages([track], body, len(track))
    blocks = fit_blocks(_KnownCamera(passages, camera), np.zeros(0), passages.first_guess(camera), 12).blocks
    misses = passages.misses(camera, blocks, passages.outline_points(camera, blocks)) / passages.weights.ravel()
    misfit = np.quantile(np.abs(misses).reshape(len(track), -1).max(1) / passages.sides[0], 0.7)
    if not misfit <= _MAX_MISFIT:
        return None
    block = blocks[0]
    seconds, (acceleration, jerk, _, _) = stamp - track[len(track) // 2].stamp, block[MANOEUVRE]
    return abs(float(block[SPEED] + seconds * (acceleration + seconds * jerk / 2)))


def _unit(angles: Array) -> Array:
    return np.stack([np.cos(angles), np.sin(angles)], -1)
