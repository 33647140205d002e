"""The two kinds of features behind one interface, so that every later stage serves both."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from ism_perception.core.arrays import Array
from ism_perception.errors import InputError
from ism_perception.jit.simd import round_up
from ism_perception.nn.backbone import Backbone
from ism_perception.nn.graph import Graph
from ism_perception.nn.mobilenet import WIDTHS
from ism_perception.nn.neck import NECK
from ism_perception.nn.stem import WINDOW, stem_windows

STRIDE = 8
"""Pixels from one descriptor to the next."""
FINE_STRIDE = 4
"""Pixels from one sample of a discrete annotation to the next."""
ALIGNMENT = 16
"""Images are padded to a multiple of this."""

_CLASSIC_SIGMA = 2.4


@dataclass(frozen=True, eq=False)
class LearnedFeatures:
    """Dense cells of a frozen network. Every cell is a feature."""

    backbone: Backbone

    @property
    def widths(self) -> dict[int, int]:
        """Channels of the map at each stride."""
        return {STRIDE: NECK[STRIDE][-1].width} if self.backbone.has_neck else WIDTHS

    @property
    def alignment(self) -> int:
        """Images are padded to a multiple of this. A neck joins maps of every stride."""
        return max(NECK) if self.backbone.has_neck else ALIGNMENT

    def build(self, graph: Graph, last_stride: int) -> dict[int, str]:
        """Add the maps, up to `last_stride`, to `graph`."""
        windows = graph.input(None, None, None, WINDOW, dtype=np.uint8)
        return self.backbone.build(graph, windows, max(last_stride, self.alignment))

    def inputs(self, images: Sequence[Array]) -> list[Array]:
        """What that graph takes, for BGR images of one size."""
        return [stem_windows(images, *_aligned(images[0], self.alignment))]

    def interest_points(self, image: Array) -> tuple[Array, Array] | None:
        return None


@dataclass(frozen=True, eq=False)
class ClassicFeatures:
    """Shape contexts: at Hessian-Laplace points for voting, and on a grid for verification and refinement."""

    @cached_property
    def widths(self) -> dict[int, int]:
        fine, contexts = _classic_maps(np.zeros((ALIGNMENT, ALIGNMENT, 3), np.uint8))
        return {FINE_STRIDE: fine.shape[2], STRIDE: contexts.shape[2]}

    def build(self, graph: Graph, last_stride: int) -> dict[int, str]:
        return {stride: graph.add("Identity", graph.input(None, None, None, n)) for stride, n in self.widths.items()}

    def inputs(self, images: Sequence[Array]) -> list[Array]:
        return [np.stack(maps) for maps in zip(*map(_classic_maps, images), strict=True)]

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


def check_size(size: tuple[int, int]) -> None:
    """Refuse a model's canonical (width, height) that cannot be described."""
    if not all(2 * ALIGNMENT <= side <= 512 and side % ALIGNMENT == 0 for side in size):
        raise InputError(f"expected a canonical size of up to 512 px in multiples of {ALIGNMENT}, got {size}")


def _aligned(image: Array, alignment: int = ALIGNMENT) -> tuple[int, int]:
    """The height and width that an image is padded to, by repeating its border below and to the right."""
    return round_up(image.shape[0], alignment), round_up(image.shape[1], alignment)


def _classic_maps(image: Array) -> tuple[Array, Array]:
    """Colours and slopes at `FINE_STRIDE`, and shape contexts at `STRIDE`."""
    from ism_perception.features.classic import dense_shape_contexts

    height, width = _aligned(image)
    image = cv2.copyMakeBorder(image, 0, height - image.shape[0], 0, width - image.shape[1], cv2.BORDER_REPLICATE)
    lab = cv2.resize(cv2.cvtColor(image, cv2.COLOR_BGR2Lab), (width // 2, height // 2), interpolation=cv2.INTER_AREA)
    lab = lab.astype(np.float32) / 64 - 2
    slopes = [np.sqrt(abs(cv2.Sobel(lab[..., 0], cv2.CV_32F, *order))) for order in ((1, 0), (0, 1))]
    fine = np.dstack([lab, *slopes]).reshape(height // 4, 2, width // 4, 2, -1).transpose(0, 2, 1, 3, 4)
    contexts = dense_shape_contexts(cv2.cvtColor(image, cv2.COLOR_BGR2GRAY), STRIDE, _CLASSIC_SIGMA)
    return fine.reshape(height // 4, width // 4, -1), contexts
