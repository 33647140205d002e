from dataclasses import replace

import cv2
import numpy as np
import pytest
from creatures import creature, crop, ring, without_figure

from ism_perception.core.arrays import outer_contour
from ism_perception.loops.boundary import find_boundary, flip_points


@pytest.mark.parametrize("flipped", [False, True])
@pytest.mark.parametrize("size", [(160, 128), (128, 80)])
def test_points_lie_on_the_boundary_and_carry_the_descriptors_there(flipped, size):
    mask = creature(np.random.default_rng(0))[0]
    cells = np.dstack(np.meshgrid(np.arange(size[0] // 8), np.arange(size[1] // 8)))
    centres = np.float32((cells + 0.5) * 8 * (160, 128) / size - 0.5)
    boundary = find_boundary(replace(crop(mask, size=size), descriptors=centres), flipped, ring(8))
    points = flip_points(boundary.points, 160) if flipped else boundary.points
    assert boundary.found
    assert pytest.approx(points, abs=1e-3) == boundary.features[-2:].T
    figure = cv2.resize(crop(mask).figure, (160, 128))
    contour = outer_contour(figure > 0.5)
    assert np.linalg.norm(points[:, None] - contour, axis=2).min(1).mean() < 0.75


def test_an_empty_figure_gives_the_other_contour():
    bare = without_figure(crop(creature(np.random.default_rng(0))[0]))
    boundary = find_boundary(bare, False, ring(64, (20, 20)) + np.float32(50))
    assert not boundary.found
    assert np.linalg.norm(boundary.points - 50, axis=1) == pytest.approx(20, abs=0.1)
