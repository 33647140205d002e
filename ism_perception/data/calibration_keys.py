"""The keys of a calibration file, as tools write them and as people type them."""

import logging
import re
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from ism_perception.data.text import listing, read_text, read_yaml
from ism_perception.errors import InputError

logger = logging.getLogger(__name__)

ROI_FIELDS = ("x_offset", "y_offset", "width", "height")
_NAMES = {
    "width": "image_width width",
    "height": "image_height height",
    "k": "camera_matrix k mtx intrinsic_matrix",
    "d": "distortion_coefficients d dist distortion dist_coeff dist_coeffs dist_coefs distortion_coeffs",
    "p": "projection_matrix p",
    **{name: name for name in ("distortion_model", "fisheye_model", "binning_x", "binning_y", "roi", "mounting")},
    **{name: name for name in ("mounting_height", "mounting_pitch", "mounting_roll")},
}
"""Each field's keys, the usual one first."""
_FIELDS = {key.replace("_", ""): field for field, keys in _NAMES.items() for key in keys.split()}
_INNER_KEYS = {"mounting": ("height", "pitch", "roll"), "roi": (*ROI_FIELDS, "do_rectify")}
_NOT_NEEDED = re.compile(
    r"r|rectificationmatrix|header|cameraname|uncertainty|calibrationtime|n(rof)?frames|board.*|squaresize|flags"
    r"|.*reprojectionerrors?|extrinsicparameters|(image|grid)points|(fix)?aspectratio"
)
"""What ROS, OpenCV's samples and `ism calibrate` write beside the fields."""
_MATTERS = re.compile(r"^dist|coef|mount|pitch|tilt|roll|^cam.*height|^[kp][1-6]$")
_DECIMAL_COMMA = re.compile(r"(?<![\w.,-])(?!0,0(?!\d))-?\d+,\d+(?![\d.]|,-?\d)")


def calibration_fields(path: Path) -> dict[str, Any]:
    """A file's values by the names of `CameraInfo`, with `mounting`. A key that is not read is named."""
    content = read_yaml(path)
    if not isinstance(content, dict):
        raise ValueError("it holds no keys")
    _refuse_decimal_commas(path)
    fields: dict[str, Any] = {}
    unknown = {}
    for key, value in content.items():
        plain = re.sub(r"[\W_]", "", key.lower())
        if (field := _FIELDS.get(plain)) in fields:
            raise InputError(f"expected one {_NAMES[field].split()[0]}, but {key} gives another; remove one")
        if field:
            fields[field] = value
        elif not _NOT_NEEDED.fullmatch(plain):
            unknown[key] = plain
    absent = [plain for plain, field in _FIELDS.items() if field not in fields]
    for key, plain in unknown.items():
        if (close := get_close_matches(plain, absent, 1, 0.8)) or _MATTERS.search(plain):
            meant = _NAMES[_FIELDS[close[0]]].split()[0] if close else "distortion_coefficients or mounting"
            raise InputError(f"expected no key {key!r}; did you mean {meant}?")
    if "k" not in fields:
        raise KeyError("camera_matrix")
    if unknown:
        logger.warning("%s: these keys are not used: %s", path, listing(unknown))
    if fields.pop("fisheye_model", "0") != "0":
        fields["distortion_model"] = "equidistant"
    for name, allowed in _INNER_KEYS.items():
        inner = {key.lower(): value for key, value in (fields.get(name) or {}).items()}
        fields[name] = inner | {key: fields[f"{name}_{key}"] for key in allowed if f"{name}_{key}" in fields}
        if strays := inner.keys() - set(allowed):
            raise InputError(f"expected only {listing(allowed)} in {name}, got {listing(sorted(strays))}")
    return fields


def _refuse_decimal_commas(path: Path) -> None:
    """YAML takes 6,5 in brackets for two numbers, and only the writer knows whether it was one."""
    for number, line in enumerate(read_text(path).splitlines(), 1):
        if found := _DECIMAL_COMMA.search(re.sub(r"#.*|.*name:.*", "", line)):
            raise InputError(
                f"line {number}: expected a decimal point, got {found[0]}; write {found[0].replace(',', '.')}, "
                "or put a space after a comma that parts two numbers"
            )
