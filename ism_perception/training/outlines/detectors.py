"""Learns the landmark detectors: a template for each, then boosted stumps."""

from collections.abc import Sequence

import numpy as np

from ism_perception.core.arrays import Array
from ism_perception.jit.kernels import kernel
from ism_perception.loops.boundary import POINTS, Boundary
from ism_perception.loops.contours import FEATURES
from ism_perception.loops.detectors import TEMPLATE_WEIGHT, Detectors, respond

ROUNDS = 24
BINS = 16
LEARNING_RATE = 0.5
SHRINKAGE = 0.1
NEGATIVES = 6
"""Drawn for each landmark from each ROI crop."""
SAME_PLACE = 2
"""Interest points within this many steps of a landmark are no negatives for it."""


def train_detectors(
    boundaries: Sequence[Boundary], flipped: Array, landmarks: Array, rng: np.random.Generator
) -> Detectors:
    """Learn from M ROI crops' boundaries, (M,) whether each was flipped, and their true (M, N, 2) landmarks."""
    count = landmarks.shape[1]
    features = np.stack([boundary.features for boundary in boundaries])
    places = np.stack([_nearest_points(*pair) for pair in zip(boundaries, landmarks, strict=True)])
    positives = np.take_along_axis(features, places[:, None], 2).transpose(0, 2, 1)
    sides = (flipped == side for side in (False, True))
    templates = np.stack([_fit_templates(positives[side] if side.any() else positives) for side in sides])

    responses = np.stack([respond(templates[int(side)], rows) for side, rows in zip(flipped, features, strict=True)])
    labels = np.tile(np.arange(1 + NEGATIVES) == 0, len(places))
    stumps = []
    for i in range(count):
        # Half of the negatives are near misses, which are what inference has to rule out.
        reach = np.where(np.arange(NEGATIVES) % 2, POINTS // 2, POINTS // 10)
        away = rng.integers(SAME_PLACE + 1, reach, (len(places), NEGATIVES)) * rng.choice(
            [-1, 1], (len(places), NEGATIVES)
        )
        points = (places[:, i, None] + np.c_[np.zeros(len(places), int), away]) % POINTS
        usable = np.r_[(i + np.array([0, -1, 1, -3, 3])) % count, count : count + FEATURES]
        values = responses[np.arange(len(places))[:, None], usable[:, None, None], points].reshape(len(usable), -1)
        cuts = np.sort(values, 1)[:, np.arange(1, BINS) * values.shape[1] // BINS]
        bins = np.stack([np.searchsorted(*pair) for pair in zip(cuts, values, strict=True)]).astype(np.uint8)
        inputs, splits, votes = _boost(bins, labels, TEMPLATE_WEIGHT * values[0].astype(np.float64))
        stumps.append((usable[inputs].astype(np.int32), cuts[inputs, splits], votes))
    inputs, thresholds, votes = (np.stack(field) for field in zip(*stumps, strict=True))
    return Detectors(templates=templates, inputs=inputs, thresholds=thresholds, votes=votes)


def _nearest_points(boundary: Boundary, landmarks: Array) -> Array:
    """(N,) the interest point that stands for each landmark: near it, and on the same side of a thin limb."""
    direction = np.roll(landmarks, -1, 0) - np.roll(landmarks, 1, 0)
    direction /= np.linalg.norm(direction, axis=1, keepdims=True) + 1e-6
    ours = np.c_[landmarks, 4 * direction]
    theirs = np.c_[boundary.points, 4 * boundary.features[2:4].T]
    return np.argmin((theirs**2).sum(1) - 2 * ours @ theirs.T, 1)


def _fit_templates(samples: Array) -> Array:
    """(N, F + 1) linear discriminants between landmarks, from the (M, N, F) features found at them."""
    centre, scale = samples.mean((0, 1), dtype=np.float64), samples.std((0, 1), dtype=np.float64) + 1e-3
    standard = (samples - centre) / scale
    means = standard.mean(0)
    within = (standard - means).reshape(-1, len(scale))
    covariance = within.T @ within / len(within) + (SHRINKAGE + 1 / len(samples)) * np.eye(len(scale))
    weights = np.linalg.solve(covariance, means.T).T
    return np.c_[weights / scale, -0.5 * (weights * means).sum(1) - weights @ (centre / scale)].astype(np.float32)


@kernel
def _boost(bins: Array, labels: Array, scores: Array) -> tuple[Array, Array, Array]:
    """LogitBoost of stumps on (inputs, samples) binned values, from initial `scores`: inputs, last bins and votes."""
    inputs, splits = np.zeros(ROUNDS, np.int64), np.zeros(ROUNDS, np.int64)
    votes = np.zeros((ROUNDS, 2), np.float32)
    odds = np.exp(np.maximum(scores, -20.0))
    for t in range(ROUNDS):
        sums = np.zeros((len(bins), BINS, 2))
        gradient = curvature = 0.0
        for s in range(len(labels)):
            probability = odds[s] / (1 + odds[s])
            g, h = labels[s] - probability, probability * (1 - probability)
            gradient, curvature = gradient + g, curvature + h
            for f in range(len(bins)):
                sums[f, bins[f, s], 0] += g
                sums[f, bins[f, s], 1] += h
        best = -1.0
        for f in range(len(bins)):
            g = h = 0.0
            for split in range(BINS - 1):
                g, h = g + sums[f, split, 0], h + sums[f, split, 1]
                below, above = g / (h + 10), (gradient - g) / (curvature - h + 10)
                gain = below * g + above * (gradient - g)
                if gain > best:
                    best, inputs[t], splits[t] = gain, f, split
                    votes[t, 0], votes[t, 1] = LEARNING_RATE * below, LEARNING_RATE * above
        below, above = np.exp(votes[t, 0]), np.exp(votes[t, 1])
        for s in range(len(labels)):
            odds[s] *= above if bins[inputs[t], s] > splits[t] else below
    return inputs, splits, votes
