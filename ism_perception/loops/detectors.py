"""F^det of eq. 1: a boosted detector for each landmark, H_i(p) = sum over t of alpha_t h_i^t(p).

The first weak detector is the landmark's template, a linear discriminant of the features at an interest point.
The others are stumps on the templates of nearby landmarks and on the boundary's local shape.
"""

from dataclasses import dataclass

import numpy as np

from ism_perception.core.arrays import Array
from ism_perception.jit.kernels import expect, kernel
from ism_perception.jit.simd import filled, larger, load, store
from ism_perception.loops.boundary import POINTS, Boundary
from ism_perception.loops.contours import FEATURES

TEMPLATE_WEIGHT = 0.5

_SIMD_WIDTH = 32  # divides POINTS


@dataclass(frozen=True, kw_only=True, eq=False)
class Detectors:
    """The detectors of one view's N landmarks."""

    templates: Array
    """(2, N, F + 1) float32 weights and an offset. Flipped ROI crops have their own: descriptors change in a mirror."""
    inputs: Array
    """(N, T) int32: what each stump tests. The N templates' responses come first, then the local shape."""
    thresholds: Array
    """(N, T) float32."""
    votes: Array
    """(N, T, 2) float32: what a stump adds up to its threshold, and above it."""

    def __post_init__(self) -> None:
        expect(self.templates, np.float32, (2, None, None), "the landmark templates")
        count = self.templates.shape[1]
        expect(self.inputs, np.int32, (count, None), "the stumps' inputs", below=count + FEATURES)
        expect(self.thresholds, np.float32, self.inputs.shape, "the stumps' thresholds")
        expect(self.votes, np.float32, (*self.inputs.shape, 2), "the stumps' votes")

    def score(self, boundary: Boundary, flipped: bool) -> Array:
        """(N, POINTS) float32 log odds that each landmark is at each interest point."""
        expect(self.templates[0, :0], np.float32, (0, len(boundary.features) + 1), "the landmark templates")
        responses = respond(self.templates[int(flipped)], boundary.features)
        return _vote(responses, self.inputs, self.thresholds, self.votes)


@kernel
def respond(templates: Array, features: Array) -> Array:
    """(N + FEATURES, POINTS): how far each template falls short of the best at each point, then the local shape."""
    count, depth = len(templates), len(features)
    responses = np.empty((count + FEATURES, POINTS), np.float32)
    best = np.full(POINTS, -1e30, np.float32)
    for i in range(count):
        for k in range(0, POINTS, _SIMD_WIDTH):
            response = filled(templates[i, depth], _SIMD_WIDTH)
            for f in range(depth):
                response += templates[i, f] * load(features, f * POINTS + k, _SIMD_WIDTH)
            store(responses, i * POINTS + k, response)
            store(best, k, larger(load(best, k, _SIMD_WIDTH), response))
    for i in range(count):
        for k in range(POINTS):
            responses[i, k] -= best[k]
    for f in range(FEATURES):
        for k in range(POINTS):
            responses[count + f, k] = features[f, k]
    return responses


@kernel
def _vote(responses: Array, inputs: Array, thresholds: Array, votes: Array) -> Array:
    scores = np.empty((len(inputs), POINTS), np.float32)
    for i in range(len(inputs)):
        for k in range(POINTS):
            scores[i, k] = np.float32(TEMPLATE_WEIGHT) * responses[i, k]
        for t in range(inputs.shape[1]):
            row, threshold, below, above = responses[inputs[i, t]], thresholds[i, t], votes[i, t, 0], votes[i, t, 1]
            for k in range(POINTS):
                scores[i, k] += above if row[k] > threshold else below
    return scores
