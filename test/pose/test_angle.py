import math

import cv2
import numpy as np
import pytest

from ism_perception.core.roi import RoiCrop, Window
from ism_perception.pose.angle import UprightShapes, complex_moments

ELL = np.array([(-30, -30), (30, -30), (30, -10), (-8, -10), (-8, 35), (-30, 35)])
DISC = 30 * np.stack([np.cos(np.arange(60) * math.tau / 60), np.sin(np.arange(60) * math.tau / 60)], 1)


def crop_of(polygon, degrees, guess):
    """Of a polygon that is turned by `degrees`, through a stretched window that is turned by `guess`."""
    image = np.zeros((200, 200), np.float32)
    matrix = cv2.getRotationMatrix2D((0, 0), degrees, 1)[:, :2]
    cv2.fillPoly(image, [np.round(polygon @ matrix.T + 100).astype(np.int32)], (1,))
    window = Window(45, 48, 155, 152, 192, 128, math.radians(guess))
    figure = window.strided(2).sample(image, smooth=True)
    return RoiCrop(window=window, image=None, descriptors=None, summary=None, figure=figure)


def shapes_of(*polygons):
    moments = np.array([complex_moments(crop_of(polygon, 0, 0)) for polygon in polygons])
    return UprightShapes(np.stack([moments.real, moments.imag], -1).astype(np.float32))


@pytest.mark.parametrize("seed", range(10))
def test_a_rough_angle_becomes_the_true_one(seed):
    rng = np.random.default_rng(seed)
    true, polygon = rng.uniform(-180, 180), ELL * (rng.choice((-1, 1)), 1)
    angle = shapes_of(ELL, ELL * (-1, 1)).angle(crop_of(polygon, true, true + rng.uniform(-25, 25)))
    assert abs(angle) <= math.pi
    assert abs(math.remainder(math.degrees(angle) - true, 360)) < 2.5


@pytest.mark.parametrize("polygon", [DISC, np.full((3, 2), 999)])
def test_a_round_or_an_empty_figure_keeps_the_angle_that_it_has(polygon):
    assert math.degrees(shapes_of(DISC).angle(crop_of(polygon, 50, 70))) == pytest.approx(70, abs=3)
