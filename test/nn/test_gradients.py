"""The gradient that `fit` works out by hand is that of its loss, by finite differences."""

import numpy as np
from scipy.special import huber, logsumexp

from ism_perception.nn import fitting
from ism_perception.nn.bfloat16 import unpack

GROUPS, SHAPES = (3, 2), [(4, 6), (6, 5), (5, 7)]


def loss(parameters, inputs, labels, values):
    rows = inputs
    for k, (weights, bias) in enumerate(fitting._layers(parameters, SHAPES)):
        rows = (np.maximum(rows, 0) if k else rows) @ weights + bias
    *groups, answers = np.split(rows, np.cumsum(GROUPS), axis=1)
    total = 2 * huber(0.5, (answers - values)[np.isfinite(values)]).sum()
    for logits, sets in zip(groups, labels.T, strict=True):
        possible = sets[:, None] >> np.arange(logits.shape[1], dtype=np.uint64) & np.uint64(1)
        total += (logsumexp(logits, axis=1) - logsumexp(logits, axis=1, b=possible.astype(float))).sum()
    return total


class InOrder(np.random.Generator):
    """Draws each sample once for a batch."""

    def integers(self, high, size=None):
        return np.arange(size) % high


def test_the_gradient_is_that_of_the_loss(monkeypatch):
    rng = np.random.default_rng(0)
    labels = np.c_[rng.choice(np.arange(1, 8), 24), rng.choice(np.arange(1, 4), 24)].astype(np.uint64)
    labels[::5, 0] = fitting.UNKNOWN
    values = np.where(rng.random((24, 2)) < 0.7, rng.normal(size=(24, 2)), np.nan).astype(np.float32)
    samples, steps = fitting.Samples(rng.normal(size=(24, 4)).astype(np.float32), labels, values), []

    def record(parameters, gradient, *_):
        steps.append((parameters.astype(float), gradient.copy()))
        parameters += rng.normal(0, 0.2, len(parameters)).astype(np.float32)  # The biases start at zero.

    monkeypatch.setattr(fitting, "_adam", record)
    fitting.fit(samples, GROUPS, hidden=(6, 5), steps=2, batch=24, rng=InOrder(np.random.PCG64(0)))
    (parameters, gradient), data = steps[-1], (unpack(samples.inputs).astype(float), labels, values)
    nudges = 1e-6 * np.eye(len(parameters))
    expected = [(loss(parameters + nudge, *data) - loss(parameters - nudge, *data)) / 2e-6 for nudge in nudges]
    assert np.count_nonzero(gradient) > 0.8 * len(gradient)
    np.testing.assert_allclose(gradient, expected, rtol=1e-3, atol=1e-4)
