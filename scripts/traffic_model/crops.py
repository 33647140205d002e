"""The second verifier's training crops: the search's own hypotheses in augmented views, as stride-16 maps."""

from dataclasses import dataclass, replace

import numpy as np
from tqdm import tqdm

from ism_perception.annotation import AnnotatedImage
from ism_perception.core.arrays import Array, box_ious
from ism_perception.core.roi import Window
from ism_perception.core.stopwatch import Stopwatch
from ism_perception.features.cutout import cut_out
from ism_perception.features.describer import Describer
from ism_perception.ism.boxes import box_corrections, inside
from ism_perception.ism.proposals import ProposalStage, Request
from ism_perception.ism.search import Search
from ism_perception.nn.backbone import UNIT
from ism_perception.nn.fitting import UNKNOWN
from ism_perception.training.augmentation import jittered
from ism_perception.training.context import TrainingContext
from ism_perception.training.search_samples import judge
from ism_perception.training.warping import boxes_of

CROP = (112, 112)

_EXTENT, _SIZES = (288, 208), (26.0, 190.0)
_EAGERNESS = 8  # the factor on the votes when false alarms are mined


@dataclass(frozen=True, eq=False)
class Crops:
    maps: Array
    """(N, 7, 7, 96) int8, in the backbone's own steps."""
    pooled: Array
    """(N, 960) float16: the mean of the last map before tuning."""
    classes: Array
    """(N,) of the nearest object."""
    corrections: Array
    """(N, 4) to that object's box."""
    ious: Array
    """(N,) with it."""


def make_crops(training: TrainingContext, search: Search, count: int, *, mining: bool = False) -> Crops:
    """With `mining`, most are false alarms. The search knows these photos too well to raise many unless it is eager."""
    if mining:
        occurrences = replace(search.codebook.occurrences, weights=search.codebook.occurrences.weights * _EAGERNESS)
        search = replace(search, codebook=replace(search.codebook, occurrences=occurrences))
    rng, propose = training.rng("mined crops" if mining else "crops"), ProposalStage(training.extractor, [search])
    quotas, object_share = ((3, 2, 8), 0.5) if mining else ((4, 3, 3), 0.68)
    describer, wanted = Describer(training.extractor, strides=[16, 32]), np.ones(search.class_count, bool)
    request = Request(wanted=wanted, min_height=24, min_size=40, min_log_odds=-6)
    crops = Crops(
        np.empty((count, 7, 7, 96), np.int8),
        np.empty((count, 960), np.float16),
        np.empty(count, np.int64),
        np.empty((count, 4), np.float32),
        np.empty(count, np.float32),
    )
    with tqdm(total=count, desc="Crops", disable=None) as bar:
        done = 0
        while done < count:
            if rng.random() < object_share:
                view = training.augmenter.of_object(rng, _SIZES, _EXTENT)[1]
            else:
                view = training.augmenter.of_anything(rng, _EXTENT)
            found = [each.box for each in propose(view.frame.image, [request], Stopwatch())[0]]
            boxes = _chosen(training, view, found, quotas, rng)[: count - done]
            _, nearest, ious = judge(training, view, boxes, 0.5)
            rows, classes = slice(done, done + len(boxes)), [training.class_index(obj) for obj in view.objects]
            crops.corrections[rows], crops.ious[rows] = box_corrections(boxes, nearest), ious
            crops.classes[rows] = np.take(classes, box_ious(boxes, boxes_of(view)).argmax(1)) if classes else 0
            for fine, last in describer.many([cut_out(view.frame.image, Window.around(box, CROP)) for box in boxes]):
                crops.maps[done], crops.pooled[done] = fine / UNIT, last.mean((0, 1))
                done += 1
            bar.update(len(boxes))
    return crops


def _chosen(
    training: TrainingContext,
    view: AnnotatedImage,
    found: list[Array],
    quotas: tuple[int, int, int],
    rng: np.random.Generator,
) -> Array:
    """Right, near and wrong boxes up to `quotas`: the search's, and some near the truth, across two, and anywhere."""
    true = boxes_of(view)
    true = true[true[:, 3] - true[:, 1] >= 18]
    near = [*jittered(true[:1], rng, 0.07), *jittered(rng.permutation(true)[:2], rng, 0.14)]
    if len(true) > 1:
        other = true[1 + box_ious(true[:1], true[1:]).argmax()]
        near.append(np.r_[np.minimum(true[0, :2], other[:2]), np.maximum(true[0, 2:], other[2:])])
    anywhere = np.sort(rng.random((2, 2)), axis=0).ravel() * np.tile(view.frame.image.shape[1::-1], 2)
    boxes = inside(np.array([*near[:1], *found, *near[1:], anywhere]), view.frame.image)
    labels, _, ious = judge(training, view, boxes, 0.5)
    known = (labels != UNKNOWN) & ((ious >= 0.2) | view.exhaustive)
    chosen = []
    for (low, high), quota in zip(((0.5, 1.01), (0.2, 0.5), (0, 0.2)), quotas, strict=True):
        rows = np.flatnonzero(known & (ious >= low) & (ious < high))
        # Right boxes are drawn evenly, so that the doubtful ones are among them. Of the wrong ones, the best count.
        chosen.append((rng.permutation(rows) if low >= 0.5 else rows)[:quota])
    return boxes[np.concatenate(chosen)]
