"""Descriptive classification: standing or running, from a few labelled outlines."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ism_perception.core.arrays import Array
from ism_perception.core.scene import Landmarks
from ism_perception.errors import InputError
from ism_perception.jit.kernels import expect

MAX_CLASSES = 255
MAX_UNLABELLED = 2000
UNLABELLED_WORTH = 20
"""All the unlabelled outlines together count as much as this many labelled ones, and each as a quarter at most."""
SHRINKAGE = 0.01
GRIDS = (2, 3, 4)
DIRECTIONS = 6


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


def train_classifier(
    outlines: Sequence[Landmarks], labels: Sequence[str], unlabelled: Sequence[Landmarks] = ()
) -> Classifier:
    """A regularised linear discriminant of outlines in one view. One example a class is enough.

    A single example has quirks, so each class's mean moves towards the `unlabelled` outlines that are nearest to it.
    """
    names, classes = np.unique(labels, return_inverse=True)
    if len(names) > MAX_CLASSES:
        raise InputError(f"expected at most {MAX_CLASSES} different labels, got {len(names)}")
    features = _features(outlines).astype(np.float64)
    counts = np.bincount(classes)[:, None]
    means = labelled_means = np.eye(len(names))[classes].T @ features / counts
    within = features - means[classes]
    if unlabelled:
        others = _features(unlabelled[:: 1 + len(unlabelled) // MAX_UNLABELLED])
        weight = UNLABELLED_WORTH / max(len(others), 4 * UNLABELLED_WORTH)
        for _ in range(6):
            shares = weight * np.eye(len(names))[np.argmax(others @ means.T - (means**2).sum(1) / 2, 1)]
            means = (counts * labelled_means + shares.T @ others) / (counts + shares.sum(0)[:, None])
    scatter = within.T @ within
    weights = np.linalg.solve(scatter + (SHRINKAGE * np.trace(scatter) + 1e-3) * np.eye(len(scatter)), means.T).T
    offsets = -(weights * means).sum(1) / 2
    return Classifier(
        labels=tuple(map(str, names)), weights=weights.astype(np.float32), offsets=offsets.astype(np.float32)
    )


def _features(outlines: Sequence[Landmarks]) -> Array:
    """(M, F): where each landmark is, and how much of the outline runs in each direction, cell by cell.

    The second kind sees that legs are aslant, whichever leg is in front and whichever way each leans.
    """
    points = np.array([outline.points for outline in outlines], np.float32)
    points = normalised(points, np.array([outline.mirrored for outline in outlines]))
    segments = np.roll(points, -1, 1) - points
    middles = points + segments / 2
    places = (middles - middles.min(1, keepdims=True)) / (np.ptp(middles, axis=1, keepdims=True) + 1e-6)
    turns = 2 * np.arctan2(segments[..., 1:], segments[..., :1]) - np.arange(DIRECTIONS) * 2 * np.pi / DIRECTIONS
    lengths = np.exp(4 * np.cos(turns)) * np.linalg.norm(segments, axis=2, keepdims=True)
    blocks = [points.reshape(len(points), -1) / np.sqrt(points.shape[1])]
    for grid in GRIDS:
        near = np.exp(-2 * (places[..., None] * grid - np.arange(grid) - 0.5) ** 2)
        cells = (near[:, :, 0, :, None] * near[:, :, 1, None]).reshape(len(points), -1, grid * grid)
        histogram = (cells.transpose(0, 2, 1) @ lengths).reshape(len(points), -1)
        blocks.append(np.sqrt(histogram / (histogram.sum(1, keepdims=True) + 1e-9)))
    return np.concatenate(blocks, axis=1, dtype=np.float32)


def normalised(points: Array, mirrored: Array) -> Array:
    """(M, N, 2) points without their place, size and (M,) mirroring: centred, at an rms radius of 1.

    They are not turned upright, because an aeroplane that climbs differs from one that does not.
    """
    centred = points - points.mean(1, keepdims=True)
    centred[mirrored, :, 0] *= -1
    return centred / np.maximum(np.sqrt((centred**2).sum(2).mean(1)), 1e-6)[:, None, None]
