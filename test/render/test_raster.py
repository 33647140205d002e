import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from ism_perception.core.camera import Camera
from ism_perception.render.raster import NEAR, empty_depth, rasterise

CAMERA = Camera(fx=30, fy=34, cx=19.5, cy=14)
SIZE = (40, 30)
RAYS = CAMERA.rays(np.dstack(np.meshgrid(*map(np.arange, SIZE))))


def ray_cast(triangles):
    depth = np.full(len(RAYS), np.inf)
    for a, b, c in triangles:
        systems = np.stack(np.broadcast_arrays(RAYS, a - b, a - c), axis=2)
        z, u, v = (np.linalg.inv(systems) @ a).T
        depth = np.where((z > NEAR) & (u >= 0) & (v >= 0) & (u + v <= 1), np.minimum(z, depth), depth)
    return depth.reshape(SIZE[::-1])


@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.integers(0, 2**32 - 1))
def test_agrees_with_ray_casting_even_for_triangles_that_pass_behind_the_camera(seed):
    vertices, faces = np.random.default_rng(seed).normal((0, 0, 1.5), 1.5, (12, 3)), np.arange(12).reshape(4, 3)
    depth = empty_depth(SIZE)
    seen = rasterise(vertices, faces, CAMERA, depth)
    np.testing.assert_allclose(depth, ray_cast(vertices[faces]), rtol=1e-5)
    assert len(seen.faces) == np.isfinite(depth).sum()
    positions = np.einsum("pk,pkd->pd", seen.weights, vertices[faces[seen.faces]])
    np.testing.assert_allclose(CAMERA.project(positions), np.column_stack([seen.columns, seen.rows]), atol=1e-2)


def test_no_pixel_falls_between_triangles_whose_edges_run_through_pixel_centres():
    corners = 2 * CAMERA.rays([(5, 5), (25, 5), (25, 25), (5, 25)])
    depth = empty_depth(SIZE)
    rasterise(corners, np.array([[0, 1, 2], [0, 3, 2]]), CAMERA, depth)
    assert np.isfinite(depth).sum() == 21 * 21
    np.testing.assert_allclose(depth[5:26, 5:26], 2)


def test_what_is_hidden_flat_or_out_of_view_gives_no_fragments():
    wall, faces = np.array([[-9.0, -9, 3], [9, -9, 3], [0, 20, 3]]), np.array([[0, 1, 2]])
    assert not len(rasterise(wall, faces, CAMERA, np.full(SIZE[::-1], 2, np.float32)).faces)
    for vertices in (wall * (1, 1, -1), wall * (1, 0, 1), np.add(wall, (1e12, 0, 0)), np.add(wall, (0, -1e12, 0))):
        assert not len(rasterise(vertices, faces, CAMERA, empty_depth(SIZE)).faces)
