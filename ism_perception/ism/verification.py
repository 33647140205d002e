"""The second verification: a crop of each hypothesis, at one size and through the whole backbone."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ism_perception.core.arrays import Array
from ism_perception.core.roi import Window
from ism_perception.features.cutout import cut_out
from ism_perception.features.describer import Describer
from ism_perception.features.extractors import Extractor, check_size
from ism_perception.features.sampling import summarise
from ism_perception.ism.boxes import corrected
from ism_perception.ism.search import Hypothesis
from ism_perception.nn.mlp import MLP

_CONFIDENT_GAIN = 3.0

VerifierFeatures = Callable[[Array, Array], Array]
"""From an image and (N, 4) boxes in it to the rows of evidence that a `Verifier` weighs."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Verifier:
    size: tuple[int, int]
    """A crop's width and height."""
    network: MLP
    """From a crop's features to the log-odds of an object, and the correction of each side of its box."""
    calibration: tuple[float, float, float]
    """A score's log-odds from those of the search and of `network`: their two factors, and a constant."""

    def __post_init__(self) -> None:
        check_size(self.size)
        self.network.check(outputs=5)

    def __call__(
        self, crop_features: VerifierFeatures, image: Array, hypotheses: Sequence[Hypothesis]
    ) -> list[Hypothesis]:
        """One or more hypotheses, with better boxes and calibrated log-odds."""
        boxes = np.array([hypothesis.box for hypothesis in hypotheses])
        answers, (first, second, constant) = self.network(crop_features(image, boxes)), self.calibration
        boxes = corrected(boxes, answers, image.shape[1], image.shape[0])
        return [
            replace(
                hypothesis,
                box=box,
                log_odds=min(first * hypothesis.log_odds + second * answer + constant, ceiling(hypothesis.log_odds)),
            )
            for hypothesis, box, answer in zip(hypotheses, boxes, answers[:, 0].tolist(), strict=True)
        ]


def ceiling(first: float) -> float:
    """The most log-odds that a hypothesis can end with, given the search's. Weak ones then need no crop."""
    return max(first, _CONFIDENT_GAIN * first)


def needed(least: float) -> float:
    """The search's log-odds whose `ceiling` is `least`."""
    return min(least, least / _CONFIDENT_GAIN)


def verifier_features(extractor: Extractor, size: tuple[int, int]) -> VerifierFeatures:
    """The backbone's last map says what is there, and the one before it where."""
    describer = Describer(extractor, strides=list(extractor.widths)[-2:])

    def crop_features(image: Array, boxes: Array) -> Array:
        described = describer.many([cut_out(image, Window.around(box, size)) for box in boxes.tolist()])
        return np.concatenate([summarise(cells, 1536) for maps in described for cells in maps]).reshape(len(boxes), -1)

    return crop_features
