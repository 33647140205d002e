"""One pass over a recording that notes what moves in a sample of its frames."""

import itertools
import logging
import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import cv2
import numpy as np

from ism_perception.annotate.motion.background import Background, edge_strength
from ism_perception.annotate.motion.movers import Mover, find_movers
from ism_perception.annotate.motion.steadying import camera_motions, inner_box, is_still, warped
from ism_perception.core.arrays import Array, Box, region
from ism_perception.core.frame import Frame
from ism_perception.errors import InputError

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
_MAX_CHANGED_EDGES = 0.5
"""The share of the background's edges that objects may cover. With more, it is the scene that has moved."""
_MIN_EDGE_PIXELS = 500
_MIN_STEADY = 2 / 3
_SLACK = 0.7
"""Pixels by which a steadied frame's edges may be out of line."""


@dataclass(frozen=True, eq=False)
class Sighting:
    """The movers of the frame at `index`, in pixels of its working (height, width) `shape`."""

    index: int
    shape: tuple[int, ...]
    movers: list[Mover]
    view: Box | None = None
    """The part that was examined. A camera that drifts sees the rest too briefly."""


def survey(frames: Iterable[Frame], total: int | None) -> list[Sighting]:
    """Sightings spread over about `total` frames. Time spent on them and memory are bounded, however many there are.

    A frame that cannot be lined up with the others gives none. If that is over a third of them, `InputError` is raised.
    """
    sightings, examined, least = [], 0, 1.0
    for stretch in itertools.islice(_stretches(frames, total or STRETCH), 2 * MAX_STRETCHES):
        examined += len(stretch)
        for index, image, view, background in _steadied(stretch):
            levelled = background.level(image[region(view)])
            changed = background.changed(levelled)
            if changed[background.edges].sum() > _MAX_CHANGED_EDGES * max(background.edges.sum(), _MIN_EDGE_PIXELS):
                continue
            movers = [replace(mover, box=_shifted(mover.box, view)) for mover in find_movers(levelled, background)]
            sightings.append(Sighting(index, image.shape[:2], movers, view))
            least = min(least, changed.mean())
    if len(sightings) < _MIN_STEADY * examined:
        raise InputError(
            f"the scene stands still in only {len(sightings)} of {examined} frames, even after steadying; "
            "use a fixed camera, or cut out the part in which it moves"
        )
    if len(sightings) < examined:
        logger.warning("%d frames are left out, because their scene does not line up", examined - len(sightings))
    if sightings and least > _FIXED:
        logger.warning(
            "the picture is never nearly still, which spoils the masks; use a fixed camera and light traffic"
        )
    return sightings


def _steadied(stretch: list[tuple[int, Array]]) -> Iterator[tuple[int, Array, Box, Background]]:
    """Each frame with its part that all frames show, and the background there. The frames are not resampled."""
    matched = camera_motions([image for _, image in stretch])
    if len(matched) < SAMPLE[0]:
        return
    stretch, motions = [stretch[k] for k in matched], list(matched.values())
    images = [image for _, image in stretch]
    shape, step = images[0].shape, 1 + len(images) // 51
    inverses = [np.linalg.inv(motion) for motion in motions[::step]]
    background = Background.of(list(map(warped, images[::step], inverses)))
    views = np.array([inner_box((0, 0, shape[1], shape[0]), inverse, shape) for inverse in inverses])
    (x0, y0), (x1, y1) = views[:, :2].max(axis=0).tolist(), views[:, 2:].min(axis=0).tolist()
    fixed = all(map(is_still, motions))
    tolerance = background.tolerance + _SLACK * cv2.dilate(edge_strength(background.image), np.ones((3, 3), np.uint8))
    for (index, image), motion in zip(stretch, motions, strict=True):
        view = inner_box((x0, y0, x1, y1), motion, shape)
        moved = (warped(plane, motion)[region(view)] for plane in (background.image, tolerance))
        yield index, image, view, background if fixed else Background(*(plane.clip(0) for plane in moved))


def _shifted(box: Box, view: Box) -> Box:
    return box[0] + view[0], box[1] + view[1], box[2] + view[0], box[3] + view[1]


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
