"""The proposal stage of a dense search. Its cells tell figure from ground well, so MDL needs no ROI crop."""

import math
from collections.abc import Iterator, Sequence

import cv2
import numpy as np

from ism_perception.core.arrays import Array, Box
from ism_perception.core.roi import Window
from ism_perception.core.stopwatch import Stopwatch
from ism_perception.features.describer import Describer
from ism_perception.features.extractors import STRIDE, LearnedFeatures
from ism_perception.features.pyramid import Level, in_tiles, level_of
from ism_perception.ism import mdl
from ism_perception.ism.boxes import non_maximum_suppression, whole_boxes
from ism_perception.ism.classes import choose_classes
from ism_perception.ism.dense_search import DenseSearch, Modes, Voters, cell_figure
from ism_perception.ism.proposals import Request, best_few, check_scale
from ism_perception.ism.search import Hypothesis, LevelVotes

_SHORTEST = 30.0  # Pixels of the first level that the shortest object is tall.
_HEIGHT_TOLERANCE = 0.75
_LEVEL_STEP = 2.5
_LARGE = 130.0, 180.0  # Between these sizes the next level takes over, or each half of a long car would vote apart.
_NEXT_LEVEL_ALWAYS = 600.0  # In a level of this size, an object may be too large for any cell to tell so.
_TILE, _HALO = 1536, 128
_NMS_IOU = 0.7


class DenseProposalStage:
    def __init__(self, search: DenseSearch, threads: int = 1) -> None:
        self._search, self._extractor = search, LearnedFeatures(search.network)
        self._describe = Describer(self._extractor, heads=[(search.head, STRIDE)], threads=threads)

    def __call__(
        self, image: Array, request: Request, watch: Stopwatch, *, voting: bool = True, use_mdl: bool = True
    ) -> list[Hypothesis]:
        """The hypotheses that MDL accepts, each with a wanted class, in order of falling score."""
        levels = list(self.modes(image, request.min_height, watch, voting=voting))
        if not levels:
            return []
        log_odds = self._search.verifier(np.concatenate([modes.evidence for modes in levels]))[:, 0]
        chosen, log_odds = accepted(levels, log_odds, request.min_log_odds, use_mdl)
        logits = np.log(np.concatenate([modes.shares for modes in levels])[chosen] + 1e-12)
        classes, log_odds = choose_classes(logits, request.wanted, log_odds)
        boxes, sources = frame_boxes(levels)[chosen], _sources(levels)
        tall = boxes[:, 3] - boxes[:, 1] >= _HEIGHT_TOLERANCE * request.min_height
        found = [
            Hypothesis(
                box=boxes[k],
                log_odds=log_odds.item(k),
                logits=logits[k],
                class_index=classes.item(k),
                level_votes=modes.level_votes,
                pose=modes.level_votes.poses[index],
            )
            for k in np.flatnonzero(tall & (log_odds >= request.min_log_odds)).tolist()
            for modes, index in [sources[chosen[k]]]
        ]
        watch.lap("mdl")
        return best_few(sorted(found, key=lambda hypothesis: -hypothesis.log_odds))

    def modes(self, image: Array, min_height: float, watch: Stopwatch, *, voting: bool = True) -> Iterator[Modes]:
        """Those of each level that has any. A coarser one is made only where objects may be too large for the last."""
        scale, smallest, source = _SHORTEST / min_height, 0.0, image
        check_scale(image, scale, min_height)
        while True:
            level = level_of(source, image.shape, scale, self._extractor.alignment)
            (answers,) = in_tiles(self._describe, level.image, _TILE, _HALO)
            watch.lap("features")
            voters, size = Voters.of(answers, (smallest, math.inf)), math.sqrt(level.image[..., 0].size)
            last = size < 1.2 * _LARGE[1] or (size < _NEXT_LEVEL_ALWAYS and voters.largest < _LARGE[1])
            if not last:
                voters = Voters.of(answers, (smallest, _LARGE[1]))
            if len(voters.poses):
                modes = self._search.modes(level, answers, voters, voting=voting)
                watch.lap("voting")
                yield modes
            if last:
                return
            scale, smallest, source = scale / _LEVEL_STEP, _LARGE[0] / _LEVEL_STEP, level.image

    def warm_up(self, image: Array) -> None:
        """Load every kernel, by way of made-up answers."""
        level = Level(image, np.ones(4, np.float32))
        answers = np.full_like(self._describe(image)[0], 3)
        modes = self._search.modes(level, answers, Voters.of(answers))
        accepted([modes], self._search.verifier(modes.evidence)[:, 0], -math.inf, True)
        box, pose = modes.boxes[0], modes.level_votes.poses[0]
        hypothesis = Hypothesis(box=box, log_odds=0, logits=modes.shares[0], level_votes=modes.level_votes, pose=pose)
        hypothesis.support(self._search.codebook.occurrences, Window.around(box, (32, 32)))


def frame_boxes(levels: Sequence[Modes]) -> Array:
    """(N, 4) the boxes of all levels' modes, in the frame."""
    return np.concatenate([modes.boxes / modes.level_votes.level.scale for modes in levels])


def accepted(
    levels: Sequence[Modes], log_odds: Array, min_log_odds: float, use_mdl: bool = True
) -> tuple[Array, Array]:
    """The indices of the modes that together explain the finest level's cells best, and their savings as log-odds."""
    order = np.argsort(-log_odds, kind="stable")[: np.count_nonzero(log_odds >= min_log_odds)]
    order = order[non_maximum_suppression(frame_boxes(levels)[order], _NMS_IOU)]
    if not use_mdl:
        return order, log_odds[order]
    finest, sources, chosen, savings = levels[0].level_votes, _sources(levels), [], []
    held, owners = (np.zeros(finest.cells.shape[:2], dtype) for dtype in (np.uint8, np.uint16))
    figures = [_figure_in(finest, *sources[k]) for k in order.tolist()]
    for k, saving in mdl.select(log_odds[order].tolist(), lambda k: mdl.won_share(*figures[k][1:], held), min_log_odds):
        area, figure, window = figures[k]
        mdl.take_pixels((figure > 0.5).view(np.uint8), area, figure, window, owners, held, 1, True)
        chosen.append(k)
        savings.append(saving)
    return order[chosen], np.array(savings)


def _sources(levels: Sequence[Modes]) -> list[tuple[Modes, int]]:
    return [(modes, index) for modes in levels for index in range(len(modes.boxes))]


def _figure_in(finest: LevelVotes, modes: Modes, index: int) -> tuple[Box, Array, Window]:
    """A mode's box of cells in the finest level, its p(figure) on them, and that box as a window."""
    figure, (x0, y0, x1, y1) = cell_figure(modes.level_votes.cells, modes.boxes[index])
    if modes.level_votes is not finest:
        edges = np.multiply((x0, y0, x1, y1), finest.level.scale / modes.level_votes.level.scale)
        ((x0, y0, x1, y1),) = whole_boxes([edges], finest.cells)
        figure = cv2.resize(figure, (x1 - x0, y1 - y0))
    return (x0, y0, x1, y1), figure, Window(float(x0), float(y0), float(x1), float(y1), x1 - x0, y1 - y0)
