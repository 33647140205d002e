"""Trains what describes one class once it is found: its ROI models, its outline and its size."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ism_perception.annotation import AnnotatedObject
from ism_perception.core.arrays import Array, box_areas
from ism_perception.core.roi import Size, fills
from ism_perception.features.extractors import ALIGNMENT
from ism_perception.model.object_class import ObjectClass
from ism_perception.segmentation.segmenter import Segmenter
from ism_perception.training.annotations import collect_channels
from ism_perception.training.context import TrainingContext
from ism_perception.training.geometry import train_metric_model, train_outline_model, train_upright_shapes
from ism_perception.training.metric import StatedSize
from ism_perception.training.roi import train_roi_model

DEFAULT_MIN_HEIGHT = 40

_ROI_PIXELS = 28_000, 64_000  # Within these, an ROI crop is about as large as the smaller training objects.
_SMALL_PIXELS, _SMALL_SHARE = 14_000, 0.25  # A second, small ROI crop is learned if it suits this share of the objects.
_WORK, _SMALL_WORK, _METRIC_WORK = 25, 21, 6  # what the stages report: most, a small ROI crop's, and the size's


def train_class(
    training: TrainingContext,
    index: int,
    min_height: int,
    size: StatedSize | None,
    *,
    sizes: tuple[Size, Size | None] | None = None,
    share: float = 1.0,
) -> ObjectClass:
    """The class `index` of `training.class_names`, with that `share` of the effort for all but its size.

    `sizes` are those of its ROI crops, if not the usual ones.
    """
    objects = training.objects_of(index)
    full, small = sizes or roi_sizes(objects)
    training = replace(
        training.at(share),
        channels=collect_channels(objects, shown_only=len(training.class_names) > 1),
        size=full,
        augmenter=training.augmenter.focused_on(objects),
    )
    detail = train_roi_model(training)
    small_detail = train_roi_model(replace(training, size=small), detail.codebook.projection) if small else None
    segmenter = Segmenter(training.extractor, detail, small_detail)
    return ObjectClass(
        name=training.class_names[index],
        index=index,
        detail=detail,
        small_detail=small_detail,
        outlines=train_outline_model(training, segmenter),
        metric=train_metric_model(training.at(1 / share), segmenter, size),
        upright=train_upright_shapes(training, segmenter) if training.any_angle else None,
        aspect=narrow_aspect(objects),
        min_height=min_height,
    )


def class_work(objects: Sequence[AnnotatedObject], share: float) -> float:
    """What `train_class` reports in all."""
    return _METRIC_WORK + share * (_WORK + _SMALL_WORK * bool(roi_sizes(objects)[1]))


def default_min_height(heights: Sequence[int]) -> int:
    """For a class whose objects have these heights, in the user's own pixels."""
    return DEFAULT_MIN_HEIGHT if np.median(heights) >= DEFAULT_MIN_HEIGHT else max(int(np.percentile(heights, 20)), 16)


def narrow_aspect(objects: Sequence[AnnotatedObject]) -> float:
    """See `ObjectClass.aspect`. Wider ones would be too few cells tall."""
    return float(np.clip(np.percentile(_aspects(objects), 35), 0.25, 1.5))


def roi_sizes(objects: Sequence[AnnotatedObject]) -> tuple[Size, Size | None]:
    """The full size, and the small one if enough of these objects would get it."""
    boxes, aspect = np.array([obj.box for obj in objects]), float(np.median(_aspects(objects)))
    full = canonical_size(aspect, float(np.clip(2 * np.percentile(box_areas(boxes), 25), *_ROI_PIXELS)))
    small = canonical_size(aspect, _SMALL_PIXELS)
    return full, small if np.mean([not fills(box, small) for box in boxes]) >= _SMALL_SHARE else None


def canonical_size(aspect: float, pixels: float) -> Size:
    """A crop's (width, height) of about that aspect and area."""
    stretch = np.sqrt(np.clip(aspect, 0.4, 2.5))
    width, height = (ALIGNMENT * round(np.sqrt(pixels) * factor / ALIGNMENT) for factor in (stretch, 1 / stretch))
    return width, height


def _aspects(objects: Sequence[AnnotatedObject]) -> Array:
    return np.array([(obj.box[2] - obj.box[0]) / (obj.box[3] - obj.box[1]) for obj in objects])
