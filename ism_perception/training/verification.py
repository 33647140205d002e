"""Trains the second verifier on the search's own hypotheses, and calibrates the score."""

from collections.abc import Iterable, Sequence

import numpy as np

from ism_perception.annotation import AnnotatedImage
from ism_perception.arrays import Array
from ism_perception.features.perceptron import Perceptron
from ism_perception.finder import Finder, Stopwatch
from ism_perception.ism.boxes import box_corrections, inside
from ism_perception.ism.search import Ballot, Search
from ism_perception.ism.verification import Glance
from ism_perception.training.annotations import FIGURE, GROUND
from ism_perception.training.course import Course
from ism_perception.training.fitting import UNKNOWN, Samples, fit, log_odds_of
from ism_perception.training.scenes import Scene, graded, judge
from ism_perception.training.views import jittered

_LEAST_LOG_ODDS = -9.0
_MOST_OF_A_KIND = 2  # right and wrong hypotheses from one scene
_EXPECTED = np.array([0.4, 0.6, -0.5])  # The calibration that a few held-back photos must argue against.
_CONVICTION = np.array([40.0, 40.0, 3.0])


def train_network(
    course: Course, glance: Glance, search: Search, scenes: Sequence[Scene], ballots: Sequence[Sequence[Ballot]]
) -> Perceptron:
    rng, parts = course.rng("second verifier"), []
    for scene, own in course.through(list(zip(scenes, ballots, strict=True)), 14):
        view, found = scene.view, search.hypotheses(own, _LEAST_LOG_ODDS)[:12]
        near = [jittered(subject.box, rng, 0.1) for subject in view.objects[:1]]
        anywhere = np.sort(rng.random((2, 2)), axis=0).ravel() * np.tile(view.frame.image.shape[1::-1], 2)
        boxes = inside(np.array([*near, *(hypothesis.box for hypothesis in found), anywhere]), view.frame.image)
        labels, nearest, ious = graded(view, boxes, rng)
        if not view.exhaustive:  # A confident stray may be an object that nobody drew.
            log_odds = np.array([0] * len(near) + [hypothesis.log_odds for hypothesis in found] + [0])
            labels[(ious < 0.1) & (log_odds > 1)] = UNKNOWN
        chosen = np.concatenate([np.flatnonzero(labels == kind)[:_MOST_OF_A_KIND] for kind in (FIGURE, GROUND)])
        corrections = np.where(ious[:, None] < 0.3, np.nan, box_corrections(boxes, nearest)).astype(np.float32)
        if len(chosen):
            evidence = glance(view.frame.image, boxes[chosen])
            parts.append(Samples(evidence, labels[chosen, None], corrections[chosen]))
    samples, steps = Samples.joined(parts), course.scaled(1000)
    network = fit(
        samples, (2,), hidden=(64,), steps=steps, batch=128, rng=rng, rate=0.001, decay=3, noise=0.8, whiten=False
    )
    return log_odds_of(network)


def calibrate(
    finder: Finder, glance: Glance, network: Perceptron, trials: Iterable[tuple[AnnotatedImage, float, float]]
) -> tuple[float, float, float]:
    """Logistic regression on the hypotheses in (view, least height, aspect) trials that training has never seen."""
    from scipy.optimize import minimize

    margins = []
    for view, min_height, aspect in trials:
        found = finder(view.frame.image, [min_height], [aspect], -4, Stopwatch())[0][:20]
        labels, nearest, ious = judge(view, np.array([own.box for own in found]).reshape(-1, 4), 0.5)
        taken = set()
        for own, label, box, iou in zip(found, labels, map(tuple, nearest), ious, strict=True):
            # What overlaps an object that is already found is left to MDL, and a stray may be one that nobody drew.
            if label != UNKNOWN and (view.exhaustive if iou < 0.1 else box not in taken):
                second = network(glance(view.frame.image, own.box[None]))[0, 0]
                margins.append(np.array([own.log_odds, second, 1]) * (1 if label == FIGURE else -1))
            if label == FIGURE:
                taken.add(box)

    def loss(factors: Array) -> float:
        misfit = np.logaddexp(0, -np.reshape(margins, (-1, 3)) @ factors).sum()
        return float(misfit + _CONVICTION @ (factors - _EXPECTED) ** 2)

    first, second, constant = minimize(loss, _EXPECTED, bounds=[(0.1, 1), (0.1, 1), (-4, 2)]).x.tolist()
    return first, second, constant
