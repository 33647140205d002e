import numpy as np
import pytest

from ism_perception.training.annotations import FIGURE, Canvas
from ism_perception.training.codebooks import Sightings, cluster, merge_occurrences
from ism_perception.transfer.channels import FIGURE_AND_GROUND, Channels, DiscreteChannel


@pytest.mark.parametrize("agglomerative", [True, False])
def test_words_are_the_planted_clusters(agglomerative):
    rng = np.random.default_rng(0)
    descriptors = (np.eye(8)[rng.integers(4, size=600)] + rng.normal(0, 0.05, (600, 8))).astype(np.float32)
    words = cluster(descriptors, 4 if agglomerative else 16, rng, agglomerative=agglomerative)
    assert words[:, :4].max(0).min() > 0.99


def test_merging_averages_examples_resolves_sets_and_keeps_nothing_of_a_single_photo():
    channels = Channels((FIGURE_AND_GROUND, DiscreteChannel("parts", ("body", "plate"))), ())
    canvases = [
        Canvas(np.full((16, 16, 2), (FIGURE, bits), np.uint64), np.zeros((8, 8, 0), np.float32)) for bits in (2, 3)
    ]
    sightings = Sightings(
        offsets=np.array([(0.1, 0.2), (0.3, 0.2), (0, 0), (0, 0)]),
        sizes=np.array([(40.0, 10.0), (90.0, 10.0), (9, 9), (9, 9)]),
        photos=np.array([0, 1, 0, 0]),
        canvases=np.array([0, 1, 0, 0]),
        points=np.full((4, 2), 27.5),
    )
    table = merge_occurrences(
        sightings, np.array([0, 0, 1, 1]), np.zeros((4, 1)), canvases, channels, most=9, spacing=1
    )
    assert table.words.tolist() == [0]
    assert table.offsets[0] == pytest.approx((0.2, 0.2))
    assert table.sizes[0] == pytest.approx((60, 10))
    assert table.labels[0, 4, 4].tolist() == [0, 255, 0, 255]  # "Body or plate" is a plate where plates are certain.
