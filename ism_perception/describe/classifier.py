"""Descriptive classification: standing or running, from a few labelled outlines."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ism_perception.arrays import Array
from ism_perception.describe.features import normalised
from ism_perception.errors import InputError
from ism_perception.kernels import expect
from ism_perception.scene import Landmarks

MOST_CLASSES = 255


@dataclass(frozen=True, kw_only=True, eq=False)
class Classifier:
    """A linear classifier of the outlines in one view."""

    labels: tuple[str, ...]
    weights: Array
    """(labels, features) float32."""
    offsets: Array
    """(labels,) float32."""

    def __post_init__(self) -> None:
        if not self.labels:
            raise InputError("expected a classifier with at least one label")
        expect(self.weights, np.float32, (len(self.labels), None), "the classifier's weights")
        expect(self.offsets, np.float32, (len(self.labels),), "the classifier's offsets")

    def __call__(self, outline: Landmarks) -> str:
        features = _features([outline])[0]
        expect(features, np.float32, self.weights.shape[1:], "the outline's features")
        return self.labels[int(np.argmax(np.einsum("lf,f->l", self.weights, features) + self.offsets))]


def train_classifier(outlines: Sequence[Landmarks], labels: Sequence[str]) -> Classifier:
    """Learn from outlines in one view. One example a class is enough."""
    names, classes = np.unique(labels, return_inverse=True)
    if len(names) > MOST_CLASSES:
        raise InputError(f"expected at most {MOST_CLASSES} different labels, got {len(names)}")
    features = _features(outlines).astype(np.float64)
    means = np.array([features[classes == k].mean(0) for k in range(len(names))])
    weights = means
    offsets = -0.5 * (weights * means).sum(1)
    return Classifier(
        labels=tuple(map(str, names)), weights=weights.astype(np.float32), offsets=offsets.astype(np.float32)
    )


def _features(outlines: Sequence[Landmarks]) -> Array:
    points = np.array([outline.points for outline in outlines], np.float32)
    return normalised(points, np.array([outline.mirrored for outline in outlines])).reshape(len(outlines), -1)
