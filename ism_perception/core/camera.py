"""The camera: a pinhole with an optional lens model and an optional mounting."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import cv2
import numpy as np

from ism_perception.core.arrays import Array
from ism_perception.errors import InputError

COEFFICIENT_COUNTS = {"plumb_bob": (4, 5), "rational_polynomial": (8, 12, 14), "equidistant": (4,)}
_FOCAL_LENGTHS = 1 / 10, 200
"""As multiples of a frame's longer side: fields of view from 157° for a pinhole down to 0.3°."""
_MAX_PIXEL_ASPECT = 2.5
_MAX_RESCALING = 1.3


@dataclass(frozen=True, kw_only=True)
class Mounting:
    """A fixed camera `height` metres above a flat road, looking `pitch` radians below the horizon.

    `roll` is in radians too, and positive when the camera is turned clockwise, seen from behind it.
    """

    height: float
    pitch: float
    roll: float = 0.0

    def __post_init__(self) -> None:
        if not (0 < self.height < math.inf and abs(self.pitch) <= math.pi / 2 and abs(self.roll) <= math.pi / 2):
            raise InputError(
                f"a mounting needs a positive height in metres, and a pitch and roll within ±pi/2 radians, "
                f"got height {self.height}, pitch {self.pitch} and roll {self.roll}"
            )

    @property
    def up(self) -> Array:
        """The road's unit normal in the optical frame."""
        level = math.cos(self.pitch)
        return np.array([-math.sin(self.roll) * level, -math.cos(self.roll) * level, -math.sin(self.pitch)])


@dataclass(frozen=True, kw_only=True)
class Camera:
    """Intrinsics in pixels of the image as it is given to us.

    `size` is the (width, height) that the calibration is for, when that is known. `distortion` holds the
    coefficients of `distortion_model`, as in ``CameraInfo``; empty means a rectified image. `baseline` is the
    (x, y) metres from the first camera of a stereo pair to this one, which P states as Tx and Ty. Results are
    given in the first camera's frame, while `rays` and `project` work in this camera's own.
    """

    fx: float
    fy: float
    cx: float
    cy: float
    size: tuple[int, int] | None = None
    distortion_model: str = "plumb_bob"
    distortion: tuple[float, ...] = ()
    mounting: Mounting | None = None
    baseline: tuple[float, float] = (0.0, 0.0)

    def __post_init__(self) -> None:
        values = [self.fx, self.fy, self.cx, self.cy, *self.distortion, *self.baseline]
        if not (np.isfinite(values).all() and min(self.fx, self.fy) > 0):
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

    @property
    def origin(self) -> Array:
        """(3,) metres: the optical centre, in the frame in which results are given."""
        return np.array([*self.baseline, 0.0])

    @property
    def projection(self) -> Array:
        """The 3x4 matrix P."""
        return self.matrix @ np.c_[np.eye(3), -self.origin] + 0.0

    def check_plausible(self, width: int, height: int) -> None:
        """Raise `InputError` if the matrix cannot be that of a whole sensor of this size."""
        shortest, longest = sorted((self.fx, self.fy))
        low, high = (share * max(width, height) for share in _FOCAL_LENGTHS)
        if not (low <= shortest and longest <= min(high, _MAX_PIXEL_ASPECT * shortest)):
            raise InputError(
                f"the focal lengths {self.fx:g} and {self.fy:g} cannot belong to a {width}x{height} frame; "
                "give them in pixels, or calibrate the camera"
            )
        if self._off_centre(width, height):
            raise InputError(
                f"the principal point ({self.cx:g}, {self.cy:g}) cannot belong to a {width}x{height} frame; give the "
                "matrix for that size, before any binning, and state a crop as the roi"
            )

    def uncropped(self) -> tuple["Camera", tuple[int, int]]:
        """The camera of a sensor of which this frame is the ROI at (x, y); itself, unless that would be implausible."""
        if self.size is None or not self._off_centre(*self.size):
            return self, (0, 0)
        width, height = self.size
        across, down = round(width - 2 * self.cx), round(height - 2 * self.cy)
        x, y = max(across, 0), max(down, 0)
        return replace(self, cx=self.cx + x, cy=self.cy + y, size=(width + abs(across), height + abs(down))), (x, y)

    def _off_centre(self, width: int, height: int) -> bool:
        """Whether the principal point is outside the frame, or in the middle of a resized or turned one."""
        if not (1 < self.cx < width and 1 < self.cy < height):
            return True
        across, down = 2 * self.cx / width, 2 * self.cy / height
        resized = min(across, down) > _MAX_RESCALING or max(across, down) < 1 / _MAX_RESCALING
        turned = abs(2 * self.cx / height - 1) < 0.1 and abs(2 * self.cy / width - 1) < 0.1
        return (resized and 0.7 < across / down < 1.4) or (turned and max(across, down) > 1.25)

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
