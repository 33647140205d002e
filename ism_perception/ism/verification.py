"""The second verification: a crop of each hypothesis, at one size and through the whole backbone."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ism_perception.core.arrays import Array
from ism_perception.core.roi import Window
from ism_perception.errors import InputError
from ism_perception.features.cutout import cut_out
from ism_perception.features.describer import Describer
from ism_perception.features.extractors import Extractor, check_size
from ism_perception.features.sampling import summarise
from ism_perception.ism.boxes import corrected, corrected_turned
from ism_perception.ism.classes import choose_classes, wanted_log_odds
from ism_perception.ism.search import Hypothesis
from ism_perception.nn.mlp import MLP

ANGLE_UNIT = math.radians(10)

_CONFIDENT_GAIN = 3.0
_EVERYDAY_THRESHOLD = 2.0

VerifierFeatures = Callable[[Array, Array, Array | None], Array]
"""From an image, (N, 4) boxes in it and their angles, if any, to the rows of evidence that a `Verifier` weighs."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Verifier:
    size: tuple[int, int]
    """A crop's width and height."""
    network: MLP
    """From a crop's features to each class's log-odds against background, and each side's correction."""
    calibration: tuple[float, float, float]
    """A score's log-odds from those of the search and of `network`: their two factors, and a constant."""
    headroom: float = 0.0
    """How far below even odds the search may score a hypothesis that ends above them."""
    everyday: MLP | None = None
    """From the corrected crop's last features to each class's log-odds against everyday things, which cap its score."""
    turning: MLP | None = None
    """From a crop's features to the correction of its angle, in `ANGLE_UNIT`s; for objects that lie at any."""

    def __post_init__(self) -> None:
        check_size(self.size)
        if self.everyday is not None:
            self.everyday.check(outputs=self.network.outputs - 4)
        if self.turning is not None:
            self.turning.check(inputs=self.network.inputs, outputs=1)
        if self.headroom < 0:
            raise InputError(f"expected a verifier's headroom of 0 or more, got {self.headroom}")

    def __call__(
        self, crop_features: VerifierFeatures, image: Array, wanted: Array, hypotheses: Sequence[Hypothesis]
    ) -> list[Hypothesis]:
        """One or more hypotheses, with better boxes, calibrated log-odds and a class within the (K,) mask `wanted`."""
        boxes = np.array([hypothesis.box for hypothesis in hypotheses])
        boxes, angles, evidence = self.aligned(
            crop_features, image, boxes, [hypothesis.angle for hypothesis in hypotheses]
        )
        first, second, constant = self.calibration
        answers, searched = self.network(evidence), np.array([hypothesis.log_odds for hypothesis in hypotheses])
        votes, every_class = np.array([hypothesis.logits for hypothesis in hypotheses]), np.ones_like(wanted)
        log_odds = (
            first * wanted_log_odds(votes, every_class) + second * wanted_log_odds(answers, every_class) + constant
        )
        classes, log_odds = choose_classes(first * votes + second * answers[:, :-4], wanted, log_odds)
        log_odds = np.minimum(log_odds, self._ceiling(searched))
        boxes, angles = self._corrected(boxes, angles, evidence, answers, image)
        if self.everyday is not None:
            evidence = crop_features(image, boxes, angles)
            boxes, angles = self._corrected(boxes, angles, evidence, self.network(evidence), image)
            margins = self.everyday(np.ascontiguousarray(evidence[:, -self.everyday.inputs :]))
            chosen = np.arange(len(classes)), classes
            log_odds = np.minimum(log_odds, _everyday_cap(votes[chosen], margins[chosen]))
        turns = [None] * len(boxes) if angles is None else angles.tolist()
        return [
            replace(hypothesis, box=boxes[k], angle=turns[k], log_odds=log_odds.item(k), class_index=classes.item(k))
            for k, hypothesis in enumerate(hypotheses)
        ]

    def aligned(
        self, crop_features: VerifierFeatures, image: Array, boxes: Array, turns: Sequence[float | None]
    ) -> tuple[Array, Array | None, Array]:
        """The boxes and angles to judge, and their features. Votes give a rough angle, so it is corrected first."""
        angles = None
        if self.turning is not None:
            angles = np.array([turn or 0.0 for turn in turns])
            evidence = crop_features(image, boxes, angles)
            boxes, angles = self._corrected(boxes, angles, evidence, self.network(evidence), image)
        return boxes, angles, crop_features(image, boxes, angles)

    def _corrected(
        self, boxes: Array, angles: Array | None, evidence: Array, answers: Array, image: Array
    ) -> tuple[Array, Array | None]:
        if angles is None or self.turning is None:
            return corrected(boxes, answers, image.shape[1], image.shape[0]), None
        turned = np.angle(np.exp(1j * (angles + ANGLE_UNIT * self.turning(evidence)[:, 0])))
        return corrected_turned(boxes, angles, answers, image.shape[1], image.shape[0]), turned

    def needed(self, log_odds: float) -> float:
        """What the search must give a hypothesis that is to end with `log_odds`. Weaker ones need no crop."""
        return min(log_odds, log_odds / _CONFIDENT_GAIN) - self.headroom

    def _ceiling(self, searched: Array) -> Array:
        return np.maximum(searched + self.headroom, _CONFIDENT_GAIN * (searched + self.headroom))


def _everyday_cap(searched: Array, against_everyday: Array) -> Array:
    """The search and the linear head have both met everyday things. They count together, unless the head is sure."""
    return np.maximum(searched + against_everyday / 2, against_everyday - 1) - _EVERYDAY_THRESHOLD


def verifier_features(extractor: Extractor, size: tuple[int, int]) -> VerifierFeatures:
    """The backbone's last map says what is there, and the one before it where."""
    describer = Describer(extractor, strides=list(extractor.widths)[-2:])

    def crop_features(image: Array, boxes: Array, angles: Array | None) -> Array:
        turns = [0.0] * len(boxes) if angles is None else angles.tolist()
        windows = [Window.around(box, size, angle=angle) for box, angle in zip(boxes.tolist(), turns, strict=True)]
        described = describer.many([cut_out(image, window) for window in windows])
        return np.concatenate([summarise(cells, 1536) for maps in described for cells in maps]).reshape(len(boxes), -1)

    return crop_features
