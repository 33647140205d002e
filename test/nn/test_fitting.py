import numpy as np

from ism_perception.nn.fitting import UNKNOWN, Samples, fit


def test_labels_are_learned_from_sets_of_possibilities_and_values_from_the_known_ones():
    rng = np.random.default_rng(0)
    truth = rng.integers(3, size=3000)
    inputs = (np.eye(3)[truth] * 40 + 100 + rng.normal(0, 4, (3000, 3))).astype(np.float32)
    # No example has a certain label: each is "this one or that one", or unknown.
    labels = (1 << truth | 1 << (truth + rng.integers(1, 3, 3000)) % 3).astype(np.uint64)
    labels[::4] = UNKNOWN
    values = np.where(rng.random(3000) < 0.5, truth - 1.0, np.nan).astype(np.float32)
    samples = Samples(inputs.copy(), labels[:, None], values[:, None])
    answers = fit(samples, (3,), hidden=(16,), steps=400, batch=64, rng=rng)(inputs)
    assert (answers[:, :3].argmax(1) == truth).mean() > 0.99
    assert abs(answers[:, 3] - (truth - 1)).mean() < 0.1
