"""Fits an MLP to targets that are only partly known.

No library short of a deep-learning framework has a loss for labels that are sets of possibilities.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from ism_perception.core.arrays import Array
from ism_perception.jit.kernels import kernel
from ism_perception.nn.bfloat16 import pack, unpack
from ism_perception.nn.mlp import MLP

UNKNOWN = np.uint64(2**64 - 1)
"""The set of all labels."""


@dataclass(frozen=True, eq=False)
class Samples:
    """Rows to learn from. The MLP answers with the logits of each group of labels, then the values."""

    inputs: Array
    """(N, I), given as float32 and kept packed."""
    labels: Array
    """(N, G) uint64: for each group, the set of labels that may be the true one, as bits."""
    values: Array
    """(N, V) float32, NaN where unknown. An error of 1 should be a serious one."""

    def __post_init__(self) -> None:
        if self.inputs.dtype != np.uint16:
            object.__setattr__(self, "inputs", pack(self.inputs))

    @classmethod
    def joined(cls, parts: Sequence["Samples"]) -> "Samples":
        return cls(
            *(np.concatenate([getattr(part, name) for part in parts]) for name in ("inputs", "labels", "values"))
        )


def fit(
    samples: Samples,
    groups: Sequence[int],
    *,
    hidden: Sequence[int],
    steps: int,
    batch: int,
    rng: np.random.Generator,
    rate: float = 0.01,
    decay: float = 0.02,
    noise: float = 0.0,
    whiten: bool = True,
) -> MLP:
    """AdamW on the groups' cross-entropy and the values' Huber loss. `groups` counts the labels of each.

    `noise` is added to the normalised inputs. The samples' inputs are overwritten.
    """
    inputs = samples.inputs
    mean, mixing = _normalise(inputs, whiten, rng)
    shapes = list(pairwise([inputs.shape[1], *hidden, sum(groups) + samples.values.shape[1]]))
    parameters, gradient, moments = (np.zeros((n, sum((i + 1) * o for i, o in shapes)), np.float32) for n in (1, 1, 2))
    layers, slopes = _layers(parameters[0], shapes), _layers(gradient[0], shapes)
    for weights, _ in layers:
        weights[:] = rng.standard_normal(weights.shape) / np.sqrt(len(weights))
    bounds, disturbance = (
        np.cumsum([0, *groups]),
        noise * rng.standard_normal((batch + 997, inputs.shape[1]), np.float32),
    )
    for step in range(steps):
        chosen = rng.integers(len(inputs), size=batch)
        activations = [unpack(inputs.take(chosen, axis=0))]
        if noise:
            activations[0] += disturbance[(start := rng.integers(997)) : start + batch]
        for k, (weights, bias) in enumerate(layers):
            activations.append(_activate(activations[-1] @ weights, bias, k < len(hidden)))
        error = _loss_gradient(activations.pop(), samples.labels, bounds, samples.values, chosen)
        for k in reversed(range(len(layers))):
            np.matmul(activations[k].T, error, out=slopes[k][0])
            _sum_rows(error, slopes[k][1])
            if k:
                error = _gate(error @ layers[k][0].T, activations[k])
        _adam(parameters[0], gradient[0], moments, step, rate * min(step / 30 + 0.03, 1 - step / steps), decay)
    first = (mixing @ layers[0][0] if whiten else mixing[:, None] * layers[0][0]).astype(np.float32)
    layers[0] = first, (layers[0][1] - mean @ first).astype(np.float32)
    return MLP(tuple(weights.copy() for weights, _ in layers), tuple(bias.copy() for _, bias in layers))


def log_odds_of(network: MLP, labels: int = 2) -> MLP:
    """A network whose first group has so many `labels`, with the log-odds of each against the first in their place."""
    difference = np.eye(network.outputs, network.outputs - 1, -1)
    difference[0, : labels - 1] = -1
    return network.followed_by(difference, np.zeros(network.outputs - 1))


def _normalise(inputs: Array, whiten: bool, rng: np.random.Generator) -> tuple[Array, Array]:
    """Standardise in place, and decorrelate if `whiten`. Returns the mean, and the matrix or the factors applied."""
    some = unpack(inputs[rng.integers(len(inputs), size=20_000 if whiten else 2000)])
    mean, deviation = some.mean(0), some.std(0)
    mixing = 1 / (deviation + np.float32(0.1 * np.median(deviation) + 1e-4))
    if whiten:
        some = (some - mean) * mixing
        variances, axes = np.linalg.eigh(some.T @ some / len(some))
        mixing = (mixing[:, None] * (axes / np.sqrt(variances + 0.1)) @ axes.T).astype(np.float32)
    for start in range(0, len(inputs), 256):
        rows = unpack(inputs[start : start + 256]) - mean
        inputs[start : start + 256] = pack(rows @ mixing if whiten else rows * mixing)
    return mean, mixing


def _layers(flat: Array, shapes: Sequence[tuple[int, int]]) -> list[tuple[Array, Array]]:
    pieces = np.split(flat, np.cumsum([(i + 1) * o for i, o in shapes])[:-1])
    return [(piece[:-o].reshape(i, o), piece[-o:]) for piece, (i, o) in zip(pieces, shapes, strict=True)]


@kernel
def _activate(rows: Array, bias: Array, relu: bool) -> Array:
    floor = np.float32(0 if relu else -np.inf)
    for n in range(len(rows)):
        for k in range(len(bias)):
            value = rows[n, k] + bias[k]
            rows[n, k] = value if value > floor else floor
    return rows


@kernel
def _gate(errors: Array, activations: Array) -> Array:
    for n in range(len(errors)):
        for k in range(errors.shape[1]):
            errors[n, k] *= np.float32(activations[n, k] > 0)
    return errors


@kernel
def _sum_rows(rows: Array, total: Array) -> None:
    total[:] = 0
    for n in range(len(rows)):
        for k in range(len(total)):
            total[k] += rows[n, k]


@kernel
def _loss_gradient(outputs: Array, labels: Array, bounds: Array, values: Array, chosen: Array) -> Array:
    """Overwrite `outputs` with the gradient. A group's loss is minus the log of its possible labels' probability."""
    for n in range(len(outputs)):
        row = outputs[n]
        for group in range(len(bounds) - 1):
            logits, possible = row[bounds[group] : bounds[group + 1]], labels[chosen[n], group]
            if possible == UNKNOWN:
                logits[:] = 0
                continue
            top, total, allowed = logits[0], np.float32(0), np.float32(1e-30)
            for k in range(len(logits)):
                top = max(top, logits[k])
            for k in range(len(logits)):
                logits[k] = np.exp(max(logits[k] - top, np.float32(-20)))
                total += logits[k]
                allowed += logits[k] * np.float32(possible >> np.uint64(k) & np.uint64(1))
            for k in range(len(logits)):
                logits[k] *= np.float32(1) / total - np.float32(possible >> np.uint64(k) & np.uint64(1)) / allowed
        for k in range(values.shape[1]):
            error = row[bounds[-1] + k] - values[chosen[n], k]
            row[bounds[-1] + k] = 0 if np.isnan(error) else min(max(2 * error, -1), 1)
    return outputs


@kernel
def _adam(parameters: Array, gradient: Array, moments: Array, step: int, rate: float, decay: float) -> None:
    size, keep = (
        np.float32(rate * np.sqrt(1 - 0.99 ** (step + 1)) / (1 - 0.9 ** (step + 1))),
        np.float32(1 - rate * decay),
    )
    means, squares, tiny = moments[0], moments[1], np.float32(1e-12)  # `tiny` keeps slow denormal numbers out.
    for k in range(len(parameters)):
        means[k] += np.float32(0.1) * (gradient[k] + tiny - means[k])
        squares[k] += np.float32(0.01) * (gradient[k] * gradient[k] + tiny - squares[k])
        parameters[k] = keep * parameters[k] - size * means[k] / np.sqrt(squares[k])
