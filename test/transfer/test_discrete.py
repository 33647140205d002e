import numpy as np
import pytest
from codebooks import occurrences, placed

from ism_perception.transfer.channels import FIGURE_AND_GROUND, Channels, DiscreteChannel
from ism_perception.transfer.discrete import transfer_labels
from ism_perception.transfer.neighbourhood import S_G

CHANNELS = Channels((FIGURE_AND_GROUND, DiscreteChannel("parts", ("body", "light", "wheel"))), ())
SIZE = 96, 64


def table(**fields):
    """Occurrence 0 is ground above body; 1 is all wheel; 2 is all body."""
    labels = np.zeros((3, 8, 8, 5))
    labels[0, :4, :, 0] = labels[0, 4:, :, 1:3] = labels[1, ..., 1] = labels[1, ..., 4] = labels[2, ..., 1:3] = 255
    return occurrences(3, labels=labels, **fields)


def test_a_patch_lands_around_its_feature_and_the_rest_is_ground():
    figure = transfer_labels(placed(table(), (0, 43.5, 27.5, 1)), CHANNELS, SIZE)[..., 1] > 0.5
    expected = np.zeros_like(figure)
    expected[7:11, 7:15] = True
    assert np.array_equal(figure, expected)


def test_probabilities_follow_the_matches_weights_and_labels_are_never_blended():
    parts = transfer_labels(placed(table(), (1, 43.5, 27.5, 0.75), (2, 43.5, 27.5, 0.25)), CHANNELS, SIZE)[7, 11, 2:5]
    assert parts == pytest.approx((0.25, 0, 0.75), abs=1e-4)


def test_the_nearer_feature_counts_for_more_by_the_gaussian():
    parts = transfer_labels(placed(table(), (1, 35.5, 27.5, 1), (2, 51.5, 27.5, 1)), CHANNELS, SIZE)[7, 10, 2:5]
    to_wheel, to_body = 6 / 8, 10 / 8
    assert parts[2] / parts[0] == pytest.approx(np.exp((to_body**2 - to_wheel**2) / (2 * S_G**2)), rel=1e-3)


@pytest.mark.parametrize(("s_n", "spacing", "side"), [(1, 1, 2), (2, 1, 4), (4, 1, 8), (2, 2, 8)])
def test_the_neighbourhood_grows_with_s_n_and_with_the_feature(s_n, spacing, side):
    support = placed(table(spacing=spacing), (1, 47.5, 31.5, 1))
    assert (transfer_labels(support, CHANNELS, SIZE, s_n)[..., 1] > 0.5).sum() == side**2


@pytest.mark.parametrize("point", [(-500, 20), (20, 1e6), (-13, -13), (108, 76)])
def test_patches_beyond_the_close_up_are_clipped(point):
    probabilities = transfer_labels(placed(table(), (1, *point, 1)), CHANNELS, SIZE)
    assert probabilities[2:-2, 2:-2, 0].min() > 0.99
