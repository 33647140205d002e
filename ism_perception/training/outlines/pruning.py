"""Landmark pruning: of the many corresponded places, keep the few that the outlines cannot do without."""

import numpy as np

from ism_perception.core.arrays import Array
from ism_perception.jit.kernels import kernel
from ism_perception.loops.shape import MAX_LANDMARKS

FEWEST_LANDMARKS = 32
TOLERANCE = 0.004
"""The rms distance of an outline from a segment, in box diagonals, beyond which a landmark is needed."""


def prune(outlines: Array, indices: Array) -> Array:
    """Which columns of (M, places) rising `indices` into (M, P, 2) outlines to keep as landmarks, in order."""
    kept = list(range(indices.shape[1]))

    def removal_cost(k: int) -> float:
        return _segment_cost(outlines, indices, kept[k - 1], kept[(k + 1) % len(kept)])

    costs = [removal_cost(k) for k in range(len(kept))]
    while len(kept) > FEWEST_LANDMARKS and (len(kept) > MAX_LANDMARKS or min(costs) < TOLERANCE**2):
        cheapest = int(np.argmin(costs))
        del kept[cheapest], costs[cheapest]
        for k in (cheapest - 1, cheapest % len(kept)):
            costs[k] = removal_cost(k)
    return np.array(kept)


@kernel
def _segment_cost(outlines: Array, indices: Array, first: int, last: int) -> float:
    """C_i: the mean squared distance of each outline from its segment between two places, averaged over outlines.

    A trace of the segment's own length is added, so that landmarks stay evenly spread along a straight side.
    """
    size, total = outlines.shape[1], 0.0
    for m in range(len(outlines)):
        start, end = indices[m, first], indices[m, last] + (size if last < first else 0)
        x, y = outlines[m, start % size, 0], outlines[m, start % size, 1]
        dx, dy = outlines[m, end % size, 0] - x, outlines[m, end % size, 1] - y
        squared_length, squares = dx * dx + dy * dy, 0.0
        for k in range(start + 1, end):
            px, py = outlines[m, k % size, 0] - x, outlines[m, k % size, 1] - y
            along = min(max((px * dx + py * dy) / max(squared_length, 1e-12), 0.0), 1.0)
            squares += (px - along * dx) ** 2 + (py - along * dy) ** 2
        total += squares / max(end - start - 1, 1) + 5e-4 * squared_length
    return total / len(outlines)
