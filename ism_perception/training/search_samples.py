"""The views that the search learns from, described once and used by each of its stages."""

import math
from dataclasses import dataclass

import numpy as np

from ism_perception.annotation import AnnotatedImage, AnnotatedObject
from ism_perception.core.arrays import Array, box_ious
from ism_perception.features.describer import Describer
from ism_perception.features.extractors import STRIDE, column_widths
from ism_perception.features.pyramid import OCTAVE, Level, pyramid
from ism_perception.features.sampling import cell_points, columns
from ism_perception.ism.boxes import box_corrections
from ism_perception.nn.bfloat16 import pack, unpack
from ism_perception.nn.fitting import UNKNOWN
from ism_perception.training.annotations import FIGURE, GROUND
from ism_perception.training.context import TrainingContext
from ism_perception.training.turning import TurnedView
from ism_perception.training.warping import boxes_of

EXTENT = (256, 160)
"""The most that a view shows."""
SIZES = (0.8 * OCTAVE[0], 2.2 * OCTAVE[1])
"""The sizes that its subject may have."""

_TURNED_EXTENT = (176, 160)
_ANGLE_TOLERANCE = math.radians(30)
_WRONG_ANGLE_SHARE = 0.25  # Only so many boxes at a wrong angle count as wrong, since an object may be symmetric.


@dataclass(frozen=True, kw_only=True, eq=False)
class SearchSample:
    turned: TurnedView
    photo: int
    subject: AnnotatedObject | None
    """The view's first object, which alone has its channels; None in a view of anything."""
    levels: list[Level]
    maps: list[dict[int, Array]]
    """For each level, its packed feature maps by stride."""

    @property
    def view(self) -> AnnotatedImage:
        return self.turned.view

    def in_view(self, level: int, points: Array) -> Array:
        """(N, 2) points of a level as points of the view."""
        return self.turned.points_in_view((points + 0.5) / self.levels[level].scale[:2] - 0.5)

    def columns(self, level: int, cells: Array | slice = slice(None)) -> Array:
        """The feature columns of some of a level's cells, which are counted row by row."""
        maps = self.maps[level]
        points = cell_points(maps[STRIDE].shape, STRIDE)[cells]
        return columns({stride: unpack(cells) for stride, cells in maps.items()}, points)


def make_search_samples(training: TrainingContext) -> list[SearchSample]:
    rng, strides = training.rng("scenes"), list(column_widths(training.extractor, STRIDE))
    raw_maps, search_samples = Describer(training.extractor, strides=strides), []
    extent = _TURNED_EXTENT if training.any_angle else EXTENT
    for _ in training.rounds(2200, 16):
        if rng.random() < 0.65:
            photo, view, subject = training.augmenter.of_object(rng, SIZES, extent)
        else:
            photo, view, subject = 0, training.augmenter.of_anything(rng, extent), None
        turned = TurnedView.of(view, rng, any_angle=training.any_angle)
        levels = pyramid(turned.image, 1)[:2]
        maps = [{k: pack(cells) for k, cells in zip(strides, raw_maps(level.image), strict=True)} for level in levels]
        search_samples.append(SearchSample(turned=turned, photo=photo, subject=subject, levels=levels, maps=maps))
    return search_samples


def class_labels(training: TrainingContext, view: AnnotatedImage) -> Array:
    """The label of each of a view's objects, as a bit after `GROUND`; one spare if there is none."""
    return FIGURE << np.array([training.class_index(obj) for obj in view.objects] or [0], np.uint64)


def is_object(labels: Array) -> Array:
    return (labels != GROUND) & (labels != UNKNOWN)


def judge(
    training: TrainingContext, view: AnnotatedImage, boxes: Array, enough: Array | float
) -> tuple[Array, Array, Array]:
    """For (N, 4) boxes: the label (a class from an IoU of `enough`), the nearest true box, and the IoU with it."""
    true = boxes_of(view) if view.objects else np.zeros((1, 4), np.float32)
    ious = box_ious(boxes, true)
    labels = np.where(ious.max(1) >= enough, class_labels(training, view)[ious.argmax(1)], GROUND)
    if view.ignore is not None and view.ignore.any():
        for k in np.flatnonzero(ious.max(1) < 0.4):
            x0, y0, x1, y1 = (max(int(edge), 0) for edge in boxes[k].tolist())
            if np.count_nonzero(view.ignore[y0:y1, x0:x1]) > 0.25 * (x1 - x0) * (y1 - y0):
                labels[k] = UNKNOWN
    return labels, true[ious.argmax(1)], ious.max(1)


def graded(
    training: TrainingContext, turned: TurnedView, boxes: Array, angles: Array | None, rng: np.random.Generator
) -> tuple[Array, Array, Array, Array]:
    """For boxes in the image: labels, corrections (NaN if far off), the nearest true boxes, and the IoU with those.

    The threshold is drawn for each box, so that a verifier learns to prefer the better fit.
    """
    boxes = turned.boxes_in_view(boxes)
    labels, nearest, ious = judge(training, turned.view, boxes, rng.uniform(0.45, 0.75, len(boxes)))
    corrections = np.where(ious[:, None] < 0.3, np.nan, box_corrections(boxes, nearest)).astype(np.float32)
    if angles is not None:
        askew = abs(turned.angle_errors(angles)) > _ANGLE_TOLERANCE
        corrections[askew] = np.nan
        wrong = askew & is_object(labels)
        labels[wrong] = np.where(rng.random(wrong.sum()) < _WRONG_ANGLE_SHARE, GROUND, UNKNOWN)
    return labels, corrections, nearest, ious
