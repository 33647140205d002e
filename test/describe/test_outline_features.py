import numpy as np
import pytest
from creatures import outline, ring
from hypothesis import given, settings
from hypothesis import strategies as st

from ism_perception.describe.features import colour_feature, shape_features, whole

BLOB = np.random.default_rng(0).normal(size=(12, 2))


@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.floats(1, 500), st.floats(-500, 500), st.booleans())
def test_shape_does_not_depend_on_place_size_or_side(size, shift, mirrored):
    moved = outline(BLOB * size * (-1 if mirrored else 1, 1) + shift, mirrored=mirrored)
    first, second = shape_features([outline(BLOB), moved], whole([12]))
    assert first == pytest.approx(second, abs=1e-3)


def test_only_the_part_counts_and_views_are_far_apart():
    bent = BLOB + (np.arange(12) > 5)[:, None] * (3, 0)
    features = shape_features([outline(BLOB), outline(bent), outline(BLOB, view=1)], [np.arange(6)] * 2)
    assert np.linalg.norm(features[1:] - features[0], axis=1) == pytest.approx([0, np.sqrt(2)], abs=1e-5)


def test_colour_is_taken_from_the_part():
    image = np.zeros((100, 100, 3), np.uint8)
    image[:50], image[50:] = (0, 0, 255), (255, 255, 255)
    disc = outline(ring(16, (70, 40)) + 50)
    assert colour_feature(image, disc, [np.arange(1, 8)]) == pytest.approx([53, 80, 67], abs=1)
    assert colour_feature(image, disc, [np.arange(9, 16)]) == pytest.approx([100, 0, 0], abs=1)
