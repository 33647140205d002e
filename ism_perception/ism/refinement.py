"""Refinement (section 3.3): further matches, sought where a hypothesis back-projects the codebook's occurrences."""

import numpy as np

from ism_perception.arrays import Array
from ism_perception.closeup import MARGIN
from ism_perception.features.extractors import STRIDE
from ism_perception.features.graph import Graph
from ism_perception.features.sampling import cell_points
from ism_perception.ism.codebook import TEMPERATURE, Codebook, Matches, soft_matches
from ism_perception.kernels import kernel

REACH = 3.3
"""A back-projected occurrence is compared with the descriptors within this many cells of where it lands."""

_MATCHES = 3
_LEAST_SCORE = 0.2


class BackProjection:
    """Which occurrences land near each cell of a (width, height) close-up. It is the same for every hypothesis."""

    def __init__(self, codebook: Codebook, size: tuple[int, int]) -> None:
        self._table = table = codebook.occurrences
        self._points = cell_points((size[1] // STRIDE, size[0] // STRIDE), STRIDE)
        landings = ((table.offsets * (1 - 2 * MARGIN) + 0.5) * size - 0.5).astype(np.float32)
        self._occurrences, fits = _land(self._points, landings, table.words, table.weights, len(codebook.words))
        graph = Graph()
        words = np.ascontiguousarray(codebook.words.T)
        self._scores = graph.compile([graph.add("Gemm", graph.input(len(fits), len(words)), words, fits)])
        self._cells = np.arange(len(fits))[:, None]
        self._points = np.repeat(self._points, _MATCHES, axis=0)

    def matches(self, descriptors: Array, penalty: float) -> Matches:
        """Votes for the occurrences whose word the close-up's (H, W, D) descriptors match, each times `penalty`."""
        words, shares, best = soft_matches(self._scores(descriptors.reshape(len(self._cells), -1))[0], _MATCHES)
        weights = shares * (np.maximum(best[:, None] - _LEAST_SCORE, 0) * (penalty / (1 - _LEAST_SCORE)))
        return Matches(self._table, self._occurrences[self._cells, words].ravel(), self._points, weights.ravel())


@kernel
def _land(points: Array, landings: Array, words: Array, weights: Array, count: int) -> tuple[Array, Array]:
    """For each cell and word, the occurrence that lands there best, and what its fit takes from the similarity."""
    occurrences, fits = np.zeros((len(points), count), np.int32), np.full((len(points), count), -2.0, np.float32)
    for k in range(len(landings)):
        for cell in range(len(points)):
            squared = ((landings[k, 0] - points[cell, 0]) ** 2 + (landings[k, 1] - points[cell, 1]) ** 2) / STRIDE**2
            if squared < REACH**2:
                fit = TEMPERATURE * (np.log(weights[k]) / 2 - squared / REACH**2)
                if fit > fits[cell, words[k]]:
                    occurrences[cell, words[k]], fits[cell, words[k]] = k, fit
    return occurrences, fits
