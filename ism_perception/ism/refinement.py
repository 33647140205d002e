"""Refinement (section 3.3): further matches, sought where a hypothesis back-projects the codebook's occurrences."""

import numpy as np

from ism_perception.arrays import Array
from ism_perception.closeup import MARGIN
from ism_perception.features.extractors import STRIDE
from ism_perception.features.sampling import cell_points
from ism_perception.ism.codebook import TEMPERATURE, Codebook, Matches, keep_best, soften
from ism_perception.kernels import kernel

REACH = 2.9
"""A back-projected occurrence is compared with the descriptors within this many cells of where it lands."""

_MATCHES = 3
_LEAST_SIMILARITY = 0.3


class BackProjection:
    """Which occurrences land near each cell of a (width, height) close-up. It is the same for every hypothesis."""

    def __init__(self, codebook: Codebook, size: tuple[int, int]) -> None:
        self._codebook, table = codebook, codebook.occurrences
        self._points = cell_points(size[1] // STRIDE, size[0] // STRIDE, STRIDE)
        landings = ((table.offsets * (1 - 2 * MARGIN) + 0.5) * size - 0.5).astype(np.float32)
        self._first, self._candidates = _near(self._points, landings)
        self._words = table.words[self._candidates].astype(np.uint32)
        self._bonuses = (TEMPERATURE / 2 * np.log(table.weights))[self._candidates].astype(np.float32)
        self._points = np.repeat(self._points, _MATCHES, axis=0)

    def matches(self, descriptors: Array, penalty: float) -> Matches:
        """Votes for the occurrences whose word the close-up's (H, W, D) descriptors match, each times `penalty`."""
        similarities = self._codebook.similarities(descriptors.reshape(-1, descriptors.shape[2]))
        indices, weights = _best(similarities, self._first, self._candidates, self._words, self._bonuses)
        return Matches(self._codebook.occurrences, indices, self._points, weights * np.float32(penalty))


@kernel
def _near(points: Array, landings: Array) -> tuple[Array, Array]:
    first, candidates = np.zeros(len(points) + 1, np.int64), [np.int32(0)][:0]
    for cell in range(len(points)):
        for k in range(len(landings)):
            if (landings[k, 0] - points[cell, 0]) ** 2 + (landings[k, 1] - points[cell, 1]) ** 2 < (
                REACH * STRIDE
            ) ** 2:
                candidates.append(np.int32(k))
        first[cell + 1] = len(candidates)
    return first, np.array(candidates, np.int32)


@kernel
def _best(similarities: Array, first: Array, candidates: Array, words: Array, bonuses: Array) -> tuple[Array, Array]:
    cells = len(first) - 1
    indices, scores = np.zeros((cells, _MATCHES), np.int32), np.full((cells, _MATCHES), -9.0, np.float32)
    for cell in range(cells):
        row, floor, top = similarities[cell], np.float32(-9), np.float32(-1)
        near_words, near_bonuses = words[first[cell] : first[cell + 1]], bonuses[first[cell] : first[cell + 1]]
        for k in range(len(near_words)):
            score = row[near_words[k]] + near_bonuses[k]
            if score > floor:
                keep_best(scores[cell], indices[cell], score, candidates[first[cell] + k])
                floor, top = scores[cell, _MATCHES - 1], max(top, row[near_words[k]])
        soften(scores[cell])
        for k in range(_MATCHES):
            scores[cell, k] *= max(top - _LEAST_SIMILARITY, 0) / (1 - _LEAST_SIMILARITY)
    return indices.ravel(), scores.ravel()
