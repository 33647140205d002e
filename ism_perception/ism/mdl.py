"""MDL verification: the combination of hypotheses that together explain the image best.

A hypothesis saves description length by the pixels that it explains as figure, and a pixel can be explained
only once. The greedy search always accepts the greatest remaining saving, so lowering the threshold lengthens the
answer and never changes its beginning.
"""

import heapq
import math
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from ism_perception.core.arrays import Array
from ism_perception.core.roi import Window
from ism_perception.jit.kernels import kernel

_AREA_WEIGHT = 2.0  # Log-odds lost when the figure that is left to a hypothesis shrinks by a factor of e.
_MIN_FREE_SHARE = 0.15
_SHARED_BORDER = 0.9  # Neighbours always overlap a little along their common boundary, which costs nothing.


def select(
    log_odds: Sequence[float], free_share: Callable[[int], float], min_log_odds: float
) -> Iterator[tuple[int, float]]:
    """Yield (index, saving as log-odds) in order of falling saving.

    `free_share` says how much of a hypothesis's figure is still unexplained, so the caller must claim the pixels
    of each hypothesis before it asks for the next.
    """
    queue = [(-bound, index) for index, bound in enumerate(log_odds)]
    heapq.heapify(queue)
    while queue and -queue[0][0] >= min_log_odds:
        bound, index = heapq.heappop(queue)
        if (share := free_share(index)) < _MIN_FREE_SHARE:
            continue
        saving = log_odds[index] + _AREA_WEIGHT * math.log(min(share / _SHARED_BORDER, 1))
        if saving >= -bound:
            yield index, saving
        else:
            heapq.heappush(queue, (-saving, index))


def unexplained(figure: Array, window: Window, instances: Array) -> float:
    """The share of an ROI crop's (h, w) probability of figure that lies on pixels which no instance has claimed."""
    return _unexplained(figure, window.x0, window.y0, window.x1, window.y1, instances)


@kernel
def _unexplained(figure: Array, x0: float, y0: float, x1: float, y1: float, instances: Array) -> float:
    free, total = 0.0, 1e-9
    for row in range(figure.shape[0]):
        y = int(np.floor(y0 + (y1 - y0) * (row + 0.5) / figure.shape[0]))
        for column in range(figure.shape[1]):
            if figure[row, column] > 0.5:
                x = int(np.floor(x0 + (x1 - x0) * (column + 0.5) / figure.shape[1]))
                if 0 <= y < instances.shape[0] and 0 <= x < instances.shape[1]:
                    total += figure[row, column]
                    free += figure[row, column] * (instances[y, x] == 0)
    return free / total
