"""Refinement (section 3.3): further matches, sought where a hypothesis back-projects the codebook's occurrences."""

import numpy as np

from ism_perception.core.arrays import Array
from ism_perception.core.roi import MARGIN
from ism_perception.features.extractors import STRIDE
from ism_perception.features.sampling import cell_points
from ism_perception.ism.codebook import NO_SCORE, SCORE_SIMD_WIDTH, TEMPERATURE, Codebook, Matches, soft_matches
from ism_perception.jit.kernels import kernel
from ism_perception.jit.simd import load, padded, round_up, total

REACH = 3.3
"""A back-projected occurrence is compared with the descriptors within this many cells of where it lands."""

_MATCHES = 3
_MIN_SCORE = 0.2
_SIMD_WIDTH = 32


class BackProjection:
    """Which occurrences land near each cell of a (width, height) ROI crop. It is the same for every hypothesis."""

    def __init__(self, codebook: Codebook, size: tuple[int, int]) -> None:
        self._table = table = codebook.occurrences
        points = cell_points((size[1] // STRIDE, size[0] // STRIDE), STRIDE)
        landings = ((table.offsets * (1 - 2 * MARGIN) + 0.5) * size - 0.5).astype(np.float32)
        occurrences, fits = _land(points, landings, table.words, table.weights, len(codebook.words))
        landed = fits > NO_SCORE
        self._first, self._occurrences = np.r_[0, landed.sum(1).cumsum()], occurrences[landed]
        self._words, self._fits = table.words[self._occurrences].astype(np.uint16), fits[landed]
        self._most = round_up(int(landed.sum(1).max(initial=1)), SCORE_SIMD_WIDTH)
        self._vectors = padded(codebook.words, _SIMD_WIDTH)
        self._shape, self._points = (len(points), codebook.words.shape[1]), np.repeat(points, _MATCHES, axis=0)

    def matches(self, descriptors: Array, penalty: float) -> Matches:
        """Votes for the occurrences whose word the ROI crop's (H, W, D) descriptors match, each times `penalty`."""
        candidates = self._first, self._words, self._fits, self._most
        matched = soft_matches(_scores(descriptors.reshape(self._shape), self._vectors, *candidates), _MATCHES)
        indices, weights = _weigh(*matched, self._first, self._occurrences, float(penalty))
        return Matches(self._table, indices, self._points, weights)


@kernel
def _land(points: Array, landings: Array, words: Array, weights: Array, count: int) -> tuple[Array, Array]:
    """For each cell and word, the occurrence that lands there best, and what its fit takes from the similarity."""
    occurrences, fits = np.zeros((len(points), count), np.int32), np.full((len(points), count), NO_SCORE)
    for k in range(len(landings)):
        for cell in range(len(points)):
            squared = ((landings[k, 0] - points[cell, 0]) ** 2 + (landings[k, 1] - points[cell, 1]) ** 2) / STRIDE**2
            if squared < REACH**2:
                fit = TEMPERATURE * (np.log(weights[k]) / 2 - squared / REACH**2)
                if fit > fits[cell, words[k]]:
                    occurrences[cell, words[k]], fits[cell, words[k]] = k, fit
    return occurrences, fits


@kernel
def _scores(descriptors: Array, vectors: Array, first: Array, words: Array, fits: Array, most: int) -> Array:
    """Each cell's cosines with the few words that land near it, from entry `first` on, plus their fits."""
    scores, depth = np.full((len(descriptors), most), NO_SCORE), vectors.shape[1]
    descriptor = np.zeros(depth, np.float32)
    for cell in range(len(descriptors)):
        for k in range(descriptors.shape[1]):
            descriptor[k] = descriptors[cell, k]
        start, count = np.uint64(first[cell]), np.uint64(first[cell + 1] - first[cell])
        for n in range(count):
            scores[cell, n] = fits[start + n]
        for k in range(0, depth, _SIMD_WIDTH):
            chunk = load(descriptor, k, _SIMD_WIDTH)
            for n in range(count):
                scores[cell, n] += total(chunk * load(vectors, np.int64(words[start + n]) * depth + k, _SIMD_WIDTH))
    return scores


@kernel
def _weigh(
    chosen: Array, shares: Array, best: Array, first: Array, occurrences: Array, penalty: float
) -> tuple[Array, Array]:
    indices, weights = np.zeros(chosen.shape, np.int32), np.zeros(chosen.shape, np.float32)
    for cell in range(len(chosen)):
        if best[cell] > _MIN_SCORE:
            for rank in range(chosen.shape[1]):
                indices[cell, rank] = occurrences[first[cell] + chosen[cell, rank]]
                weights[cell, rank] = penalty * shares[cell, rank] * (best[cell] - _MIN_SCORE) / (1 - _MIN_SCORE)
    return indices.ravel(), weights.ravel()
