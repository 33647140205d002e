import cv2
import numpy as np
import pytest
from planted import thing

from ism_perception.evaluation.shapes import MAX_OUTLINE_RMS, outline_rms

DISC = thing((20, 30, 221, 231), mask=cv2.circle(np.zeros((201, 201), np.uint8), (100, 100), 100, 1, -1) > 0)


def circle(radius):
    angles = np.linspace(0, 2 * np.pi, 90, endpoint=False)
    return np.column_stack([120 + radius * np.cos(angles), 130 + radius * np.sin(angles)])


def test_an_outline_ten_pixels_off_costs_ten_pixels_of_the_diagonal():
    assert outline_rms(circle(99.5), DISC) < 0.2
    assert outline_rms(circle(109.5), DISC) == pytest.approx(100 * 10 / np.hypot(201, 201), rel=0.02)


def test_an_outline_that_follows_only_a_piece_of_the_contour_is_charged_for_the_rest():
    assert outline_rms(circle(99.5)[:8], DISC) == MAX_OUTLINE_RMS
    assert outline_rms(circle(99.5)[:1], DISC) == outline_rms(np.zeros((0, 2)), DISC) == MAX_OUTLINE_RMS
