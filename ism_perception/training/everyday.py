"""Learns against the background bank, without the parts of it that show the model's own classes."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ism_perception.annotation import AnnotatedImage
from ism_perception.core.arrays import Array
from ism_perception.core.frame import Frame
from ism_perception.features.extractors import STRIDE
from ism_perception.features.pyramid import Level
from ism_perception.features.sampling import unit_rows
from ism_perception.ism.boxes import inside
from ism_perception.ism.verification import VerifierFeatures
from ism_perception.model.bundled import BackgroundBank, BankScenes, background_bank
from ism_perception.nn.bfloat16 import pack, unpack
from ism_perception.nn.fitting import Samples
from ism_perception.nn.mlp import MLP
from ism_perception.training.annotations import FIGURE
from ism_perception.training.augmentation import jittered
from ism_perception.training.context import TrainingContext
from ism_perception.training.search_samples import SearchSample
from ism_perception.training.turning import TurnedView
from ism_perception.training.warping import boxes_of

_EXAMPLES = 300  # of a class, to find its likes in the bank
_EXAMPLES_WORTH = 2500  # A class's crops together weigh as much as so many of the bank's.
_MIN_CROPS_OF_A_THING = 20
_SAME_THING = 0.45  # A kind of thing is the class itself if its crops are this share as like the class as its own are,
_RUNNER_UP = 0.93  # and at least this share as like it as the nearest kind is.
_ROW_WEIGHT = 0.001  # against the penalty on the weights, whose own factor scikit-learn's releases name differently
_NO_LIMIT = 20.0


@dataclass(frozen=True, kw_only=True, eq=False)
class Everyday:
    """The bank, as it compares with a model's classes."""

    bank: BackgroundBank
    shows_class: Array
    """(K, crops) booleans: which of the bank's crops may show each class."""
    own_labels: Array
    """The bank's labels that are one of the classes."""

    @classmethod
    def of(
        cls, training: TrainingContext, samples: Sequence[SearchSample], crop_features: VerifierFeatures
    ) -> "Everyday":
        bank, subjects = background_bank(training.extractor), [sample for sample in samples if sample.subject]
        shown, labels = [], []
        rng = training.rng("everyday")
        for index, name in enumerate(training.class_names):
            members = [sample.view for sample in subjects if training.class_index(sample.view.objects[0]) == index]
            rows = [
                crop_features(view.frame.image, inside(jittered(boxes_of(view)[:1], rng, 0.06), view.frame.image), None)
                for view in members[:_EXAMPLES]
            ]
            examples = bank.encode(np.concatenate(rows)) if rows else np.ones((1, bank.codes.shape[1]), np.float32)
            crops, things = _lookalikes(bank, examples, name)
            shown.append(crops)
            labels += things
        return cls(bank=bank, shows_class=np.array(shown), own_labels=np.array(labels, int))

    def with_scenes(self, training: TrainingContext, samples: list[SearchSample]) -> list[SearchSample]:
        """The `samples`, and then the bank's scenes as samples with no object, which have maps and blank images.

        Most of the samples' maps are rounded as the bank's are, or the search would learn to tell them by that.
        """
        for sample in (sample for k, sample in enumerate(samples) if k % 4 and self.bank.scenes):
            for maps in sample.maps:
                for stride, step in zip(maps, self.bank.scenes[0].steps, strict=True):
                    maps[stride] = pack(np.round(unpack(maps[stride]) / step) * step)
        unlabelled = ~np.isin(self.bank.labels, self.own_labels)
        suspect = self.bank.photos[self.shows_class.any(0) & unlabelled]
        return samples + [
            self._sample(scenes, index)
            for scenes in self.bank.scenes
            for index in np.flatnonzero(~np.isin(scenes.photos, suspect))[: training.scaled(len(scenes.photos))]
        ]

    def _sample(self, scenes: BankScenes, index: int) -> SearchSample:
        ignore = np.isin(scenes.labels[index], self.own_labels).repeat(STRIDE, 0).repeat(STRIDE, 1)
        blank = np.broadcast_to(np.uint8(0), (*ignore.shape, 3))
        view = AnnotatedImage(frame=Frame(image=blank, name="bank"), objects=(), ignore=ignore)
        maps, level = (
            {stride: pack(cells) for stride, cells in scenes.maps(index).items()},
            Level(blank, np.ones(4, np.float32)),
        )
        return SearchSample(turned=TurnedView(view, blank), photo=0, subject=None, levels=[level], maps=[maps])

    def head(self, crops: Samples) -> MLP:
        """`Verifier.everyday`, from the verifier's `crops`. It is linear: more would learn the objects by heart."""
        from sklearn.linear_model import LogisticRegression

        weights, biases = [], []
        for index, shown in enumerate(self.shows_class):
            rows = crops.inputs[crops.labels[:, 0] == FIGURE << np.uint64(index)]
            if not len(rows):
                weights.append(np.zeros(len(self.bank.mean)))
                biases.append(_NO_LIMIT)
                continue
            examples = self.bank.encode(unpack(rows))
            codes = np.r_[examples, self.bank.codes[~shown]].astype(np.float32)
            worth = {True: _ROW_WEIGHT * _EXAMPLES_WORTH / len(examples), False: _ROW_WEIGHT}
            regression = LogisticRegression(class_weight=worth, max_iter=300)
            regression.fit(codes, np.arange(len(codes)) < len(examples))
            weights.append(self.bank.basis @ regression.coef_[0])
            biases.append(regression.intercept_[0] - self.bank.mean @ weights[-1])
        return MLP((np.array(weights, np.float32).T.copy(),), (np.array(biases, np.float32),))


def _lookalikes(bank: BackgroundBank, examples: Array, name: str) -> tuple[Array, list[int]]:
    """Which crops may show the class of these `examples`, and which labels are that class, by name or by looks."""
    units = unit_rows(examples, examples.shape[1])
    centre = units.mean(0)
    typical, likeness = np.median(units @ centre), unit_rows(bank.codes.astype(np.float32), len(centre)) @ centre
    common = np.flatnonzero(np.bincount(bank.labels)[1:] >= _MIN_CROPS_OF_A_THING) + 1
    scores = np.array([np.percentile(likeness[bank.labels == label], 75) for label in common])
    labels = common[scores >= max(_SAME_THING * typical, _RUNNER_UP * scores.max())].tolist()
    labels += [k for k, thing in enumerate(bank.label_names) if k and name.casefold() in (thing, f"{thing}s")]
    return (likeness >= typical) | np.isin(bank.labels, labels), labels
