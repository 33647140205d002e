"""Calibration: ROS's YAML files and `CameraInfo` messages, to a `Camera` and back, by one rule for every source."""

import re
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from ism_perception.core.arrays import Array
from ism_perception.core.camera import Camera, Mounting
from ism_perception.data.calibration_keys import ROI_FIELDS, calibration_fields
from ism_perception.data.text import expecting
from ism_perception.errors import InputError


def is_rectified(topic: str) -> bool:
    """Whether a topic's name says that its images are rectified, as image_proc's and most drivers' names do.

    >>> is_rectified("/left/image_rect_color/compressed"), is_rectified("/rect_finder/image_raw")
    (True, False)
    """
    *folders, name = re.sub(r"/(compressed|compresseddepth|zstd)$", "", topic.lower()).split("/")
    return not {"rect", "rectified", "undistorted"}.isdisjoint([*folders[-1:], *re.findall(r"[a-z]+", name)])


def camera_from_info(info: Any, *, rectified: bool = False) -> Camera:
    """The camera of the images that a ROS 1 or ROS 2 `CameraInfo` accompanies, binning and ROI applied.

    `rectified` images are described by P, and others by K with D. A matrix that cannot belong to the stated size
    is an `InputError`.
    """
    fields = {name: getattr(info, name) for name in ("width", "height", "distortion_model", "binning_x", "binning_y")}
    fields |= {name: getattr(info, name if hasattr(info, name) else name.upper()) for name in "kdp"}
    return _camera(fields | {"roi": {name: getattr(info.roi, name) for name in ROI_FIELDS}}, rectified)


def read_camera(path: Path | str, *, rectified: bool = False) -> Camera:
    """The camera in a file from ROS's or OpenCV's calibration, or in the output of ``ros2 topic echo``."""
    with expecting(path, "a ROS calibration with image_width, image_height and camera_matrix"):
        fields = calibration_fields(Path(path))
        camera = _camera(fields, rectified)
        if mounting := fields.get("mounting"):
            angles = {"pitch": float(mounting["pitch"]), "roll": float(mounting.get("roll", 0))}
            return replace(camera, mounting=Mounting(height=float(mounting["height"]), **angles))
        return camera


def check_fit(camera: Camera, image: Array) -> None:
    """Raise `InputError` unless the camera can be that of the (H, W, ...) image."""
    height, width = image.shape[:2]
    if camera.size is None:
        camera.check_plausible(width, height)
    elif not camera.fits(image):
        raise InputError(
            f"the calibration is for {camera.size[0]}x{camera.size[1]} pixels, but the image has {width}x{height}; "
            "calibrate the camera at this resolution"
        )


def write_camera(path: Path, camera: Camera) -> None:
    """Write a file in ROS's calibration format."""
    path.write_text(camera_text(camera), encoding="utf-8")


def camera_text(camera: Camera) -> str:
    """What `write_camera` writes."""
    sensor, (x, y) = camera.uncropped()
    width, height = sensor.size or (0, 0)
    matrices = {
        "camera_matrix": sensor.matrix,
        "distortion_coefficients": np.array([camera.distortion or [0.0] * 5], float),
        "rectification_matrix": np.eye(3),
        "projection_matrix": sensor.projection,
    }
    content: dict[str, Any] = {"image_width": int(width), "image_height": int(height), "camera_name": "camera"}
    content["distortion_model"] = camera.distortion_model if camera.distortion else "plumb_bob"
    for name, matrix in matrices.items():
        content[name] = {"rows": matrix.shape[0], "cols": matrix.shape[1], "data": matrix.ravel().tolist()}
    if camera.size and sensor is not camera:
        content["roi"] = dict(zip(ROI_FIELDS, map(int, (x, y, *camera.size)), strict=True))
    if camera.mounting:
        content["mounting"] = {name: float(value) for name, value in asdict(camera.mounting).items()}
    return yaml.safe_dump(content, default_flow_style=None, sort_keys=False)


def _camera(fields: dict[str, Any], rectified: bool) -> Camera:
    model, distortion = _lens(fields)
    # Without a lens and without P, rectifying changes nothing.
    if rectified and (distortion or any(_numbers(fields.get("p", ())))):
        matrix, model, distortion = _matrix(fields, "P", 4), "plumb_bob", ()
    else:
        matrix = _matrix(fields, "K", 3)
    (fx, _, cx, *tx), (_, fy, cy, *ty), _ = matrix
    sensor = Camera(fx=fx, fy=fy, cx=cx, cy=cy, distortion_model=model, distortion=distortion)
    full_width, full_height = (int(float(fields.get(name, 0))) for name in ("width", "height"))
    if bool(full_width) != bool(full_height):
        raise InputError(f"expected both image_width and image_height, got {full_width} and {full_height}")
    if full_width:
        sensor.check_plausible(full_width, full_height)

    x, y, width, height = (int(float(fields.get("roi", {}).get(name, 0))) for name in ROI_FIELDS)
    width, height = width or full_width, height or full_height
    across, down = (max(int(fields.get(name, 1)), 1) for name in ("binning_x", "binning_y"))
    # A binned pixel's centre is the mean of the centres that it joins.
    return replace(
        sensor,
        fx=fx / across,
        fy=fy / down,
        cx=(cx - x - (across - 1) / 2) / across,
        cy=(cy - y - (down - 1) / 2) / down,
        size=(width // across, height // down) if width and height else None,
        baseline=(-sum(tx) / fx + 0.0, -sum(ty) / fy + 0.0),
    )


def _matrix(fields: dict[str, Any], name: str, columns: int) -> list[list[float]]:
    values = _numbers(fields.get(name.lower(), ()))
    if len(values) != 3 * columns:
        needs = ", which a rectified image needs" if name == "P" else ""
        raise InputError(f"expected {3 * columns} numbers in the matrix {name}{needs}, got {len(values)}")
    if not any(values):
        raise InputError(f"the matrix {name} is all zeros, so the camera is not calibrated; calibrate it")
    rows = np.reshape(values, (3, columns)).tolist()
    if any(rows[2][:2]):
        raise InputError(f"expected the matrix {name} row by row, its last row starting 0, 0; transpose it")
    if rows[1][0] or rows[2][2] not in (0, 1) or abs(rows[0][1]) > 0.02 * abs(rows[0][0]):
        raise InputError(f"expected the rows of {name} to start fx 0 cx, 0 fy cy and 0 0 1, got {rows}")
    return rows


def _lens(fields: dict[str, Any]) -> tuple[str, tuple[float, ...]]:
    """The distortion model and its coefficients; none for a pinhole."""
    name = fields.get("distortion_model", "").strip().lower()
    model = {"fisheye": "equidistant", "radtan": "plumb_bob", "": "plumb_bob"}.get(name, name)
    distortion = _numbers(fields.get("d", ()))
    if model == "equidistant" and distortion and not any(distortion[4:]):
        return model, distortion[:4]
    if not any(distortion):
        return "plumb_bob", ()
    if all(value.is_integer() for value in distortion) and len(distortion) > 5:
        raise InputError(f"expected distortion coefficients with decimal points, got {list(distortion)}")
    return "rational_polynomial" if model == "plumb_bob" and len(distortion) > 5 else model, distortion


def _numbers(matrix: Any) -> tuple[float, ...]:
    """The values of a flat list, a list of rows, or a mapping with `data`."""
    rows = matrix["data"] if isinstance(matrix, dict) else matrix
    if isinstance(rows, str):
        raise InputError(f"expected a matrix as a list in square brackets, got {rows[:40]!r}")
    return tuple(float(value) for row in rows for value in (row if isinstance(row, list) else [row]))
