"""The most probable landmarks under eq. 1: discrete inference among candidates, then refinement by hill climbing.

Every landmark has an *anchor*, the interest point nearest to it. The anchor gives its detector score, and the
stretch of the figure's boundary between two anchors is what the segment between their landmarks has to follow.
"""

from typing import Any, NamedTuple

import numpy as np

from ism_perception.core.arrays import Array
from ism_perception.jit.kernels import inlined, kernel
from ism_perception.loops.boundary import POINTS, Zoom
from ism_perception.loops.propagation import IMPOSSIBLE, STATES, most_probable

Real = float | np.floating[Any]

CANDIDATES = 25
SWEEPS = 3
STEPS = (2.0, 1.0)
"""How far a landmark may move in each round of hill climbing, in ROI crop pixels."""


class Weights(NamedTuple):
    """The weights w of eq. 1, with those of the figure-ground term. Lengths are ROI crop pixels."""

    detector: float = 1.0
    pairs: float = 0.2
    """Of the sparse shape model."""
    shape: float = 0.5
    """Of the full shape model."""
    gradient: float = 0.005
    """For each grey level across a segment, and each pixel along it."""
    shortcut: float = 0.15
    """For each pixel of the figure's boundary that a segment cuts short."""
    backward: float = 1.0
    """For each pixel that a segment runs backward along that boundary."""
    off: float = 0.7
    """For each pixel that a landmark lies off that boundary."""


@kernel
def choose_candidates(
    points: Array, scores: Array, mean: Array, edges: Array, precisions: Array, weights: Weights
) -> tuple[Array, Array]:
    """Discrete inference: (N, 2) landmarks and their (N,) anchors.

    A landmark's candidates are the interest `points` with its best (N, POINTS) `scores`.
    `mean`, `edges` and `precisions` are the sparse shape model.
    """
    count = len(mean)
    anchors, unary = np.zeros((count, STATES), np.int32), np.full((count, STATES), IMPOSSIBLE)
    xs, ys = np.zeros((count, STATES), np.float32), np.zeros((count, STATES), np.float32)
    queue = np.empty(POINTS, np.uint32)
    for i in range(count):
        _select_best(scores[i], anchors[i, :CANDIDATES], queue)
        for s in range(CANDIDATES):
            k = anchors[i, s]
            xs[i, s], ys[i, s], unary[i, s] = points[k, 0], points[k, 1], weights.detector * scores[i, k]

    spacing = _spacing(points)
    shortcut, backward, half = np.float32(weights.shortcut), np.float32(weights.backward), np.float32(weights.pairs / 2)
    pairwise = np.empty((len(edges), STATES, STATES), np.float32)
    for e in range(len(edges)):
        i, j = edges[e, 0], edges[e, 1]
        xx, xy, yy = precisions[e, 0, 0], precisions[e, 0, 1] + precisions[e, 1, 0], precisions[e, 1, 1]
        pairwise[e, CANDIDATES:] = 0
        for s in range(CANDIDATES):
            x, y = xs[i, s] + mean[j, 0] - mean[i, 0], ys[i, s] + mean[j, 1] - mean[i, 1]
            for t in range(STATES):
                dx, dy = xs[j, t] - x, ys[j, t] - y
                pairwise[e, s, t] = -half * (xx * dx * dx + xy * dx * dy + yy * dy * dy)
            if e < count:
                x, y, k = xs[i, s], ys[i, s], anchors[i, s]
                for t in range(STATES):
                    steps = np.float32(anchors[j, t] - k)
                    pairwise[e, s, t] += _figure_term(xs[j, t] - x, ys[j, t] - y, steps, spacing, shortcut, backward)

    chosen = most_probable(unary, edges, pairwise, SWEEPS)
    landmarks, chosen_anchors = np.empty((count, 2), np.float32), np.empty(count, np.int32)
    for i in range(count):
        landmarks[i, 0], landmarks[i, 1], chosen_anchors[i] = xs[i, chosen[i]], ys[i, chosen[i]], anchors[i, chosen[i]]
    return landmarks, chosen_anchors


@kernel
def refine(
    landmarks: Array, anchors: Array, points: Array, scores: Array, brightness: Array, zoom: Zoom, mean: Array,
    precision: Array, weights: Weights,
) -> None:  # fmt: skip
    """Greedy hill climbing under the full model, in place: each landmark in turn moves to its best nearby place."""
    count = len(mean)
    spacing, shortcut, backward = _spacing(points), np.float32(weights.shortcut), np.float32(weights.backward)
    pull = np.zeros(2 * count, np.float32)  # the gradient of -log P_Shape
    for i in range(count):
        _add_pull(pull, precision, i, landmarks[i, 0] - mean[i, 0], landmarks[i, 1] - mean[i, 1])
    for step in STEPS:
        for i in range(count):
            before, after = i - 1, i + 1 - count  # negative indices wrap around
            ax, ay, bx, by = landmarks[before, 0], landmarks[before, 1], landmarks[after, 0], landmarks[after, 1]
            xx, xy, yy = precision[2 * i, 2 * i], precision[2 * i, 2 * i + 1], precision[2 * i + 1, 2 * i + 1]
            best, best_dx, best_dy, best_anchor = -np.inf, np.float32(0), np.float32(0), anchors[i]
            for u, v in ((0, 0), (1, 0), (-1, 0), (0, 1), (0, -1)):
                dx, dy = np.float32(u * step), np.float32(v * step)
                x, y = landmarks[i, 0] + dx, landmarks[i, 1] + dy
                k = _nearest(points, anchors[i], x, y)
                bend = dx * pull[2 * i] + dy * pull[2 * i + 1] + (xx * dx * dx + yy * dy * dy) / 2 + xy * dx * dy
                total = _landmark_term(points, scores[i], k, x, y, weights) - weights.shape * bend
                total += _figure_term(x - ax, y - ay, np.float32(k - anchors[before]), spacing, shortcut, backward)
                total += _figure_term(bx - x, by - y, np.float32(anchors[after] - k), spacing, shortcut, backward)
                total += weights.gradient * (
                    gradient_term(brightness, zoom, ax, ay, x, y) + gradient_term(brightness, zoom, x, y, bx, by)
                )
                if total > best:
                    best, best_dx, best_dy, best_anchor = total, dx, dy, k
            if best_dx != 0 or best_dy != 0:
                landmarks[i, 0] += best_dx
                landmarks[i, 1] += best_dy
                anchors[i] = best_anchor
                _add_pull(pull, precision, i, best_dx, best_dy)


@inlined
def gradient_term(brightness: Array, zoom: Zoom, x0: Real, y0: Real, x1: Real, y1: Real) -> Real:
    """F^grad: the sum along a segment of ``|g(r) . n|``, the 8-bit image's gradient across it, from four samples."""
    height, width = brightness.shape
    across, down, half = np.float32(zoom[0]), np.float32(zoom[1]), np.float32(0.5)
    left, top, dx, dy, total = (
        (x0 + half) * across,
        (y0 + half) * down,
        (x1 - x0) * across,
        (y1 - y0) * down,
        np.float32(0),
    )
    for share in (np.float32(0.125), np.float32(0.375), np.float32(0.625), np.float32(0.875)):
        x = min(max(int(left + share * dx), 1), width - 2)
        y = min(max(int(top + share * dy), 1), height - 2)
        gx, gy = (
            np.float32(brightness[y, x + 1]) - brightness[y, x - 1],
            np.float32(brightness[y + 1, x]) - brightness[y - 1, x],
        )
        total += abs(gx * dy - gy * dx)
    return total / 8


@inlined
def _figure_term(dx: Real, dy: Real, steps: Real, spacing: Real, shortcut: Real, backward: Real) -> Real:
    """The figure-ground term of a segment (dx, dy) whose anchors are `steps` interest points apart.

    It costs the length of boundary that the segment cuts short, and the length that it runs backward.
    """
    lap, zero = np.float32(POINTS), np.float32(0)
    arc = spacing * (steps - lap * np.rint(steps / lap))
    return backward * min(arc, zero) - shortcut * max(abs(arc) - np.sqrt(dx * dx + dy * dy), zero)


@inlined
def _landmark_term(points: Array, scores: Array, anchor: int, x: Real, y: Real, weights: Weights) -> Real:
    """F^det, less the figure-ground cost of lying off the boundary."""
    return weights.detector * scores[anchor] - weights.off * _distance_off(points, anchor, x, y)


@inlined
def _distance_off(points: Array, anchor: int, x: Real, y: Real) -> Real:
    """How far a point is from the piece of boundary that its anchor stands for."""
    before, after = anchor - 1, anchor + 1 - POINTS
    tx, ty = points[after, 0] - points[before, 0], points[after, 1] - points[before, 1]
    dx, dy = x - points[anchor, 0], y - points[anchor, 1]
    along = min(max((dx * tx + dy * ty) / (tx * tx + ty * ty + np.float32(1e-6)), np.float32(-0.25)), np.float32(0.25))
    return np.sqrt((dx - along * tx) ** 2 + (dy - along * ty) ** 2)


@inlined
def _nearest(points: Array, anchor: int, x: Real, y: Real) -> int:
    """The new anchor of a landmark that has moved: the old one, or one next to it."""
    best, least = 0, np.float32(np.inf)
    for index in range(anchor - 1, anchor + 2):
        k = index + POINTS if index < 0 else index - POINTS if index >= POINTS else index
        squared = (points[k, 0] - x) ** 2 + (points[k, 1] - y) ** 2
        if squared < least:
            best, least = k, squared
    return best


@inlined
def _select_best(scores: Array, chosen: Array, queue: Array) -> None:
    """Fill `chosen` with the indices of the highest scores, by bisection on the lowest score that gets in."""
    low, high = np.float32(-100), np.float32(28)
    for _ in range(11):
        middle, above = (low + high) * np.float32(0.5), np.int32(0)
        for k in range(POINTS):
            above = np.int32(above + (scores[k] > middle))
        low, high = (middle, high) if above >= len(chosen) else (low, middle)
    count = np.uint64(0)
    for k in range(POINTS):
        queue[count] = k
        count += np.uint64(scores[k] > low)
    filled = 0
    for sure in (True, False):
        for k in queue[:count]:
            if (scores[k] > high) == sure and filled < len(chosen):
                chosen[filled], filled = k, filled + 1


@kernel
def _spacing(points: Array) -> Real:
    length = np.float32(0)
    for k in range(POINTS):
        length += np.sqrt((points[k, 0] - points[k - 1, 0]) ** 2 + (points[k, 1] - points[k - 1, 1]) ** 2)
    return length / np.float32(POINTS)


@inlined
def _add_pull(pull: Array, precision: Array, i: int, dx: Real, dy: Real) -> None:
    for k in range(len(pull)):
        pull[k] += precision[2 * i, k] * dx + precision[2 * i + 1, k] * dy
