"""The photos that the search network learns from. None has non-commercial terms."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from pathlib import Path

import numpy as np

from ism_perception.annotation import AnnotatedImage, AnnotatedObject
from ism_perception.model.model import TRAFFIC_CLASSES
from ism_perception.render import traffic
from ism_perception.training.warping import affine, warp
from scripts.backbone.photos import COCO_NAMES, SURE, everyday_photos
from scripts.search_network.collage import VEHICLES

FIRST_SEED = 1000
"""The demo, the tests and the benchmarks render from lower seeds, so the model has seen none of their cars."""

_MAX_SIDE = 512


def real_photos(folder: Path, labels: Path) -> Iterator[AnnotatedImage]:
    """With the objects of every COCO class. Only a doubtful one of a searched class is ignored."""
    return everyday_photos(folder, labels, "train", COCO_NAMES, doubtful=TRAFFIC_CLASSES, is_sure=_is_sure)


def _is_sure(obj: AnnotatedObject, score: float) -> bool:
    """The labeller splits a van's score between two classes, and a large compact vehicle is a vehicle all the same."""
    clear = obj.class_name in VEHICLES and obj.mask.size >= 32**2 and obj.mask.mean() > 0.6
    return score > (0.5 if clear else SURE)


def rendered_photos() -> Iterator[AnnotatedImage]:
    """Simulators are a robot's first camera."""
    for photo in chain(
        traffic.stills(100, seed=FIRST_SEED),
        traffic.street(20, seed=FIRST_SEED + 200, fps=0.3),
        traffic.pole(20, seed=FIRST_SEED + 201, fps=0.3),
    ):
        extent = np.array(photo.frame.image.shape[1::-1])
        scale = min(_MAX_SIDE / extent.max(), 1)
        photo = warp(photo, affine(np.eye(2) * scale, np.zeros(2)), tuple((extent * scale).astype(int)), detailed=0)
        yield replace(
            photo,
            frame=replace(photo.frame, name="rendered"),
            objects=tuple(replace(obj, class_name="car", id=k) for k, obj in enumerate(photo.objects, 1)),
            ignore=np.zeros(photo.frame.image.shape[:2], bool) if photo.ignore is None else photo.ignore,
        )
