"""Probabilistic Hough voting (eq. 1)."""

from dataclasses import dataclass

import numpy as np

from ism_perception.arrays import Array
from ism_perception.ism.codebook import Codebook
from ism_perception.kernels import kernel

_MATCHES = 2
_LEAST_WEIGHT = 0.004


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
    """(V,) int32."""


def cast_votes(features: Features, codebook: Codebook) -> Votes:
    """Each feature votes through every occurrence of every word that it matches."""
    words, probabilities = codebook.match(features.descriptors, _MATCHES)
    table = codebook.occurrences
    matched = words, probabilities * features.priors[:, None]
    return Votes(
        *_cast(features.places, *matched, codebook.first_occurrence, table.offsets, table.sizes, table.weights)
    )


@kernel
def _cast(
    places: Array, words: Array, probabilities: Array, first: Array, offsets: Array, sizes: Array, shares: Array
) -> tuple[Array, Array, Array, Array]:
    most = 0
    for word in words.ravel():
        most += first[word + 1] - first[word]
    poses, weights = np.empty((most, 4), np.float32), np.empty(most, np.float32)
    points, occurrences, count = np.empty((most, 2), np.float32), np.empty(most, np.int32), 0
    for n in range(len(places)):
        x, y, scale = places[n]
        for match in range(words.shape[1]):
            for k in range(first[words[n, match]], first[words[n, match] + 1]):
                weight = shares[k] * probabilities[n, match]  # eq. 1: P(o, lambda | c, l) p(c | e)
                if weight >= _LEAST_WEIGHT:
                    width, height = sizes[k, 0] * scale, sizes[k, 1] * scale
                    poses[count, 0], poses[count, 1] = x - offsets[k, 0] * width, y - offsets[k, 1] * height
                    poses[count, 2], poses[count, 3] = np.log(width * height) / 2, np.log(width / height)
                    weights[count], points[count, 0], points[count, 1], occurrences[count] = weight, x, y, k
                    count += 1
    return poses[:count], weights[:count], points[:count], occurrences[:count]
