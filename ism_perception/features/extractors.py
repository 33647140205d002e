"""The two kinds of features behind one interface, so that every later stage serves both."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from ism_perception.arrays import Array
from ism_perception.errors import InputError
from ism_perception.features.backbone import Backbone
from ism_perception.features.graph import Graph
from ism_perception.features.mobilenet import WIDTHS
from ism_perception.features.perceptron import Perceptron

STRIDE = 8
"""Pixels from one descriptor to the next."""
FINE_STRIDE = 4
"""Pixels from one sample of a discrete annotation to the next."""
ALIGNMENT = 16
"""Images are padded to a multiple of this."""

_CLASSIC_SIGMA = 2.4
_SHIFT = 2  # Strided convolutions centre a cell on its first pixel. This moves a fine cell's centre to its middle.


@dataclass(frozen=True, eq=False)
class LearnedFeatures:
    """Dense cells of a frozen network. Every cell is a feature."""

    backbone: Backbone

    @property
    def widths(self) -> dict[int, int]:
        """Channels of the map at each stride."""
        return WIDTHS

    def build(self, graph: Graph, last_stride: int, size: tuple[int, int] | None) -> dict[int, str]:
        """Add the maps, up to `last_stride`, to `graph`. It runs faster for knowing the (width, height) `size`."""
        return self.backbone.build(graph, graph.input(1, *_sides(size, 1), 4, dtype=np.uint8), last_stride)

    def inputs(self, image: Array) -> list[Array]:
        """What that graph takes."""
        shifted = image[min(_SHIFT, image.shape[0] - 1) :, min(_SHIFT, image.shape[1] - 1) :]
        return [_padded(cv2.cvtColor(shifted, cv2.COLOR_BGR2BGRA), image)[None]]

    def interest_points(self, image: Array) -> tuple[Array, Array] | None:
        return None


@dataclass(frozen=True, eq=False)
class ClassicFeatures:
    """Shape contexts: at Hessian-Laplace points for voting, and on a grid for verification and refinement."""

    @cached_property
    def widths(self) -> dict[int, int]:
        maps = self.inputs(np.zeros((ALIGNMENT, ALIGNMENT, 3), np.uint8))
        return {FINE_STRIDE: maps[0].shape[3], STRIDE: maps[1].shape[3]}

    def build(self, graph: Graph, last_stride: int, size: tuple[int, int] | None) -> dict[int, str]:
        return {
            stride: graph.add("Identity", graph.input(1, *_sides(size, stride), n)) for stride, n in self.widths.items()
        }

    def inputs(self, image: Array) -> list[Array]:
        from ism_perception.features.classic import dense_shape_contexts

        image = _padded(image, image)
        height, width = image.shape[:2]
        lab = cv2.resize(
            cv2.cvtColor(image, cv2.COLOR_BGR2Lab), (width // 2, height // 2), interpolation=cv2.INTER_AREA
        )
        lab = lab.astype(np.float32) / 64 - 2
        slopes = [np.sqrt(abs(cv2.Sobel(lab[..., 0], cv2.CV_32F, *order))) for order in ((1, 0), (0, 1))]
        fine = np.dstack([lab, *slopes]).reshape(height // 4, 2, width // 4, 2, -1).transpose(0, 2, 1, 3, 4)
        contexts = dense_shape_contexts(cv2.cvtColor(image, cv2.COLOR_BGR2GRAY), STRIDE, _CLASSIC_SIGMA)
        return [fine.reshape(1, height // 4, width // 4, -1), contexts[None]]

    def interest_points(self, image: Array) -> tuple[Array, Array] | None:
        """(N, 3) x, y and scale relative to a cell's, for the octave that this pyramid level covers; their columns."""
        from ism_perception.features.classic import hessian_laplace, shape_contexts

        grey = cv2.cvtColor(image, cv2.COLOR_BGR2GRAY)
        points = hessian_laplace(grey)
        points = points[abs(np.log2(points[:, 2] / _CLASSIC_SIGMA)) <= 0.6]
        return points / np.array([1, 1, _CLASSIC_SIGMA], np.float32), shape_contexts(grey, points)


Extractor = LearnedFeatures | ClassicFeatures


def column_widths(extractor: Extractor, stride: int) -> dict[int, int]:
    """The maps that make up the feature column of a cell at `stride`."""
    return {coarse: width for coarse, width in extractor.widths.items() if stride <= coarse <= ALIGNMENT}


def places(size: tuple[int, int], stride: int) -> Array:
    """(rows, columns, 6) float32: smooth functions of where each cell lies in an image of (width, height) `size`."""
    u, v = np.meshgrid(*(np.linspace(-1, 1, side // stride, dtype=np.float32) for side in size))
    return np.dstack([u, v, abs(u), abs(v), u * v, abs(u) * v])


def describer(
    extractor: Extractor,
    *,
    heads: Sequence[tuple[Perceptron, int]] = (),
    strides: Sequence[int] = (),
    size: tuple[int, int] | None = None,
    threads: int = 1,
) -> Callable[[Array], list[Array]]:
    """A function from a BGR image to (H, W, D) maps, in one pass of the backbone.

    They are the outputs of each (perceptron, stride) in `heads`, then the raw maps at `strides`. If all images
    have one (width, height) `size`, the heads are also told each cell's `places`.
    """
    graph = Graph()
    maps = extractor.build(graph, max([ALIGNMENT, *strides]), size)
    outputs = [
        head.over_maps(graph, maps, column_widths(extractor, stride), stride, size and places(size, stride))
        for head, stride in heads
    ]
    network = graph.compile(outputs + [maps[stride] for stride in strides], threads)
    return lambda image: [output[0] for output in network(*extractor.inputs(image))]


def check_size(size: tuple[int, int]) -> None:
    """Refuse a model's canonical (width, height) that cannot be described."""
    if not all(2 * ALIGNMENT <= side <= 512 and side % ALIGNMENT == 0 for side in size):
        raise InputError(f"expected a canonical size of up to 512 px in multiples of {ALIGNMENT}, got {size}")


def _sides(size: tuple[int, int] | None, stride: int) -> tuple[int | None, int | None]:
    return (None, None) if size is None else (size[1] // stride, size[0] // stride)


def _padded(pixels: Array, like: Array) -> Array:
    """`pixels` with their border repeated below and to the right, up to the aligned size of the image `like`."""
    height, width = (-(-side // ALIGNMENT) * ALIGNMENT for side in like.shape[:2])
    return cv2.copyMakeBorder(pixels, 0, height - len(pixels), 0, width - pixels.shape[1], cv2.BORDER_REPLICATE)
