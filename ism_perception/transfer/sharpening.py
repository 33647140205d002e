"""Beyond the paper: transferred labels are moved onto the image's edges, at twice their resolution.

Patches say what belongs where, but they are means of many examples, and so blur thin legs and small lights.
A perceptron weighs their verdict on each fine cell against that cell's own features and the object's own colours.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ism_perception.arrays import Array
from ism_perception.features.graph import Graph, Network
from ism_perception.features.perceptron import Perceptron
from ism_perception.kernels import kernel

QUARTERS = 4
"""Each fine cell is answered as 2x2 quarters, row by row."""

_COLOUR_BINS = 12


@dataclass(frozen=True, kw_only=True, eq=False)
class Sharpener:
    """One perceptron in two pieces, because the features are known before the transfer is."""

    appearance: Perceptron
    """The first layer's share for a fine cell's feature column, with its bias."""
    decision: Perceptron
    """The rest: from `context` to the logits of each label in each quarter."""

    def __post_init__(self) -> None:
        self.appearance.check(outputs=len(self.decision.biases[0]))
        self.decision.check(inputs=2 * self.planes + QUARTERS, outputs=QUARTERS * self.planes)

    @property
    def planes(self) -> int:
        return (self.decision.inputs - QUARTERS) // 2

    def __call__(self, appearance: Array, transferred: Array, gist: Array, colours: Array, bounds: Array) -> Array:
        """(H/2, W/2, planes) probabilities, from `appearance`'s (H/4, W/4, N) output and the arguments of `context`.

        Each channel has the planes from one of `bounds` up to the next.
        """
        rows, columns, planes = transferred.shape
        odds = self._network(context(transferred, gist, colours), appearance.reshape(rows * columns, -1))[0]
        return _unfold(odds.reshape(rows, columns, QUARTERS, planes), bounds)

    @cached_property
    def _network(self) -> Network:
        graph = Graph()
        inputs = graph.input(None, self.decision.inputs), graph.input(None, self.appearance.outputs)
        limits = (np.array(limit, np.float32) for limit in (-30, 30))
        return graph.compile([graph.add("Exp", graph.add("Clip", self.decision.over_rows(graph, *inputs), *limits))])


@kernel
def _unfold(odds: Array, bounds: Array) -> Array:
    rows, columns, _, planes = odds.shape
    result = np.empty((2 * rows, 2 * columns, planes), np.float32)
    for channel in range(len(bounds) - 1):
        start, stop = np.uint64(bounds[channel]), np.uint64(bounds[channel + 1])
        for y in range(2 * rows):
            for x in range(2 * columns):
                row, column, quarter, total = y >> 1, x >> 1, 2 * (y & 1) + (x & 1), np.float32(0)
                for k in range(start, stop):
                    total += odds[row, column, quarter, k]
                for k in range(start, stop):
                    result[y, x, k] = odds[row, column, quarter, k] / total
    return result


@kernel
def context(transferred: Array, gist: Array, colours: Array) -> Array:
    """(cells, 2 planes + 4) from the (H/4, W/4, planes) probabilities of transfer and gist, and the halved close-up.

    These are the probabilities' roots, then for each quarter how much of its colour in this close-up is figure.
    """
    rows, columns, planes = transferred.shape
    bins = np.empty((2 * rows, 2 * columns), np.uint32)
    counts = np.ones((_COLOUR_BINS**3, 2), np.float32)
    for y in range(2 * rows):
        for x in range(2 * columns):
            index = 0
            for k in range(3):
                index = index * _COLOUR_BINS + (colours[y, x, k] * _COLOUR_BINS >> 8)
            bins[y, x] = index
            for k in range(2):
                counts[bins[y, x], k] += transferred[y >> 1, x >> 1, k] ** 2
    result = np.empty((rows, columns, 2 * planes + QUARTERS), np.float32)
    for row in range(rows):
        for column in range(columns):
            for k in range(planes):
                result[row, column, k] = np.sqrt(transferred[row, column, k])
                result[row, column, planes + k] = np.sqrt(max(gist[row, column, k], 0))
            for k in range(QUARTERS):
                own = bins[2 * row + (k >> 1), 2 * column + (k & 1)]
                result[row, column, 2 * planes + k] = counts[own, 1] / (counts[own, 0] + counts[own, 1])
    return result.reshape(rows * columns, 2 * planes + QUARTERS)
