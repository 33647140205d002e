import numpy as np
import pytest

from ism_perception.core.camera import Camera, Mounting
from ism_perception.render.canvas import Canvas, Viewpoint
from ism_perception.render.lighting import Daylight
from ism_perception.render.surfaces import block, material, rectangle, unit

CAMERA = Camera(fx=50, fy=50, cx=50, cy=50)
LIGHT = Daylight(unit(np.array([0.0, 1, 1])), 1.0, np.zeros((128, 128), np.float32))
ABOVE = Viewpoint.looking(np.array([0.0, 0, 10]), 0, np.pi / 2)


def ground():
    canvas = Canvas(CAMERA, (101, 101), ABOVE, LIGHT)
    canvas.paint([rectangle((-20, -20, 0), (40, 0, 0), (0, 40, 0), material(200))])
    return canvas


def pixel(position):
    return tuple(CAMERA.project(ABOVE.to_optical(np.array(position)))[0, ::-1].round().astype(int))


def test_a_viewpoint_agrees_with_the_mounting_of_its_pitch():
    viewpoint = Viewpoint.looking(np.zeros(3), 1.0, 0.3)
    np.testing.assert_allclose(viewpoint.rotation[:, 2], Mounting(height=1, pitch=0.3).up, atol=1e-12)
    assert viewpoint.to_optical(np.array([np.cos(1), np.sin(1), 0]))[0] == pytest.approx(0)


def test_a_pixel_gets_the_owner_part_depth_and_normal_of_the_nearest_surface():
    empty = ground()
    canvas = empty.copy()
    canvas.paint([block((-1, -1, 0), (1, 1, 2), material((0, 0, 255), part=3))], np.array([3.0, 0, 0]), owner=700)
    canvas.paint([block((2.5, -0.5, 0), (3.5, 0.5, 1), material(255, part=4))], owner=8)
    top = pixel((3, 0, 2))
    assert canvas.labels[top].tolist() == [700, 3]
    assert canvas.depth[top] == pytest.approx(8)
    np.testing.assert_allclose(canvas.normals[top], (0, 0, 1), atol=1e-6)
    assert canvas.image[top][2] > 200 > 20 > canvas.image[top][0]
    assert not empty.labels.any()


def test_a_shadow_falls_away_from_the_sun():
    canvas = ground()
    canvas.darken(LIGHT.shadow([block((-1, -1, 3), (1, 1, 4), material(0))], 0.05), np.array([2.0, 0, 0]))
    brightness = canvas.image.mean(axis=2)
    assert brightness[pixel((2, -3.5, 0))] < 0.6 * brightness[pixel((2, 3.5, 0))]
    assert brightness[pixel((-0.5, -3.5, 0))] == pytest.approx(brightness[pixel((2, 3.5, 0))], abs=1)
