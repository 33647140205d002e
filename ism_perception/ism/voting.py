"""Probabilistic Hough voting (eq. 1)."""

from dataclasses import dataclass

import numpy as np

from ism_perception.core.arrays import Array
from ism_perception.ism.codebook import Codebook
from ism_perception.jit.kernels import kernel

_MATCHES = 2
_MIN_WEIGHT = 0.004


@dataclass(frozen=True, eq=False)
class Features:
    """The local features of one pyramid level."""

    places: Array
    """(N, 3) float32 x, y and scale."""
    descriptors: Array
    """(N, D) float32 unit vectors."""
    priors: Array
    """(N,) float32: p(e), how likely each is to lie on an object."""


@dataclass(frozen=True, eq=False)
class Votes:
    """Weighted points in the continuous voting space, each with the feature and the occurrence that cast it."""

    poses: Array
    """(V, 4) float32: the object's centre x and y, and the logs of its size and its aspect (width over height)."""
    weights: Array
    """(V,) float32."""
    points: Array
    """(V, 2) float32."""
    occurrences: Array
    features: Array
    """(V,) int32 each."""


def cast_votes(features: Features, codebook: Codebook) -> Votes:
    """Each feature votes through every occurrence of every word that it matches."""
    words, probabilities = codebook.match(features.descriptors, _MATCHES)
    table = codebook.occurrences
    matched = features.places, features.priors, words, probabilities
    return Votes(*_cast(*matched, codebook.first_occurrence, table.poses, table.weights))


@kernel
def _cast(
    places: Array, priors: Array, words: Array, probabilities: Array, first: Array, seen: Array, shares: Array
) -> tuple[Array, Array, Array, Array, Array]:
    most = 0
    for word in words.ravel():
        most += first[word + 1] - first[word]
    occurrences, features, weights = np.empty(most, np.int32), np.empty(most, np.int32), np.empty(most, np.float32)
    count = np.uint64(0)
    for n in range(len(places)):
        for match in range(words.shape[1]):
            probability = probabilities[n, match] * priors[n]
            for k in range(np.uint64(first[words[n, match]]), np.uint64(first[words[n, match] + 1])):
                weight = shares[k] * probability  # eq. 1: P(o, lambda | c, l) p(c | e)
                occurrences[count], features[count], weights[count] = k, n, weight
                count += np.uint64(weight >= np.float32(_MIN_WEIGHT))
    poses, points, growths = np.empty((count, 4), np.float32), np.empty((count, 2), np.float32), np.log(places[:, 2])
    for vote in range(count):
        n, k = features[vote], occurrences[vote]
        for axis in range(2):
            points[vote, axis], poses[vote, axis] = places[n, axis], places[n, axis] + places[n, 2] * seen[k, axis]
        poses[vote, 2], poses[vote, 3] = seen[k, 2] + growths[n], seen[k, 3]
    return poses, weights[:count], points, occurrences[:count], features[:count]
