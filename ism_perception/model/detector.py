"""The first half of a frame's path, for any set of models: proposals, verification and non-maximum suppression."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import compress
from typing import NamedTuple

import numpy as np

from ism_perception.core.arrays import Array
from ism_perception.core.batches import Batches
from ism_perception.core.stopwatch import Stopwatch
from ism_perception.ism.dense_proposals import DenseProposalStage
from ism_perception.ism.dense_search import DenseSearch
from ism_perception.ism.proposals import ProposalStage, Request, features_key
from ism_perception.ism.search import Hypothesis, Search, suppressed
from ism_perception.ism.verification import Verifier, VerifierFeatures, verifier_features
from ism_perception.model.model import Model
from ism_perception.model.object_class import ObjectClass
from ism_perception.segmentation.method import Method

_NMS_IOU = 0.7


@dataclass(eq=False)
class _SharedSearch:
    """The classes that one search and verifier find, by their index in the verifiers' logits."""

    model: Model
    classes: dict[int, ObjectClass] = field(default_factory=dict)

    def request(self, min_height: float | None, min_log_odds: float) -> Request:
        classes = self.classes.values()
        return Request(
            wanted=np.array([index in self.classes for index in range(self.model.search.class_count)]),
            min_height=min(min_height or kind.min_height for kind in classes),
            min_size=min((min_height or kind.min_height) * kind.aspect**0.5 for kind in classes),
            min_log_odds=min_log_odds,
        )

    def can_serve(self, model: Model) -> bool:
        same = all(map(np.array_equal, _signature(self.model), _signature(model)))
        return same and not any(kind.index in self.classes for kind in model.classes)

    def by_class(self, hypotheses: Sequence[Hypothesis]) -> Iterator[tuple[ObjectClass, list[Hypothesis]]]:
        for index, kind in self.classes.items():
            if members := [each for each in hypotheses if each.class_index == index]:
                yield kind, members


class _Verified(NamedTuple):
    """A search whose hypotheses pass a second verifier."""

    shared: _SharedSearch
    search: Search
    verifier: Verifier
    crop_features: VerifierFeatures


class Detector:
    """Models with the same features share a backbone pass, and classes selected from one model share its search."""

    def __init__(self, models: Sequence[Model], batches: Batches, threads: int) -> None:
        searches: list[_SharedSearch] = []
        for model in models:
            shared = next((each for each in searches if each.can_serve(model)), None)
            if shared is None:
                searches.append(shared := _SharedSearch(model))
            shared.classes |= {kind.index: kind for kind in model.classes}
        self._batches, self._dense = batches, []
        groups: dict[str, list[_Verified]] = {}
        for shared in searches:
            extractor, search, verifier = shared.model.extractor, shared.model.search, shared.model.verifier
            if isinstance(search, DenseSearch):
                self._dense.append((DenseProposalStage(search, threads), shared))
            elif verifier is not None:
                verified = _Verified(shared, search, verifier, verifier_features(extractor, verifier.size))
                groups.setdefault(features_key(extractor), []).append(verified)
        self._stages = [
            (ProposalStage(group[0].shared.model.extractor, [each.search for each in group], threads), group)
            for group in groups.values()
        ]
        self.is_final = len(searches) == len(self._dense) == 1
        """Whether MDL has already weighed all hypotheses against each other, so that their scores stand."""

    def __call__(
        self,
        image: Array,
        min_height: float | None,
        min_log_odds: float,
        watch: Stopwatch,
        *,
        method: Method,
        exclude: Array | None = None,
    ) -> Iterator[tuple[ObjectClass, list[Hypothesis]]]:
        """Each class that has verified hypotheses, with them."""
        for search, shared in self._dense:
            found = search(
                image, shared.request(min_height, min_log_odds), watch, voting=method.voting, use_mdl=method.mdl
            )
            yield from shared.by_class(_outside(found, exclude))
        for propose, group in self._stages:
            requests = [each.shared.request(min_height, each.verifier.needed(min_log_odds)) for each in group]
            proposed = propose(image, requests, watch, voting=method.voting)
            for (shared, _, verifier, crop_features), request, found in zip(group, requests, proposed, strict=True):
                found = self._batches.map(
                    partial(verifier, crop_features, image, request.wanted), _outside(found, exclude)
                )
                found = suppressed([each for each in found if each.log_odds >= min_log_odds], _NMS_IOU)
                watch.lap("verification")
                yield from shared.by_class(found)

    def warm_up(self, image: Array) -> None:
        """Load every kernel and network."""
        for search, _ in self._dense:
            search.warm_up(image)
        for propose, group in self._stages:
            for each, hypothesis in zip(group, propose.warm_up(image), strict=True):
                each.verifier(each.crop_features, image, each.shared.request(None, 0).wanted, [hypothesis])


def _outside(hypotheses: list[Hypothesis], exclude: Array | None) -> list[Hypothesis]:
    """Those whose box does not have its centre on the (H, W) mask."""
    if exclude is None or not hypotheses:
        return hypotheses
    boxes = np.array([each.box for each in hypotheses])
    x, y = ((boxes[:, :2] + boxes[:, 2:]) / 2).astype(int).clip(0, np.subtract(exclude.shape[::-1], 1)).T
    return list(compress(hypotheses, np.logical_not(exclude[y, x])))


def _signature(model: Model) -> list[Array]:
    """Weights that tell one search and its verifier from another."""
    first = model.search.head if isinstance(model.search, DenseSearch) else model.search.verifier
    return [first.weights[0], (model.verifier.network if model.verifier else model.search.verifier).weights[0]]
