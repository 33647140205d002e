import numpy as np
import pytest
from sklearn.linear_model import Ridge as Reference

from ism_perception.errors import InputError
from ism_perception.pose import ridge


@pytest.mark.parametrize("width", [5, 90])
def test_weights_and_held_out_predictions_equal_refitting(monkeypatch, width):
    monkeypatch.setattr(ridge, "_STRENGTHS", np.array([2.0]))
    random = np.random.default_rng(0)
    features, targets, groups = random.normal(3, 1, (40, width)), random.normal(5, 1, (40, 2)), np.arange(40) // 4
    scales = random.uniform(0.5, 2, width)
    fitted, held_out = ridge.fit_ridge(features, scales, targets, groups)
    scaled = features * scales
    np.testing.assert_allclose(
        fitted(features[0]), Reference(2.0).fit(scaled, targets).predict(scaled[:1])[0], atol=1e-4
    )
    refitted = Reference(2.0).fit(scaled[groups != 3], targets[groups != 3]).predict(scaled[groups == 3])
    np.testing.assert_allclose(held_out[groups == 3], refitted, atol=1e-8)


def test_copies_of_an_example_do_not_vouch_for_noise():
    random = np.random.default_rng(0)
    features = random.normal(0, 0.1, (60, 100))
    features[:, 0] *= 10
    targets = np.c_[2 * features[:, 0], random.normal(size=60)]
    groups = np.repeat(np.arange(60), 5)
    _, held_out = ridge.fit_ridge(features[groups], np.ones(100), targets[groups], groups)
    signal_error, noise_error = (held_out - targets[groups]).std(0)
    assert signal_error < 0.3
    assert 0.9 < noise_error / targets[:, 1].std() < 1.1


def test_weights_from_a_file_are_checked():
    with pytest.raises(InputError, match="regression bias"):
        ridge.Ridge(np.zeros((2, 3), np.float32), np.zeros(3, np.float32))
