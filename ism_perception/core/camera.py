"""The camera: a pinhole with an optional lens model and an optional mounting."""

import math
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from ism_perception.core.arrays import Array
from ism_perception.errors import InputError

COEFFICIENT_COUNTS = {"plumb_bob": (4, 5), "rational_polynomial": (8, 12, 14), "equidistant": (4,)}


@dataclass(frozen=True, kw_only=True)
class Mounting:
    """A fixed camera `height` metres above a flat road, looking `pitch` radians below the horizon."""

    height: float
    pitch: float

    def __post_init__(self) -> None:
        if not (0 < self.height < math.inf and abs(self.pitch) <= math.pi / 2):
            raise InputError(
                f"a mounting needs a positive height in metres and a pitch within ±pi/2 radians, "
                f"got height {self.height} and pitch {self.pitch}"
            )

    @property
    def up(self) -> Array:
        """The road's unit normal in the optical frame."""
        return np.array([0.0, -math.cos(self.pitch), -math.sin(self.pitch)])


@dataclass(frozen=True, kw_only=True)
class Camera:
    """Intrinsics in pixels of the image as it is given to us.

    `size` is the (width, height) that the calibration is for, when that is known. `distortion` holds the
    coefficients of `distortion_model`, as in ``CameraInfo``; empty means a rectified image.
    """

    fx: float
    fy: float
    cx: float
    cy: float
    size: tuple[int, int] | None = None
    distortion_model: str = "plumb_bob"
    distortion: tuple[float, ...] = ()
    mounting: Mounting | None = None

    def __post_init__(self) -> None:
        if not (
            np.isfinite([self.fx, self.fy, self.cx, self.cy, *self.distortion]).all() and min(self.fx, self.fy) > 0
        ):
            raise InputError(
                f"a camera needs finite values and positive focal lengths, got fx {self.fx}, fy {self.fy}, "
                f"cx {self.cx}, cy {self.cy}; calibrate the camera"
            )
        if any(self.distortion) and len(self.distortion) not in COEFFICIENT_COUNTS.get(self.distortion_model, ()):
            raise InputError(
                f"expected one of the lens models {COEFFICIENT_COUNTS} with that many coefficients, "
                f"got {self.distortion_model!r} with {len(self.distortion)}"
            )

    @property
    def matrix(self) -> Array:
        """The 3x3 matrix K."""
        return np.array([[self.fx, 0, self.cx], [0, self.fy, self.cy], [0, 0, 1.0]])

    def fits(self, image: Array) -> bool:
        """Whether this calibration can belong to an image of that size."""
        return self.size is None or tuple(self.size) == (image.shape[1], image.shape[0])

    def rays(self, points: Array) -> Array:
        """(N, 3) directions, with z = 1, through (N, 2) points. Times depth, they are 3D points."""
        points = np.asarray(points, np.float64).reshape(-1, 2)
        if len(points) and self._has_lens:
            points = self._undistorted(points[:, None]).reshape(-1, 2)
        rays, (centre, focal_lengths) = np.ones((len(points), 3)), self._pinhole
        np.divide(points - centre, focal_lengths, out=rays[:, :2])
        return rays

    def project(self, positions: Array) -> Array:
        """(N, 2) points at which (N, 3) positions in front of the camera appear."""
        positions = np.asarray(positions, np.float64).reshape(-1, 3)
        if not len(positions) or not self._has_lens:
            return positions[:, :2] / positions[:, 2:] * (self.fx, self.fy) + (self.cx, self.cy)
        project = cv2.fisheye.projectPoints if self.distortion_model == "equidistant" else cv2.projectPoints
        return project(positions[:, None], np.zeros(3), np.zeros(3), self.matrix, np.array(self.distortion))[0][:, 0]

    def _undistorted(self, points: Array) -> Array:
        """Where a pinhole with the same matrix would show (N, 1, 2) points."""
        if self.distortion_model == "equidistant":
            return cv2.fisheye.undistortPoints(points, self.matrix, np.array(self.distortion), P=self.matrix)
        # OpenCV's default of five iterations leaves several pixels of error in a wide lens's corners.
        until = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 50, 0.01)
        return cv2.undistortImagePoints(points, self.matrix, np.array(self.distortion), None, until)

    @cached_property
    def _pinhole(self) -> tuple[Array, Array]:
        return np.array([self.cx, self.cy], np.float64), np.array([self.fx, self.fy], np.float64)

    @cached_property
    def _has_lens(self) -> bool:
        # A fisheye with zero coefficients is still a fisheye.
        return any(self.distortion) or (self.distortion_model == "equidistant" and len(self.distortion) == 4)
