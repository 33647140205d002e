"""Merges the annotations of several data sets into one list of channels, and draws them into ROI crops."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from ism_perception.annotation import BACKGROUND, DEPTH, AnnotatedImage, AnnotatedObject, LabelSets
from ism_perception.core.arrays import Array
from ism_perception.core.roi import Window
from ism_perception.errors import InputError
from ism_perception.features.extractors import STRIDE
from ism_perception.nn.fitting import UNKNOWN
from ism_perception.training.warping import footprint
from ism_perception.transfer.channels import FIGURE_AND_GROUND, Channels, ContinuousChannel, DiscreteChannel

GROUND, FIGURE = np.uint64(1), np.uint64(2)


@dataclass(frozen=True, eq=False)
class Canvas:
    """One object's annotations in an ROI crop."""

    labels: Array
    """(H/2, W/2, discrete channels) uint64 sets of possible labels. Off the object, all but figure are `UNKNOWN`."""
    values: Array
    """(H/8, W/8, planes) float32 laid out like a patch: 1 where known, then fractions of the range; else 0."""


def collect_channels(objects: Sequence[AnnotatedObject], *, shown_only: bool = False) -> Channels:
    """Every channel that some object has, with all its labels in alphabetical order, or the range of its values.

    With `shown_only`, the labels that no pixel has are left out: in a set of several classes they are another's.
    """
    labels: dict[str, set[str]] = defaultdict(set)
    values: dict[str, list[Array]] = defaultdict(list)
    for obj in objects:
        for name, channel in obj.channels.items():
            if isinstance(channel, LabelSets):
                shown = np.unique(channel.values[footprint(obj)]) if shown_only else range(len(channel.sets))
                labels[name].update(*(channel.sets[k] - {BACKGROUND} for k in shown if k < len(channel.sets)))
            elif name != DEPTH:  # Depth from the camera is not transferred; relative depth is.
                rows = channel[footprint(obj)].reshape(-1, 1 if channel.ndim == 2 else channel.shape[2])
                values[name].append(rows[np.isfinite(rows).all(1)][:: 1 + len(rows) // 500])
    continuous = []
    for name, parts in sorted(values.items()):
        if name in labels or len({part.shape[1] for part in parts}) > 1:
            raise InputError(f"channel {name!r}: expected one kind in all data sets, got several; rename one of them")
        if len(rows := np.concatenate(parts)):
            low, high = np.percentile(rows, (0.1, 99.9), axis=0)
            continuous.append(
                ContinuousChannel(name, tuple(low.tolist()), tuple(np.maximum(high, low + 1e-3).tolist()))
            )
    discrete = [DiscreteChannel(name, tuple(sorted(names))) for name, names in sorted(labels.items()) if names]
    return Channels((FIGURE_AND_GROUND, *discrete), tuple(continuous))


def draw(view: AnnotatedImage, obj: AnnotatedObject, window: Window, channels: Channels) -> Canvas:
    """The annotations of `own` as a window shows them."""
    half, cells, corner = window.strided(2), window.strided(STRIDE), obj.box[:2]
    mask = footprint(obj).view(np.uint8)
    figure = half.sample(mask * np.uint8(255), corner, smooth=True, fill=0) > 127
    labels = np.full((*figure.shape, len(channels.discrete)), UNKNOWN)
    labels[..., 0] = np.where(figure, FIGURE, GROUND)
    if obj.rough:
        labels[cv2.morphologyEx(figure.view(np.uint8), cv2.MORPH_GRADIENT, np.ones((5, 5), np.uint8)) > 0, 0] = UNKNOWN
        if view.ignore is not None:
            labels[half.sample(view.ignore.view(np.uint8), fill=0) > 0, 0] = UNKNOWN
    for k, channel in enumerate(channels.discrete[1:], 1):
        if isinstance(drawn := obj.channels.get(channel.name), LabelSets):
            labels[figure, k] = _possibilities(drawn, channel)[half.sample(drawn.values, corner, fill=255)[figure]]
    values = np.zeros((cells.height, cells.width, channels.value_planes[-1]), np.float32)
    for continuous, plane in zip(channels.continuous, channels.value_planes, strict=False):
        if isinstance(drawn := obj.channels.get(continuous.name), np.ndarray):
            found = np.atleast_3d(cells.sample(drawn, corner, fill=np.nan))
            known = np.isfinite(found).all(2) & (cells.sample(mask, corner, fill=0) > 0)
            fractions = (found[known] - continuous.low) / np.subtract(continuous.high, continuous.low)
            values[known, plane : plane + 1 + found.shape[2]] = np.c_[np.ones(len(fractions)), fractions.clip(0, 1)]
    return Canvas(labels, values)


def _possibilities(drawn: LabelSets, channel: DiscreteChannel) -> Array:
    """(256,) the set of labels that each pixel value may mean.

    Labels that this annotation never mentions were not looked for. They are taken to hide in its commonest
    value, as bumpers and plates do in a "body".
    """
    bits = {label: 1 << k for k, label in enumerate(channel.labels)}
    table = np.full(256, UNKNOWN)
    for value, names in enumerate(drawn.sets):
        table[value] = sum(bits.get(name, 0) for name in names) or UNKNOWN
    mentioned = frozenset().union(*drawn.sets)
    if missing := sum(bit for label, bit in bits.items() if label not in mentioned):
        table[(np.bincount(drawn.values.ravel(), minlength=256) * (table != UNKNOWN)).argmax()] |= np.uint64(missing)
    return table
