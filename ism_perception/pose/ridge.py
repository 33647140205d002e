"""Ridge regression that chooses its own strength and says how well it predicts."""

from dataclasses import dataclass

import numpy as np

from ism_perception.core.arrays import Array
from ism_perception.jit.kernels import expect, times

_STRENGTHS = np.geomspace(0.003, 3000, 13)
_BLOCK = 64
"""About how many examples are held out together."""


@dataclass(frozen=True, eq=False)
class Ridge:
    """A linear map from F features to T targets."""

    weights: Array
    """(T, F) float32."""
    bias: Array
    """(T,) float32."""

    def __post_init__(self) -> None:
        expect(self.weights, np.float32, (None, None), "regression weights")
        expect(self.bias, np.float32, (len(self.weights),), "regression bias")

    def __call__(self, features: Array) -> Array:
        return times(self.weights, features) + self.bias


def fit_ridge(features: Array, scales: Array, targets: Array, groups: Array) -> tuple[Ridge, Array]:
    """Fit (N, T) `targets` to (N, F) `features`, and return the (N, T) predictions for held-out examples too.

    A feature is multiplied by its entry in (F,) `scales` before the penalty applies. Examples with one value in
    (N,) `groups` are held out together, and each target takes the strength that predicts them best.
    """
    mean, target_mean = features.mean(0), targets.mean(0)
    centred, wanted = ((features - mean) * scales).astype(np.float64), targets - target_mean
    if len(centred) < centred.shape[1]:
        power, left = np.linalg.eigh(centred @ centred.T)
        components = left * np.sqrt(np.maximum(power, 0))
    else:
        power, right = np.linalg.eigh(centred.T @ centred)
        components = centred @ right
    gains = 1 / (power + _STRENGTHS[:, None])
    fitted = np.stack([components @ (gain[:, None] * (components.T @ wanted)) for gain in gains])

    # Leaving a block out needs no new fit: its residuals grow by the inverse of I - H, with H the block's own part
    # of the hat matrix.
    ranks = np.unique(groups, return_inverse=True)[1]
    blocks = ranks * max(min(int(ranks.max()) + 1, 10), len(ranks) // _BLOCK) // (ranks.max() + 1)
    missed = wanted - fitted
    if blocks.any():
        for block in np.unique(blocks):
            inside = blocks == block
            kept = components[inside]
            hat = (kept * gains[:, None]) @ kept.T + 1 / len(ranks)
            missed[:, inside] = np.linalg.solve(np.eye(len(kept)) - hat, missed[:, inside])
        best = abs(missed).mean(1).argmin(0)
    else:
        best = np.full(targets.shape[1], len(_STRENGTHS) - 1)

    columns = np.arange(targets.shape[1])
    dual = (wanted.T - fitted[best, :, columns]) / _STRENGTHS[best, None]
    weights = dual @ centred * scales
    ridge = Ridge(weights.astype(np.float32, order="C"), (target_mean - weights @ mean).astype(np.float32))
    return ridge, targets - missed[best, :, columns].T
