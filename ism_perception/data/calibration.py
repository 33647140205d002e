"""Calibration: ROS's YAML files and `CameraInfo` messages, to a `Camera` and back."""

from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from ism_perception.core.camera import Camera, Mounting
from ism_perception.data.text import expecting, read_yaml
from ism_perception.errors import InputError

_ROI_FIELDS = ("x_offset", "y_offset", "width", "height")
_YAML_KEYS = {
    "image_width": "width",
    "image_height": "height",
    "camera_matrix": "k",
    "distortion_coefficients": "d",
    "projection_matrix": "p",
}


def camera_from_info(info: Any, *, rectified: bool = False) -> Camera:
    """The camera of the images that a ROS 1 or ROS 2 `CameraInfo` accompanies, binning and ROI applied.

    `rectified` images are described by P, and others by K with D.
    """
    fields = {name: getattr(info, name) for name in ("width", "height", "distortion_model", "binning_x", "binning_y")}
    fields |= {name: getattr(info, name if hasattr(info, name) else name.upper()) for name in "kdp"}
    return _camera(fields | {"roi": {name: getattr(info.roi, name) for name in _ROI_FIELDS}}, rectified)


def read_camera(path: Path | str, *, rectified: bool = False) -> Camera:
    """The camera in a file from ROS's or OpenCV's calibration, or in the output of ``ros2 topic echo``."""
    content = read_yaml(Path(path))
    with expecting(path, "a ROS calibration with image_width, image_height and camera_matrix"):
        if not isinstance(content, dict):
            raise ValueError("it holds no keys")
        fields = {_YAML_KEYS.get(key.lower(), key.lower()): value for key, value in content.items()}
        if "k" not in fields:
            raise KeyError("camera_matrix")
        camera = _camera(fields, rectified)
        if mounting := fields.get("mounting"):
            return replace(camera, mounting=Mounting(height=float(mounting["height"]), pitch=float(mounting["pitch"])))
        return camera


def write_camera(path: Path, camera: Camera) -> None:
    """Write a file in ROS's calibration format."""
    width, height = camera.size or (0, 0)
    matrices = {
        "camera_matrix": camera.matrix,
        "distortion_coefficients": np.array([camera.distortion or [0.0] * 5], float),
        "rectification_matrix": np.eye(3),
        "projection_matrix": camera.matrix @ np.eye(3, 4),
    }
    content: dict[str, Any] = {"image_width": int(width), "image_height": int(height), "camera_name": "camera"}
    content["distortion_model"] = camera.distortion_model if camera.distortion else "plumb_bob"
    for name, matrix in matrices.items():
        content[name] = {"rows": matrix.shape[0], "cols": matrix.shape[1], "data": matrix.ravel().tolist()}
    if camera.mounting:
        content["mounting"] = {name: float(value) for name, value in asdict(camera.mounting).items()}
    path.write_text(yaml.safe_dump(content, default_flow_style=None, sort_keys=False), encoding="utf-8")


def _camera(fields: dict[str, Any], rectified: bool) -> Camera:
    name, columns = ("P", 4) if rectified else ("K", 3)
    values = _numbers(fields.get(name.lower(), ()))
    if len(values) != 3 * columns:
        raise InputError(f"expected {3 * columns} numbers in the matrix {name}, got {len(values)}")
    if not any(values):
        raise InputError(f"the matrix {name} is all zeros, so the camera is not calibrated; calibrate it")
    if any(values[2 * columns : 2 * columns + 2]):
        raise InputError(f"expected the matrix {name} row by row, its last row starting 0, 0; transpose it")

    model = {"fisheye": "equidistant", "": "plumb_bob"}.get(lens := fields.get("distortion_model", ""), lens)
    distortion = () if rectified else _numbers(fields.get("d", ()))
    if model == "equidistant" and not any(distortion[4:]):
        distortion = distortion[:4]
    elif not any(distortion):
        distortion = ()
    elif model == "plumb_bob" and len(distortion) > 5:
        model = "rational_polynomial"

    x, y, width, height = (int(float(fields.get("roi", {}).get(name, 0))) for name in _ROI_FIELDS)
    width, height = width or int(float(fields.get("width", 0))), height or int(float(fields.get("height", 0)))
    across, down = (max(int(fields.get(name, 1)), 1) for name in ("binning_x", "binning_y"))
    # A binned pixel's centre is the mean of the centres that it joins.
    return Camera(
        fx=values[0] / across,
        fy=values[columns + 1] / down,
        cx=(values[2] - x - (across - 1) / 2) / across,
        cy=(values[columns + 2] - y - (down - 1) / 2) / down,
        size=(width // across, height // down) if width and height else None,
        distortion_model=model if distortion else "plumb_bob",
        distortion=distortion,
    )


def _numbers(matrix: Any) -> tuple[float, ...]:
    """The values of a flat list, a list of rows, or a mapping with `data`."""
    rows = matrix["data"] if isinstance(matrix, dict) else matrix
    if isinstance(rows, str):
        raise InputError(f"expected a matrix as a list in square brackets, got {rows[:40]!r}")
    return tuple(float(value) for row in rows for value in (row if isinstance(row, list) else [row]))
