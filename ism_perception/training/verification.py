"""Trains the second verifier on the search's own hypotheses, and calibrates the score."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from ism_perception.annotation import AnnotatedImage
from ism_perception.core.arrays import Array
from ism_perception.core.stopwatch import Stopwatch
from ism_perception.ism.boxes import inside
from ism_perception.ism.classes import wanted_log_odds
from ism_perception.ism.proposals import ProposalStage, Request
from ism_perception.ism.search import LevelVotes, Search
from ism_perception.ism.verification import ANGLE_UNIT, Verifier, VerifierFeatures, verifier_features
from ism_perception.nn.fitting import UNKNOWN, Samples, fit, log_odds_of
from ism_perception.nn.mlp import MLP
from ism_perception.training.annotations import GROUND
from ism_perception.training.augmentation import jittered
from ism_perception.training.context import TrainingContext
from ism_perception.training.everyday import Everyday
from ism_perception.training.object_class import canonical_size
from ism_perception.training.search_samples import SearchSample, graded, is_object, judge
from ism_perception.training.turning import TurnedView
from ism_perception.training.warping import boxes_of

Trial = tuple[AnnotatedImage, float, float]
"""A view that training has never seen, with the least height and size to search it for."""

_CROP_PIXELS = 12_000
_HEADROOM = 1.5
_MIN_LOG_ODDS = -9.0
_MAX_OF_A_KIND = 2  # right and wrong hypotheses from one sample
_EXPECTED = np.array([0.4, 0.6, -0.5])  # The calibration that a few validation photos must argue against.
_CONVICTION = np.array([40.0, 40.0, 3.0])


def crop_size(training: TrainingContext) -> tuple[int, int]:
    return canonical_size(training.size[0] / training.size[1], _CROP_PIXELS)


def train_verifier(
    training: TrainingContext,
    search: Search,
    search_samples: Sequence[SearchSample],
    pyramid_votes: Sequence[Sequence[LevelVotes]],
    trials: Iterable[Trial],
    everyday: Everyday,
) -> Verifier:
    size, rng = crop_size(training), training.rng("second verifier")
    crop_features, labels = verifier_features(training.extractor, size), search.class_count + 1
    samples = _crops(training, crop_features, search, zip(search_samples, pyramid_votes, strict=True), rng)
    head = everyday.head(samples)
    turning = _train_turning(training, crop_features, search_samples, rng) if training.any_angle else None
    steps, hidden = training.scaled(1000), (64 if labels == 2 else 96,)
    network = fit(
        samples, (labels,), hidden=hidden, steps=steps, batch=128, rng=rng, rate=0.001, decay=3, noise=0.8, whiten=False
    )
    verifier = Verifier(
        size=size,
        network=log_odds_of(network, labels),
        calibration=(0, 1, 0),
        headroom=_HEADROOM,
        everyday=head,
        turning=turning,
    )
    return calibrated(training, search, verifier, trials)


def _train_turning(
    training: TrainingContext,
    crop_features: VerifierFeatures,
    search_samples: Sequence[SearchSample],
    rng: np.random.Generator,
) -> MLP:
    """From crops of each sample's subject that are a little askew."""
    parts = []
    for sample in training.through([sample for sample in search_samples if sample.subject], 4):
        boxes = jittered(sample.turned.boxes_in_image(boxes_of(sample.view)[[0] * 3]), rng, 0.05)
        errors = rng.normal(0, (0.1, 0.25, 0.4)).clip(-0.8, 0.8)
        evidence = crop_features(sample.turned.image, boxes, sample.turned.angle - errors)
        parts.append(Samples(evidence, np.empty((3, 0), np.uint64), (errors[:, None] / ANGLE_UNIT).astype(np.float32)))
    steps = training.scaled(1200)
    return fit(
        Samples.joined(parts),
        (),
        hidden=(64,),
        steps=steps,
        batch=128,
        rng=rng,
        rate=0.001,
        decay=2,
        noise=0.5,
        whiten=False,
    )


def _crops(
    training: TrainingContext,
    crop_features: VerifierFeatures,
    search: Search,
    voted: Iterable[tuple[SearchSample, Sequence[LevelVotes]]],
    rng: np.random.Generator,
) -> Samples:
    """Right and wrong boxes of each sample."""
    parts, every_class = [], np.ones(search.class_count, bool)
    for sample, levels in training.through(list(voted), 14):
        view, turned, found = sample.view, sample.turned, search.hypotheses(levels, every_class, _MIN_LOG_ODDS)[:12]
        near = jittered(turned.boxes_in_image(boxes_of(view)[:1]), rng, 0.1)
        anywhere = np.sort(rng.random((2, 2)), axis=0).ravel() * np.tile(turned.image.shape[1::-1], 2)
        boxes, angles = np.array([*near, *(hypothesis.box for hypothesis in found), anywhere], np.float32), None
        if training.any_angle:
            angles = np.r_[rng.normal(turned.angle, 0.12, len(near)), [each.angle for each in found], rng.normal()]
        else:
            boxes = inside(boxes, turned.image)
        labels, corrections, _, ious = graded(training, turned, boxes, angles, rng)
        if not view.exhaustive:  # A confident stray may be an object that nobody drew.
            log_odds = np.array([0] * len(near) + [hypothesis.log_odds for hypothesis in found] + [0])
            labels[(ious < 0.1) & (log_odds > 1)] = UNKNOWN
        chosen = np.concatenate(
            [np.flatnonzero(kind)[:_MAX_OF_A_KIND] for kind in (is_object(labels), labels == GROUND)]
        )
        if len(chosen):
            evidence = crop_features(turned.image, boxes[chosen], None if angles is None else angles[chosen])
            parts.append(Samples(evidence, labels[chosen, None], corrections[chosen]))
    return Samples.joined(parts)


def calibrated(training: TrainingContext, search: Search, verifier: Verifier, trials: Iterable[Trial]) -> Verifier:
    """The verifier with its `calibration` from a logistic regression on the hypotheses in the trials."""
    from scipy.optimize import minimize

    margins, propose, wanted = [], ProposalStage(training.extractor, [search]), np.ones(search.class_count, bool)
    crop_features, rng = verifier_features(training.extractor, verifier.size), training.rng("turned trials")
    for view, min_height, min_size in trials:
        turned = TurnedView.of(view, rng, any_angle=training.any_angle)
        request = Request(wanted=wanted, min_height=min_height, min_size=min_size, min_log_odds=-4)
        if not (found := propose(turned.image, [request], Stopwatch())[0][: 20 + 2 * len(view.objects)]):
            continue
        boxes = np.array([hypothesis.box for hypothesis in found])
        boxes, _, evidence = verifier.aligned(crop_features, turned.image, boxes, [each.angle for each in found])
        seconds, taken = wanted_log_odds(verifier.network(evidence), wanted), set()
        labels, nearest, ious = judge(training, view, turned.boxes_in_view(boxes), 0.5)
        for hypothesis, second, label, box, iou in zip(found, seconds, labels, map(tuple, nearest), ious, strict=True):
            # What overlaps an object that is already found is left to MDL, and a stray may be one that nobody drew.
            if label != UNKNOWN and (view.exhaustive if iou < 0.1 else box not in taken):
                margins.append(np.array([hypothesis.log_odds, second, 1]) * (-1 if label == GROUND else 1))
            if is_object(label):
                taken.add(box)

    def loss(factors: Array) -> float:
        misfit = np.logaddexp(0, -np.reshape(margins, (-1, 3)) @ factors).sum()
        return float(misfit + _CONVICTION @ (factors - _EXPECTED) ** 2)

    first, second, constant = minimize(loss, _EXPECTED, bounds=[(0.1, 1), (0.1, 1.5), (-4, 2)]).x.tolist()
    return replace(verifier, calibration=(first, second, constant))
