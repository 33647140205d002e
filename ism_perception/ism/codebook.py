"""The codebook of local appearances, and where on objects each of its words occurs."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ism_perception.core.arrays import Array
from ism_perception.errors import InputError
from ism_perception.ism.boxes import turned
from ism_perception.jit.kernels import expect, kernel
from ism_perception.jit.simd import bits, filled, larger, largest, load, padded, store
from ism_perception.nn.mlp import MLP

PATCH = 8
"""Samples along each side of a discrete patch, one for each fine cell."""
VALUE_PATCH = 3
"""Samples along each side of a continuous patch, one for each cell."""
MAX_WORDS = 1024
TEMPERATURE = 0.05
"""A word that is this much less similar to a descriptor is e times less likely to be its match."""
SCORE_SIMD_WIDTH = 64
NO_SCORE = np.float32(-100)


@dataclass(frozen=True, kw_only=True, eq=False)
class Occurrences:
    """Places on training objects where a word was seen, near-identical ones merged, in order of their words.

    Each carries its own patch of every channel. Patches are upright in the ROI crop of their object.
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
    """(M, VALUE_PATCH, VALUE_PATCH, planes) uint8: for each continuous channel, the share known, then values."""
    spacing: int
    """Cells of an ROI crop from one sample of a patch to the next."""
    angles: Array | None = None
    """(M,) float32: the object's angle in radians, if it may lie at any. Sizes and offsets are along its own axes."""

    def __post_init__(self) -> None:
        expect(self.words, np.int32, (None,), "the occurrences' words")
        count = len(self.words)
        expect(self.offsets, np.float32, (count, 2), "the occurrences' offsets")
        expect(self.sizes, np.float32, (count, 2), "the occurrences' sizes")
        expect(self.weights, np.float32, (count,), "the occurrences' weights")
        expect(self.labels, np.uint8, (count, PATCH, PATCH, None), "the occurrences' labels")
        expect(self.values, np.uint8, (count, VALUE_PATCH, VALUE_PATCH, None), "the occurrences' values")
        if self.angles is not None:
            expect(self.angles, np.float32, (count,), "the occurrences' angles")
        plausible = count and self.sizes.min() >= 1 and self.sizes.max() < 1e4 and abs(self.offsets).max() < 10
        if not (plausible and self.weights.min() > 0 and (np.diff(self.words) >= 0).all() and self.spacing in (1, 2)):
            raise InputError("expected occurrences in order of their words, with positive sizes and weights")

    @property
    def figure_only(self) -> bool:
        """Whether the patches hold nothing but figure and ground, as in a search for several classes."""
        return (self.labels.shape[3], self.values.shape[3]) == (2, 0)

    def with_planes(self, labels: int, values: int) -> "Occurrences":
        """With patches of so many planes. Those that are added say nothing."""
        if (labels, values) == (self.labels.shape[3], self.values.shape[3]):
            return self

        def grown(patches: Array, planes: int) -> Array:
            return np.pad(patches, [(0, 0)] * 3 + [(0, planes - patches.shape[3])])

        return replace(self, labels=grown(self.labels, labels), values=grown(self.values, values))

    @cached_property
    def poses(self) -> Array:
        """(M, 4) float32: what each votes for, as in `Votes.poses`, from a feature of scale 1 at the origin."""
        widths, heights = self.sizes.T
        shifts = -self.offsets * self.sizes
        shifts = shifts if self.angles is None else turned(shifts, self.angles).astype(np.float32)
        return np.column_stack([shifts, np.log(widths * heights) / 2, np.log(widths / heights)])


@dataclass(frozen=True, kw_only=True, eq=False)
class Codebook:
    """Words at one resolution, with the projection that makes descriptors comparable with them."""

    projection: MLP
    """From a feature column to a descriptor, which is then normalised, and one more number: the log-odds of figure."""
    words: Array
    """(K, D) float32 unit vectors."""
    occurrences: Occurrences

    def __post_init__(self) -> None:
        expect(self.words, np.float32, (None, self.projection.outputs - 1), "the codebook's words")
        expect(self.occurrences.words, np.int32, (None,), "the occurrences' words", below=len(self.words))
        if len(self.words) > MAX_WORDS or abs(self.words).max() > 1.001:
            raise InputError(f"expected at most {MAX_WORDS} words, each of length 1")

    @cached_property
    def _similarities(self) -> MLP:
        """From (N, D) descriptors to the scores of `soft_matches`: their cosines with the words."""
        bias = padded(np.zeros(len(self.words), np.float32), SCORE_SIMD_WIDTH, float(NO_SCORE))
        return MLP((padded(self.words.T, SCORE_SIMD_WIDTH),), (bias,))

    @cached_property
    def first_occurrence(self) -> Array:
        """(K + 1,) word k owns the occurrences from entry k up to entry k + 1."""
        return np.searchsorted(self.occurrences.words, np.arange(len(self.words) + 1))

    def match(self, descriptors: Array, count: int) -> tuple[Array, Array]:
        """Soft matches: the (N, count) nearest words of each descriptor, and p(c | e) of eq. 1 for them."""
        return soft_matches(self._similarities(descriptors), count)[:2]


@dataclass(frozen=True, eq=False)
class Matches:
    """The occurrences that support one hypothesis, placed in its ROI crop."""

    occurrences: Occurrences
    indices: Array
    """(N,) int32 into `occurrences`."""
    points: Array
    """(N, 2) float32 points of the ROI crop at which their features lie."""
    weights: Array
    """(N,) float32: p(e, c | o, lambda) of eqs. 3 and 4, up to a common factor."""


@kernel
def soft_matches(scores: Array, count: int) -> tuple[Array, Array, Array]:
    """For each row of float32 scores above -4: the `count` best columns, their probabilities and the best score.

    Rows are filled up to a multiple of `SCORE_SIMD_WIDTH` with `NO_SCORE`. With its column written into the lowest bits
    of each score, every search is a plain maximum.
    """
    rows, columns = scores.shape
    words, shares, best = (
        np.empty((rows, count), np.int32),
        np.empty((rows, count), np.float32),
        np.empty(rows, np.float32),
    )
    keys, numbers, end = (
        np.empty(columns, np.int32),
        np.arange(columns).astype(np.int32),
        columns - SCORE_SIMD_WIDTH + 1,
    )
    for n in range(rows):
        for k in range(0, end, SCORE_SIMD_WIDTH):
            positive = bits(load(scores, n * columns + k, SCORE_SIMD_WIDTH) + 4)
            store(keys, k, positive & -MAX_WORDS | load(numbers, k, SCORE_SIMD_WIDTH))
        for rank in range(count):
            tops = filled(np.int32(0), SCORE_SIMD_WIDTH)
            for k in range(0, end, SCORE_SIMD_WIDTH):
                tops = larger(tops, load(keys, k, SCORE_SIMD_WIDTH))
            top = largest(tops)
            word = words[n, rank] = top & (MAX_WORDS - 1)
            keys[word], shares[n, rank] = 0, scores[n, word] if top else NO_SCORE
    for n in range(rows):
        best[n], shares[n, 0], total = shares[n, 0], 1, np.float32(1)
        for rank in range(1, count):
            shares[n, rank] = np.exp((shares[n, rank] - best[n]) / np.float32(TEMPERATURE))
            total += shares[n, rank]
        for rank in range(count):
            shares[n, rank] /= total
    return words, shares, best
