"""Results as JSON: the records of ``detections.jsonl``, and the cuboids of a data set."""

import json
import logging
import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from ism_perception.core.arrays import Array, Box
from ism_perception.core.frame import Frame
from ism_perception.core.scene import Cuboid, Detection, Landmarks, Part, Scene
from ism_perception.data.text import expecting
from ism_perception.errors import InputError

logger = logging.getLogger(__name__)

DETECTIONS = "detections.jsonl"
PARTIAL = "PARTIAL.txt"
"""The file that marks a result folder whose run has not ended."""
Record = dict[str, Any]


def read_records(folder: Path | str) -> Iterator[Record]:
    """The lines of a result folder's ``detections.jsonl``, or of such a file, one for each frame."""
    path = Path(folder) if Path(folder).is_file() else Path(folder) / DETECTIONS
    if not path.is_file():
        raise InputError(f"{folder}: expected a result folder of `ism detect`, but it has no {DETECTIONS}")
    if partial := (path.parent / PARTIAL).exists() or path.stem.endswith(".partial"):
        logger.warning("%s: these results are partial; repeat their `ism detect` to complete them", folder)
    with path.open("rb") as lines:
        for number, line in enumerate(lines, 1):
            if line.strip() and (line.endswith(b"\n") or not partial):
                with expecting(f"{path}, line {number}", "a frame's record"):
                    record = json.loads(line)
                    if not isinstance(record["frame"], str) or not isinstance(record["detections"], list):
                        raise ValueError("its frame is no name, or its detections are no list")
                yield record


def count_records(path: Path) -> int:
    """The whole lines in a file, if it exists."""
    if not path.exists():
        return 0
    with path.open("rb") as lines:
        return sum(line.endswith(b"\n") for line in lines)


@contextmanager
def record_writer(path: Path, keep: int) -> Iterator[Callable[[Frame, Scene], None]]:
    """Yield a function that adds a frame's line to a file, at once, after its first `keep` lines."""

    def write(frame: Frame, scene: Scene) -> None:
        record: Record = {"frame": frame.name, "stamp": frame.stamp} | ({"gap": frame.gap} if frame.gap else {})
        record["detections"] = [detection_record(detection) for detection in scene.detections]
        file.write(json.dumps(record).encode() + b"\n")
        file.flush()

    with path.open("a+b") as file:
        file.seek(0)
        file.truncate(sum(map(len, islice(file, keep))))
        yield write


def detection_record(detection: Detection) -> Record:
    """A detection as JSON values. Pixels keep two decimals, and metres four."""
    marks = detection.landmarks
    record = {
        "id": int(detection.id),
        "track_id": None if detection.track_id is None else int(detection.track_id),
        "class": detection.class_name,
        "score": float(detection.score),
        "box": [int(edge) for edge in detection.box],
        "position": None,
        "outline": _listed(marks.points, 2),
        "cut_off": bool(detection.cut_off),
        "view": int(marks.view),
        "mirrored": bool(marks.mirrored),
        "visible": marks.visible.tolist(),
        "confidences": _listed(marks.confidences, 3),
        "parts": [
            {"name": p.name, "value": int(p.value), "box": [int(e) for e in p.box], "position": _listed(p.position)}
            for p in detection.parts
        ],
    }
    optional = {
        "landmark_names": list(marks.names) if any(marks.names) else None,
        "landmark_positions": _listed(marks.positions),
        "angle": _listed(detection.angle),
        "descriptive_class": detection.descriptive_class,
        "velocity": _listed(detection.velocity),
    }
    return record | cuboid_record(detection.cuboid) | _present(optional)


def record_detection(record: Record) -> Detection:
    """The inverse of `detection_record`."""
    points = np.array(record.get("outline") or [], np.float32).reshape(-1, 2)
    positions = record.get("landmark_positions")
    landmarks = Landmarks(
        points=points,
        confidences=np.array(record.get("confidences", np.ones(len(points))), np.float32),
        visible=np.array(record.get("visible", np.ones(len(points))), bool),
        names=tuple(record.get("landmark_names", [""] * len(points))),
        view=int(record.get("view", 0)),
        mirrored=bool(record.get("mirrored")),
        positions=None if positions is None else _array([p or [None] * 3 for p in positions], (len(points), 3)),
    )
    parts = tuple(
        Part(name=part["name"], value=part["value"], box=as_box(part["box"]), position=_array(part["position"], (3,)))
        for part in record.get("parts", ())
    )
    return Detection(
        id=int(record["id"]),
        class_name=str(record["class"]),
        score=float(record["score"]),
        box=as_box(record["box"]),
        landmarks=landmarks,
        cut_off=bool(record.get("cut_off")),
        angle=record.get("angle"),
        parts=parts,
        cuboid=record_cuboid(record),
        descriptive_class=record.get("descriptive_class"),
        track_id=record.get("track_id"),
        velocity=_array(record.get("velocity"), (3,)),
    )


def cuboid_record(cuboid: Cuboid | None) -> Record:
    """The keys that describe a cuboid. `heading` repeats the first column of `rotation`, the forward direction."""
    if cuboid is None:
        return {}
    return _present(
        {
            "position": _listed(cuboid.centre),
            "position_source": cuboid.source,
            "size": _listed(cuboid.size),
            "heading": None if cuboid.rotation is None else _listed(cuboid.rotation[:, 0]),
            "rotation": _listed(cuboid.rotation, 8),
            "covariance": _listed(cuboid.covariance, 10),
            "heading_deviation": _listed(cuboid.heading_deviation),
        }
    )


def record_cuboid(record: Record) -> Cuboid | None:
    """The inverse of `cuboid_record`."""
    centre = _array(record.get("position"), (3,))
    if centre is None:
        return None
    return Cuboid(
        centre=centre,
        size=_array(record.get("size"), (3,)),
        rotation=_array(record.get("rotation"), (3, 3)),
        covariance=_array(record.get("covariance"), (3, 3)),
        heading_deviation=record.get("heading_deviation"),
        source=record.get("position_source"),
    )


def as_box(edges: Any) -> Box:
    """Four numbers as a box."""
    x0, y0, x1, y1 = (round(float(edge)) for edge in edges)
    return x0, y0, x1, y1


def _listed(values: Array | float | None, decimals: int = 4) -> Any:
    """Nested lists. JSON has no NaN, so a point or vector that holds one becomes null."""
    if values is None:
        return None
    rounded = np.asarray(values, np.float64).round(decimals)
    if math.isfinite(rounded.sum()):
        return rounded.tolist()
    return [row if math.isfinite(sum(row)) else None for row in rounded.tolist()] if rounded.ndim == 2 else None


def _array(values: Any, shape: tuple[int, ...]) -> Array | None:
    return None if values is None else np.array(values, np.float64).reshape(shape)


def _present(record: Record) -> Record:
    return {key: value for key, value in record.items() if value is not None}
