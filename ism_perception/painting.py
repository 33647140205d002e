"""Paints accepted hypotheses into a frame's images, and describes each as a detection."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple

import cv2
import numpy as np

from ism_perception.annotation import NORMALS, PARTS
from ism_perception.arrays import Array, Box, region
from ism_perception.camera import Camera
from ism_perception.inspection import Method, Segmentation
from ism_perception.kernels import kernel
from ism_perception.legend import Legend
from ism_perception.model import Model
from ism_perception.regions import claim_free, largest_regions, nearest_own
from ism_perception.scene import Cuboid, Detection, Landmarks, Part, Scene
from ism_perception.transfer.channels import RELATIVE_DEPTH
from ism_perception.transfer.metric import absolute_depth
from ism_perception.transfer.metric.model import cut_sides
from ism_perception.transfer.upsampling import upsample_values

_PART_GRID = 64  # Regions of a part are told apart on a grid of about this many samples a side.
_LEAST_PART_SHARE = 0.001
_LANDMARK_REACH = 0.02  # A landmark takes its depth from the object's nearest pixel within this share of its box.


@dataclass(frozen=True, kw_only=True, eq=False)
class Claim:
    """An accepted hypothesis and the pixels that it has won."""

    id: int
    model: Model
    score: float
    segmentation: Segmentation
    box: Box
    mask: Array


class _Place(NamedTuple):
    """As much as the model and the camera tell. The arrays are box-sized."""

    relative_depth: Array | None
    depth: Array | None = None
    cuboid: Cuboid | None = None


@dataclass(frozen=True, kw_only=True, eq=False)
class Painter:
    """Fills the images of `scene`. Claims share no pixel, so several threads may describe them at once."""

    image: Array
    camera: Camera | None
    legend: Legend
    scene: Scene
    method: Method
    probabilities: bool

    def describe(self, claims: Sequence[Claim]) -> list[Detection]:
        """All claims go through each step together, while its code and weights are in the processor's cache."""
        labels = list(map(self._labels, claims))
        values = [self._values(claim, (RELATIVE_DEPTH, *self.scene.channels)) for claim in claims]
        places = [self._place(claim, own.pop(RELATIVE_DEPTH, None)) for claim, own in zip(claims, values, strict=True)]
        parts = list(map(self._paint, claims, labels, values, places))
        outlines = [claim.model.outlines.localize(claim.segmentation.close_up, self._size) for claim in claims]
        return list(map(self._detection, claims, places, parts, outlines))

    @property
    def _size(self) -> tuple[int, int]:
        return self.image.shape[1], self.image.shape[0]

    def _place(self, claim: Claim, relative: Array | None) -> _Place:
        metric, close_up, box = claim.model.metric, claim.segmentation.close_up, claim.box
        if metric is None:
            return _Place(relative)
        relative = np.zeros(claim.mask.shape, np.float32) if relative is None else relative
        relative = metric.behind_centre(close_up, box, relative, self._size)
        if self.camera is None:
            return _Place(relative)
        cuboid = metric.locate(close_up, box, claim.mask, relative, self.camera, self._size)
        return _Place(relative, absolute_depth(relative, box, cuboid, self.camera), cuboid)

    def _paint(self, claim: Claim, labels: dict[str, Array], values: dict[str, Array], place: _Place) -> Array:
        """Returns the box-sized parts, as the scene's values."""
        mask, scene = claim.mask.view(np.uint8), self.scene
        parts = (labels.pop(PARTS, 0) + self.legend.first_parts[claim.model.name]) * mask
        layers = [(scene.parts, parts), (scene.relative_depth, place.relative_depth), (scene.depth, place.depth)]
        layers += [(scene.channels[name], layer) for name, layer in (values | labels).items()]
        for target, layer in layers:
            if layer is not None:
                cv2.copyTo(layer, mask, target[region(claim.box)])
        return parts

    def _detection(self, claim: Claim, place: _Place, parts: Array, outline: Landmarks) -> Detection:
        landmarks, descriptive_class = self._landmarks(claim, outline, place.depth), None
        if claim.model.description is not None:
            landmarks, descriptive_class = claim.model.description.apply(landmarks)
        return Detection(
            id=claim.id,
            class_name=claim.model.name,
            score=claim.score,
            box=claim.box,
            landmarks=landmarks,
            cut_off=any(cut_sides(claim.box, self._size)),
            parts=self._parts(claim, parts, place.depth),
            cuboid=place.cuboid,
            descriptive_class=descriptive_class,
            probabilities=_probabilities(claim) if self.probabilities else {},
        )

    def _labels(self, claim: Claim) -> dict[str, Array]:
        """Parts as indices into the model's own, other channels as the scene's values."""
        own, channels = claim.segmentation, claim.model.detail.channels
        labels = {}
        for k, channel in enumerate(channels.discrete):
            planes = slice(*channels.label_planes[k : k + 2])
            if channel.name == PARTS or channel.name in self.scene.channels:
                found = own.labels(planes, self.image, claim.box)
                if names := self.scene.channel_labels.get(channel.name):
                    found = np.array([names.index(label) for label in channel.labels], np.uint8)[found]
                labels[channel.name] = found
        return labels

    def _values(self, claim: Claim, wanted: Collection[str]) -> dict[str, Array]:
        own, values = claim.segmentation, {}
        for k, channel in enumerate(claim.model.detail.channels.continuous):
            if channel.name in wanted:
                found = own.values(k, claim.box, self.method)
                if channel.name == NORMALS:
                    found /= np.maximum(np.linalg.norm(found, axis=2, keepdims=True), 1e-6)
                values[channel.name] = found[..., 0] if len(channel.low) == 1 else found
        return values

    def _landmarks(self, claim: Claim, landmarks: Landmarks, depth: Array | None) -> Landmarks:
        reach = 2 + int(_LANDMARK_REACH * max(claim.mask.shape))
        pixels, covered = nearest_own(landmarks.points, self.scene.instances, claim.id, reach)
        visible, positions = landmarks.visible & ~covered, None
        if depth is not None and self.camera is not None:
            positions = _at_depth(self.camera.rays(landmarks.points), pixels, depth, claim.box)
            positions[~visible] = np.nan
        return replace(landmarks, visible=visible, positions=positions)

    def _parts(self, claim: Claim, labels: Array, depth: Array | None) -> tuple[Part, ...]:
        """The largest region of each label in the box-sized `labels`."""
        found = largest_regions(labels, 1 + math.isqrt(labels.size) // _PART_GRID, _LEAST_PART_SHARE)
        x, y, _, _ = claim.box
        positions: Sequence[Array | None] | Array = [None] * len(found)
        if depth is not None and self.camera is not None:
            pixels = found[:, 5:] + np.array((x, y))
            positions = _at_depth(self.camera.rays(pixels), pixels, depth, claim.box)
        return tuple(
            Part(
                name=self.scene.part_names[value], value=value, box=(x + x0, y + y0, x + x1, y + y1), position=position
            )
            for (value, x0, y0, x1, y1, _, _), position in zip(found.tolist(), positions, strict=True)
        )


def _probabilities(claim: Claim) -> dict[str, Array]:
    own, channels = claim.segmentation, claim.model.detail.channels
    return {
        channel.name: upsample_values(own.probabilities[..., start:stop].copy(), own.close_up.window, claim.box)
        for channel, (start, stop) in zip(channels.discrete, pairwise(channels.label_planes), strict=True)
    }


@kernel
def _at_depth(rays: Array, pixels: Array, depth: Array, box: Box) -> Array:
    """Scale (N, 3) rays, in place, by the box-sized `depth` at the frame's (N, 2) pixels, kept within `box`."""
    for n in range(len(rays)):
        column, row = min(max(pixels[n, 0], box[0]), box[2] - 1), min(max(pixels[n, 1], box[1]), box[3] - 1)
        for axis in range(3):
            rays[n, axis] *= depth[row - box[1], column - box[0]]
    return rays


def claim_pixels(segmentation: Segmentation, image: Array, instances: Array, id: int) -> tuple[Box, Array] | None:
    """Give `id` to the pixels of the figure that are still free. Returns their box and mask, if there are any."""
    x0, y0, _, _ = area = segmentation.close_up.window.covered((image.shape[1], image.shape[0]))
    box, mask = claim_free(segmentation.labels(slice(0, 2), image, area), x0, y0, instances, id)
    return (box, mask) if mask.size else None
