"""The part of a model that works on ROI crops, and the features that it reads from one."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ism_perception.core.arrays import Array
from ism_perception.core.roi import Window
from ism_perception.errors import InputError
from ism_perception.features.cutout import halved
from ism_perception.features.extractors import check_size
from ism_perception.features.sampling import summarise, unit_rows
from ism_perception.ism.codebook import Codebook
from ism_perception.segmentation.coarse_mask import CoarseMaskHead, pooled_features
from ism_perception.segmentation.mask_refinement import MaskRefinementHead
from ism_perception.transfer.channels import Channels


@dataclass(frozen=True, kw_only=True, eq=False)
class RoiModel:
    """A codebook for refinement and transfer, and the two mask heads."""

    size: tuple[int, int]
    """An ROI crop's width and height."""
    channels: Channels
    codebook: Codebook
    gist: CoarseMaskHead
    sharpener: MaskRefinementHead

    def __post_init__(self) -> None:
        check_size(self.size)
        self.gist.check(self.channels)
        self.channels.check(self.codebook.occurrences)
        if self.sharpener.planes != self.channels.label_planes[-1]:
            raise InputError("expected a mask refinement head that fits the channels")


@dataclass(frozen=True, kw_only=True, eq=False)
class RoiFeatures:
    """An ROI crop's pixels and features, before any transfer."""

    model: RoiModel
    window: Window
    image: Array
    colours: Array
    """The image at half its size."""
    descriptors: Array
    appearance: Array
    """What the mask refinement head reads of each fine cell."""
    summary: Array
    pooled: Array
    """What the coarse mask head reads."""

    @classmethod
    def of(cls, model: RoiModel, window: Window, pixels: Array, maps: Sequence[Array]) -> "RoiFeatures":
        """From the outputs of the codebook's projection, of the refinement head's first layer and of the backbone."""
        projected, appearance, coarse = maps
        descriptors = descriptors_of(projected)
        return cls(
            model=model,
            window=window,
            image=pixels,
            colours=halved(pixels),
            descriptors=descriptors,
            appearance=appearance,
            summary=np.concatenate([summarise(coarse, 1536), summarise(descriptors, 800)]),
            pooled=pooled_features(coarse),
        )


def descriptors_of(projected: Array) -> Array:
    """(H, W, D) unit descriptors from the (H, W, D + 1) output of a codebook's projection."""
    rows, columns, width = projected.shape
    return unit_rows(projected.reshape(-1, width), width - 1).reshape(rows, columns, -1)
