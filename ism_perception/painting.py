"""Paints accepted hypotheses into a frame's images, and describes each as a detection."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np

from ism_perception.annotation import NORMALS, PARTS
from ism_perception.arrays import Array, Box, bounding_box, region
from ism_perception.camera import Camera
from ism_perception.inspection import Method, Segmentation
from ism_perception.legend import Legend
from ism_perception.model import Model
from ism_perception.regions import largest_regions, nearest_own
from ism_perception.scene import Detection, Landmarks, Part, Scene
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


@dataclass(frozen=True, kw_only=True, eq=False)
class Painter:
    """Fills the images of `scene`. Claims share no pixel, so several threads may describe them at once."""

    image: Array
    camera: Camera | None
    legend: Legend
    scene: Scene
    method: Method
    probabilities: bool

    def describe(self, claim: Claim) -> Detection:
        model, close_up, box = claim.model, claim.segmentation.close_up, claim.box
        size = self.image.shape[1], self.image.shape[0]
        labels, probabilities = self._labels(claim)
        values = self._values(claim, (RELATIVE_DEPTH, *self.scene.channels))
        relative, depth, cuboid = values.pop(RELATIVE_DEPTH, None), None, None
        if model.metric is not None:
            flat = np.zeros(claim.mask.shape, np.float32)
            relative = model.metric.behind_centre(close_up, box, flat if relative is None else relative, size)
            if self.camera is not None:
                cuboid = model.metric.locate(close_up, box, claim.mask, relative, self.camera, size)
                depth = absolute_depth(relative, box, cuboid, self.camera)
        first = self.legend.first_parts[model.name]
        parts = labels.pop(PARTS, np.zeros(claim.mask.shape, np.uint8)) + np.uint8(first)
        layers = [(self.scene.parts, parts), (self.scene.relative_depth, relative), (self.scene.depth, depth)]
        layers += [(self.scene.channels[name], layer) for name, layer in (values | labels).items()]
        for target, layer in layers:
            if layer is not None:
                cv2.copyTo(layer, claim.mask.view(np.uint8), target[region(box)])
        landmarks, descriptive_class = self._landmarks(claim, depth), None
        if model.description is not None:
            landmarks, descriptive_class = model.description.apply(landmarks)
        return Detection(
            id=claim.id,
            class_name=model.name,
            score=claim.score,
            box=box,
            landmarks=landmarks,
            cut_off=any(cut_sides(box, size)),
            parts=self._parts(claim, parts * claim.mask, depth),
            cuboid=cuboid,
            descriptive_class=descriptive_class,
            probabilities=probabilities,
        )

    def _labels(self, claim: Claim) -> tuple[dict[str, Array], dict[str, Array]]:
        """Parts as indices into the model's own, other channels as the scene's values, and any probabilities."""
        own, channels = claim.segmentation, claim.model.detail.channels
        labels, probabilities = {}, {}
        for k, channel in enumerate(channels.discrete):
            planes = slice(*channels.label_planes[k : k + 2])
            if channel.name == PARTS or channel.name in self.scene.channels:
                found = own.labels(planes, self.image, claim.box)
                if names := self.scene.channel_labels.get(channel.name):
                    found = np.array([names.index(label) for label in channel.labels], np.uint8)[found]
                labels[channel.name] = found
            if self.probabilities:
                shares = np.ascontiguousarray(own.probabilities[..., planes])
                probabilities[channel.name] = upsample_values(shares, own.close_up.window, claim.box)
        return labels, probabilities

    def _values(self, claim: Claim, wanted: Collection[str]) -> dict[str, Array]:
        own, detail, values = claim.segmentation, claim.model.detail, {}
        for k, channel in enumerate(detail.channels.continuous):
            if channel.name in wanted:
                found = own.values(detail, k, claim.box, self.method)
                if channel.name == NORMALS:
                    found /= np.maximum(np.linalg.norm(found, axis=2, keepdims=True), 1e-6)
                values[channel.name] = found[..., 0] if len(channel.low) == 1 else found
        return values

    def _landmarks(self, claim: Claim, depth: Array | None) -> Landmarks:
        size = self.image.shape[1], self.image.shape[0]
        landmarks = claim.model.outlines.localize(claim.segmentation.close_up, size)
        reach = 2 + int(_LANDMARK_REACH * max(claim.mask.shape))
        pixels, covered = nearest_own(np.asarray(landmarks.points, np.float32), self.scene.instances, claim.id, reach)
        visible = landmarks.visible & ~covered
        if depth is None or self.camera is None:
            return replace(landmarks, visible=visible)
        columns, rows = np.minimum(np.maximum(pixels - claim.box[:2], 0), (depth.shape[1] - 1, depth.shape[0] - 1)).T
        positions = self.camera.rays(landmarks.points) * np.where(visible, depth[rows, columns], np.nan)[:, None]
        return replace(landmarks, visible=visible, positions=positions)

    def _parts(self, claim: Claim, labels: Array, depth: Array | None) -> tuple[Part, ...]:
        """The largest region of each label in the box-sized `labels`."""
        found = largest_regions(labels, 1 + int(np.sqrt(labels.size)) // _PART_GRID, _LEAST_PART_SHARE)
        positions: Sequence[Array | None] | Array = [None] * len(found)
        if depth is not None and self.camera is not None:
            positions = self.camera.rays(found[:, 5:] + claim.box[:2]) * depth[found[:, 6], found[:, 5], None]
        boxes = (found[:, 1:5] + claim.box[:2] * 2).tolist()
        return tuple(
            Part(name=self.scene.part_names[value], value=value, box=tuple(box), position=position)
            for value, box, position in zip(found[:, 0].tolist(), boxes, positions, strict=True)
        )


def claim_pixels(segmentation: Segmentation, image: Array, instances: Array, id: int) -> tuple[Box, Array] | None:
    """Give `id` to the pixels of the figure that are still free. Returns their box and mask, if there are any."""
    window = segmentation.close_up.window
    x0, y0, _, _ = area = window.covered((image.shape[1], image.shape[0]))
    figure = segmentation.labels(slice(0, 2), image, area).view(bool)
    figure &= instances[region(area)] == 0
    inner = bounding_box(figure)
    if inner[2] == 0:
        return None
    box, mask = (x0 + inner[0], y0 + inner[1], x0 + inner[2], y0 + inner[3]), figure[region(inner)].copy()
    instances[region(box)] += mask * np.uint16(id)
    return box, mask
