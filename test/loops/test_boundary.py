from dataclasses import replace

import numpy as np
import pytest
from creatures import close_up, creature, ring, without_figure

from ism_perception.loops.boundary import find_boundary, flip_points


@pytest.mark.parametrize("flipped", [False, True])
def test_points_lie_on_the_boundary_and_carry_the_descriptors_there(flipped):
    own = close_up(creature(np.random.default_rng(0))[0])
    centres = np.dstack(np.meshgrid(np.arange(20), np.arange(16))).astype(np.float32) * 8 + 3.5
    boundary = find_boundary(replace(own, descriptors=centres), flipped, ring(8))
    points = flip_points(boundary.points, 160) if flipped else boundary.points
    assert boundary.found
    assert pytest.approx(points, abs=1e-3) == boundary.features[-2:].T
    x, y = np.int32(np.rint((points - 0.5) / 2)).T
    assert own.figure[y, x].mean() == pytest.approx(0.5, abs=0.1)


def test_an_empty_figure_gives_the_other_contour():
    own = without_figure(close_up(creature(np.random.default_rng(0))[0]))
    boundary = find_boundary(own, False, ring(64, (20, 20)) + np.float32(50))
    assert not boundary.found
    assert np.linalg.norm(boundary.points - 50, axis=1) == pytest.approx(20, abs=0.1)
