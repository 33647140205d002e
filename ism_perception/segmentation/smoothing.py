"""Beyond the paper: label probabilities spread between neighbours of like colour, and stop at the image's edges."""

import cv2
import numpy as np

from ism_perception.core.arrays import Array
from ism_perception.jit.kernels import inlined, kernel
from ism_perception.jit.simd import load, store
from ism_perception.transfer.planes import SIMD_WIDTH

_FLOW = (0.85 * np.exp(-np.arange(766) / 55)).astype(np.float32)  # by the summed difference of two colours
_MIN_PIECE = 0.08  # of the largest piece's area


def smooth(probabilities: Array, colours: Array) -> None:
    """Filter (h, w, padded planes) in place, guided by (h, w, 3) `colours`: a recursive pass in each direction."""
    if probabilities.shape[2] % SIMD_WIDTH or colours.shape != (*probabilities.shape[:2], 3):
        raise ValueError(f"expected padded planes and their colours, got {probabilities.shape} and {colours.shape}")
    _smooth(probabilities, colours, _FLOW)


def drop_crumbs(probabilities: Array) -> Array:
    """Make ground, in place, of the pieces of figure that are far smaller than the largest. Returns figure's plane."""
    figure, mask = _figure(probabilities)
    count, pieces = cv2.connectedComponents(mask)
    if count > 2:
        _drop_crumbs(probabilities, pieces, count)
        figure, _ = _figure(probabilities)
    return figure


@kernel
def _figure(probabilities: Array) -> tuple[Array, Array]:
    figure = probabilities[:, :, 1].copy()
    return figure, (figure > np.float32(0.5)).view(np.uint8)


@kernel
def _drop_crumbs(probabilities: Array, pieces: Array, count: int) -> None:
    areas = np.zeros(count, np.int32)
    for piece in pieces.ravel():
        if piece:
            areas[piece] += 1
    least = _MIN_PIECE * areas.max()
    for row, column in np.ndindex(pieces.shape):
        if 0 < areas[pieces[row, column]] < least:
            probabilities[row, column, 0], probabilities[row, column, 1] = 0.9, 0.1


@kernel
def _smooth(values: Array, colours: Array, flow: Array) -> None:
    height, width, planes = values.shape
    across, down = _flows(colours, 1, flow), _flows(colours, width, flow)
    for k in range(0, planes, SIMD_WIDTH):
        for x in range(1, width):  # Rows take turns, so that no step waits for the one before.
            for place in range(x, height * width, width):
                _pull(values, place * planes + k, -planes, across[np.uint64(place - 1)])
        for x in range(width - 2, -1, -1):
            for place in range(x, height * width, width):
                _pull(values, place * planes + k, planes, across[np.uint64(place)])
        for place in range(width, height * width):
            _pull(values, place * planes + k, -width * planes, down[np.uint64(place - width)])
        for place in range((height - 1) * width - 1, -1, -1):
            _pull(values, place * planes + k, width * planes, down[np.uint64(place)])


@kernel
def _flows(colours: Array, distance: int, flow: Array) -> Array:
    """Between each pixel and the one that comes `distance` pixels later."""
    first, second = colours.reshape(-1)[: -3 * distance], colours.reshape(-1)[3 * distance :]
    differences, flows = np.maximum(first, second) - np.minimum(first, second), np.empty(len(first) // 3, np.float32)
    for n in range(len(flows)):
        flows[n] = flow[differences[3 * n] + differences[3 * n + 1] + differences[3 * n + 2]]
    return flows


@inlined
def _pull(values: Array, place: int, towards: int, flow: float) -> None:
    current = load(values, place, SIMD_WIDTH)
    store(values, place, current + flow * (load(values, place + towards, SIMD_WIDTH) - current))
