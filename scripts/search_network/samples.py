"""Draws collages, and keeps their maps in the frozen backbone with what each cell of them should answer."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np
import torch
from torch import Tensor
from tqdm import trange

from ism_perception.annotation import AnnotatedImage
from ism_perception.core.arrays import Array, bounding_box, region
from ism_perception.features.describer import Describer
from ism_perception.features.extractors import LearnedFeatures
from ism_perception.nn.backbone import UNIT, Backbone
from scripts.backbone.photos import COCO_NAMES
from scripts.search_network.collage import SIDE, Collages, Layer
from scripts.search_network.lighting import relit

UNKNOWN = -1

_IDS = 50  # of a photo: 0 for no object, and the last for what may be one of the classes
_OUTSIDE = 255
_ANCHOR = 2  # Where in a cell its answers are measured from. The product shifts an image by two pixels more.
_CRUMBS = 0.0015  # of an object's pixels, on each side, which do not stretch its box
_MIN_VISIBLE, _MIN_SIZE = 0.1, 10


class Targets(NamedTuple):
    """For each cell at stride 8."""

    labels: Tensor
    """(B, h, w): the COCO number of the object on it, 0 or `UNKNOWN`."""
    sides: Tensor
    """(B, 4, h, w): pixels to the left, top, right and bottom of what is visible of that object."""
    cells: Tensor
    """(B, h, w): how many cells that object covers."""


class Sample(NamedTuple):
    fine: Tensor
    coarse: Tensor
    """(1, h, w, channels) bytes at strides 8 and 16, in the backbone's own steps."""
    targets: Targets


def make_samples(photos: Sequence[AnnotatedImage], backbone: Backbone, count: int) -> list[Sample]:
    collages, painter, rng = Collages(photos), _Painter(photos), np.random.default_rng(0)
    describe, samples = Describer(LearnedFeatures(backbone), strides=[8, 16]), []
    for _ in trange(count, desc="Collages", disable=None):
        image, targets = painter(collages.plan(rng))
        pixels = relit(torch.from_numpy(np.stack(cv2.split(image)))[None] / 255)[0]
        image = cv2.merge(list((255 * pixels).round().byte().numpy()))
        shifted = cv2.copyMakeBorder(image[:-_ANCHOR, :-_ANCHOR], _ANCHOR, 0, _ANCHOR, 0, cv2.BORDER_REPLICATE)
        fine, coarse = (torch.from_numpy(cells / UNIT)[None] for cells in describe(shifted))
        samples.append(Sample(fine.byte(), coarse.char(), targets))
    return samples


class _Painter:
    def __init__(self, photos: Sequence[AnnotatedImage]) -> None:
        self._images = [photo.frame.image for photo in photos]
        self._ids = [photo.ignore * np.uint8(_IDS - 1) for photo in photos]
        self._labels, self._areas = np.zeros((2, len(photos), _IDS), int)
        self._labels[:, -1] = UNKNOWN
        for index, photo in enumerate(photos):
            for obj in photo.objects:
                self._ids[index][region(obj.box)][obj.mask] = obj.id
                self._labels[index, obj.id] = COCO_NAMES.index(obj.class_name)
                self._areas[index, obj.id] = obj.mask.sum()

    def __call__(self, layers: Sequence[Layer]) -> tuple[Array, Targets]:
        image, ids = np.full((SIDE, SIDE, 3), 115, np.uint8), np.zeros((SIDE, SIDE), np.int64)
        for number, layer in enumerate(layers):
            self._draw(layer, image, ids, number * _IDS)
        labels = np.concatenate([self._labels[layer.photo] for layer in layers])
        areas = np.concatenate([self._areas[layer.photo] / _shrinkage(layer) for layer in layers])
        return image, _targets(*(torch.from_numpy(array)[None] for array in (ids, labels, areas)))

    def _draw(self, layer: Layer, image: Array, ids: Array, first_id: int) -> None:
        shapes, clip = self._ids[layer.photo], layer.clip
        if layer.only:
            shapes = (shapes == layer.only) * np.uint8(255)
            left, top, right, bottom = bounding_box(shapes)
            corners = cv2.invertAffineTransform(layer.affine) @ [[left, right] * 2, [top, top, bottom, bottom], [1] * 4]
            clip = np.r_[corners.min(1) - 2, corners.max(1) + 2]
        x0, y0, x1, y1 = box = np.clip(clip.round(), 0, SIDE).astype(int).tolist()
        if x1 <= x0 or y1 <= y0:
            return

        def warped(source: Array, step: int, blending: int, **border: int) -> Array:
            matrix = np.c_[layer.affine[:, :2] / step, layer.affine @ (x0 + 0.5, y0 + 0.5, 1) / step - 0.5]
            return cv2.warpAffine(source, matrix, (x1 - x0, y1 - y0), flags=blending | cv2.WARP_INVERSE_MAP, **border)

        step = 2 ** min(int(np.log2(max(_shrinkage(layer), 1)) / 2), 3)  # Halvings come first, against aliasing.
        colours = cv2.resize(self._images[layer.texture], None, fx=1 / step, fy=1 / step, interpolation=cv2.INTER_AREA)
        colours = warped(colours, step, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
        colours = cv2.multiply(colours, (*layer.gain, 0))
        if layer.only:
            cover = np.maximum(warped(shapes, 1, cv2.INTER_LINEAR) * np.float32(1.4 / 255) - np.float32(0.4), 0)
            drawn = layer.only * (layer.photo == layer.texture)
        else:
            drawn = warped(shapes, 1, cv2.INTER_NEAREST, borderValue=_OUTSIDE).astype(int)
            cover = (drawn != _OUTSIDE).astype(np.float32)
        image[region(box)] = cv2.blendLinear(colours, image[region(box)], cover, 1 - cover)
        np.copyto(ids[region(box)], first_id + drawn, where=cover > 0.3)


def _shrinkage(layer: Layer) -> float:
    """The photo's pixels for each of the sample."""
    return abs(np.linalg.det(layer.affine[:, :2]))


def _targets(ids: Tensor, labels: Tensor, whole_areas: Tensor) -> Targets:
    """From (B, SIDE, SIDE) ids, and for each id its label and the pixels that it would cover if nothing hid it."""
    ones, edges = torch.ones(ids.shape), []
    for lines in ids, ids.mT.contiguous():
        sums = ones.new_zeros(*labels.shape, SIDE).scatter_add_(1, lines, ones).cumsum(2)
        areas = sums[..., -1]
        edges.append(
            [(sums <= _CRUMBS * areas[..., None]).sum(2), (sums < (1 - _CRUMBS) * areas[..., None]).sum(2) + 1]
        )
    (x0, x1), (y0, y1) = edges
    clear = (areas >= _MIN_VISIBLE * whole_areas) & ((x1 - x0) * (y1 - y0) >= _MIN_SIZE**2)
    labels = torch.where((labels > 0) & ~clear, UNKNOWN, labels)
    owners = ids[:, _ANCHOR::8, _ANCHOR::8]
    labels, x0, y0, x1, y1, areas = (
        table.gather(1, owners.flatten(1)).view_as(owners) for table in (labels, x0, y0, x1, y1, areas)
    )
    across = torch.arange(_ANCHOR, SIDE, 8).float()
    sides = torch.stack([across - x0, across[:, None] - y0, x1 - across, y1 - across[:, None]], 1)
    return Targets(labels.char(), sides.clamp(min=0.5).half(), (areas / 64).half())
