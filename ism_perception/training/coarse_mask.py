"""Trains the coarse mask head."""

from collections.abc import Sequence

import numpy as np

from ism_perception.core.arrays import Array
from ism_perception.nn.fitting import Samples, fit
from ism_perception.nn.mlp import MLP
from ism_perception.segmentation.coarse_mask import GRID, SPAN, CoarseMaskHead
from ism_perception.training.annotations import Canvas
from ism_perception.training.context import TrainingContext


def train_coarse_mask_head(training: TrainingContext, pooled_rows: Array, canvases: Sequence[Canvas]) -> CoarseMaskHead:
    rng, channels = training.rng("gist"), training.channels

    def fitted(samples: Samples, groups: Sequence[int]) -> MLP:
        steps = training.scaled(600)
        return fit(
            samples, groups, hidden=(48,), steps=steps, batch=64, rng=rng, rate=0.003, decay=2, noise=0.8, whiten=False
        )

    values, planes = {}, np.array([_on_grid(canvas.values) for canvas in canvases])
    for channel, plane in zip(channels.continuous, channels.value_planes, strict=False):
        known = planes[..., plane] > 0
        if len(channel.low) == 1 and (some := known.any(1)).any():
            targets = np.where(known, SPAN * (planes[..., plane + 1] - 0.5), np.nan).astype(np.float32)[some]
            values[channel.name] = fitted(
                Samples(pooled_rows[some], np.empty((len(targets), 0), np.uint64), targets), ()
            )
    labels = np.array([_on_grid(canvas.labels).ravel() for canvas in canvases])
    groups = [len(channel.labels) for channel in channels.discrete] * GRID**2
    return CoarseMaskHead(fitted(Samples(pooled_rows, labels, np.empty((len(labels), 0), np.float32)), groups), values)


def _on_grid(planes: Array) -> Array:
    """(GRID * GRID, planes) the samples nearest to the coarse mask head's places."""
    rows, columns = (((np.arange(GRID) + 0.5) * side / GRID).astype(int) for side in planes.shape[:2])
    return planes[rows[:, None], columns].reshape(GRID**2, planes.shape[2])
