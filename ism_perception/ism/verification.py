"""The second verification: a glance at each hypothesis, at one size and through the whole backbone."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from ism_perception.arrays import Array
from ism_perception.closeup import Window
from ism_perception.features.cutout import cut_out
from ism_perception.features.extractors import Extractor, check_size, describer
from ism_perception.features.perceptron import Perceptron
from ism_perception.features.sampling import summarise
from ism_perception.ism.search import Hypothesis, corrected

_PROMOTION, _CONFIDENT_GAIN = 0.25, 3.0

Glance = Callable[[Array, Array], Array]
"""From an image and a box in it to the evidence that a `Verifier` weighs."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Verifier:
    size: tuple[int, int]
    """A glance's width and height."""
    network: Perceptron
    """From a glance to the log-odds of an object, and the correction of each side of its box."""
    calibration: tuple[float, float, float]
    """A score's log-odds from those of the search and of `network`: their two factors, and a constant."""

    def __post_init__(self) -> None:
        check_size(self.size)
        self.network.check(outputs=5)

    def __call__(self, glance: Glance, image: Array, hypothesis: Hypothesis) -> Hypothesis:
        """The hypothesis with a better box and calibrated log-odds."""
        answers = self.network(glance(image, hypothesis.box)[None])
        first, second, constant = self.calibration
        log_odds = first * hypothesis.log_odds + second * float(answers[0, 0]) + constant
        box = corrected(hypothesis.box[None], answers, image.shape[1], image.shape[0])[0]
        return replace(hypothesis, box=box, log_odds=min(log_odds, ceiling(hypothesis.log_odds)))


def ceiling(first: float) -> float:
    """The most log-odds that a hypothesis can end with, given the search's. Weak ones then need no glance."""
    return max(first + _PROMOTION, _CONFIDENT_GAIN * (first + _PROMOTION))


def needed(least: float) -> float:
    """The search's log-odds whose `ceiling` is `least`."""
    return min(least, least / _CONFIDENT_GAIN) - _PROMOTION


def glancer(extractor: Extractor, size: tuple[int, int]) -> Glance:
    """The backbone's last map says what is there, and the one before it where."""
    describe = describer(extractor, strides=list(extractor.widths)[-2:], size=size)

    def glance(image: Array, box: Array) -> Array:
        where, what = describe(cut_out(image, Window.around(box, size)))
        return np.concatenate([summarise(where, 1536), summarise(what, 1536)])

    return glance
