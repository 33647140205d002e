"""MDL verification: the combination of hypotheses that together explain the image best.

A hypothesis saves description length by the pixels that it explains as figure, and a pixel can be explained
only once. The greedy search always accepts the greatest remaining saving, so lowering the threshold lengthens the
answer and never changes its beginning.
"""

import heapq
import math
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from ism_perception.core.arrays import Array, Box
from ism_perception.core.roi import Window
from ism_perception.jit.kernels import kernel

_AREA_WEIGHT = 2.0  # Log-odds lost when the figure that is left to a hypothesis shrinks by a factor of e.
_MIN_WON_SHARE = 0.15
_MIN_FILL = (
    0.05  # A hypothesis promises at least this share of its ROI crop, so one with next to no figure saves nothing.
)
MARGIN_TO_WIN = 32
"""By how many 255ths a later hypothesis must be surer of a pixel. A mere copy then wins nothing."""
_SHARED_BORDER = 0.9  # Neighbours always overlap a little along their common boundary, which costs nothing.


def select(
    log_odds: Sequence[float], share_of: Callable[[int], float], min_log_odds: float
) -> Iterator[tuple[int, float]]:
    """Yield (index, saving as log-odds) in order of falling saving.

    `share_of` says how much of a hypothesis's figure it would win, so the caller must assign the pixels
    of each hypothesis before it asks for the next.
    """
    queue = [(-bound, index) for index, bound in enumerate(log_odds)]
    heapq.heapify(queue)
    while queue and -queue[0][0] >= min_log_odds:
        bound, index = heapq.heappop(queue)
        if (share := share_of(index)) < _MIN_WON_SHARE:
            continue
        saving = log_odds[index] + _AREA_WEIGHT * math.log(min(share / _SHARED_BORDER, 1))
        if saving >= -bound:
            yield index, saving
        else:
            heapq.heappush(queue, (-saving, index))


def won_share(figure: Array, window: Window, held: Array) -> float:
    """The share of an ROI crop's (h, w) p(figure) that lies on pixels which it would win.

    `held` is (H, W) uint8: 255 times p(figure) of the instance that holds each pixel, and 0 where there is none.
    """
    return _won_share(figure, window.x0, window.y0, window.x1, window.y1, held, MARGIN_TO_WIN)


def take_pixels(
    mask: Array, area: Box, figure: Array, window: Window, owners: Array, held: Array, id: int, competes: bool
) -> None:
    """Give `id` the pixels of a 0-or-1 `mask` of `area` that are free or, if it `competes`, that its `figure` wins."""
    columns = (np.arange(area[0], area[2]) + 0.5 - window.x0) * (figure.shape[1] / (window.x1 - window.x0))
    rows = (np.arange(area[1], area[3]) + 0.5 - window.y0) * (figure.shape[0] / (window.y1 - window.y0))
    margin = MARGIN_TO_WIN if competes else 255
    _take_pixels(
        mask, area[0], area[1], figure, columns.astype(np.uint32), rows.astype(np.uint32), owners, held, id, margin
    )


@kernel
def _won_share(figure: Array, x0: float, y0: float, x1: float, y1: float, held: Array, margin: int) -> float:
    won, total = 0.0, 0.0
    for row in range(figure.shape[0]):
        y = int(np.floor(y0 + (y1 - y0) * (row + 0.5) / figure.shape[0]))
        for column in range(figure.shape[1]):
            if figure[row, column] > 0.5:
                x = int(np.floor(x0 + (x1 - x0) * (column + 0.5) / figure.shape[1]))
                if 0 <= y < held.shape[0] and 0 <= x < held.shape[1]:
                    total += figure[row, column]
                    won += figure[row, column] * (held[y, x] == 0 or 255 * figure[row, column] > held[y, x] + margin)
    return won / max(total, _MIN_FILL * figure.size)


@kernel
def _take_pixels(
    mask: Array,
    x0: int,
    y0: int,
    figure: Array,
    columns: Array,
    rows: Array,
    owners: Array,
    held: Array,
    id: int,
    margin: int,
) -> None:
    strengths = np.empty(len(columns), np.uint8)
    for row in range(len(rows)):
        if row == 0 or rows[row] != rows[row - 1]:
            for column in range(len(columns)):
                strengths[column] = np.uint8(max(255 * figure[rows[row], columns[column]], 128))
        ids, rivals = owners[y0 + row, x0 : x0 + len(columns)], held[y0 + row, x0 : x0 + len(columns)]
        for column in range(len(columns)):
            wins = (mask[row, column] != 0) & ((rivals[column] == 0) | (strengths[column] > rivals[column] + margin))
            ids[column] = id if wins else ids[column]
            rivals[column] = strengths[column] if wins else rivals[column]
