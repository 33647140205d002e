import numpy as np
import pytest

from ism_perception.render.cars import PART_NAMES, make_car


def parts_of(car):
    return {PART_NAMES[value] for surface in car.surfaces for value in np.unique(surface.texture[..., 5])}


@pytest.mark.parametrize("seed", range(6))
def test_a_car_has_every_part_and_fills_its_stated_size(seed):
    car = make_car(np.random.default_rng(seed))
    assert parts_of(car) == set(PART_NAMES[1:])
    vertices = np.concatenate([surface.vertices for surface in car.surfaces])
    below_mirrors = vertices[vertices[:, 2] < 0.8]
    np.testing.assert_allclose(np.ptp(below_mirrors, axis=0)[:2], car.size[:2], atol=0.04)
    np.testing.assert_allclose((vertices[:, 2].min(), vertices[:, 2].max()), (0, car.size[2]), atol=0.01)


def test_plates_can_be_left_off():
    assert parts_of(make_car(np.random.default_rng(0), plates=False)) == set(PART_NAMES[1:]) - {"plate"}
