"""Shares out a frame's pixels among its hypotheses.

Overlapping hypotheses compete for each pixel by their own p(figure), eq. 3. One that is likelier false than true
takes only the pixels that are left, so a threshold never changes the instances above it.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from ism_perception.core.arrays import Array, Box, bounding_box, region
from ism_perception.ism import mdl
from ism_perception.segmentation.segmenter import Segmentation

_COMPETING_LOG_ODDS = 0.0
_MIN_KEPT = 0.85


@dataclass(frozen=True, kw_only=True, eq=False)
class Candidate:
    """A verified hypothesis, with its segmentation."""

    class_name: str
    log_odds: float
    angle: float | None = None
    segmentation: Segmentation


@dataclass(frozen=True, kw_only=True, eq=False)
class Instance:
    """A hypothesis that MDL has accepted, and the pixels that it has won."""

    id: int
    class_name: str
    score: float
    segmentation: Segmentation
    box: Box
    mask: Array
    """Box-sized booleans."""
    angle: float | None = None


def score_of(log_odds: float) -> float:
    return 1 / (1 + math.exp(-log_odds))


def lowest_rival(min_log_odds: float) -> float:
    """The log-odds down to which candidates are needed, for instances from `min_log_odds` up."""
    return min(min_log_odds, _COMPETING_LOG_ODDS)


def accept(
    candidates: Sequence[Candidate],
    min_log_odds: float,
    image: Array,
    owners: Array,
    *,
    use_mdl: bool,
    final: Callable[[Candidate], Segmentation],
) -> list[Instance]:
    """The instances in order of falling score. Their ids are written into the (H, W) image `owners`.

    `final` gives the segmentation of a candidate once it is accepted.
    """
    held, size = np.zeros(owners.shape, np.uint8), (image.shape[1], image.shape[0])

    def won_share(index: int) -> float:
        segmentation = candidates[index].segmentation
        return mdl.won_share(segmentation.figure, segmentation.window, held) if use_mdl else 1.0

    accepted: list[tuple[Candidate, Segmentation, float, Box]] = []
    ranking = [candidate.log_odds for candidate in candidates]
    for index, log_odds in mdl.select(ranking, won_share, lowest_rival(min_log_odds)):
        segmentation = final(candidates[index])
        area = segmentation.window.covered(size)
        _claim(segmentation, area, image, owners, held, len(accepted) + 1, use_mdl and log_odds >= _COMPETING_LOG_ODDS)
        accepted.append((candidates[index], segmentation, log_odds, area))
    instances: list[Instance] = []
    for rank, (candidate, segmentation, log_odds, area) in enumerate(accepted, 1):
        won = owners[region(area)] == rank
        x0, y0, x1, y1 = inner = bounding_box(won)
        id = len(instances) + 1 if x1 > x0 and log_odds >= min_log_odds else 0
        if id != rank:
            owners[region(area)][won] = id
        if id:
            instances.append(
                Instance(
                    id=id,
                    class_name=candidate.class_name,
                    score=score_of(log_odds),
                    segmentation=segmentation,
                    box=(area[0] + x0, area[1] + y0, area[0] + x1, area[1] + y1),
                    angle=candidate.angle,
                    mask=won[region(inner)].copy(),
                )
            )
    return instances


def share_out(
    found: Sequence[tuple[int, Box, Candidate]], image: Array, owners: Array, *, use_mdl: bool
) -> list[Instance]:
    """`accept` for candidates whose id and score are final, each with the search's box, in order of falling score.

    They compete for pixels, and one that is wholly outbid has an empty mask.
    """
    held, size = np.zeros(owners.shape, np.uint8), (image.shape[1], image.shape[0])
    areas, instances = [candidate.segmentation.window.covered(size) for _, _, candidate in found], []
    for (id, _, candidate), area in zip(found, areas, strict=True):
        competes = use_mdl and candidate.log_odds >= _COMPETING_LOG_ODDS
        _claim(candidate.segmentation, area, image, owners, held, id, competes)
    for (id, searched, candidate), (left, top, right, bottom) in zip(found, areas, strict=True):
        x0, y0, x1, y1 = bounding_box(owners[top:bottom, left:right] == id)
        box = _fitted(searched, (left + x0, top + y0, left + x1, top + y1)) if x1 > x0 else searched
        instances.append(
            Instance(
                id=id,
                class_name=candidate.class_name,
                score=score_of(candidate.log_odds),
                segmentation=candidate.segmentation,
                box=box,
                mask=owners[region(box)] == id,
            )
        )
    return instances


def _fitted(searched: Box, tight: Box) -> Box:
    """A mask's `tight` box is the more exact, unless neighbours have taken much of the mask. Then it holds both."""
    both = (
        min(searched[0], tight[0]),
        min(searched[1], tight[1]),
        max(searched[2], tight[2]),
        max(searched[3], tight[3]),
    )
    kept = (tight[2] - tight[0]) * (tight[3] - tight[1]) / ((both[2] - both[0]) * (both[3] - both[1]))
    return tight if kept >= _MIN_KEPT else both


def _claim(
    segmentation: Segmentation, area: Box, image: Array, owners: Array, held: Array, id: int, competes: bool
) -> None:
    figure = segmentation.labels(slice(0, 2), image, area)
    mdl.take_pixels(figure, area, segmentation.figure, segmentation.window, owners, held, id, competes)
