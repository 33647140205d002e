"""The second verification: a crop of each hypothesis, at one size and through the whole backbone."""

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
from ism_perception.ism.boxes import corrected
from ism_perception.ism.classes import wanted_log_odds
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
    """From a crop's features to each class's log-odds against background, and each side's correction."""
    calibration: tuple[float, float, float]
    """A score's log-odds from those of the search and of `network`: their two factors, and a constant."""
    headroom: float = 0.0
    """How far below even odds the search may score a hypothesis that ends above them."""
    everyday: MLP | None = None
    """From the last of a crop's features to each class's log-odds against everyday things. No score exceeds them."""

    def __post_init__(self) -> None:
        check_size(self.size)
        if self.everyday is not None:
            self.everyday.check(outputs=self.network.outputs - 4)
        if self.headroom < 0:
            raise InputError(f"expected a verifier's headroom of 0 or more, got {self.headroom}")

    def __call__(
        self, crop_features: VerifierFeatures, image: Array, wanted: Array, hypotheses: Sequence[Hypothesis]
    ) -> list[Hypothesis]:
        """One or more hypotheses, with better boxes, calibrated log-odds and a class within the (K,) mask `wanted`."""
        boxes = np.array([hypothesis.box for hypothesis in hypotheses])
        evidence, (first, second, constant) = crop_features(image, boxes), self.calibration
        answers, searched = self.network(evidence), np.array([hypothesis.log_odds for hypothesis in hypotheses])
        logits = first * np.array([hypothesis.logits for hypothesis in hypotheses]) + second * answers[:, :-4]
        classes = np.where(wanted, logits, -np.inf).argmax(1)
        log_odds = first * searched + second * wanted_log_odds(answers, wanted) + constant
        log_odds = np.minimum(log_odds, self._ceiling(searched))
        if self.everyday is not None:
            limits = self.everyday(np.ascontiguousarray(evidence[:, -self.everyday.inputs :]))
            log_odds = -np.logaddexp(-log_odds, -limits[np.arange(len(classes)), classes])
        boxes = corrected(boxes, answers, image.shape[1], image.shape[0])
        return [
            replace(hypothesis, box=box, log_odds=value, class_index=index)
            for hypothesis, box, value, index in zip(
                hypotheses, boxes, log_odds.tolist(), classes.tolist(), strict=True
            )
        ]

    def needed(self, log_odds: float) -> float:
        """What the search must give a hypothesis that is to end with `log_odds`. Weaker ones need no crop."""
        return min(log_odds, log_odds / _CONFIDENT_GAIN) - self.headroom

    def _ceiling(self, searched: Array) -> Array:
        return np.maximum(searched + self.headroom, _CONFIDENT_GAIN * (searched + self.headroom))


def verifier_features(extractor: Extractor, size: tuple[int, int]) -> VerifierFeatures:
    """The backbone's last map says what is there, and the one before it where."""
    describer = Describer(extractor, strides=list(extractor.widths)[-2:])

    def crop_features(image: Array, boxes: Array) -> Array:
        described = describer.many([cut_out(image, Window.around(box, size)) for box in boxes.tolist()])
        return np.concatenate([summarise(cells, 1536) for maps in described for cells in maps]).reshape(len(boxes), -1)

    return crop_features
