"""Segments a hypothesis: describe its ROI crop, refine its support and transfer its labels."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from ism_perception.core.arrays import Array, Box
from ism_perception.core.roi import RoiCrop, Window, fills
from ism_perception.features.cutout import cut_out
from ism_perception.features.describer import Describer
from ism_perception.features.extractors import FINE_STRIDE, STRIDE, Extractor, column_widths
from ism_perception.ism.codebook import Matches
from ism_perception.ism.refinement import BackProjection
from ism_perception.segmentation.method import Method
from ism_perception.segmentation.roi_model import RoiFeatures, RoiModel
from ism_perception.segmentation.smoothing import drop_crumbs, smooth
from ism_perception.segmentation.upsampling import upsample_labels, upsample_values
from ism_perception.transfer.continuous import transfer_values
from ism_perception.transfer.discrete import transfer_labels

_COARSE_SHARE = 0.7


@dataclass(frozen=True, kw_only=True, eq=False)
class Segmentation:
    """One hypothesis with its support and its labels."""

    crop: RoiCrop
    features: RoiFeatures
    support: Sequence[Matches]
    probabilities: Array
    """(h, w, padded planes) float32 over `window`, for each label of each discrete channel."""
    window: Window
    """The crop's, or one along the frame's axes that holds a turned crop."""
    colours: Array
    figure: Array
    """(h, w, 3) and (h, w) over `window`."""

    def labels(self, planes: slice, image: Array, box: Box) -> Array:
        """Box-sized uint8: the likeliest of a discrete channel's `planes` at each pixel of a box of the frame."""
        return upsample_labels(self.probabilities, planes, self.colours, self.window, image, box)

    def values(self, index: int, box: Box, method: Method) -> Array:
        """(box height, box width, components) float32: continuous channel `index` in a box of the frame."""
        model, channels = self.features.model, self.features.model.channels
        cells = transfer_values(
            self.support if method.transfer else [], channels, index, model.size, method.s_n, method.parabola
        )
        if method.sharpen and channels.continuous[index].name in model.gist.values:
            coarse = model.gist.value(self.features.pooled, channels, index, *cells.shape[:2])
            cells = coarse if np.isnan(cells[0, 0, 0]) else cells + _COARSE_SHARE * (coarse - cells)
        if self.features.window.angle:
            cells = self.features.window.resampled(cells, self.window.strided(STRIDE // 4))
        return upsample_values(cells, self.window, box)


class Segmenter:
    """A class's `full` ROI model, compiled, with the `small` one that serves the objects which do not fill it.

    It takes several objects through each step together, while its code and weights are in the processor's cache.
    """

    def __init__(self, extractor: Extractor, full: RoiModel, small: RoiModel | None = None) -> None:
        self._full, self._small = full, small or full
        self._describers, self._back_projections = {}, {}
        for model in dict.fromkeys((self._full, self._small)):
            heads = (model.codebook.projection, STRIDE), (model.sharpener.appearance, FINE_STRIDE)
            coarsest = max(column_widths(extractor, STRIDE))
            self._describers[model] = Describer(extractor, heads=heads, size=model.size, strides=[coarsest])
            self._back_projections[model] = BackProjection(model.codebook, model.size)

    def features(
        self,
        image: Array,
        boxes: Array,
        mirrored: bool = False,
        augment: Callable[[Array], Array] | None = None,
        angles: Sequence[float | None] = (),
    ) -> list[RoiFeatures]:
        """Describe the upright ROI crops of (N, 4) boxes at `angles`. Training may `augment` their pixels first."""
        found = {}
        models = [self._full if fills(box, self._small.size) else self._small for box in boxes.tolist()]
        for model, describer in self._describers.items():
            indices = [k for k, chosen in enumerate(models) if chosen is model]
            windows = [
                Window.around(boxes[k], model.size, mirrored, (angles[k] or 0) if angles else 0) for k in indices
            ]
            crops = [cut_out(image, window) for window in windows]
            crops = crops if augment is None else [augment(pixels) for pixels in crops]
            for k, window, pixels, maps in zip(indices, windows, crops, describer.many(crops), strict=True):
                found[k] = RoiFeatures.of(model, window, pixels, maps)
        return [found[k] for k in range(len(boxes))]

    def segment(
        self, rois: Sequence[RoiFeatures], votes: Sequence[Sequence[Matches]], method: Method, *, refine: bool = True
    ) -> list[Segmentation]:
        """Transfer the discrete channels from the occurrences in each ROI's `votes`, and those of refinement."""
        supports = votes
        if refine:
            refined = [self._back_projections[roi.model].matches(roi.descriptors, method.penalty) for roi in rois]
            supports = [[*first, more] for first, more in zip(votes, refined, strict=True)]
        transferred = [
            transfer_labels(support, roi.model.channels, roi.model.size, method.s_n)
            if method.transfer
            else _coarse(roi)
            for roi, support in zip(rois, supports, strict=True)
        ]
        if method.sharpen:
            probabilities = _apply_mask_heads(rois, transferred)
        else:
            probabilities = [labels.repeat(2, axis=0).repeat(2, axis=1) for labels in transferred]
        return list(map(self._segmentation, rois, supports, probabilities))

    def crop(
        self, image: Array, box: Array, method: Method, mirrored: bool, augment: Callable[[Array], Array] | None = None
    ) -> RoiCrop:
        """The segmented ROI crop of one object whose box is known."""
        return self.segment(self.features(image, box[None], mirrored, augment), [[]], method)[0].crop

    def _segmentation(self, roi: RoiFeatures, support: Sequence[Matches], probabilities: Array) -> Segmentation:
        crop = RoiCrop(
            window=roi.window.resized(self._full.size),
            image=roi.image,
            descriptors=roi.descriptors,
            summary=roi.summary,
            figure=drop_crumbs(probabilities),
        )
        window, colours, figure = roi.window, roi.colours, crop.figure
        if window.angle:
            probabilities[[0, -1], :, :2] = probabilities[:, [0, -1], :2] = 1, 0  # Beyond the crop there is ground.
            window = window.strided(2).aligned()
            probabilities, colours = (roi.window.resampled(values, window) for values in (probabilities, colours))
            figure = probabilities[..., 1].copy()
        return Segmentation(
            crop=crop,
            features=roi,
            support=support,
            probabilities=probabilities,
            window=window,
            colours=colours,
            figure=figure,
        )


def _coarse(roi: RoiFeatures) -> Array:
    width, height = roi.model.size
    return roi.model.gist.probabilities(roi.pooled, roi.model.channels, height // FINE_STRIDE, width // FINE_STRIDE)


def _apply_mask_heads(rois: Sequence[RoiFeatures], transferred: Sequence[Array]) -> list[Array]:
    """Each ROI's label probabilities at twice the resolution of the `transferred` ones."""
    coarse_masks = [_coarse(roi) for roi in rois]
    refined = []
    for roi, labels, coarse in zip(rois, transferred, coarse_masks, strict=True):
        planes = roi.model.channels.label_planes
        refined.append(roi.model.sharpener(roi.appearance, labels, coarse, roi.colours, planes))
        smooth(refined[-1], roi.colours)
    return refined
