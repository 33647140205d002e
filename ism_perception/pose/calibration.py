"""A camera's focal length and mounting, from the cars that it sees.

Cars are nearly of one size and shape, stand on the road, point where they go and change speed slowly. Bundle
adjustment finds the camera under which such cars have the silhouettes that were seen. What all the cars of one road
may have in common, such as being larger than usual, is estimated too, and so enters the uncertainty.
"""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ism_perception.core.arrays import Array
from ism_perception.core.camera import Camera, Mounting
from ism_perception.errors import InputError
from ism_perception.pose.bodies import CAR, CAR_SIZE, Body
from ism_perception.pose.bundle import Residuals, Solution, adjust, fit_blocks
from ism_perception.pose.passages import HEADING, MANOEUVRE, PLACE, SHAPE, SLOPE, USUAL_MANOEUVRE, Passages
from ism_perception.pose.road import to_image, to_road
from ism_perception.pose.silhouette import Silhouette

MIN_CARS = 5
MAX_SPEED_DEVIATION = 0.25
"""With fewer cars, or a less certain scale along their paths, there is no calibration."""

# The shared parameters: the logarithms of focal length and height, pitch and roll; the pixels by which masks are too
# large; the road's direction; the cars' mean acceleration; the metres of shadow in the masks; and the mean body.
_CAMERA, _MARGIN, _DIRECTION, _ACCELERATION = slice(0, 4), 4, 5, 6
_SHADOWS, _FLEET = slice(7, 10), slice(10, None)
_DEVIATIONS = 0.7, 2, 1, 0.03, 0.15, 100, 0.15, 0.05, 0.05, 0.05
"""Their prior standard deviations, up to the mean body."""
_FLEET_DEVIATION = 0.4
"""How far the mean body on one road is from the usual one, as a share of how far single cars are."""
_SLOPES = 0.002, 0.01
"""The deviation of the slope under a tracked car, and under one in a photo, whose camera may be moving."""
_SEEN, _PARALLEL = 0.1, 0.05
"""Radians by which a car in a photo differs from the heading that the model sees, and mostly from the road's."""
_STEADIEST = np.array([0.15, 0.1, 0.001, 0.0001])
"""The least standard deviations of a manoeuvre."""
_ODD = 4.0
"""Standard deviations from the median body, beyond which a vehicle is no car."""
_MAX_DISAGREEMENT = 1.8
"""The factor by which a known length may differ from the cars' estimate."""
_STARTS = list(itertools.product(np.radians([20, 45, 80]), np.radians([1, 8, 16, 28, 45, 75])))
"""Fields of view and pitches from which to search."""

Track = Sequence[Silhouette]


@dataclass(frozen=True)
class KnownLength:
    """Two (x, y) points of the image that lie on the road, `metres` apart."""

    start: tuple[float, float]
    end: tuple[float, float]
    metres: float


@dataclass(frozen=True, kw_only=True, eq=False)
class Calibration:
    """A camera with its mounting, and how well that is known."""

    camera: Camera
    deviations: dict[str, float]
    """Standard deviations: `focal_length` in pixels, `height` in metres, `pitch` and `roll` in radians, and `speed`
    as a share of the speeds that the camera will give."""
    cars: int
    """The number that it rests on."""
    direction: float
    """The commonest heading, in radians from the road frame's x toward its y."""
    places: Array
    """(cars, 2) metres at which they were seen, in the road's frame."""


def calibrate(
    tracks: Sequence[Track],
    image_size: tuple[int, int],
    *,
    lengths: Sequence[KnownLength] = (),
    lens: Camera | None = None,
    car_size: tuple[float, float, float] = CAR_SIZE,
) -> Calibration:
    """Estimate a fixed camera above a flat road.

    Args:
        tracks: For each car, its silhouettes over a few seconds, or a single one.
        image_size: The frames' (width, height).
        lengths: What has been measured on the road.
        lens: The intrinsics, if known. Otherwise pixels are square, the principal point is central, and the lens
            does not distort.
        car_size: The mean length, width and height of the cars, in metres.

    Raises:
        InputError: The traffic is too little to tell.

    >>> calibrate([], (640, 480))
    Traceback (most recent call last):
    ism_perception.errors.InputError: too little traffic: expected at least 5 cars in clear view, got 0; ...
    """
    _check_count(len(tracks))
    body = replace(CAR, size=car_size)

    def problem_of(some: Sequence[Track], known: Sequence[KnownLength] = ()) -> _Traffic:
        return _Traffic(some, body, image_size, lens, known)

    clearest = sorted(tracks, key=lambda track: -sum(each.box[3] - each.box[1] for each in track))
    few = problem_of([track[:: 1 + len(track) // 5] for track in clearest[:40][:: 1 + (len(clearest[0]) > 1)]])
    starts = sorted((few.start(view, pitch) for view, pitch in _STARTS), key=lambda start: start.cost)
    shared = min((adjust(few, each.shared, each.blocks, 8)[0] for each in starts[:3]), key=lambda s: s.cost).shared

    problem = problem_of(tracks)
    solution = fit_blocks(problem, shared, problem.passages.first_guess(problem.camera(shared)), 10)
    solution, _ = adjust(problem, shared, solution.blocks, 5)
    # Two cars in one mask, a lorry, or a track that changed its car.
    misfits = problem.misfits(solution)
    sizes = solution.blocks[:, SHAPE] - np.median(solution.blocks[:, SHAPE], 0)
    good = (misfits < min(2 * np.median(misfits), 2.0)) & (np.abs(sizes).max(1) < _ODD)
    _check_count(int(good.sum()))
    _check_lengths(problem.camera(solution.shared), lengths)
    problem, blocks = problem_of(list(itertools.compress(tracks, good)), lengths), solution.blocks[good]
    shared = solution.shared
    for _ in range(3):
        shared = problem.learn_habits(shared, blocks)
        solution, covariance = adjust(problem, shared, blocks, 10)
        shared, blocks = solution.shared, solution.blocks
    return _calibration(problem, solution, covariance[_CAMERA, _CAMERA])


class _Traffic:
    """The `bundle.Problem` of cars before an unknown camera."""

    def __init__(
        self,
        tracks: Sequence[Track],
        body: Body,
        size: tuple[int, int],
        lens: Camera | None,
        lengths: Sequence[KnownLength],
    ) -> None:
        self.passages, self._size, self._lens = Passages(tracks, body), size, lens
        self._ends = np.array([(each.start, each.end) for each in lengths], float).reshape(-1, 2, 2)
        self._metres = np.array([each.metres for each in lengths])
        self._manoeuvre, self._aligned = USUAL_MANOEUVRE, False
        self._told = ~self.passages.moving & [track[0].heading is not None for track in tracks]

    def camera(self, shared: Array) -> Camera:
        focal, height = np.exp(np.clip(shared[:2], -5, 15)).tolist()
        pitch, roll = np.clip(shared[2:4], -math.pi / 2, math.pi / 2).tolist()
        middle = (self._size[0] - 1) / 2, (self._size[1] - 1) / 2
        lens = self._lens or Camera(fx=focal, fy=focal, cx=middle[0], cy=middle[1])
        return replace(lens, size=self._size, mounting=Mounting(height=height, pitch=pitch, roll=roll))

    def start(self, view: float, pitch: float) -> Solution:
        """The cars under such a camera, at the height at which they have their usual size."""
        shared, passages = np.zeros(_FLEET.start + len(CAR.stretches)), self.passages
        shared[:3] = math.log(self._size[0] / 2 / math.tan(view / 2)), math.log(6), pitch
        for _ in range(3):
            camera = self.camera(shared)
            blocks = passages.first_guess(camera)
            points = passages.project(camera, blocks)
            shared[1] += np.median(np.log(np.sqrt(np.ptp(points, axis=2).prod(-1)) / passages.sides + 1e-9))
        return fit_blocks(self, shared, passages.first_guess(self.camera(shared)), 4)

    def learn_habits(self, shared: Array, blocks: Array) -> Array:
        """Take from the cars how steadily they drive on this road. Returns `shared` with the road's direction."""
        if self.passages.moving.any():
            manoeuvres = np.abs(blocks[self.passages.moving, MANOEUVRE])
            self._manoeuvre = np.maximum(1.5 * np.quantile(manoeuvres, 0.7, axis=0), _STEADIEST)
        shared, self._aligned = shared.copy(), True
        shared[_DIRECTION] = _commonest(blocks[:, HEADING])
        return shared

    def misfits(self, solution: Solution) -> Array:
        """(cars,) the root mean square of each one's residuals."""
        residuals = self.near(solution.shared, solution.blocks)(solution.shared, solution.blocks)
        return np.sqrt(np.square(residuals).sum(1) / np.maximum(np.count_nonzero(self.passages.weights, (1, 2)), 1))

    def near(self, shared: Array, blocks: Array) -> Residuals:
        passages = self.passages
        outline = passages.outline_points(self.camera(shared), blocks)

        def residuals(shared: Array, blocks: Array) -> Array:
            camera, heading = self.camera(shared), blocks[..., HEADING]
            manoeuvre = (blocks[..., MANOEUVRE] - (shared[_ACCELERATION], 0, 0, 0)) / self._manoeuvre
            seen = np.sin(heading - passages.seen_headings(to_road(camera, blocks[..., PLACE]))) / _SEEN
            along = np.tanh(np.sin(heading - shared[_DIRECTION]) / _PARALLEL) * 3
            headings = np.stack([seen * self._told, along * (self._aligned & ~passages.moving)], -1)
            misses = passages.misses(camera, blocks, outline, shared[_MARGIN], shared[_SHADOWS])
            slope = (blocks[..., SLOPE] / np.where(passages.moving, *_SLOPES))[..., None]
            return np.concatenate([misses, manoeuvre, headings, slope, blocks[..., SHAPE] - shared[_FLEET]], -1)

        return residuals

    def priors(self, shared: Array) -> Array:
        usual = math.log(1.2 * max(self._size)), math.log(6), 0.3, 0, 0, 0, 0, 0, 0, 0
        priors = [(shared[: _FLEET.start] - usual) / _DEVIATIONS, shared[_FLEET] / _FLEET_DEVIATION]
        if len(self._metres):
            # A tape is right to a few centimetres, and a click to half a pixel.
            pixels = np.linalg.norm(self._ends[:, 0] - self._ends[:, 1], axis=1)
            error = np.hypot(0.003, 0.7 / pixels)
            priors.append(np.log(_lengths(self.camera(shared), self._ends) / self._metres) / error)
        return np.concatenate(priors)


def _commonest(headings: Array) -> float:
    """The mode of the headings, either way along a road."""
    return float(headings[np.exp(-50 * np.sin(headings - headings[:, None]) ** 2).sum(1).argmax()])


def _lengths(camera: Camera, ends: Array) -> Array:
    """(N,) metres on the road between (N, 2, 2) pairs of points."""
    return np.linalg.norm(np.diff(to_road(camera, ends), axis=1)[:, 0], axis=1) + 1e-9


def _calibration(problem: _Traffic, solution: Solution, covariance: Array) -> Calibration:
    shared, headings = solution.shared, solution.blocks[:, HEADING]
    camera = problem.camera(shared)
    assert camera.mounting is not None
    places, forward = to_road(camera, solution.blocks[:, PLACE]), np.c_[np.cos(headings), np.sin(headings)]
    # A metre of each car's path, measured again under a slightly different camera.
    ends = to_image(camera, np.pad(np.stack([places, places + forward], 1), ((0, 0), (0, 0), (0, 1))))
    nudged = [problem.camera(shared - 1e-4 * np.sign(shared) * axis) for axis in np.eye(4, len(shared))]
    slopes = np.log([_lengths(each, ends) / _lengths(camera, ends) for each in nudged]).T / 1e-4 * np.sign(shared[:4])
    speed = float(np.median(np.sqrt(np.einsum("ti,ij,tj->t", slopes, covariance, slopes))))
    if not speed <= MAX_SPEED_DEVIATION:
        raise InputError(
            f"too little traffic: {len(places)} cars leave speeds uncertain by {speed:.0%}, and the limit is "
            f"{MAX_SPEED_DEVIATION:.0%}; give a longer recording, or a known length along the road"
        )
    focal, height, pitch, roll = np.sqrt(np.diag(covariance)).tolist()
    deviations = {
        "focal_length": focal * camera.fx * (nudged[0].fx != camera.fx),
        "height": height * camera.mounting.height,
        "pitch": pitch,
        "roll": roll,
        "speed": speed,
    }
    direction = _commonest(headings)
    return Calibration(camera=camera, deviations=deviations, cars=len(places), direction=direction, places=places)


def _check_count(cars: int) -> None:
    if cars < MIN_CARS:
        raise InputError(
            f"too little traffic: expected at least {MIN_CARS} cars in clear view, got {cars}; give a longer recording"
        )


def _check_lengths(camera: Camera, lengths: Sequence[KnownLength]) -> None:
    """Feet for metres, or a slip of the finger, would otherwise bend the camera until they fit."""
    for each in lengths:
        estimate = _lengths(camera, np.array([(each.start, each.end)], float)).item()
        if not 1 / _MAX_DISAGREEMENT < estimate / each.metres < _MAX_DISAGREEMENT:
            raise InputError(
                f"the length from {each.start} to {each.end} is given as {each.metres:.1f} m, but the cars make it "
                f"about {estimate:.1f} m; check its unit, and that both points lie on the road"
            )
