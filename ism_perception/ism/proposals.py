"""The proposal stage: finds the hypotheses of one or more models, with one pass of the backbone for all."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from ism_perception.core.arrays import Array
from ism_perception.core.frame import MAX_PIXELS
from ism_perception.core.roi import Window
from ism_perception.core.stopwatch import Stopwatch
from ism_perception.errors import InputError
from ism_perception.features.describer import Describer
from ism_perception.features.extractors import STRIDE, Extractor, LearnedFeatures
from ism_perception.features.pyramid import OCTAVE, in_tiles, pyramid
from ism_perception.ism.search import Hypothesis, Search, vote

_HEIGHT_TOLERANCE = 0.65  # A hypothesis's box is an estimate, so one that is a little too short still counts.
_MAX_HYPOTHESES = 300


class ProposalStage:
    """Serves searches whose features are the same."""

    def __init__(self, extractor: Extractor, searches: Sequence[Search], threads: int = 1) -> None:
        self._extractor, self._searches = extractor, searches
        heads = [(search.codebook.projection, STRIDE) for search in searches]
        self._describe = Describer(extractor, heads=heads, threads=threads)

    def __call__(
        self,
        image: Array,
        min_heights: Sequence[float],
        aspects: Sequence[float],
        min_log_odds: float,
        watch: Stopwatch,
    ) -> list[list[Hypothesis]]:
        """For each search, with its least height and its aspect, its hypotheses in order of falling score."""
        scale = max(OCTAVE[0] / (height * aspect**0.5) for height, aspect in zip(min_heights, aspects, strict=True))
        if scale > 1.5 and image.shape[0] * image.shape[1] * scale**2 > MAX_PIXELS:
            raise InputError(
                f"objects of {min(min_heights)} px in a {image.shape[1]}x{image.shape[0]} frame need more than "
                f"{MAX_PIXELS} pixels of search; raise the least height or shrink the frame"
            )
        levels = pyramid(image, scale)
        projected = [in_tiles(self._describe, level.image) for level in levels]
        watch.lap("features")
        found = []
        for k, search in enumerate(self._searches):
            pyramid_votes = [
                vote(self._extractor, search.codebook, *pair)
                for pair in zip(levels, (p[k] for p in projected), strict=True)
            ]
            watch.lap("voting")
            hypotheses = search.hypotheses(pyramid_votes, min_log_odds)
            tall = [
                hypothesis
                for hypothesis in hypotheses
                if hypothesis.box[3] - hypothesis.box[1] >= _HEIGHT_TOLERANCE * min_heights[k]
            ]
            found.append(tall[:_MAX_HYPOTHESES])
            watch.lap("verification")
        return found

    def warm_up(self, image: Array) -> Iterator[Hypothesis]:
        """Load every kernel of each search, by way of a made-up hypothesis."""
        level = pyramid(image, 1)[0]
        for search, projected in zip(self._searches, self._describe(level.image), strict=True):
            level_votes = replace(
                vote(self._extractor, search.codebook, level, projected), poses=np.full((1, 4), 2, np.float32)
            )
            hypothesis = search.hypotheses([level_votes], -np.inf)[0]
            search.support(hypothesis, Window.around(hypothesis.box, (32, 32)))
            yield hypothesis


def features_key(extractor: Extractor) -> str:
    """Equal for extractors that give the same features."""
    return extractor.backbone.fingerprint if isinstance(extractor, LearnedFeatures) else ""
