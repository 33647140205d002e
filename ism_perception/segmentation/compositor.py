"""Writes an instance's transferred channels into the scene's images."""

import math
from itertools import pairwise

import cv2
import numpy as np

from ism_perception.annotation import NORMALS, PARTS
from ism_perception.core.arrays import Array, region
from ism_perception.core.scene import Part, Scene
from ism_perception.segmentation.instances import Instance
from ism_perception.segmentation.method import Method
from ism_perception.segmentation.regions import largest_regions
from ism_perception.segmentation.upsampling import upsample_values

_PART_GRID = 64  # Regions of a part are told apart on a grid of about this many samples a side.
_MIN_PART_SHARE = 0.001


def paint(target: Array, instance: Instance, layer: Array | None) -> None:
    """Copy a box-sized layer into an image, on the instance's pixels. Several threads may paint one image."""
    if layer is not None:
        cv2.copyTo(layer, instance.mask.view(np.uint8), target[region(instance.box)])


def erase(target: Array, instance: Instance) -> None:
    target[region(instance.box)][instance.mask] = 0


def paint_parts(scene: Scene, instance: Instance, image: Array, first_value: int) -> list[tuple[Part, Array]]:
    """Paint the part labels, which count from `first_value`. Returns each part with its (2,) most central pixel."""
    labels = _labels(instance, PARTS, image)
    parts = ((0 if labels is None else labels) + first_value) * instance.mask.view(np.uint8)
    paint(scene.parts, instance, parts)
    found = largest_regions(parts, 1 + math.isqrt(parts.size) // _PART_GRID, _MIN_PART_SHARE)
    x, y, _, _ = instance.box
    return [
        (
            Part(name=scene.part_names[value], value=value, box=(x + x0, y + y0, x + x1, y + y1)),
            np.array((x + u, y + v)),
        )
        for value, x0, y0, x1, y1, u, v in found.tolist()
    ]


def paint_channels(scene: Scene, instance: Instance, image: Array, method: Method) -> None:
    """Paint those of the scene's further channels that the instance's class has."""
    for channel in instance.segmentation.features.model.channels.discrete:
        if channel.name in scene.channels:
            values = np.array([scene.channel_labels[channel.name].index(label) for label in channel.labels], np.uint8)
            paint(scene.channels[channel.name], instance, values[_labels(instance, channel.name, image)])
    for name, target in scene.channels.items():
        paint(target, instance, channel_values(instance, name, method))


def channel_values(instance: Instance, name: str, method: Method) -> Array | None:
    """A continuous channel as box-sized float32, or None if the instance's class has none of that name."""
    for index, channel in enumerate(instance.segmentation.features.model.channels.continuous):
        if channel.name == name:
            values = instance.segmentation.values(index, instance.box, method)
            if name == NORMALS:
                values /= np.maximum(np.linalg.norm(values, axis=2, keepdims=True), 1e-6)
            return values[..., 0] if len(channel.low) == 1 else values
    return None


def label_probabilities(instance: Instance) -> dict[str, Array]:
    """For each discrete channel, (box height, box width, labels) probabilities."""
    segmentation, channels = instance.segmentation, instance.segmentation.features.model.channels
    return {
        channel.name: upsample_values(
            segmentation.probabilities[..., start:stop].copy(), segmentation.window, instance.box
        )
        for channel, (start, stop) in zip(channels.discrete, pairwise(channels.label_planes), strict=True)
    }


def _labels(instance: Instance, name: str, image: Array) -> Array | None:
    """A discrete channel as box-sized indices into its labels, or None if the class has none of that name."""
    channels = instance.segmentation.features.model.channels
    for channel, planes in zip(channels.discrete, pairwise(channels.label_planes), strict=True):
        if channel.name == name:
            return instance.segmentation.labels(slice(*planes), image, instance.box)
    return None
