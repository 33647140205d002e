"""Deformable convex hulls of road users. x is forward, y left and z up, from the road under the centre."""

from dataclasses import dataclass, replace

import numpy as np

from ism_perception.core.arrays import Array

CAR_SIZE = (4.48, 1.8, 1.55)
"""The mean length, width and height of cars in metres, for a mix of hatchbacks, saloons, estates and SUVs."""

# The left half of a car, as shares of its length, width and height: the mean hull of `render.cars`.
_TYRES = (0.324, 0.484, 0.0), (0.393, 0.483, 0.129), (-0.307, 0.484, 0.0), (-0.358, 0.482, 0.065)
_SKIRT = (0.489, 0.238, 0.153), (0.46, 0.388, 0.158), (-0.479, 0.27, 0.205), (-0.447, 0.432, 0.203)
_NOSE = (0.5, 0.189, 0.376), (0.466, 0.382, 0.447), (0.419, 0.468, 0.445), (0.471, 0.274, 0.543), (0.42, 0.43, 0.572)
_FLANK = (0.309, 0.525, 0.439), (-0.422, 0.469, 0.617)
_MIRROR = ((0.146, 0.566, 0.711),)
_TAIL = (
    (-0.503, 0.164, 0.332),
    (-0.477, 0.373, 0.29),
    (-0.418, 0.49, 0.318),
    (-0.482, 0.255, 0.69),
    (-0.459, 0.403, 0.668),
)
_ROOF_FRONT = (0.031, 0.234, 0.958), (0.026, 0.335, 0.938)
_ROOF = (-0.165, 0.117, 1.005), (-0.195, 0.333, 0.965)
_ROOF_REAR = (-0.391, 0.239, 0.904), (-0.384, 0.349, 0.877)
_CAR_PARTS = _TYRES, _SKIRT, _NOSE, _FLANK, _MIRROR, _TAIL, _ROOF_FRONT, _ROOF, _ROOF_REAR
# How cars differ, as one standard deviation of each independent cause.
_CAR_SIZES = (0.05, 0.025, 0.015), (0.04, 0.0, 0.0), (0.0, 0.02, 0.0), (0.0, 0.008, 0.065)
_CAR_SHIFTS: tuple[dict[object, tuple[float, float, float]], ...] = (
    {_ROOF_REAR: (0.07, 0, 0), _ROOF: (0.03, 0, 0)},
    {_ROOF_FRONT: (0.03, 0, 0)},
    {_SKIRT: (0, 0, 0.04), _NOSE: (0, 0, 0.03)},
    {_ROOF_FRONT: (0, 0.025, 0), _ROOF: (0, 0.025, 0), _ROOF_REAR: (0, 0.025, 0)},
    {_MIRROR: (0, 0.025, 0)},
)


@dataclass(frozen=True, eq=False)
class Body:
    """A mean shape, and the ways in which one differs from it. A coefficient of 1 is a standard deviation."""

    size: tuple[float, float, float]
    """Length, width and height in metres."""
    points: Array
    """(V, 3) shares of the size."""
    stretches: Array
    """(C, 3) what each coefficient adds to the logarithm of the size."""
    shifts: Array
    """(C, V, 3) what it adds to the points."""

    def vertices(self, coefficients: Array) -> Array:
        """(..., V, 3) metres for (..., C) coefficients."""
        size = np.array(self.size) * np.exp(np.clip(coefficients @ self.stretches, -3, 3))
        return (self.points + np.tensordot(coefficients, self.shifts, 1)) * size[..., None, :]


def _both_halves(left: Array) -> Array:
    return np.concatenate([left, left * (1, -1, 1)], -2)


def _car() -> Body:
    shifts = [[shift.get(part, (0, 0, 0)) for part in _CAR_PARTS for _ in part] for shift in _CAR_SHIFTS]
    points, sizes, count = _both_halves(np.concatenate(_CAR_PARTS)), np.array(_CAR_SIZES), len(_CAR_SHIFTS)
    still = np.zeros((len(sizes), *points.shape))
    return Body(CAR_SIZE, points, np.r_[sizes, np.zeros((count, 3))], np.r_[still, _both_halves(np.array(shifts))])


def _block(size: tuple[float, float, float], wheelbase: float, clearance: float) -> Body:
    """A cuboid on wheels, whose size is hardly known."""
    left = [(end * x, 0.5, z) for x, z in ((wheelbase, 0), (1, clearance), (1, 1)) for end in (-0.5, 0.5)]
    return Body(size, _both_halves(np.array(left)), 0.3 * np.eye(3), np.zeros((3, 2 * len(left), 3)))


CAR = _car()
_BODIES = {
    "car": replace(CAR, stretches=2 * CAR.stretches),
    "truck": _block((7.5, 2.4, 3.1), 0.65, 0.12),
    "bus": _block((12.0, 2.55, 3.1), 0.55, 0.09),
    "motorcycle": _block((2.0, 0.5, 1.4), 0.7, 0.2),
    "bicycle": _block((1.7, 0.4, 1.4), 0.6, 0.2),
    "person": _block((0.4, 0.4, 1.7), 1.0, 0.0),
}


def body_of(class_name: str) -> Body:
    """The body to fit to one object of a class. For a class that is not a road user, it is a cuboid of any size."""
    return _BODIES.get(class_name) or replace(_block((2.0, 1.0, 1.0), 1.0, 0.0), stretches=np.eye(3))
