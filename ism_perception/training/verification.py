"""Trains the second verifier on the search's own hypotheses, and calibrates the score."""

from collections.abc import Iterable, Sequence

import numpy as np

from ism_perception.annotation import AnnotatedImage
from ism_perception.core.arrays import Array
from ism_perception.core.stopwatch import Stopwatch
from ism_perception.ism.boxes import box_corrections, inside
from ism_perception.ism.classes import wanted_log_odds
from ism_perception.ism.proposals import ProposalStage, Request
from ism_perception.ism.search import LevelVotes, Search
from ism_perception.ism.verification import Verifier, VerifierFeatures, verifier_features
from ism_perception.nn.bfloat16 import unpack
from ism_perception.nn.fitting import UNKNOWN, Samples, fit, log_odds_of
from ism_perception.nn.mlp import MLP
from ism_perception.training.annotations import GROUND
from ism_perception.training.augmentation import jittered
from ism_perception.training.context import TrainingContext
from ism_perception.training.everyday import train_everyday_head
from ism_perception.training.object_class import canonical_size
from ism_perception.training.search_samples import SearchSample, graded, is_object, judge

Trial = tuple[AnnotatedImage, float, float]
"""A view that training has never seen, with the least height and size to search it for."""

_CROP_PIXELS = 12_000
_HEADROOM = 1.5
_MIN_LOG_ODDS = -9.0
_MAX_OF_A_KIND = 2  # right and wrong hypotheses from one sample
_EXPECTED = np.array([0.4, 0.6, -0.5])  # The calibration that a few validation photos must argue against.
_CONVICTION = np.array([40.0, 40.0, 3.0])


def train_verifier(
    training: TrainingContext,
    search: Search,
    search_samples: Sequence[SearchSample],
    pyramid_votes: Sequence[Sequence[LevelVotes]],
    trials: Iterable[Trial],
) -> Verifier:
    size, rng = canonical_size(training.size[0] / training.size[1], _CROP_PIXELS), training.rng("second verifier")
    crop_features, labels = verifier_features(training.extractor, size), search.class_count + 1
    samples, photos = _crops(training, crop_features, search, zip(search_samples, pyramid_votes, strict=True), rng)
    right = is_object(samples.labels[:, 0])
    classes = np.log2(samples.labels[right, 0]).astype(int) - 1
    everyday = train_everyday_head(training, unpack(samples.inputs[right]), classes, photos[right])
    steps, hidden = training.scaled(1000), (64 if labels == 2 else 96,)
    network = fit(
        samples, (labels,), hidden=hidden, steps=steps, batch=128, rng=rng, rate=0.001, decay=3, noise=0.8, whiten=False
    )
    network = log_odds_of(network, labels)
    calibration = calibrate(training, search, crop_features, network, trials)
    return Verifier(size=size, network=network, calibration=calibration, headroom=_HEADROOM, everyday=everyday)


def _crops(
    training: TrainingContext,
    crop_features: VerifierFeatures,
    search: Search,
    voted: Iterable[tuple[SearchSample, Sequence[LevelVotes]]],
    rng: np.random.Generator,
) -> tuple[Samples, Array]:
    """Right and wrong boxes of each sample, and which photo each is from."""
    parts, photos, every_class = [], [], np.ones(search.class_count, bool)
    for sample, levels in training.through(list(voted), 14):
        view, found = sample.view, search.hypotheses(levels, every_class, _MIN_LOG_ODDS)[:12]
        near = [jittered(subject.box, rng, 0.1) for subject in view.objects[:1]]
        anywhere = np.sort(rng.random((2, 2)), axis=0).ravel() * np.tile(view.frame.image.shape[1::-1], 2)
        boxes = inside(np.array([*near, *(hypothesis.box for hypothesis in found), anywhere]), view.frame.image)
        labels, nearest, ious = graded(training, view, boxes, rng)
        if not view.exhaustive:  # A confident stray may be an object that nobody drew.
            log_odds = np.array([0] * len(near) + [hypothesis.log_odds for hypothesis in found] + [0])
            labels[(ious < 0.1) & (log_odds > 1)] = UNKNOWN
        chosen = np.concatenate(
            [np.flatnonzero(kind)[:_MAX_OF_A_KIND] for kind in (is_object(labels), labels == GROUND)]
        )
        corrections = np.where(ious[:, None] < 0.3, np.nan, box_corrections(boxes, nearest)).astype(np.float32)
        if len(chosen):
            evidence = crop_features(view.frame.image, boxes[chosen])
            parts.append(Samples(evidence, labels[chosen, None], corrections[chosen]))
            photos += [sample.photo] * len(chosen)
    return Samples.joined(parts), np.array(photos)


def calibrate(
    training: TrainingContext, search: Search, crop_features: VerifierFeatures, network: MLP, trials: Iterable[Trial]
) -> tuple[float, float, float]:
    """Logistic regression on the hypotheses in the trials. See `Verifier.calibration`."""
    from scipy.optimize import minimize

    margins, propose, wanted = [], ProposalStage(training.extractor, [search]), np.ones(search.class_count, bool)
    for view, min_height, min_size in trials:
        request = Request(wanted=wanted, min_height=min_height, min_size=min_size, min_log_odds=-4)
        found = propose(view.frame.image, [request], Stopwatch())[0][: 20 + 2 * len(view.objects)]
        boxes = np.array([hypothesis.box for hypothesis in found]).reshape(-1, 4)
        labels, nearest, ious = judge(training, view, boxes, 0.5)
        taken = set()
        for hypothesis, label, box, iou in zip(found, labels, map(tuple, nearest), ious, strict=True):
            # What overlaps an object that is already found is left to MDL, and a stray may be one that nobody drew.
            if label != UNKNOWN and (view.exhaustive if iou < 0.1 else box not in taken):
                second = wanted_log_odds(network(crop_features(view.frame.image, hypothesis.box[None])), wanted)[0]
                margins.append(np.array([hypothesis.log_odds, second, 1]) * (-1 if label == GROUND else 1))
            if is_object(label):
                taken.add(box)

    def loss(factors: Array) -> float:
        misfit = np.logaddexp(0, -np.reshape(margins, (-1, 3)) @ factors).sum()
        return float(misfit + _CONVICTION @ (factors - _EXPECTED) ** 2)

    first, second, constant = minimize(loss, _EXPECTED, bounds=[(0.1, 1), (0.1, 1.5), (-4, 2)]).x.tolist()
    return first, second, constant
