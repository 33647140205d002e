"""Learns an outline model from masks and ROI crops."""

from collections.abc import Sequence

import numpy as np

from ism_perception.annotation import AnnotatedObject
from ism_perception.core.arrays import Array
from ism_perception.core.roi import RoiCrop
from ism_perception.loops.boundary import find_boundary, flip_points
from ism_perception.loops.model import OutlineModel, chooser_features
from ism_perception.loops.shape import MAX_MODES, Shape
from ism_perception.training.outlines.detectors import train_detectors
from ism_perception.training.outlines.examples import ViewExamples, learn_landmarks

MAX_CROPS = 600
"""For each view."""


def train_outlines(
    objects: Sequence[AnnotatedObject], crops: Sequence[tuple[int, RoiCrop]], *, seed: int
) -> OutlineModel:
    """Learn from the objects' masks, and from ROI crops of them, each given with its object's index."""
    rng = np.random.default_rng(seed)
    views = learn_landmarks(objects, crops, rng)
    shapes, detectors, pooled, choices = [], [], [], []
    for number, view in enumerate(views):
        shown, flipped, landmarks = _place_landmarks(view, crops, rng)
        stretch = np.median([abs(crop.window.step[0] / crop.window.step[1]) for crop in shown])
        shape = fit_shape(landmarks, len(set(view.objects)), float(stretch))
        boundaries = [find_boundary(crop, side, shape.mean) for crop, side in zip(shown, flipped, strict=True)]
        shapes.append(shape)
        detectors.append(train_detectors(boundaries, flipped, landmarks, rng))
        pooled += [chooser_features(crop) for crop in shown]
        choices += list(2 * number + (flipped & (not view.symmetric)))
    return OutlineModel(
        shapes=tuple(shapes),
        detectors=tuple(detectors),
        symmetric=tuple(view.symmetric for view in views),
        chooser=_fit_chooser(np.array(pooled), np.eye(2 * len(views))[choices]),
    )


def _place_landmarks(
    view: ViewExamples, crops: Sequence[tuple[int, RoiCrop]], rng: np.random.Generator
) -> tuple[list[RoiCrop], Array, Array]:
    """ROI crops of a view's objects, (M,) whether each has to be flipped, and their (M, N, 2) landmarks once it is."""
    pairs = [(row, crop) for index, crop in crops for row in np.flatnonzero(view.objects == index)]
    shown, flipped, landmarks = [], [], []
    for k in rng.permutation(len(pairs))[:MAX_CROPS]:
        row, crop = pairs[k]
        points = crop.window.from_image(view.landmarks[row])
        shown.append(crop)
        flipped.append(view.mirrored[row] != crop.window.mirrored)
        landmarks.append(flip_points(points, crop.window.width) if flipped[-1] else points)
    return shown, np.array(flipped), np.array(landmarks)


def fit_shape(landmarks: Array, objects: int, stretch: float) -> Shape:
    """The Gaussian of (M, N, 2) landmarks, which show `objects` different objects.

    It keeps far fewer modes than objects: the rest would be noise, and would let single outlines be rebuilt.
    """
    mean = landmarks.mean(0)
    _, lengths, directions = np.linalg.svd((landmarks - mean).reshape(len(landmarks), -1), full_matrices=False)
    modes = (lengths[:, None] * directions)[: min(MAX_MODES, objects // 3)] / np.sqrt(len(landmarks))
    return Shape(mean=mean.astype(np.float32), modes=modes.astype(np.float32), stretch=stretch)


def _fit_chooser(pooled: Array, targets: Array) -> Array:
    """Ridge regression, in which the proportions, the thumbnail and the summary each have an equal say."""
    from sklearn.linear_model import Ridge

    groups = np.split(pooled[:, :-1].astype(np.float64), [1, 1 + 12 * 12], axis=1)
    scale = np.concatenate([np.full(group.shape[1], np.sqrt(group.var(0).sum()) + 1e-3) for group in groups])
    ridge = Ridge(alpha=0.01 * len(pooled)).fit(pooled[:, :-1] / scale, targets)
    return np.c_[ridge.coef_ / scale, ridge.intercept_].astype(np.float32, order="C")
