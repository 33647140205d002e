"""Trains the verifier of close-ups on the search's own false alarms, and calibrates the score."""

from collections.abc import Iterable

import numpy as np

from ism_perception.annotation import AnnotatedImage
from ism_perception.arrays import Array
from ism_perception.features.perceptron import Perceptron
from ism_perception.features.pyramid import OCTAVE
from ism_perception.finder import Finder, Stopwatch
from ism_perception.inspection import Inspector
from ism_perception.ism.search import Hypothesis
from ism_perception.training.annotations import FIGURE, GROUND
from ism_perception.training.course import Course
from ism_perception.training.fitting import UNKNOWN, Samples, fit, log_odds_of
from ism_perception.training.search import judge, scene
from ism_perception.training.views import inside, jittered

_LEAST_LOG_ODDS = -7.0
_FALSE_ALARMS = 3  # The most that one view contributes.
_EXPECTED = np.array([0.4, 0.4, -0.5])  # The calibration that a few held-back photos must argue against.
_CONVICTION = np.array([30.0, 30.0, 2.0])


def verifier_samples(course: Course, finder: Finder, inspector: Inspector, purpose: str) -> Samples:
    """Half of the close-ups that the verifier learns from; each `purpose` gives other ones."""
    rng, summaries, labels = course.rng(purpose), [], []
    for _ in course.rounds(800, 11):
        view = scene(course, rng)
        found = _hypotheses(finder, view, OCTAVE[0] / 1.3, 1.3**2)
        near = [jittered(own.box, rng, rng.choice((0.04, 0.15))) for own in view.objects[:1]]
        boxes = np.array([*(own.box for own in found), *(inside(box, view.frame.image) for box in near)]).reshape(-1, 4)
        verdicts = judge(view, boxes, 0.6, 0.42)[0]
        if not view.exhaustive and course.views.backgrounds:  # A confident one may be an object that nobody drew.
            strays = judge(view, boxes, 1, 0.1)[0] == GROUND
            verdicts[: len(found)][strays[: len(found)] & (np.array([own.log_odds for own in found]) > 1)] = UNKNOWN
        for k in (*np.flatnonzero(verdicts == FIGURE)[:3], *np.flatnonzero(verdicts == GROUND)[:_FALSE_ALARMS]):
            summaries.append(inspector.look(view.frame.image, boxes[k]).summary)
            labels.append(verdicts[k])
    return Samples(np.array(summaries), np.array(labels)[:, None], np.empty((len(labels), 0), np.float32))


def train_verifier(course: Course, samples: Samples) -> Perceptron:
    rng, steps = course.rng("close-up verifier"), course.scaled(800)
    network = fit(
        samples, (2,), hidden=(32,), steps=steps, batch=128, rng=rng, rate=0.001, decay=3, noise=1, whiten=False
    )
    return log_odds_of(network)


def calibrate(
    finder: Finder, inspector: Inspector, verifier: Perceptron, trials: Iterable[tuple[AnnotatedImage, float, float]]
) -> tuple[float, float, float]:
    """Logistic regression on the hypotheses in (view, least height, aspect) trials that training has never seen."""
    from scipy.optimize import minimize

    rows, truths = [], []
    for view, min_height, aspect in trials:
        found = _hypotheses(finder, view, min_height, aspect)[:8]
        for own, verdict in zip(
            found, judge(view, np.array([own.box for own in found]).reshape(-1, 4), 0.5, 0.5)[0], strict=True
        ):
            stray = not view.exhaustive and judge(view, own.box[None], 1, 0.1)[0] == GROUND
            if verdict != UNKNOWN and not stray:
                rows.append((own.log_odds, verifier(inspector.look(view.frame.image, own.box).summary[None])[0, 0], 1))
                truths.append(1 if verdict == FIGURE else -1)
    margins = np.array(rows).reshape(-1, 3) * np.array(truths)[:, None]

    def loss(factors: Array) -> float:
        return float(np.logaddexp(0, -margins @ factors).sum() + _CONVICTION @ (factors - _EXPECTED) ** 2)

    first, second, constant = minimize(loss, _EXPECTED, bounds=[(0.1, 1), (0.1, 1), (-4, 2)]).x.tolist()
    return first, second, constant


def _hypotheses(finder: Finder, view: AnnotatedImage, min_height: float, aspect: float) -> list[Hypothesis]:
    return finder(view.frame.image, [min_height], [aspect], _LEAST_LOG_ODDS, Stopwatch())[0]
