"""Shares out a frame's pixels among its hypotheses."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from ism_perception.core.arrays import Array, Box
from ism_perception.ism import mdl
from ism_perception.segmentation.regions import assign_free
from ism_perception.segmentation.segmenter import Segmentation


@dataclass(frozen=True, kw_only=True, eq=False)
class Candidate:
    """A hypothesis that has passed both verifiers, with its segmentation."""

    class_index: int
    log_odds: float
    segmentation: Segmentation


@dataclass(frozen=True, kw_only=True, eq=False)
class Instance:
    """A hypothesis that MDL has accepted, and the pixels that it has won."""

    id: int
    class_index: int
    score: float
    segmentation: Segmentation
    box: Box
    mask: Array
    """Box-sized booleans."""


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

    def free_share(index: int) -> float:
        crop = candidates[index].segmentation.crop
        return mdl.unexplained(crop.figure, crop.window, owners) if use_mdl else 1.0

    instances: list[Instance] = []
    for index, log_odds in mdl.select([candidate.log_odds for candidate in candidates], free_share, min_log_odds):
        segmentation, id = final(candidates[index]), len(instances) + 1
        x0, y0, _, _ = area = segmentation.crop.window.covered((image.shape[1], image.shape[0]))
        box, mask = assign_free(segmentation.labels(slice(0, 2), image, area), x0, y0, owners, id)
        if mask.size:
            score, kind = 1 / (1 + math.exp(-log_odds)), candidates[index].class_index
            instances.append(
                Instance(id=id, class_index=kind, score=score, segmentation=segmentation, box=box, mask=mask)
            )
    return instances
