"""The first half of a frame's path, for any set of models: proposals, verification and non-maximum suppression."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from ism_perception.core.arrays import Array
from ism_perception.core.batches import Batches
from ism_perception.core.stopwatch import Stopwatch
from ism_perception.ism.proposals import ProposalStage, Request, features_key
from ism_perception.ism.search import Hypothesis, suppressed
from ism_perception.ism.verification import VerifierFeatures, verifier_features
from ism_perception.model.model import Model
from ism_perception.model.object_class import ObjectClass

_NMS_IOU = 0.7


@dataclass(eq=False)
class _SharedSearch:
    """The classes that one search and verifier find, by their index in the verifiers' logits."""

    model: Model
    crop_features: VerifierFeatures
    classes: dict[int, ObjectClass] = field(default_factory=dict)

    def request(self, min_height: float | None, min_log_odds: float) -> Request:
        classes = self.classes.values()
        return Request(
            wanted=np.array([index in self.classes for index in range(self.model.search.class_count)]),
            min_height=min(min_height or kind.min_height for kind in classes),
            min_size=min((min_height or kind.min_height) * kind.aspect**0.5 for kind in classes),
            min_log_odds=self.model.verifier.needed(min_log_odds),
        )


class Detector:
    """Models with the same features share a backbone pass, and classes selected from one model share its search."""

    def __init__(self, models: Sequence[Model], batches: Batches, threads: int) -> None:
        groups: dict[str, list[_SharedSearch]] = {}
        for model in models:
            group = groups.setdefault(features_key(model.extractor), [])
            shared = next((each for each in group if _can_join(each, model)), None)
            if shared is None:
                group.append(shared := _SharedSearch(model, verifier_features(model.extractor, model.verifier.size)))
            shared.classes |= {kind.index: kind for kind in model.classes}
        self._batches = batches
        self._stages = [
            (ProposalStage(group[0].model.extractor, [each.model.search for each in group], threads), group)
            for group in groups.values()
        ]

    def __call__(
        self,
        image: Array,
        min_height: float | None,
        min_log_odds: float,
        watch: Stopwatch,
        *,
        voting: bool = True,
        exclude: Array | None = None,
    ) -> Iterator[tuple[ObjectClass, list[Hypothesis]]]:
        """Each class that has hypotheses which pass both verifiers, with them."""
        for propose, group in self._stages:
            requests = [shared.request(min_height, min_log_odds) for shared in group]
            found = propose(image, requests, watch, voting=voting)
            for shared, request, proposals in zip(group, requests, found, strict=True):
                if exclude is not None:
                    proposals = [each for each in proposals if not _is_excluded(each.box, exclude)]
                verify = partial(shared.model.verifier, shared.crop_features, image, request.wanted)
                verified = self._batches.map(verify, proposals)
                likely = suppressed([each for each in verified if each.log_odds >= min_log_odds], _NMS_IOU)
                watch.lap("verification")
                for index, kind in shared.classes.items():
                    if hypotheses := [each for each in likely if each.class_index == index]:
                        yield kind, hypotheses

    def warm_up(self, image: Array) -> None:
        """Load every kernel and network."""
        for propose, group in self._stages:
            for shared, hypothesis in zip(group, propose.warm_up(image), strict=True):
                shared.model.verifier(shared.crop_features, image, shared.request(None, 0).wanted, [hypothesis])


def _is_excluded(box: Array, exclude: Array) -> bool:
    x, y = ((box[:2] + box[2:]) / 2).astype(int).clip(0, np.subtract(exclude.shape[::-1], 1))
    return bool(exclude[y, x])


def _can_join(shared: _SharedSearch, model: Model) -> bool:
    pairs = (
        (shared.model.search.verifier, model.search.verifier),
        (shared.model.verifier.network, model.verifier.network),
    )
    same = all(np.array_equal(first.weights[0], second.weights[0]) for first, second in pairs)
    return same and not any(kind.index in shared.classes for kind in model.classes)
