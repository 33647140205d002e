"""The codebook of local appearances, and where on objects each of its words occurs."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ism_perception.arrays import Array
from ism_perception.errors import InputError
from ism_perception.features.perceptron import Perceptron
from ism_perception.kernels import expect, kernel

PATCH = 8
"""Samples along each side of a discrete patch, one for each fine cell."""
VALUE_PATCH = 3
"""Samples along each side of a continuous patch, one for each cell."""
TEMPERATURE = 0.05
"""A word that is this much less similar to a descriptor is e times less likely to be its match."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Occurrences:
    """Places on training objects where a word was seen, near-identical ones merged, in order of their words.

    Each carries its own patch of every channel. Patches are upright in the close-up of their object.
    """

    words: Array
    """(M,) int32."""
    offsets: Array
    """(M, 2) float32: the feature's place relative to the box's centre, in box widths and heights."""
    sizes: Array
    """(M, 2) float32: the box's width and height in pixels, for a feature of scale 1."""
    weights: Array
    """(M,) float32: P(o, lambda | c) of eq. 1, the share of the word's matches that the occurrence stands for."""
    labels: Array
    """(M, PATCH, PATCH, planes) uint8: 255 times the share of examples with each label of each discrete channel."""
    values: Array
    """(M, VALUE_PATCH, VALUE_PATCH, planes) uint8: for each continuous channel, the share that is known, then its values."""
    spacing: int
    """Cells of a close-up from one sample of a patch to the next."""

    def __post_init__(self) -> None:
        expect(self.words, np.int32, (None,), "the occurrences' words")
        count = len(self.words)
        expect(self.offsets, np.float32, (count, 2), "the occurrences' offsets")
        expect(self.sizes, np.float32, (count, 2), "the occurrences' sizes")
        expect(self.weights, np.float32, (count,), "the occurrences' weights")
        expect(self.labels, np.uint8, (count, PATCH, PATCH, None), "the occurrences' labels")
        expect(self.values, np.uint8, (count, VALUE_PATCH, VALUE_PATCH, None), "the occurrences' values")
        plausible = count and self.sizes.min() >= 1 and self.sizes.max() < 1e4 and abs(self.offsets).max() < 10
        if not (plausible and self.weights.min() > 0 and (np.diff(self.words) >= 0).all() and self.spacing in (1, 2)):
            raise InputError("expected occurrences in order of their words, with positive sizes and weights")


@dataclass(frozen=True, kw_only=True, eq=False)
class Codebook:
    """Words at one resolution, with the projection that makes descriptors comparable with them."""

    projection: Perceptron
    """From a feature column to a descriptor, which is then normalised, and one more number: the log-odds of figure."""
    words: Array
    """(K, D) float32 unit vectors."""
    occurrences: Occurrences

    def __post_init__(self) -> None:
        expect(self.words, np.float32, (None, self.projection.outputs - 1), "the codebook's words")
        expect(self.occurrences.words, np.int32, (None,), "the occurrences' words", below=len(self.words))

    @cached_property
    def similarities(self) -> Perceptron:
        """From (N, D) descriptors to their (N, K) cosines with the words."""
        return Perceptron((np.ascontiguousarray(self.words.T),), (np.zeros(len(self.words), np.float32),))

    @cached_property
    def first_occurrence(self) -> Array:
        """(K + 1,) word k owns the occurrences from entry k up to entry k + 1."""
        return np.searchsorted(self.occurrences.words, np.arange(len(self.words) + 1))

    def match(self, descriptors: Array, count: int) -> tuple[Array, Array]:
        """Soft matches: the (N, count) nearest words of each descriptor, and p(c | e) of eq. 1 for them."""
        return _match(self.similarities(descriptors), count)


@dataclass(frozen=True, eq=False)
class Matches:
    """The occurrences that support one hypothesis, placed in its close-up."""

    occurrences: Occurrences
    indices: Array
    """(N,) int32 into `occurrences`."""
    points: Array
    """(N, 2) float32 points of the close-up at which their features lie."""
    weights: Array
    """(N,) float32: p(e, c | o, lambda) of eqs. 3 and 4, up to a common factor."""


@kernel
def keep_best(scores: Array, indices: Array, score: float, index: int) -> None:
    """Insert a candidate, which must beat the last of `scores`, into these lists in order of falling score."""
    place = len(scores) - 1
    while place and scores[place - 1] < score:
        scores[place], indices[place] = scores[place - 1], indices[place - 1]
        place -= 1
    scores[place], indices[place] = score, index


@kernel
def soften(scores: Array) -> None:
    """Turn falling similarities into probabilities, in place."""
    best, total = scores[0], 0.0
    for k in range(len(scores)):
        scores[k] = np.exp((scores[k] - best) / TEMPERATURE)
        total += scores[k]
    for k in range(len(scores)):
        scores[k] /= total


@kernel
def _match(similarities: Array, count: int) -> tuple[Array, Array]:
    words = np.zeros((len(similarities), count), np.int32)
    scores = np.full((len(similarities), count), -9.0, np.float32)
    for n in range(len(similarities)):
        row, floor = similarities[n], np.float32(-9)
        for word in range(len(row)):
            if row[word] > floor:
                keep_best(scores[n], words[n], row[word], word)
                floor = scores[n, count - 1]
        soften(scores[n])
    return words, scores
