"""Which point of one outline is which point of another: by arc length first, then elastically."""

import numpy as np

from ism_perception.core.arrays import Array
from ism_perception.jit.kernels import kernel
from ism_perception.loops.contours import FEATURES, local_shape

ROUNDS = 6
LONGEST_STEP = 12
STIFFNESS = 1.0
"""The cost of stretching or squeezing an outline, against that of matching unlike points."""
MIN_SPREAD = np.array([0.2, 0.2] + [0.4] * (FEATURES - 2))
"""Added to each feature's deviation: positions in box diagonals, then directions and turns."""


def best_shifts(outlines: Array, base: Array) -> tuple[Array, Array]:
    """Arc-length correspondence of (M, P, 2) outlines to a (P, 2) base: the best of all cyclic shifts, and its cost.

    Point ``(k + shift) % P`` of an outline corresponds to point k of the base. The cost, the sum over all pairs
    of ``|d_ij - d'_ij|^2``, is ``2 P^2`` times the mean squared distance between the centred outlines, which is
    returned. One cross-correlation gives it for every shift.
    """
    ours, theirs = ((points - points.mean(-2, keepdims=True)) @ np.array([1, 1j]) for points in (outlines, base))
    agreement = np.fft.ifft(np.fft.fft(ours) * np.fft.fft(theirs).conj()).real / len(base)
    costs = np.mean(abs(ours) ** 2, 1) + np.mean(abs(theirs) ** 2) - 2 * agreement.max(1)
    return agreement.argmax(1), np.maximum(costs, 0)


def take(outlines: Array, indices: Array) -> Array:
    """The (M, N, ...) points of (M, P, ...) outlines at (M, N) indices, which wrap around."""
    return outlines[np.arange(len(outlines))[:, None], indices % outlines.shape[1]]


def correspond(outlines: Array) -> Array:
    """(M, P/2) rising indices into (M, P, 2) outlines, such that each column is one place on the object.

    The outlines correspond by arc length, and their box diagonal is 1. A longer tail or a hidden leg shifts all
    that follows it, so each outline is warped to a profile, the mean and deviation of the local shape at each place,
    and the profile is estimated again from the result.
    """
    count, size = outlines.shape[:2]
    features = np.stack([local_shape(outline).T for outline in outlines])
    indices = np.tile(np.arange(0, size, 2), (count, 1))
    for _ in range(ROUNDS):
        matched = take(features, indices)
        mean, weights = matched.mean(0), 1 / (matched.var(0) + MIN_SPREAD**2)
        profile = np.c_[weights, -2 * weights * mean].astype(np.float32)
        indices = np.stack([_warp(profile @ np.c_[feature**2, feature].T) for feature in features])
        indices = _respace(indices, size)
    return indices


def _respace(indices: Array, size: int) -> Array:
    """Move the places so that they are evenly spread on the average outline; else they would drift and bunch."""
    closed = np.c_[indices, indices[:, 0] + size]
    along = closed.mean(0) + 1e-6 * np.arange(closed.shape[1])
    even = along[0] + np.arange(0, size, 2)
    return np.rint([np.interp(even, along, row) for row in closed]).astype(np.int64)


@kernel
def _warp(costs: Array) -> Array:
    """The cheapest rising path through (places, points) costs, within a sixth of a lap of the diagonal.

    The path has a run-up and a run-out of a quarter lap, in place of ends that are tied together.
    """
    places, size = costs.shape
    band, run_up = size // 6, places // 4
    width = 2 * band + 1
    totals = np.zeros((places + 2 * run_up, width), np.float32)
    strain = (STIFFNESS * np.log((np.arange(LONGEST_STEP + 1) + 1) / 3) ** 2 * 4).astype(np.float32)
    for row in range(1, len(totals)):
        current, previous = totals[row], totals[row - 1]
        current[:] = 1e30
        for step in range(LONGEST_STEP + 1):
            first, last = max(0, step - 2), min(width, width + step - 2)
            into, source = current[first:last], previous[first + 2 - step :]
            for k in range(last - first):
                into[k] = min(into[k], source[k] + strain[step])
        place = (row - run_up) % places
        point = (2 * place - band) % size
        for k in range(width):
            current[k] += costs[place, point]
            point = point + 1 if point + 1 < size else 0
    path = np.empty(places, np.int64)
    k = int(np.argmin(totals[-1]))
    for row in range(len(totals) - 1, run_up - 1, -1):
        if row - run_up < places:
            path[row - run_up] = 2 * (row - run_up) + k - band
        best, least = k, np.inf
        for step in range(LONGEST_STEP + 1):
            if 0 <= k + 2 - step < width and totals[row - 1, k + 2 - step] + strain[step] < least:
                best, least = k + 2 - step, totals[row - 1, k + 2 - step] + strain[step]
        k = best
    for place in range(places):
        path[place] = min(path[place], path[0] + size)
    return path
