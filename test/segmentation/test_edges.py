"""Smoothing and upsampling move a boundary onto the image's edge."""

import numpy as np
import pytest

from ism_perception.core.roi import Window
from ism_perception.features.pyramid import resized
from ism_perception.jit.simd import padded
from ism_perception.segmentation.smoothing import drop_crumbs, smooth
from ism_perception.segmentation.upsampling import upsample_labels, upsample_values
from ism_perception.transfer.planes import SIMD_WIDTH


def two_labels(figure):
    return padded(np.dstack([1 - figure, figure]).astype(np.float32), SIMD_WIDTH)


def test_smoothing_clears_speckles_and_keeps_a_thin_leg_of_its_own_colour():
    colours, figure = np.zeros((40, 40, 3), np.uint8), np.full((40, 40), 0.1)
    colours[:, 20:22], figure[:, 20:22] = 200, 0.9
    figure[10, 5], figure[25, 20:22] = 0.95, 0.2
    smooth(probabilities := two_labels(figure), colours)
    assert np.array_equal(probabilities[..., 1] > 0.5, colours[..., 0] > 0)
    assert probabilities.sum(2) == pytest.approx(1, abs=1e-5)


def test_crumbs_go_and_a_piece_behind_a_pole_stays():
    figure = np.zeros((30, 60))
    figure[5:25, :30] = figure[5:25, 34:44] = figure[1:3, 55:57] = 1
    drop_crumbs(probabilities := two_labels(figure))
    assert (probabilities[..., 1] > 0.5).sum() == 800


@pytest.mark.parametrize("edge", [38, 42])
def test_an_upsampled_boundary_follows_the_edge_between_samples(edge):
    image = np.zeros((32, 80, 3), np.uint8)
    image[:, :edge] = 220
    colours = np.ascontiguousarray(image[4::8, 4::8])
    scores, window = two_labels(colours[..., 0] / 220), Window(0, 0, 80, 32, 20, 8)
    labels = upsample_labels(scores, slice(0, 2), colours, window, image, (0, 0, 80, 32))
    assert np.array_equal(labels, image[..., 0] > 0)


def test_values_are_read_bilinearly_and_through_a_mirror():
    values = np.random.default_rng(0).random((6, 9, 2), np.float32)
    expected = resized(values, 45, 30)
    assert upsample_values(values, Window(5, 7, 50, 37, 9, 6), (5, 7, 50, 37)) == pytest.approx(expected, abs=1e-4)
    mirrored = upsample_values(values, Window(50, 7, 5, 37, 9, 6), (5, 7, 50, 37))
    assert mirrored == pytest.approx(expected[:, ::-1], abs=1e-4)
