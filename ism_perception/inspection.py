"""The close look at one hypothesis: describe it again at a canonical size, refine it and transfer its labels."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from ism_perception.arrays import Array, Box
from ism_perception.closeup import CloseUp, Window
from ism_perception.errors import InputError
from ism_perception.features.cutout import cut_out, halved
from ism_perception.features.extractors import (
    FINE_STRIDE,
    STRIDE,
    Extractor,
    check_size,
    column_widths,
    describer,
)
from ism_perception.features.sampling import summarise, unit_rows
from ism_perception.ism.codebook import Codebook, Matches
from ism_perception.ism.refinement import BackProjection
from ism_perception.transfer.channels import Channels
from ism_perception.transfer.continuous import transfer_values
from ism_perception.transfer.discrete import transfer_labels
from ism_perception.transfer.gist import Gist, glimpse
from ism_perception.transfer.neighbourhood import S_N
from ism_perception.transfer.sharpening import Sharpener
from ism_perception.transfer.smoothing import drop_crumbs, smooth
from ism_perception.transfer.upsampling import upsample_labels, upsample_values

_GIST_SHARE = 0.7


@dataclass(frozen=True, kw_only=True)
class Method:
    """The choices that the paper leaves open, and its steps that can be left out to measure what each adds."""

    refinement: Literal["before", "after", "off"] = "before"
    """Whether hypotheses are refined before MDL verification, after it, or never."""
    penalty: float = 0.9
    """The factor on a vote that refinement adds."""
    mdl: bool = True
    s_n: float = S_N
    parabola: bool = True
    sharpen: bool = True
    """Whether to go beyond the paper, with the gist, the sharpener and edge-aware smoothing."""

    def __post_init__(self) -> None:
        if self.refinement not in ("before", "after", "off") or not (self.penalty > 0 and 1 <= self.s_n <= S_N):
            raise InputError(
                f"expected refinement before, after or off, a positive penalty and s_n from 1 to {S_N:g}, got {self}"
            )


@dataclass(frozen=True, kw_only=True, eq=False)
class Detail:
    """The part of a model that works on close-ups."""

    size: tuple[int, int]
    """A close-up's width and height."""
    channels: Channels
    codebook: Codebook
    gist: Gist
    sharpener: Sharpener

    def __post_init__(self) -> None:
        check_size(self.size)
        self.gist.check(self.channels)
        self.channels.check(self.codebook.occurrences)
        if self.sharpener.planes != self.channels.label_planes[-1]:
            raise InputError("expected a sharpener that fits the channels")


@dataclass(frozen=True, kw_only=True, eq=False)
class Look:
    """A close-up's pixels and features, before any transfer."""

    window: Window
    image: Array
    descriptors: Array
    appearance: Array
    summary: Array
    glimpsed: Array

    @cached_property
    def colours(self) -> Array:
        """The image at half its size."""
        return halved(self.image)


@dataclass(frozen=True, kw_only=True, eq=False)
class Segmentation:
    """One hypothesis with its support and its labels."""

    close_up: CloseUp
    look: Look
    support: Sequence[Matches]
    probabilities: Array
    """(H/2, W/2, planes) float32, for each label of each discrete channel."""

    def labels(self, planes: slice, image: Array, box: Box) -> Array:
        """Box-sized uint8: the likeliest of a discrete channel's `planes` at each pixel of a box of the frame."""
        return upsample_labels(self.probabilities, planes, self.look.colours, self.look.window, image, box)

    def values(self, detail: Detail, index: int, box: Box, method: Method) -> Array:
        """(box height, box width, components) float32: continuous channel `index` in a box of the frame."""
        channels = detail.channels
        cells = transfer_values(self.support, channels, index, detail.size, method.s_n, method.parabola)
        if method.sharpen and channels.continuous[index].name in detail.gist.values:
            gist = detail.gist.value(self.look.glimpsed, channels, index, *cells.shape[:2])
            cells = gist if np.isnan(cells[0, 0, 0]) else cells + _GIST_SHARE * (gist - cells)
        return upsample_values(cells, self.look.window, box)


class Inspector:
    """A model's `Detail`, compiled."""

    def __init__(self, extractor: Extractor, detail: Detail) -> None:
        self.detail = detail
        heads = (detail.codebook.projection, STRIDE), (detail.sharpener.appearance, FINE_STRIDE)
        self._describe = describer(
            extractor, heads=heads, size=detail.size, strides=[max(column_widths(extractor, STRIDE))]
        )
        self._back_projection = BackProjection(detail.codebook, detail.size)

    def look(
        self, image: Array, box: Array, mirrored: bool = False, disturb: Callable[[Array], Array] | None = None
    ) -> Look:
        """Describe the close-up of a box. Training may `disturb` its pixels first."""
        window = Window.around(box, self.detail.size, mirrored)
        pixels = cut_out(image, window) if disturb is None else disturb(cut_out(image, window))
        projected, appearance, coarse = self._describe(pixels)
        descriptors = descriptors_of(projected)
        summary = np.concatenate([summarise(coarse, 1536), summarise(descriptors, 800)])
        return Look(
            window=window,
            image=pixels,
            descriptors=descriptors,
            appearance=appearance,
            summary=summary,
            glimpsed=glimpse(coarse),
        )

    def segment(self, look: Look, votes: Sequence[Matches], method: Method, *, refine: bool = True) -> Segmentation:
        """Transfer the discrete channels from the occurrences in `votes`, and from those that refinement finds."""
        support = [*votes, self._back_projection.matches(look.descriptors, method.penalty)] if refine else votes
        transferred = transfer_labels(support, self.detail.channels, self.detail.size, method.s_n)
        if method.sharpen:
            bounds = np.array(self.detail.channels.label_planes)
            gist = self.detail.gist.probabilities(look.glimpsed, self.detail.channels, *transferred.shape[:2])
            probabilities = self.detail.sharpener(look.appearance, transferred, gist, look.colours, bounds)
            smooth(probabilities, look.colours)
        else:
            probabilities = transferred.repeat(2, axis=0).repeat(2, axis=1)
        drop_crumbs(probabilities)
        figure = np.ascontiguousarray(probabilities[..., 1])
        close_up = CloseUp(
            window=look.window, image=look.image, descriptors=look.descriptors, summary=look.summary, figure=figure
        )
        return Segmentation(close_up=close_up, look=look, support=support, probabilities=probabilities)


def descriptors_of(projected: Array) -> Array:
    """(H, W, D) unit descriptors from the (H, W, D + 1) output of a codebook's projection."""
    rows, columns, width = projected.shape
    return unit_rows(projected.reshape(-1, width), width - 1).reshape(rows, columns, -1)
