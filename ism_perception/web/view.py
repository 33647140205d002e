"""All that the page shows, as JSON values. The page only draws them."""

import shlex
from collections import Counter
from typing import Any

import cv2
import numpy as np

from ism_perception import drawing
from ism_perception.annotate.teaching.marks import Mark
from ism_perception.annotate.teaching.session import Place, Session, is_ambiguous
from ism_perception.annotate.teaching.store import Store, is_complete
from ism_perception.annotate.teaching.trainer import MIN_OBJECTS, Trainer
from ism_perception.annotation import BACKGROUND
from ism_perception.data.check import FEW_OBJECTS
from ism_perception.evaluation.glossary import ENTRIES
from ism_perception.evaluation.summary import listed

_FIGURES = "frames", "objects", "found", "false_alarms", "mean_box_ap50", "box_ap50", "mask_iou", "part_error"
_CLASS_COLOURS = "#2ee6d6", "#ff8a1f", "#b982ff", "#ffe433", "#5aa2ff", "#ff8fd0", "#a8e63a", "#ffc9a0"
_KIND_COLOURS = {"ignore": "#c3c9d4", "rejected": "#ff5470"}


def view(session: Session, trainer: Trainer, place: Place) -> dict[str, Any]:
    """The state of a session, with one frame in full."""
    store, status = session.store, trainer.status
    with session.lock:
        frame, classes, parts = session.frame(place.frame), store.counts("object"), store.counts("part")
        pending = {key: session.pending(each) for key, each in store.frames.items()}
        colours = {name: _CLASS_COLOURS[k % len(_CLASS_COLOURS)] for k, name in enumerate(sorted(classes))}
        part_colours = dict(zip(parts, map(_css, drawing.part_colours([BACKGROUND, *parts])[1:]), strict=True))
        marks = [*frame.marks.marks, *pending[frame.id]]
        marks.sort(key=lambda mark: (mark.kind != "ignore", mark.kind == "part", -mark.area))
        undo, redo = (store.next_step(back=back) for back in (True, False))
        return {
            "folder": str(store.folder),
            "frames": [
                {
                    "id": key,
                    "name": each.name,
                    "complete": is_complete(each, classes),
                    "objects": len(each.marks.of("object")),
                    "proposals": len(pending[key]),
                }
                for key, each in store.frames.items()
            ],
            "frame": {
                "id": frame.id,
                "name": frame.name,
                "size": frame.shape[::-1],
                "complete": is_complete(frame, classes),
                "encoded": session.encoder.ready(store.picture(frame)),
                "marks": [_mark(mark, part_colours if mark.kind == "part" else colours) for mark in marks],
            },
            "selected": place.mark if any(mark.id == place.mark for mark in marks) else None,
            "classes": [{"name": name, "count": classes[name], "colour": colours[name]} for name in sorted(classes)],
            "parts": [{"name": name, "count": parts[name], "colour": part_colours[name]} for name in sorted(parts)],
            "undo": undo and undo[1],
            "redo": redo and redo[1],
            "advice": _advice(classes),
            "can_train": classes.total() >= MIN_OBJECTS,
            "training": vars(status),
            "proposals": sum(map(len, pending.values())),
            "model": _model(store, trainer, undo and undo[0]),
        }


def _mark(mark: Mark, colours: dict[str, str]) -> dict[str, Any]:
    # At twice the size, the contour runs along the pixels' edges, and a thin piece keeps an area.
    doubled = cv2.resize(mark.mask.view(np.uint8), None, fx=2, fy=2, interpolation=cv2.INTER_NEAREST)
    contours = cv2.findContours(doubled, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0]
    polygons = ((cv2.approxPolyDP(contour, 1.2, True)[:, 0] + 0.5) / 2 + mark.box[:2] for contour in contours)
    return {
        "id": mark.id,
        "kind": mark.kind,
        "name": mark.name,
        "colour": _KIND_COLOURS.get(mark.kind) or colours.get(mark.name, _CLASS_COLOURS[0]),
        "box": mark.box,
        "path": "".join(f"M{' '.join(f'{x:g},{y:g}' for x, y in polygon.tolist())}Z" for polygon in polygons),
        "clicks": mark.prompt.clicks,
        "ambiguous": is_ambiguous(mark),
        "score": mark.score,
    }


def _advice(classes: Counter[str]) -> str:
    if not classes:
        return f"Mark about {FEW_OBJECTS} objects first, in different frames."
    name, count = classes.most_common()[-1]
    if count < FEW_OBJECTS:
        return f"Mark {FEW_OBJECTS - count} more of “{name}” for a good first model."
    return f"{classes.total()} objects are marked. Training takes about a minute."


def _model(store: Store, trainer: Trainer, last_action: int | None) -> dict[str, Any] | None:
    if not (facts := store.fact("model")) or not trainer.model_path.exists():
        return None
    model = shlex.quote(f"model:={trainer.model_path}")
    figures = listed(facts["figures"], {key: ENTRIES[key] for key in _FIGURES})
    return {
        "path": str(trainer.model_path),
        "outdated": facts["action"] != last_action,
        "gives_distance": facts["gives_distance"],
        "figures": [{"title": entry.title, "meaning": entry.meaning, "value": value} for _, entry, value in figures],
        "launch": f"ros2 launch ism_perception detector.launch.py {model} image:=/camera/image_raw",
    }


def _css(bgr: Any) -> str:
    return "#" + bytes(reversed(bgr.tolist())).hex()
