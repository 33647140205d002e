"""An ROI crop: the image around one hypothesis, brought to the model's canonical size."""

import math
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


def rotation(angle: float) -> Array:
    """The (2, 2) matrix that turns image directions by `angle` radians, anticlockwise as seen."""
    return np.array([[math.cos(angle), math.sin(angle)], [-math.sin(angle), math.cos(angle)]])


@dataclass(frozen=True)
class Window:
    """Maps a rectangle of an image, given like a box, onto a grid of `width` x `height` pixels.

    The two axes stretch independently. When ``x1 < x0``, the grid shows the mirror image. The rectangle is turned
    about its centre by `angle` radians, anticlockwise as seen.
    """

    x0: float
    y0: float
    x1: float
    y1: float
    width: int
    height: int
    angle: float = 0.0

    @classmethod
    def around(
        cls, box: Sequence[float] | Array, size: tuple[int, int], mirrored: bool = False, angle: float = 0.0
    ) -> "Window":
        """The window of (width, height) `size` that shows `box` with a margin, and ends on whole image pixels."""
        x0, y0, x1, y1 = map(float, box)
        dx, dy = (side * MARGIN / (1 - 2 * MARGIN) for side in (x1 - x0, y1 - y0))
        left, top = round(x0 - dx), round(y0 - dy)
        right, bottom = max(round(x1 + dx), left + 1), max(round(y1 + dy), top + 1)
        return cls(right, top, left, bottom, *size, angle) if mirrored else cls(left, top, right, bottom, *size, angle)

    def covered(self, image_size: tuple[int, int]) -> Box:
        """The pixels of a (width, height) image that a window which is not turned shows."""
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
        return Window(self.x0, self.y0, self.x1, self.y1, *size, self.angle)

    def to_image(self, points: Array) -> Array:
        """(..., 2) grid points as image points."""
        return self._turned((points + 0.5) * self.step + (self.x0 - 0.5, self.y0 - 0.5), self.angle)

    def from_image(self, points: Array) -> Array:
        """(..., 2) image points as grid points."""
        return (self._turned(points, -self.angle) - (self.x0 - 0.5, self.y0 - 0.5)) / self.step - 0.5

    def sample(
        self,
        array: Array,
        origin: tuple[int, int] = (0, 0),
        *,
        smooth: bool = False,
        fill: float | tuple[float, ...] | None = None,
    ) -> Array:
        """The grid's view of `array`, whose first pixel is the image's pixel `origin`.

        Values are interpolated only when `smooth`. Beyond the array they are `fill`, or repeat its border.
        """
        (dx, dy), (x, y) = self.step, origin
        matrix = np.array([[dx, 0, self.x0 - x + dx / 2 - 0.5], [0, dy, self.y0 - y + dy / 2 - 0.5]])
        if self.angle:
            matrix = np.c_[rotation(self.angle) @ matrix[:, :2], self.to_image(np.zeros(2)) - origin]
        return cv2.warpAffine(
            array,
            matrix,
            (self.width, self.height),
            flags=cv2.WARP_INVERSE_MAP | (cv2.INTER_LINEAR if smooth else cv2.INTER_NEAREST),
            borderMode=cv2.BORDER_REPLICATE if fill is None else cv2.BORDER_CONSTANT,
            borderValue=fill if isinstance(fill, tuple) else (fill or 0,) * 4,
        )

    def aligned(self) -> "Window":
        """The window that is not turned and holds this one, with about as many grid pixels for each of the image."""
        corners = self.to_image(np.array([(0, 0), (1, 0), (0, 1), (1, 1)]) * (self.width, self.height) - 0.5) + 0.5
        low, high = np.floor(corners.min(0)), np.ceil(corners.max(0))
        width, height = np.ceil((high - low) / math.sqrt(abs(math.prod(self.step)))).astype(int).tolist()
        return Window(low[0], low[1], high[0], high[1], width, height)

    def resampled(self, values: Array, target: "Window") -> Array:
        """(h, w, D) `values` that span this window, read bilinearly on the grid of `target`. Their border repeats."""
        source = self.resized((values.shape[1], values.shape[0]))
        origin, right, down = source.from_image(target.to_image(np.array([(0.0, 0), (1, 0), (0, 1)])))
        matrix, flags = np.c_[right - origin, down - origin, origin], cv2.WARP_INVERSE_MAP | cv2.INTER_LINEAR
        return np.dstack(
            [
                cv2.warpAffine(
                    values[..., k : k + 4], matrix, (target.width, target.height), None, flags, cv2.BORDER_REPLICATE
                )
                for k in range(0, values.shape[2], 4)  # OpenCV warps four planes at most.
            ]
        )

    def _turned(self, points: Array, angle: float) -> Array:
        if not angle:
            return points
        centre = np.array([self.x0 + self.x1 - 1, self.y0 + self.y1 - 1]) / 2
        return (points - centre) @ rotation(angle).T + centre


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
