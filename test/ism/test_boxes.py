import numpy as np
import pytest

from ism_perception.core.arrays import box_ious
from ism_perception.ism.boxes import box_corrections, corrected, inside, non_maximum_suppression


def random_boxes(count, seed):
    rng = np.random.default_rng(seed)
    corners = rng.uniform(0, 60, (count, 2))
    return np.float32(np.c_[corners, corners + rng.uniform(20, 40, (count, 2))])


def test_a_correction_leads_to_the_true_box():
    boxes, true = random_boxes(30, 0), random_boxes(30, 1)
    answers = np.c_[np.zeros(30, np.float32), box_corrections(boxes, true)]
    assert corrected(boxes, answers, 100, 100) == pytest.approx(true, abs=1e-3)


def test_a_box_stays_in_the_image_and_keeps_a_pixel():
    boxes = np.array([[-5, -5, 50, 8], [40, 30, 60, 20]])
    assert inside(boxes, np.empty((10, 20))).tolist() == [[0, 0, 20, 8], [19, 9, 20, 10]]


def test_a_box_goes_exactly_when_it_repeats_an_earlier_one_that_stayed():
    boxes = random_boxes(80, 2)
    kept = non_maximum_suppression(boxes, 0.4)
    repeats = (box_ious(boxes, boxes[kept]) > 0.4) & (kept < np.arange(80)[:, None])
    assert np.flatnonzero(~repeats.any(1)).tolist() == kept.tolist() != list(range(80))
