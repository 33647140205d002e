"""The close look at a hypothesis: describe it again at a canonical size, refine it and transfer its labels."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from ism_perception.arrays import Array, Box
from ism_perception.closeup import CloseUp, Window, fills
from ism_perception.errors import InputError
from ism_perception.features.cutout import cut_out, halved
from ism_perception.features.describer import Describer
from ism_perception.features.extractors import (
    FINE_STRIDE,
    STRIDE,
    Extractor,
    check_size,
    column_widths,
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

    detail: Detail
    window: Window
    image: Array
    colours: Array
    """The image at half its size."""
    descriptors: Array
    appearance: Array
    summary: Array
    glimpsed: Array


@dataclass(frozen=True, kw_only=True, eq=False)
class Segmentation:
    """One hypothesis with its support and its labels."""

    close_up: CloseUp
    look: Look
    support: Sequence[Matches]
    probabilities: Array
    """(H/2, W/2, padded planes) float32, for each label of each discrete channel."""

    def labels(self, planes: slice, image: Array, box: Box) -> Array:
        """Box-sized uint8: the likeliest of a discrete channel's `planes` at each pixel of a box of the frame."""
        return upsample_labels(self.probabilities, planes, self.look.colours, self.look.window, image, box)

    def values(self, index: int, box: Box, method: Method) -> Array:
        """(box height, box width, components) float32: continuous channel `index` in a box of the frame."""
        detail, channels = self.look.detail, self.look.detail.channels
        cells = transfer_values(self.support, channels, index, detail.size, method.s_n, method.parabola)
        if method.sharpen and channels.continuous[index].name in detail.gist.values:
            gist = detail.gist.value(self.look.glimpsed, channels, index, *cells.shape[:2])
            cells = gist if np.isnan(cells[0, 0, 0]) else cells + _GIST_SHARE * (gist - cells)
        return upsample_values(cells, self.look.window, box)


class Inspector:
    """A model's `Detail`, compiled, with the `small` one that serves the objects which do not fill it.

    It takes several objects through each step together, while its code and weights are in the processor's cache.
    """

    def __init__(self, extractor: Extractor, detail: Detail, small: Detail | None = None) -> None:
        self._full, self._small = detail, small or detail
        self._describers, self._back_projections = {}, {}
        for own in dict.fromkeys((self._full, self._small)):
            heads = (own.codebook.projection, STRIDE), (own.sharpener.appearance, FINE_STRIDE)
            coarsest = max(column_widths(extractor, STRIDE))
            self._describers[own] = Describer(extractor, heads=heads, size=own.size, strides=[coarsest])
            self._back_projections[own] = BackProjection(own.codebook, own.size)

    def looks(
        self, image: Array, boxes: Array, mirrored: bool = False, disturb: Callable[[Array], Array] | None = None
    ) -> list[Look]:
        """Describe the close-ups of (N, 4) boxes. Training may `disturb` their pixels first."""
        details = [self._full if fills(box, self._small.size) else self._small for box in boxes.tolist()]
        windows = [Window.around(box, own.size, mirrored) for box, own in zip(boxes.tolist(), details, strict=True)]
        pixels = [cut_out(image, window) if disturb is None else disturb(cut_out(image, window)) for window in windows]
        maps = {
            detail: iter(describer.many([own for own, its in zip(pixels, details, strict=True) if its is detail]))
            for detail, describer in self._describers.items()
        }
        return list(map(_look, details, windows, pixels, (next(maps[own]) for own in details)))

    def segment(
        self, looks: Sequence[Look], votes: Sequence[Sequence[Matches]], method: Method, *, refine: bool = True
    ) -> list[Segmentation]:
        """Transfer the discrete channels from the occurrences in each look's `votes`, and those of refinement."""
        supports = votes
        if refine:
            found = [self._back_projections[own.detail].matches(own.descriptors, method.penalty) for own in looks]
            supports = [[*own, more] for own, more in zip(votes, found, strict=True)]
        transferred = [
            transfer_labels(support, look.detail.channels, look.detail.size, method.s_n)
            for look, support in zip(looks, supports, strict=True)
        ]
        if method.sharpen:
            probabilities = list(map(_sharpened, looks, transferred, list(map(_gist, looks, transferred))))
        else:
            probabilities = [own.repeat(2, axis=0).repeat(2, axis=1) for own in transferred]
        return list(map(self._segmentation, looks, supports, probabilities))

    def close_up(
        self, image: Array, box: Array, method: Method, mirrored: bool, disturb: Callable[[Array], Array] | None = None
    ) -> CloseUp:
        """Of one object whose box is known."""
        return self.segment(self.looks(image, box[None], mirrored, disturb), [[]], method)[0].close_up

    def _segmentation(self, look: Look, support: Sequence[Matches], probabilities: Array) -> Segmentation:
        close_up = CloseUp(
            window=look.window.resized(self._full.size),
            image=look.image,
            descriptors=look.descriptors,
            summary=look.summary,
            figure=drop_crumbs(probabilities),
        )
        return Segmentation(close_up=close_up, look=look, support=support, probabilities=probabilities)


def _look(detail: Detail, window: Window, pixels: Array, maps: Sequence[Array]) -> Look:
    projected, appearance, coarse = maps
    descriptors = descriptors_of(projected)
    return Look(
        detail=detail,
        window=window,
        image=pixels,
        colours=halved(pixels),
        descriptors=descriptors,
        appearance=appearance,
        summary=np.concatenate([summarise(coarse, 1536), summarise(descriptors, 800)]),
        glimpsed=glimpse(coarse),
    )


def _gist(look: Look, transferred: Array) -> Array:
    return look.detail.gist.probabilities(look.glimpsed, look.detail.channels, *transferred.shape[:2])


def _sharpened(look: Look, transferred: Array, gist: Array) -> Array:
    bounds = look.detail.channels.label_planes
    probabilities = look.detail.sharpener(look.appearance, transferred, gist, look.colours, bounds)
    smooth(probabilities, look.colours)
    return probabilities


def descriptors_of(projected: Array) -> Array:
    """(H, W, D) unit descriptors from the (H, W, D + 1) output of a codebook's projection."""
    rows, columns, width = projected.shape
    return unit_rows(projected.reshape(-1, width), width - 1).reshape(rows, columns, -1)
