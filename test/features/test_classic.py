import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ism_perception.features.classic import (
    DIMENSIONS,
    ORIENTATIONS,
    RADIUS,
    SECTORS,
    dense_shape_contexts,
    hessian_laplace,
    shape_contexts,
)


def texture(height=160, width=200, seed=0):
    """Patches of a few grey levels, with curved borders."""
    noise = cv2.GaussianBlur(np.random.default_rng(seed).normal(size=(height, width)), (0, 0), 5)
    return cv2.GaussianBlur((128 + 40 * np.rint(noise / noise.std()).clip(-2, 2)).astype(np.uint8), (0, 0), 0.8)


@settings(derandomize=True, max_examples=40, deadline=None)
@given(st.floats(70, 90), st.floats(70, 90), st.floats(2.2, 14), st.sampled_from([-100, 100]))
def test_a_planted_blob_is_found_at_its_place_and_scale(x, y, sigma, contrast):
    rows, columns = np.indices((160, 170))
    image = np.rint(128 + contrast * np.exp(-((columns - x) ** 2 + (rows - y) ** 2) / (2 * sigma**2))).astype(np.uint8)
    points = hessian_laplace(image)
    assert points.dtype == np.float32
    assert 1 <= len(points) <= 2  # two octaves may both claim a scale between them
    assert abs(points[:, :2] - (x, y)).max() < 0.1 * sigma
    np.testing.assert_allclose(points[:, 2], sigma, rtol=0.1)


def test_straight_edges_and_faint_noise_are_no_blobs():
    image = np.random.default_rng(0).integers(60, 66, (100, 100), np.uint8)
    image[:, 50:] += 120
    assert hessian_laplace(image).shape == (0, 3)


def test_an_edge_lands_in_the_bin_of_its_place_and_orientation():
    image = np.zeros((100, 100), np.uint8)
    image[50 + round(0.8 * RADIUS * 3) :] = 200
    histogram = shape_contexts(image, np.array([[50, 50, 3.0]])).reshape(-1, ORIENTATIONS)
    outer_ring_below, vertical_gradient = 1 + SECTORS + SECTORS // 4, ORIENTATIONS // 2
    assert np.unravel_index(histogram.argmax(), histogram.shape) == (outer_ring_below, vertical_gradient)
    assert not histogram[0].any()
    assert np.linalg.norm(histogram) == pytest.approx(1, abs=0.01)


def test_descriptors_follow_scale_and_ignore_contrast_but_not_rotation():
    image = texture()
    points = hessian_laplace(image)
    points = points[(abs(points[:, :2] - (100, 80)) < 45).all(1) & (points[:, 2] < 7)]
    assert len(points) > 10
    contexts = shape_contexts(image, points)
    assert (contexts * shape_contexts(200 - image // 2, points)).sum(1).min() > 0.97

    larger = cv2.resize(image, None, fx=1.7, fy=1.7, interpolation=cv2.INTER_CUBIC)
    similarity = contexts @ shape_contexts(larger, (points + np.array([0.5, 0.5, 0])) * 1.7 - (0.5, 0.5, 0)).T
    assert similarity.diagonal().mean() > 0.96
    assert abs(points[similarity.argmax(1)] - points).max() < 2

    turned = shape_contexts(
        np.ascontiguousarray(np.rot90(image)), np.c_[points[:, 1], 199 - points[:, 0], points[:, 2]]
    )
    assert (contexts * turned).sum(1).mean() < 0.85


def test_the_dense_grid_holds_the_descriptors_of_its_cell_centres():
    image = texture(50, 70)
    grid = dense_shape_contexts(image, 8, 3.0)
    assert (grid.shape, grid.dtype) == ((6, 8, DIMENSIONS), np.float32)
    np.testing.assert_allclose(grid[2, 5], shape_contexts(image, np.array([[43.5, 19.5, 3.0]]))[0], atol=1e-6)


@pytest.mark.parametrize("shape", [(1, 1), (2, 40), (40, 3), (9, 9), (600, 600)])
def test_blank_images_of_any_size_give_nothing(shape):
    image = np.full(shape, 90, np.uint8)
    assert shape_contexts(image, hessian_laplace(image)).shape == (0, DIMENSIONS)
    assert not shape_contexts(image, np.array([[0, 0, 2.0], [-50, 900, 80.0]])).any()
    assert not dense_shape_contexts(image, 3, 2.0).any()
