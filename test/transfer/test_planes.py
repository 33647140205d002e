from itertools import pairwise

import numpy as np
import pytest

from ism_perception.core.roi import Window
from ism_perception.jit.simd import padded
from ism_perception.nn.graph import Graph
from ism_perception.nn.mlp import MLP
from ism_perception.segmentation.upsampling import upsample_labels
from ism_perception.transfer.planes import SIMD_WIDTH, normalised, odds_of

BOUNDS = [(0, 2), (0, 2, 8), (0, 2, 9), (0, 2, 65, 68, 90)]


@pytest.mark.parametrize("bounds", BOUNDS)
def test_each_channel_gets_its_own_softmax(bounds):
    rng, planes, graph = np.random.default_rng(0), bounds[-1], Graph()
    network = MLP((rng.standard_normal((3, 4 * planes), np.float32),), (np.zeros(4 * planes, np.float32),))
    rows = rng.standard_normal((5, 3), np.float32)
    odds = graph.compile([odds_of(graph, network, planes, graph.input(None, 3))])(rows)[0]
    found, expected = normalised(odds.reshape(5, 4, -1), bounds), np.exp(network(rows)).reshape(5, 4, planes)
    for channel in (np.s_[..., start:stop] for start, stop in pairwise(bounds)):
        assert found[channel] == pytest.approx(expected[channel] / expected[channel].sum(2, keepdims=True), abs=1e-5)


@pytest.mark.parametrize("bounds", BOUNDS)
def test_a_label_is_the_best_of_its_own_channel(bounds):
    scores = np.random.default_rng(0).permutation(6 * 9 * bounds[-1]).reshape(6, 9, -1).astype(np.float32)
    image = np.zeros((6, 9, 3), np.uint8)
    for planes in (slice(*pair) for pair in pairwise(bounds)):
        labels = upsample_labels(
            padded(scores, SIMD_WIDTH), planes, image, Window(0, 0, 9, 6, 9, 6), image, (0, 0, 9, 6)
        )
        assert np.array_equal(labels, scores[..., planes].argmax(2))
