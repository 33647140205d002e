"""Annotations and scenes made of rectangles, whose figures can be worked out on paper."""

import numpy as np

from ism_perception.annotation import DEPTH, PARTS, AnnotatedImage, AnnotatedObject, LabelSets
from ism_perception.core.arrays import region
from ism_perception.core.frame import Frame
from ism_perception.core.scene import Detection, Landmarks, Scene

SHAPE = (100, 200)
NAMES = ("background", "body", "light", "wheel")


def thing(box, *, parts=None, sets=None, depth=None, **fields):
    """An object that fills its box. `parts` and `depth` are broadcast over it."""
    shape, channels = (box[3] - box[1], box[2] - box[0]), {}
    if parts is not None:
        values = np.broadcast_to(parts, shape).astype(np.uint8)
        channels[PARTS] = LabelSets(values, tuple(map(frozenset, sets or [[name] for name in NAMES])))
    if depth is not None:
        channels[DEPTH] = np.broadcast_to(depth, shape).astype(np.float32)
    return AnnotatedObject(**{"box": box, "mask": np.ones(shape, bool), "channels": channels, **fields})


def photo(*objects, name="photo", **fields):
    return AnnotatedImage(frame=Frame(image=np.full((*SHAPE, 3), 90, np.uint8), name=name), objects=objects, **fields)


def find(box, score=0.9, *, parts=1, depth=np.nan, **fields):
    """What `scene_of` needs for a detection that fills its box."""
    return {"box": box, "score": score, "class_name": "car", **fields}, parts, depth


def scene_of(*finds, part_names=NAMES):
    instances, parts = np.zeros(SHAPE, np.uint16), np.zeros(SHAPE, np.uint8)
    depth, detections = np.full(SHAPE, np.nan, np.float32), []
    for number, (fields, own_parts, own_depth) in enumerate(finds, 1):
        x0, y0, x1, y1 = fields["box"]
        inside = region(fields["box"])
        free = instances[inside] == 0
        for image, values in ((instances, number), (parts, own_parts), (depth, own_depth)):
            image[inside] = np.where(free, values, image[inside])
        corners = np.array([(x0, y0), (x1 - 1, y0), (x1 - 1, y1 - 1), (x0, y1 - 1)], np.float32)
        landmarks = Landmarks(points=corners, confidences=np.ones(4), visible=np.ones(4, bool), names=("",) * 4)
        detections.append(Detection(**{"id": number, "landmarks": landmarks, **fields}))
    return Scene(
        detections=tuple(detections),
        instances=instances,
        parts=parts,
        part_names=part_names,
        depth=depth,
        relative_depth=np.zeros_like(depth),
    )
