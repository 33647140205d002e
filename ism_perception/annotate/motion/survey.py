"""One pass over a recording that notes what moves in a sample of its frames."""

import itertools
import logging
import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import cv2
import numpy as np

from ism_perception.annotate.motion.background import Background
from ism_perception.annotate.motion.movers import Mover, find_movers
from ism_perception.core.arrays import Array
from ism_perception.core.frame import Frame

logger = logging.getLogger(__name__)

WORKING_SIDE = 640
"""Frames are examined at this many pixels on their longer side, or fewer."""
STRETCH = 1500
"""About how many frames share one background, so that the light may change over a long recording."""
MAX_STRETCHES = 20
SAMPLE = range(10, 101)
"""How many frames of a stretch are examined."""
_FIXED = 0.15
"""The share of a fixed camera's picture that has changed, at most, in its emptiest frame."""


@dataclass(frozen=True, eq=False)
class Sighting:
    """The movers of the frame at `index`, in pixels of its working (height, width) `shape`."""

    index: int
    shape: tuple[int, ...]
    movers: list[Mover]


def survey(frames: Iterable[Frame], total: int | None) -> list[Sighting]:
    """Sightings spread over about `total` frames. Time spent on them and memory are bounded, however many there are."""
    sightings, least = [], 1.0
    for stretch in itertools.islice(_stretches(frames, total or STRETCH), 2 * MAX_STRETCHES):
        background = Background.of([image for _, image in stretch[:: 1 + len(stretch) // 51]])
        for index, image in stretch:
            levelled = background.level(image)
            sightings.append(Sighting(index, image.shape[:2], find_movers(levelled, background)))
            if least > _FIXED:
                least = min(least, background.changed(levelled).mean())
    if sightings and least > _FIXED:
        logger.warning(
            "the picture is never nearly still, which spoils the masks; use a fixed camera and light traffic"
        )
    return sightings


def _stretches(frames: Iterable[Frame], total: int) -> Iterator[list[tuple[int, Array]]]:
    """Runs of (index, shrunk image), of one size each."""
    count = max(round(total / STRETCH), 1)
    length, skip = math.ceil(total / count), math.ceil(count / MAX_STRETCHES)
    step = math.ceil(length / SAMPLE[-1])
    sample = (
        (index, frame.image) for index, frame in enumerate(frames) if not (index % step or index // length % skip)
    )
    for _, run in itertools.groupby(sample, lambda item: (item[0] // length, item[1].shape)):
        stretch = [(index, _shrunk(image)) for index, image in run]
        if len(stretch) >= SAMPLE[0]:
            yield stretch


def _shrunk(image: Array) -> Array:
    size = np.array(image.shape[1::-1]) * min(WORKING_SIDE / max(image.shape), 1)
    return cv2.resize(image, size.round().clip(1).astype(int).tolist(), interpolation=cv2.INTER_AREA)
