import numpy as np
import pytest

from ism_perception.render.surfaces import block, ellipsoid, lathe, material, noise, turn_about_z

GREY = material(128)


@pytest.mark.parametrize(
    "surface", [block((-1, -2, -3), (1, 2, 3), GREY), ellipsoid((1, 2, 3), GREY), lathe((1, 1), (-1, 1), GREY)]
)
def test_normals_point_outward_also_after_turning_and_mirroring(surface):
    both = surface.moved(0, turn_about_z(0.7)).with_mirror_image()
    assert ((both.normals * both.vertices).sum(axis=1) > 0).all()
    np.testing.assert_allclose(np.linalg.norm(both.normals, axis=1), 1)
    assert both.faces.max() == 2 * len(surface.vertices) - 1


def test_noise_tiles_without_a_seam():
    field = noise(np.random.default_rng(0), 64, 2.0)
    assert field.std() == pytest.approx(1)
    assert np.abs(field[0] - field[-1]).mean() < 2 * np.abs(np.diff(field, axis=0)).mean()
