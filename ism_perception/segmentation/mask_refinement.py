"""Beyond the paper: transferred labels are moved onto the image's edges, at twice their resolution.

Patches say what belongs where, but they are means of many examples, and so blur thin legs and small lights.
An MLP weighs their verdict on each fine cell against that cell's own features and the object's own colours.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ism_perception.core.arrays import Array
from ism_perception.jit.kernels import kernel
from ism_perception.jit.simd import larger, load, roots, store
from ism_perception.nn.graph import Graph, Network
from ism_perception.nn.mlp import MLP
from ism_perception.transfer.planes import SIMD_WIDTH, normalised, odds_of

QUARTERS = 4
"""Each fine cell is answered as 2x2 quarters, row by row."""

_COLOUR_BINS = 12
_PAIR_SIMD_WIDTH = 2 * SIMD_WIDTH


@dataclass(frozen=True, kw_only=True, eq=False)
class MaskRefinementHead:
    """One MLP in two pieces, because the features are known before the transfer is."""

    appearance: MLP
    """The first layer's share for a fine cell's feature column, with its bias."""
    decision: MLP
    """The rest: from `context` to the logits of each label in each quarter."""

    def __post_init__(self) -> None:
        self.appearance.check(outputs=len(self.decision.biases[0]))
        self.decision.check(inputs=2 * self.planes + QUARTERS, outputs=QUARTERS * self.planes)

    @property
    def planes(self) -> int:
        return (self.decision.inputs - QUARTERS) // 2

    def __call__(
        self, appearance: Array, transferred: Array, coarse: Array, colours: Array, bounds: tuple[int, ...]
    ) -> Array:
        """(H/2, W/2, padded planes) probabilities, from `appearance`'s (H/4, W/4, N) output and `context`'s arrays.

        Each channel has the planes from one of `bounds` up to the next.
        """
        rows, columns, _ = transferred.shape
        inputs = context(transferred, coarse, colours, self.planes), appearance.reshape(rows * columns, -1)
        return normalised(_unfold(self._odds(*inputs)[0].reshape(rows, columns, -1)), bounds)

    @cached_property
    def _odds(self) -> Network:
        graph = Graph()
        inputs = graph.input(None, self.decision.inputs), graph.input(None, self.appearance.outputs)
        return graph.compile([odds_of(graph, self.decision, self.planes, *inputs)])


@kernel
def _unfold(cells: Array) -> Array:
    """Give each of a cell's quarters a place of its own."""
    rows, columns, pair = cells.shape[0], cells.shape[1], cells.shape[2] // 2
    result = np.empty((2 * rows, 2 * columns, pair // 2), np.float32)
    for k in range(0, pair, _PAIR_SIMD_WIDTH):
        for y in range(2 * rows):
            for column in range(columns):
                source = (2 * ((y >> 1) * columns + column) + (y & 1)) * pair + k
                store(result, (y * columns + column) * pair + k, load(cells, source, _PAIR_SIMD_WIDTH))
    return result


@kernel
def context(transferred: Array, coarse: Array, colours: Array, planes: int) -> Array:
    """(cells, 2 planes + 4) from the (H/4, W/4, padded planes) probabilities of transfer and coarse, and `colours`.

    These are the probabilities' roots, then for each quarter how much of its colour in this ROI crop is figure.
    """
    (rows, columns, depth), width = transferred.shape, 2 * planes + QUARTERS
    levels = ((colours.reshape(-1).astype(np.uint16) * np.uint16(_COLOUR_BINS)) >> np.uint16(8)).astype(np.uint8)
    bins, counts = np.empty((rows * columns, QUARTERS), np.uint32), np.ones((_COLOUR_BINS**3, 2), np.float32)
    for quarter in range(QUARTERS):
        for row in range(rows):
            for column in range(columns):
                cell, pixel = (
                    row * columns + column,
                    3 * ((2 * row + (quarter >> 1)) * 2 * columns + 2 * column + (quarter & 1)),
                )
                blue, green, red = levels[np.uint64(pixel)], levels[np.uint64(pixel + 1)], levels[np.uint64(pixel + 2)]
                colour_bin = bins[np.uint64(cell), quarter] = (blue * _COLOUR_BINS + green) * _COLOUR_BINS + red
                sides = load(transferred, cell * depth, 2)
                store(counts, 2 * colour_bin, load(counts, 2 * colour_bin, 2) + sides * sides)
    shares, result = (
        counts[:, 1] / (counts[:, 0] + counts[:, 1]),
        np.empty(rows * columns * width + SIMD_WIDTH, np.float32),
    )
    for cell in range(rows * columns):  # Each store overwrites the spare planes of the one before.
        for k in range(0, depth, SIMD_WIDTH):
            store(result, cell * width + k, roots(load(transferred, cell * depth + k, SIMD_WIDTH)))
        for k in range(0, depth, SIMD_WIDTH):
            store(result, cell * width + planes + k, roots(larger(load(coarse, cell * depth + k, SIMD_WIDTH), 0)))
        for quarter in range(QUARTERS):
            result[np.uint64(cell * width + 2 * planes + quarter)] = shares[bins[cell, quarter]]
    return result[:-SIMD_WIDTH].reshape(rows * columns, width)
