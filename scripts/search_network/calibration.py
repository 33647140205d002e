"""Fits the verifier that turns a mode's evidence into a probability, on photos that the network has not seen."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from scipy.optimize import minimize

from ism_perception.annotation import AnnotatedImage
from ism_perception.core.arrays import Array, box_ious, region
from ism_perception.core.stopwatch import Stopwatch
from ism_perception.ism.boxes import whole_boxes
from ism_perception.ism.dense_proposals import DenseProposalStage, accepted, frame_boxes
from ism_perception.ism.dense_search import DenseSearch
from ism_perception.nn.mlp import MLP
from ism_perception.training.warping import affine, boxes_of, warp
from scripts.search_network.collage import VEHICLES

_MIN_HEIGHTS = 24, 32, 40, 56
_EMPTY_WEIGHT = 2.0  # Most frames show no object, and the photos should say so.
_CONVICTION = 8.0
_MIN_LOG_ODDS = -5.0


def calibrated(search: DenseSearch, photos: Sequence[AnnotatedImage], class_names: Sequence[str]) -> DenseSearch:
    """A logistic regression on what MDL accepts. That depends on the verifier, so it is done twice."""
    photos = [*photos, *map(_mirrored, photos)]
    for _ in range(2):
        stage = DenseProposalStage(search)
        trials = [each for photo in photos for each in _trials(stage, search, photo, class_names)]
        search = replace(search, verifier=_regression(*map(np.array, zip(*trials, strict=True))))
    return search


def _regression(evidence: Array, losses: Array, right: Array, weights: Array) -> MLP:
    def loss(factors: Array) -> float:
        margins = (evidence @ factors[:-1] + factors[-1] + losses) * np.where(right, 1, -1)
        return float(weights @ np.logaddexp(0, -margins) + _CONVICTION * factors[:-1] @ factors[:-1])

    factors = minimize(loss, np.zeros(evidence.shape[1] + 1)).x.astype(np.float32)
    return MLP((factors[:-1, None].copy(),), (factors[-1:].copy(),))


def _mirrored(photo: AnnotatedImage) -> AnnotatedImage:
    size = photo.frame.image.shape[1::-1]
    return warp(photo, affine(np.diag([-1.0, 1]), np.array([size[0], 0])), size)


def _trials(
    stage: DenseProposalStage, search: DenseSearch, photo: AnnotatedImage, class_names: Sequence[str]
) -> Iterator[tuple[Array, float, bool, float]]:
    """For each hypothesis whose truth is known: its evidence, what MDL took from it, that truth, and a weight."""
    true, weight = boxes_of(photo), 1 if photo.objects else _EMPTY_WEIGHT
    kinds = np.array([_kind(obj.class_name) for obj in photo.objects])
    for min_height in _MIN_HEIGHTS:
        if not (levels := list(stage.modes(photo.frame.image, min_height, Stopwatch()))):
            continue
        evidence = np.concatenate([modes.evidence for modes in levels])
        classes = np.concatenate([modes.shares.argmax(1) for modes in levels])
        log_odds, free = search.verifier(evidence)[:, 0], np.ones(len(true), bool)
        chosen, savings = accepted(levels, log_odds, _MIN_LOG_ODDS)
        boxes = whole_boxes(frame_boxes(levels)[chosen], photo.frame.image)
        for k, saving, box in zip(chosen, savings, boxes, strict=True):
            ious = box_ious(np.array([box]), true)[0] * (free & (kinds == _kind(class_names[classes[k]])))
            if right := ious.max(initial=0) >= 0.5:
                free[ious.argmax()] = False
            if box[3] - box[1] >= min_height and (right or photo.ignore[region(box)].mean() < 0.25):
                yield evidence[k], saving - log_odds[k], right, weight


def _kind(class_name: str) -> str:
    """A vehicle that is found under another vehicle's name is there all the same."""
    return VEHICLES[0] if class_name in VEHICLES else class_name
