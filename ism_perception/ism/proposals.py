"""The proposal stage: finds the hypotheses of one or more searches, with one pass of the backbone for all."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from ism_perception.core.arrays import Array
from ism_perception.core.frame import MAX_PIXELS
from ism_perception.core.roi import Window
from ism_perception.core.stopwatch import Stopwatch
from ism_perception.errors import InputError
from ism_perception.features.describer import Describer
from ism_perception.features.extractors import STRIDE, Extractor, LearnedFeatures
from ism_perception.features.pyramid import OCTAVE, in_tiles, pyramid
from ism_perception.ism.search import Hypothesis, Search, sliding_windows, vote, with_poses

MAX_HYPOTHESES = 5000
_HEIGHT_TOLERANCE = 0.65  # A hypothesis's box is an estimate, so one that is a little too short still counts.

logger = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True, eq=False)
class Request:
    """What one search is asked for."""

    wanted: Array
    """(K,) booleans: the classes."""
    min_height: float
    """Of an object, in pixels."""
    min_size: float
    """The root of the area of the smallest object's box, in pixels."""
    min_log_odds: float


class ProposalStage:
    """Serves searches whose features are the same."""

    def __init__(self, extractor: Extractor, searches: Sequence[Search], threads: int = 1) -> None:
        self._extractor, self._searches = extractor, searches
        heads = [(search.codebook.projection, STRIDE) for search in searches]
        self._describe = Describer(extractor, heads=heads, threads=threads)

    def __call__(
        self, image: Array, requests: Sequence[Request], watch: Stopwatch, *, voting: bool = True
    ) -> list[list[Hypothesis]]:
        """For each search, its hypotheses in order of falling score. Without `voting`, they are sliding windows."""
        smallest = min(requests, key=lambda request: request.min_size)
        scale = OCTAVE[0] / smallest.min_size
        check_scale(image, scale, smallest.min_height)
        levels = pyramid(image, scale)
        projected = [in_tiles(self._describe, level.image) for level in levels]
        watch.lap("features")
        found = []
        for k, (search, request) in enumerate(zip(self._searches, requests, strict=True)):
            votes = [
                vote(self._extractor, search.codebook, level, maps[k], search.min_density)
                for level, maps in zip(levels, projected, strict=True)
            ]
            watch.lap("voting")
            votes = votes if voting else [sliding_windows(level_votes) for level_votes in votes]
            shortest = _HEIGHT_TOLERANCE * request.min_height
            hypotheses = search.hypotheses(votes, request.wanted, request.min_log_odds)
            found.append(best_few([each for each in hypotheses if each.box[3] - each.box[1] >= shortest]))
            watch.lap("verification")
        return found

    def warm_up(self, image: Array) -> Iterator[Hypothesis]:
        """Load every kernel of each search, by way of a made-up hypothesis."""
        level = pyramid(image, 1)[0]
        for search, projected in zip(self._searches, self._describe(level.image), strict=True):
            level_votes = vote(self._extractor, search.codebook, level, projected)
            level_votes = with_poses(level_votes, np.full((1, 4), 2, np.float32))
            if search.codebook.occurrences.angles is not None:
                level_votes.space.angles(level_votes.poses, search.codebook.occurrences.angles)
            hypothesis = search.hypotheses([level_votes], np.ones(search.class_count, bool), -np.inf)[0]
            hypothesis.support(search.codebook.occurrences, Window.around(hypothesis.box, (32, 32)))
            yield hypothesis


def check_scale(image: Array, scale: float, min_height: float) -> None:
    """Refuse to enlarge a frame beyond what can be searched."""
    if scale > 1.5 and image.shape[0] * image.shape[1] * scale**2 > MAX_PIXELS:
        raise InputError(
            f"objects of {min_height} px in a {image.shape[1]}x{image.shape[0]} frame need more than "
            f"{MAX_PIXELS} pixels of search; raise the least height or shrink the frame"
        )


def best_few(hypotheses: list[Hypothesis]) -> list[Hypothesis]:
    """As many as a frame may have, of hypotheses in order of falling score."""
    if len(hypotheses) > MAX_HYPOTHESES:
        logger.warning("a frame has %d hypotheses; only the best %d count", len(hypotheses), MAX_HYPOTHESES)
    return hypotheses[:MAX_HYPOTHESES]


def features_key(extractor: Extractor) -> str:
    """Equal for extractors that give the same features."""
    return extractor.backbone.fingerprint if isinstance(extractor, LearnedFeatures) else ""
