import numpy as np
import pytest

from ism_perception.features.describer import Describer
from ism_perception.features.extractors import ClassicFeatures, column_widths, places
from ism_perception.features.sampling import cell_points, columns
from ism_perception.nn.dead_leaves import dead_leaves
from ism_perception.nn.mlp import MLP


@pytest.mark.parametrize("stride", [4, 8])
@pytest.mark.parametrize("kind", ["learned", "classic"])
def test_a_head_in_the_graph_sees_the_columns_that_it_was_trained_on(car, kind, stride):
    extractor, size = car.extractor if kind == "learned" else ClassicFeatures(), (96, 64)
    widths, rng, fixed = column_widths(extractor, stride), np.random.default_rng(0), places(size, stride)
    shapes = (sum(widths.values()) + fixed.shape[2], 12), (12, 5)
    head = MLP(
        tuple(rng.standard_normal(shape, np.float32) for shape in shapes),
        tuple(rng.standard_normal(shape[1], np.float32) for shape in shapes),
    )
    found, *maps = Describer(extractor, heads=[(head, stride)], strides=list(widths), size=size)(*dead_leaves(1, size))
    inputs = columns(dict(zip(widths, maps, strict=True)), cell_points(fixed.shape, stride))
    expected = head(np.hstack([inputs, fixed.reshape(len(inputs), -1)]))
    assert found.reshape(expected.shape) == pytest.approx(expected, abs=1e-3 * float(abs(expected).max()))


def test_many_images_get_the_maps_that_each_gets_alone(car):
    size, head = car.classes[0].detail.size, (car.classes[0].detail.codebook.projection, 8)
    describer, images = Describer(car.extractor, heads=[head], strides=[16], size=size), list(dead_leaves(7, size))
    assert describer.many([]) == []
    for image, together in zip(images, describer.many(images), strict=True):
        for found, expected in zip(together, describer(image), strict=True):
            np.testing.assert_allclose(found, expected, atol=1e-4)
