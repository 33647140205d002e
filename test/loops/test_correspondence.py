import numpy as np
import pytest
from creatures import creature

from ism_perception.loops.contours import resample, trace
from ism_perception.training.outlines.correspondence import best_shifts, correspond, take


def test_the_best_shift_minimises_the_papers_cost():
    outline, base = np.random.default_rng(0).normal(size=(2, 12, 2))

    def cost(shift):
        first, second = (points[:, None] - points for points in (np.roll(outline, -shift, 0), base))
        return ((first - second) ** 2).sum()

    shifts, costs = best_shifts(outline[None], base)
    assert shifts[0] == min(range(12), key=cost)
    assert 2 * 12**2 * costs[0] == pytest.approx(cost(shifts[0]))


def test_warping_keeps_the_foot_on_the_foot_however_long_the_tail():
    rng = np.random.default_rng(0)
    masks, places = zip(*(creature(rng) for _ in range(12)), strict=True)
    outlines = np.stack([resample(trace(mask), 512) for mask in masks])
    outlines = take(outlines, best_shifts(outlines, outlines[0])[0][:, None] + np.arange(512))
    indices = correspond((outlines - outlines.mean(1, keepdims=True)) / 300)

    def error(points):
        return np.linalg.norm(points - np.array(places)[:, 1:], axis=2).max(0).min()

    assert error(take(outlines, indices)) < 0.7 * error(outlines)
    assert (np.diff(indices) >= 0).all() and (indices[:, -1] - indices[:, 0] <= 512).all()
