import cv2
import numpy as np
import pytest
from creatures import ring
from hypothesis import given, settings
from hypothesis import strategies as st

from ism_perception.loops.contours import local_shape, mirror, resample, trace


def test_resampling_takes_equal_steps():
    corners = np.float32([[0, 0], [0, 1], [3, 1], [3, 0]])
    assert resample(corners, 8).tolist() == [[0, 0], [0, 1], [1, 1], [2, 1], [3, 1], [3, 0], [2, 0], [1, 0]]


@settings(derandomize=True, deadline=None, max_examples=50)
@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 3)), min_size=1, max_size=8))
def test_any_contour_resamples_within_itself(corners):
    contour = np.float32(corners)
    points = resample(contour, 16)
    assert (points >= contour.min(0) - 1e-5).all() and (points <= contour.max(0) + 1e-5).all()
    assert np.isfinite(local_shape(points)).all()


def test_a_mirror_image_runs_the_same_way_round():
    contour = ring(40, (3, 1)) + np.float32(5)
    assert cv2.contourArea(mirror(contour), oriented=True) == pytest.approx(cv2.contourArea(contour, oriented=True))
    assert mirror(contour).mean(0) == pytest.approx([-5, 5])


def test_a_detached_leg_is_joined_but_specks_and_far_pieces_are_not():
    mask = np.zeros((120, 200), np.uint8)
    assert trace(mask) is None
    mask[10:50, 10:90] = mask[56:100, 20:24] = mask[4, 50] = mask[20:30, 180:190] = 1
    contour = trace(mask)
    assert (contour.min(0).tolist(), contour.max(0).tolist()) == ([10, 10], [89, 99])
    assert np.linalg.norm(np.diff(contour, axis=0), axis=1).max() < 9


def test_bulges_turn_one_way_and_hollows_the_other():
    mask = np.zeros((100, 100), np.uint8)
    mask[10:90, 10:50] = mask[50:90, 10:90] = 1
    points = resample(trace(mask), 200)
    turns = local_shape(points)[7]
    at = [np.linalg.norm(points - place, axis=1).argmin() for place in ((10, 89), (49, 50), (10, 50))]
    assert turns[at] == pytest.approx([0.7, -0.7, 0], abs=0.1)
