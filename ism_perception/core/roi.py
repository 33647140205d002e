"""An ROI crop: the image around one hypothesis, brought to the model's canonical size."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from ism_perception.core.arrays import Array, Box

MARGIN = 0.1
"""The share of an ROI crop's width and height that lies outside the hypothesis's box, on each side."""


Size = tuple[int, int]
"""A width and a height."""


def fills(box: Sequence[float] | Array, size: Size) -> bool:
    """Whether a box and its margin would have to shrink by more than a tenth to fit an ROI crop of that size."""
    return bool((box[2] - box[0]) * (box[3] - box[1]) * 0.9**2 > size[0] * size[1] * (1 - 2 * MARGIN) ** 2)


@dataclass(frozen=True)
class Window:
    """Maps a rectangle of an image, given like a box, onto a grid of `width` x `height` pixels.

    The two axes stretch independently. When ``x1 < x0``, the grid shows the mirror image.
    """

    x0: float
    y0: float
    x1: float
    y1: float
    width: int
    height: int

    @classmethod
    def around(cls, box: Sequence[float] | Array, size: tuple[int, int], mirrored: bool = False) -> "Window":
        """The window of (width, height) `size` that shows `box` with a margin, and ends on whole image pixels."""
        x0, y0, x1, y1 = map(float, box)
        dx, dy = (side * MARGIN / (1 - 2 * MARGIN) for side in (x1 - x0, y1 - y0))
        left, top = round(x0 - dx), round(y0 - dy)
        right, bottom = max(round(x1 + dx), left + 1), max(round(y1 + dy), top + 1)
        return cls(right, top, left, bottom, *size) if mirrored else cls(left, top, right, bottom, *size)

    def covered(self, image_size: tuple[int, int]) -> Box:
        """The pixels of a (width, height) image that the window shows."""
        (left, right), (width, height) = sorted((round(self.x0), round(self.x1))), image_size
        return max(left, 0), max(round(self.y0), 0), min(right, width), min(round(self.y1), height)

    @property
    def mirrored(self) -> bool:
        return self.x1 < self.x0

    @property
    def step(self) -> tuple[float, float]:
        """Image pixels for each grid pixel, in x (negative when mirrored) and y."""
        return (self.x1 - self.x0) / self.width, (self.y1 - self.y0) / self.height

    def strided(self, stride: int) -> "Window":
        """The same rectangle on a grid that is `stride` times as coarse."""
        return self.resized((self.width // stride, self.height // stride))

    def resized(self, size: Size) -> "Window":
        """The same rectangle on a grid of another size."""
        return Window(self.x0, self.y0, self.x1, self.y1, *size)

    def to_image(self, points: Array) -> Array:
        """(..., 2) grid points as image points."""
        return (points + 0.5) * self.step + (self.x0 - 0.5, self.y0 - 0.5)

    def from_image(self, points: Array) -> Array:
        """(..., 2) image points as grid points."""
        return (points - (self.x0 - 0.5, self.y0 - 0.5)) / self.step - 0.5

    def sample(
        self, array: Array, origin: tuple[int, int] = (0, 0), *, smooth: bool = False, fill: float | None = None
    ) -> Array:
        """The grid's view of `array`, whose first pixel is the image's pixel `origin`.

        Values are interpolated only when `smooth`. Beyond the array they are `fill`, or repeat its border.
        """
        (dx, dy), (x, y) = self.step, origin
        matrix = np.array([[dx, 0, self.x0 - x + dx / 2 - 0.5], [0, dy, self.y0 - y + dy / 2 - 0.5]])
        return cv2.warpAffine(
            array,
            matrix,
            (self.width, self.height),
            flags=cv2.WARP_INVERSE_MAP | (cv2.INTER_LINEAR if smooth else cv2.INTER_NEAREST),
            borderMode=cv2.BORDER_REPLICATE if fill is None else cv2.BORDER_CONSTANT,
            borderValue=(fill or 0,) * 4,
        )


@dataclass(frozen=True, kw_only=True, eq=False)
class RoiCrop:
    """What the ISM hands to the stages that follow it. H and W follow the object's size."""

    window: Window
    """Its grid is the model's full size, whatever H and W are, so that places on all objects can be compared."""
    image: Array
    """(H, W, 3) 8-bit BGR."""
    descriptors: Array
    """(H/8, W/8, D) float32 unit vectors that tell places on the object apart."""
    summary: Array
    """(S,) float32: the backbone's features pooled over a coarse grid, for whole-object regression."""
    figure: Array
    """(H/2, W/2) float32: the probability that a pixel belongs to this object."""
