import itertools

import numpy as np
import pytest

from ism_perception.loops.propagation import IMPOSSIBLE, STATES, most_probable

USED = 4
RING = [(k, (k + 1) % 6) for k in range(6)]


def shortfall(edges, seed, coupling=1.0):
    """How far belief propagation's answer scores below the best of all, on random scores for six nodes."""
    rng, edges = np.random.default_rng(seed), np.array(edges)
    unary = np.full((6, STATES), IMPOSSIBLE)
    unary[:, :USED] = rng.normal(0, 2, (6, USED))
    pairwise = rng.normal(0, 2 * coupling, (len(edges), STATES, STATES)).astype(np.float32)
    states = np.array([most_probable(unary, edges, pairwise, 20), *itertools.product(range(USED), repeat=6)])
    scores = unary[np.arange(6), states].sum(1)
    scores += pairwise[np.arange(len(edges)), states[:, edges[:, 0]], states[:, edges[:, 1]]].sum(1)
    return scores.max() - scores[0]


@pytest.mark.parametrize("edges", [RING[:-1], [(0, 3), (3, 1), (2, 3), (4, 2), (2, 5)]], ids=["chain", "tree"])
def test_trees_agree_with_brute_force(edges):
    assert max(shortfall(edges, seed) for seed in range(100)) < 1e-4


@pytest.mark.parametrize("edges", [RING, [*RING, (0, 3), (4, 1)]], ids=["ring", "chords"])
def test_graphs_with_loops_nearly_always_agree_with_brute_force(edges):
    shortfalls = np.array([shortfall(edges, seed, 0.5) for seed in range(100)])
    assert np.mean(shortfalls < 1e-4) >= 0.9
    assert shortfalls.mean() < 0.1


def test_a_tie_is_broken_the_same_way_at_every_node():
    unary = np.full((6, STATES), IMPOSSIBLE)
    unary[:, :2] = 0
    differ = np.tile(1 - np.eye(STATES, dtype=np.float32), (6, 1, 1))
    assert most_probable(unary, np.array(RING), differ, 20).tolist() == [0, 1, 0, 1, 0, 1]
