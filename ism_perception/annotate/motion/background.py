"""What a fixed camera sees when nothing passes, and how a frame differs from it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from ism_perception.core.arrays import Array

TOLERANCES = 12.0, 32.0
"""Grey levels by which a pixel must differ where the background is still, and where it is most restless."""
_RESTLESSNESS = 6.0
"""A pixel must differ by this many times what it usually does, so that leaves and water do not count."""


@dataclass(frozen=True, eq=False)
class Background:
    image: Array
    """(H, W, 3) float32 BGR."""
    tolerance: Array
    """(H, W) float32 grey levels."""

    @classmethod
    def of(cls, images: Sequence[Array]) -> "Background":
        """From 8-bit BGR frames in which each pixel shows the background for a third of the time or more."""
        rough = np.median([_thumbnail(image) for image in images], axis=0)
        levelled = [cv2.convertScaleAbs(_level(image, rough)) for image in images]
        # A busy lane is covered more often than not, which defeats a median, but by ever different colours. So the
        # background is the third of the frames whose greys lie closest together.
        greys = [cv2.cvtColor(image, cv2.COLOR_BGR2GRAY) for image in levelled]
        ranked, third = np.sort(np.stack(greys, -1), kind="stable"), len(images) // 3
        spans = ranked[..., third:] - ranked[..., : len(images) - third]
        lowest, span = np.take_along_axis(ranked, spans.argmin(-1)[..., None], -1)[..., 0], spans.min(-1)
        total, count = np.zeros(images[0].shape, np.float32), np.zeros(span.shape, np.float32)
        for image, grey in zip(levelled, greys, strict=True):
            among = (grey >= lowest) & (grey <= lowest + span)
            cv2.accumulate(image, total, among.view(np.uint8))
            count += among
        tolerance = _RESTLESSNESS * cv2.GaussianBlur(span.astype(np.float32), (0, 0), 1.5)
        return cls(total / count[..., None], tolerance.clip(*TOLERANCES))

    @cached_property
    def edges(self) -> Array:
        """(H, W) booleans: where a shift of two pixels would count as a change."""
        return 2 * edge_strength(self.image) > TOLERANCES[1]

    def level(self, image: Array) -> Array:
        """An 8-bit frame as float32, at the background's exposure and white balance."""
        return _level(image, _thumbnail(self.image))

    def changed(self, levelled: Array) -> Array:
        """(H, W) booleans."""
        return _largest_channel(cv2.absdiff(levelled, self.image)) > self.tolerance


def edge_strength(image: Array) -> Array:
    """(H, W) float32: the steepest channel's change a pixel."""
    across, down = (cv2.Sobel(image, cv2.CV_32F, *order, scale=1 / 8) for order in ((1, 0), (0, 1)))
    return _largest_channel(cv2.magnitude(across, down))


def _largest_channel(image: Array) -> Array:
    return np.maximum(np.maximum(image[..., 0], image[..., 1]), image[..., 2])


def _thumbnail(image: Array) -> Array:
    return cv2.resize(image, (64, 48), interpolation=cv2.INTER_AREA).astype(np.float32)


def _level(image: Array, thumbnail: Array) -> Array:
    gains = np.median((thumbnail + 1) / (_thumbnail(image) + 1), axis=(0, 1))
    return cv2.transform(image.astype(np.float32), np.diag(gains))
