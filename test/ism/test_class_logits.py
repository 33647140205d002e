import numpy as np
import pytest
from scipy.special import expit, softmax

from ism_perception.ism.classes import choose_classes, wanted_log_odds


@pytest.mark.parametrize("seed", range(5))
def test_the_log_odds_are_those_of_a_softmax_with_background(seed):
    rng = np.random.default_rng(seed)
    answers, wanted = rng.normal(0, 4, (20, 10)).astype(np.float32), np.r_[True, rng.random(5) < 0.5]
    probabilities = softmax(np.c_[answers[:, :6], np.zeros(20)], axis=1)[:, :6]
    assert expit(wanted_log_odds(answers, wanted)) == pytest.approx(probabilities[:, wanted].sum(1), abs=1e-5)


def test_a_bus_is_no_car_but_a_car_that_might_be_a_truck_is_one():
    logits, cars = np.array([[2, 0, 6], [3, 2.9, 0]], np.float32), np.array([True, False, False])
    classes, log_odds = choose_classes(logits, cars, np.array([5.0, 5.0]))
    assert classes.tolist() == [0, 0]
    assert expit(log_odds[0]) < 0.05
    assert log_odds[1] == 5
