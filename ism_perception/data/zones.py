"""Lines and areas from a YAML file, or as they were drawn in LabelMe."""

import re
from collections import Counter
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from ism_perception.core.arrays import Array
from ism_perception.core.frame import MAX_SIDE
from ism_perception.data.text import expecting, label_text, listing, read_json, read_yaml
from ism_perception.errors import InputError
from ism_perception.tracking.zones import Zones

MAX_ZONES = 100
MAX_POINTS = 1000
_MIN_EXTENT = 3
_KEYS = {"lines": "lines", "line": "lines", "areas": "areas", "area": "areas", "size": "size"}
_SHAPES = {"line": "lines", "linestrip": "lines", "polygon": "areas", "rectangle": "areas"}

Row = tuple[str, str, Array]
"""A zone's kind, name and points."""


def read_zones(path: Path | str) -> Zones:
    r"""The zones of a YAML file with `lines`, `areas` and optionally `size`, or of LabelMe's JSON file.

    >>> _ = Path("zones.yaml").write_text("lines:\n  left: [[0, 200], [280, 200]]")
    >>> read_zones("zones.yaml").lines["left"].tolist()
    [[0.0, 200.0], [280.0, 200.0]]
    """
    path = Path(path)
    content = read_json(path) if path.suffix.lower() == ".json" else read_yaml(path)
    with expecting(path, "lines and areas, each a name with points in pixels such as [[0, 200], [280, 200]]"):
        if not isinstance(content, dict):
            raise ValueError("it holds no keys")
        rows, size = _drawn(content) if "shapes" in content else _typed(content)
        if not 0 < len(rows) <= MAX_ZONES:
            raise InputError(f"expected 1 to {MAX_ZONES} lines and areas, got {len(rows)}")
        if twice := [name for name, count in Counter(name for _, name, _ in rows).items() if count > 1]:
            raise InputError(f"expected each name once, got {listing(twice)} more often; rename one")
        for row in rows:
            _check(*row)
        if size is not None and not (len(size) == 2 and all(1 <= side <= MAX_SIDE for side in size)):
            raise InputError(f"expected the size as [width, height] in pixels, got {listing(size)}")
    lines, areas = ({name: points for kind, name, points in rows if kind == each} for each in ("lines", "areas"))
    return Zones(lines, areas, None if size is None else (round(size[0]), round(size[1])))


def _typed(content: dict[str, Any]) -> tuple[list[Row], list[float] | None]:
    rows, size = [], None
    for key, value in content.items():
        kind = _KEYS.get(key.strip().lower())
        if kind is None:
            raise InputError(f"expected the keys lines, areas and size, got {key!r}; indent a zone under its kind")
        if kind == "size":
            size = _numbers(value)
        elif value and not isinstance(value, dict):
            raise InputError(f"expected a name before the points of each of the {kind}, as in `left: [[0, 200], ...]`")
        else:
            rows += [(kind, label_text(name), _points(name, points)) for name, points in (value or {}).items()]
    return rows, size


def _drawn(content: dict[str, Any]) -> tuple[list[Row], list[float] | None]:
    rows = []
    for shape in content["shapes"]:
        name, kind = label_text(shape["label"]), shape.get("shape_type") or "polygon"
        if kind not in _SHAPES:
            raise InputError(f"expected {name!r} as a line, a line strip, a polygon or a rectangle, got a {kind}")
        points = _points(name, shape["points"])
        if kind == "rectangle":
            (x0, y0), (x1, y1) = points.min(0), points.max(0)
            points = np.array([(x0, y0), (x1, y0), (x1, y1), (x0, y1)])
        rows.append((_SHAPES[kind], name, points))
    size = content.get("imageWidth"), content.get("imageHeight")
    return rows, _numbers(list(size)) if all(size) else None


def _points(name: str, value: Any) -> Array:
    """From pairs in square or round brackets, or from one list of x, y, x, y."""
    rows = value if isinstance(value, list) and all(isinstance(row, list) for row in value) else [value]
    if len(rows) > MAX_POINTS:
        raise InputError(f"expected at most {MAX_POINTS} points in {name!r}, got {len(rows)}")
    numbers = [_numbers(row) for row in rows]
    if any(len(row) != 2 if len(rows) > 1 else len(row) % 2 or len(row) > 2 * MAX_POINTS for row in numbers):
        raise InputError(f"expected each point of {name!r} as [x, y], with a dot before any decimals")
    return np.array(numbers, float).reshape(-1, 2)


def _numbers(value: Any) -> list[float]:
    items = value if isinstance(value, list) else [value]
    if not all(isinstance(item, str | int | float) for item in items):
        raise ValueError("a number is a list or has keys")
    return [float(word) for item in items for word in re.findall(r"[^\s,;()x]+", str(item))]


def _check(kind: str, name: str, points: Array) -> None:
    least = 2 if kind == "lines" else 3
    if len(points) < least or not (np.abs(points) <= 2 * MAX_SIDE).all():
        raise InputError(f"expected {name!r} to have {least} or more points in pixels, got {listing(points.tolist())}")
    if np.ptp(points, axis=0).max() < _MIN_EXTENT:
        raise InputError(f"{name!r} is under {_MIN_EXTENT} pixels long; give pixels, and not shares of the frame")
    if kind == "lines" and np.abs(points[-1] - points[0]).max() < _MIN_EXTENT:
        raise InputError(f"the line {name!r} ends where it starts; make it an area")
    if kind == "areas" and cv2.contourArea(points.astype(np.float32)) < 1:
        raise InputError(f"the area {name!r} encloses nothing; list its corners in order around it")
