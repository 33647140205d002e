from dataclasses import replace

import numpy as np
import pytest
from creatures import ring

from ism_perception.errors import InputError
from ism_perception.training.outlines.model import fit_shape


def test_a_planted_mode_is_found():
    direction = np.zeros((32, 2))
    direction[5] = 0, 1
    shape = fit_shape(ring(32, (50, 30)) + np.tile([-9, 9], 15)[:, None, None] * direction, 30, 1.0)
    assert shape.mean == pytest.approx(ring(32, (50, 30)), abs=1e-4)
    assert abs(shape.modes[0]) == pytest.approx(9 * direction.ravel(), abs=1e-4)
    assert shape.precision @ shape.covariance == pytest.approx(np.eye(64), abs=1e-3)


def test_the_sparse_model_joins_neighbours_and_landmarks_that_move_together():
    moves = np.random.default_rng(0).normal(0, 10, (90, 32, 2))
    moves[:, 20] = moves[:, 3]
    edges, precisions = fit_shape(ring(32, (50, 30)) + moves, 90, 1.0).sparse
    assert edges[:33].tolist() == [[k, (k + 1) % 32] for k in range(32)] + [[3, 20]]
    assert len({frozenset(edge) for edge in edges.tolist()}) == len(edges) == len(precisions)


def test_two_outlines_leave_no_mode_to_rebuild_them_from():
    shape = fit_shape(np.stack([ring(32, (50, 30)), ring(32, (40, 40))]), 2, 1.0)
    assert not shape.modes.size
    assert np.isfinite(shape.precision).all()
    with pytest.raises(InputError, match="modes"):
        replace(shape, modes=np.zeros((1, 10), np.float32))
    with pytest.raises(InputError, match="within"):
        replace(shape, mean=shape.mean * np.float32(1e30))
