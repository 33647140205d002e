import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ism_perception.features.sampling import add_enlarged, pool, summarise, unit_rows

DEPTHS = st.sampled_from([1, 3, 8, 21, 32])
SIDES = st.integers(1, 9)
quick = settings(derandomize=True, max_examples=40, deadline=None)


def random(*shape):
    return np.random.default_rng(shape).random(shape, np.float32)


def bilinear(cells, rows, columns):
    return cv2.resize(cells, (columns, rows)).reshape(rows, columns, -1)


@quick
@given(SIDES, SIDES, DEPTHS, st.integers(0, 20), st.integers(0, 20))
def test_enlarging_is_bilinear_and_adds(rows, columns, depth, taller, wider):
    cells, target = random(rows, columns, depth), random(rows + taller, columns + wider, depth)
    expected = target + bilinear(cells, *target.shape[:2])
    add_enlarged(target, cells)
    assert target == pytest.approx(expected, abs=1e-5)


@quick
@given(SIDES, SIDES, DEPTHS, st.integers(1, 3))
def test_pooling_takes_the_means_of_bilinear_readings(rows, columns, depth, samples):
    cells = random(rows, columns, depth)
    expected = bilinear(cells, 4 * samples, 5 * samples).reshape(4, samples, 5, samples, depth).mean((1, 3))
    found = pool(cells, np.float32([[0, 0, columns, rows]]), 4, 5, samples)
    assert found[0] == pytest.approx(expected.ravel(), abs=1e-5)


def test_a_box_beyond_the_map_or_of_no_meaning_reads_its_border():
    cells = random(4, 6, 16)
    found = pool(cells, np.float32([[-90, -90, -80, -80], [1e30] * 4, [np.nan] * 4]), 1, 1, 1)
    assert found[:2] == pytest.approx(cells[[0, -1], [0, -1]])


@pytest.mark.parametrize(("most", "grid"), [(1, 1), (24 * 16 - 1, 3), (24 * 16, 4)])
def test_a_summary_has_the_finest_grid_that_fits(most, grid):
    assert summarise(random(8, 8, 24), most).shape == (24 * grid**2,)


@quick
@given(DEPTHS, st.integers(0, 2))
def test_rows_get_the_length_one(width, spare):
    rows = random(5, width + spare) + np.float32(0.1)
    expected = rows[:, :width] / np.linalg.norm(rows[:, :width], axis=1, keepdims=True)
    assert unit_rows(rows, width) == pytest.approx(expected, abs=1e-5)
    assert not unit_rows(0 * rows, width).any()
