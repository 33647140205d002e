"""An object's angle in the picture, made precise by its mask.

Votes and the verifier tell which way is up, to ten degrees or so. A mask's complex moments turn exactly as it does.
"""

import math
from dataclasses import dataclass

import numpy as np

from ism_perception.core.arrays import Array
from ism_perception.core.roi import RoiCrop
from ism_perception.jit.kernels import expect

ORDERS = np.arange(1, 5)
POWERS = np.array([1, 2])

_TURNS = np.radians(np.arange(-35, 35.1, 0.5))
_PHASES = np.exp(-1j * np.outer(ORDERS, _TURNS))
_CAUTION = 0.1  # How much better a fit must be to earn a turn,
_ROUND = 0.08  # and the power of moments so weak that they tell no angle.


def complex_moments(crop: RoiCrop) -> Array:
    """(orders, powers) means of r^power e^(i order phi) over the figure, about its centroid and at a size of 1."""
    y, x = np.nonzero(crop.figure[::2, ::2] > 0.5)
    if len(x) < 4:
        return np.zeros((len(ORDERS), len(POWERS)), complex)
    window, (rows, columns) = crop.window, crop.figure.shape
    points = x * abs(window.x1 - window.x0) / columns - 1j * y * (window.y1 - window.y0) / rows
    points -= points.mean()
    radii = abs(points) / math.sqrt(np.mean(abs(points) ** 2))
    return np.einsum("on,pn->op", np.exp(1j * np.outer(ORDERS, np.angle(points))), radii ** POWERS[:, None]) / len(x)


@dataclass(frozen=True, eq=False)
class UprightShapes:
    """The `complex_moments` of a class's few typical silhouettes, upright."""

    moments: Array
    """(K, orders, powers, 2) float32: real and imaginary parts."""

    def __post_init__(self) -> None:
        expect(self.moments, np.float32, (None, len(ORDERS), len(POWERS), 2), "the upright shapes")

    def angle(self, crop: RoiCrop) -> float:
        """The crop's angle, corrected by how far its figure is turned from the shape that it is most like."""
        shapes = self.moments[..., 0] - 1j * self.moments[..., 1]
        powers = (abs(shapes) ** 2).sum((1, 2))
        fits = np.einsum("op,kop,ot->kt", complex_moments(crop), shapes, _PHASES).real - powers[:, None] / 2
        turn = _TURNS.item((fits.max(0) / (powers.mean() + _ROUND) + _CAUTION * np.cos(_TURNS)).argmax())
        return math.remainder(crop.window.angle + turn, math.tau)
