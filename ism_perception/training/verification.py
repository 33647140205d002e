"""Trains the second verifier on the search's own hypotheses, and calibrates the score."""

from collections.abc import Iterable, Sequence

import numpy as np

from ism_perception.annotation import AnnotatedImage
from ism_perception.core.arrays import Array
from ism_perception.core.stopwatch import Stopwatch
from ism_perception.ism.boxes import box_corrections, inside
from ism_perception.ism.proposals import ProposalStage
from ism_perception.ism.search import LevelVotes, Search
from ism_perception.ism.verification import VerifierFeatures
from ism_perception.nn.fitting import UNKNOWN, Samples, fit, log_odds_of
from ism_perception.nn.mlp import MLP
from ism_perception.training.annotations import FIGURE, GROUND
from ism_perception.training.augmentation import jittered
from ism_perception.training.context import TrainingContext
from ism_perception.training.search_samples import SearchSample, graded, judge

_MIN_LOG_ODDS = -9.0
_MAX_OF_A_KIND = 2  # right and wrong hypotheses from one sample
_EXPECTED = np.array([0.4, 0.6, -0.5])  # The calibration that a few validation photos must argue against.
_CONVICTION = np.array([40.0, 40.0, 3.0])


def train_network(
    training: TrainingContext,
    crop_features: VerifierFeatures,
    search: Search,
    search_samples: Sequence[SearchSample],
    pyramid_votes: Sequence[Sequence[LevelVotes]],
) -> MLP:
    rng, parts = training.rng("second verifier"), []
    for sample, levels in training.through(list(zip(search_samples, pyramid_votes, strict=True)), 14):
        view, found = sample.view, search.hypotheses(levels, _MIN_LOG_ODDS)[:12]
        near = [jittered(subject.box, rng, 0.1) for subject in view.objects[:1]]
        anywhere = np.sort(rng.random((2, 2)), axis=0).ravel() * np.tile(view.frame.image.shape[1::-1], 2)
        boxes = inside(np.array([*near, *(hypothesis.box for hypothesis in found), anywhere]), view.frame.image)
        labels, nearest, ious = graded(view, boxes, rng)
        if not view.exhaustive:  # A confident stray may be an object that nobody drew.
            log_odds = np.array([0] * len(near) + [hypothesis.log_odds for hypothesis in found] + [0])
            labels[(ious < 0.1) & (log_odds > 1)] = UNKNOWN
        chosen = np.concatenate([np.flatnonzero(labels == kind)[:_MAX_OF_A_KIND] for kind in (FIGURE, GROUND)])
        corrections = np.where(ious[:, None] < 0.3, np.nan, box_corrections(boxes, nearest)).astype(np.float32)
        if len(chosen):
            evidence = crop_features(view.frame.image, boxes[chosen])
            parts.append(Samples(evidence, labels[chosen, None], corrections[chosen]))
    samples, steps = Samples.joined(parts), training.scaled(1000)
    network = fit(
        samples, (2,), hidden=(64,), steps=steps, batch=128, rng=rng, rate=0.001, decay=3, noise=0.8, whiten=False
    )
    return log_odds_of(network)


def calibrate(
    proposals: ProposalStage,
    crop_features: VerifierFeatures,
    network: MLP,
    trials: Iterable[tuple[AnnotatedImage, float, float]],
) -> tuple[float, float, float]:
    """Logistic regression on the hypotheses in (view, least height, aspect) trials that training has never seen."""
    from scipy.optimize import minimize

    margins = []
    for view, min_height, aspect in trials:
        found = proposals(view.frame.image, [min_height], [aspect], -4, Stopwatch())[0][:20]
        labels, nearest, ious = judge(view, np.array([hypothesis.box for hypothesis in found]).reshape(-1, 4), 0.5)
        taken = set()
        for hypothesis, label, box, iou in zip(found, labels, map(tuple, nearest), ious, strict=True):
            # What overlaps an object that is already found is left to MDL, and a stray may be one that nobody drew.
            if label != UNKNOWN and (view.exhaustive if iou < 0.1 else box not in taken):
                second = network(crop_features(view.frame.image, hypothesis.box[None]))[0, 0]
                margins.append(np.array([hypothesis.log_odds, second, 1]) * (1 if label == FIGURE else -1))
            if label == FIGURE:
                taken.add(box)

    def loss(factors: Array) -> float:
        misfit = np.logaddexp(0, -np.reshape(margins, (-1, 3)) @ factors).sum()
        return float(misfit + _CONVICTION @ (factors - _EXPECTED) ** 2)

    first, second, constant = minimize(loss, _EXPECTED, bounds=[(0.1, 1), (0.1, 1), (-4, 2)]).x.tolist()
    return first, second, constant
