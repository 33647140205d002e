"""Trains what describes an accepted object from its close-up: its outline and its place in metres."""

from dataclasses import replace

import numpy as np

from ism_perception.annotation import DEPTH, AnnotatedImage, AnnotatedObject
from ism_perception.arrays import Array
from ism_perception.closeup import CloseUp
from ism_perception.inspection import Inspector, Method
from ism_perception.ism.boxes import inside
from ism_perception.loops.examples import mark_hidden
from ism_perception.loops.model import OutlineModel, train_outlines
from ism_perception.training.course import Course
from ism_perception.training.detail import BOX_ERROR
from ism_perception.training.views import CUTS, jittered, relit
from ism_perception.training.warping import size_of, warp
from ism_perception.transfer.metric import MetricModel, train_metric
from ism_perception.transfer.metric.model import cut_sides
from ism_perception.transfer.metric.training import Example, StatedSize

_SUBJECT = -1
"""The id by which an object is found again in a view."""


def train_outline_model(course: Course, inspector: Inspector) -> OutlineModel:
    rng = course.rng("outlines")
    subjects = [(photo, own) for photo in course.views.photos for own in mark_hidden(photo) if own.mask is not None]
    order = sorted(rng.permutation(len(subjects)), key=lambda k: (size_of(subjects[k][1]) < 40, subjects[k][1].rough))
    whole = sum(size_of(own) >= 40 and not own.rough for _, own in subjects)
    subjects = [subjects[k] for k in order[: np.clip(whole, 8, 300)]]
    close_ups = []
    for turn in course.rounds(500, 4):
        lap, index = divmod(turn, len(subjects))
        close_ups.append((index, _close_up(inspector, *subjects[index], lap % 2 == 1, rng)))
    return train_outlines([own for _, own in subjects], close_ups, seed=course.seed)


def train_metric_model(course: Course, inspector: Inspector, size: StatedSize | None) -> MetricModel | None:
    return train_metric(metric_examples(course, inspector, size), size)


def metric_examples(course: Course, inspector: Inspector, size: StatedSize | None) -> list[Example]:
    """Close-ups of the objects that have a scale: as they are, partly hidden, and cut off by a frame."""
    rng, views = course.rng("metric"), course.views
    subjects = [(views.photos[index], own) for index, own in views.subjects]
    measured = np.array(
        [
            photo.frame.camera is not None and (DEPTH in own.channels or own.cuboid is not None)
            for photo, own in subjects
        ]
    )
    chances = views.chances * (measured | (size is not None))
    if not chances.any():
        return []
    # The objects that a frame cuts off are mostly the near ones, and perspective makes those look different.
    near = chances * [min(size_of(own), 200) for _, own in subjects]
    cuts = rng.random(course.scaled(900)) < 0.4
    if_cut, if_not = (rng.choice(len(subjects), len(cuts), p=each / each.sum()) for each in (near, chances))
    picks = np.where(cuts, if_cut, if_not)
    examples = []
    for _, turn in zip(course.rounds(900, 6), picks.argsort(kind="stable"), strict=True):
        photo, own = subjects[picks[turn]]
        view = None
        if cuts[turn]:
            left, _, right, bottom = cut_sides(own.box, _size(photo))
            # One that is cut off already is cut further in the same corner, as it will be a moment later.
            way = (left - right, -1) if left or right or bottom else CUTS[rng.integers(len(CUTS))]
            view = _framed(photo, own, np.multiply(way, rng.uniform(0, (0.85, 0.6))))
        elif measured[picks[turn]] and rng.random() < 0.2 and (view := _framed(photo, own, np.zeros(2))).objects:
            view = views.hidden(view, view.objects[0], rng)
        if view is not None and view.objects and view.objects[0].id == _SUBJECT:
            photo, own = view, view.objects[0]
        close_up = _close_up(inspector, photo, own, rng.random() < 0.5, rng)
        examples.append((own, photo.frame.camera, close_up, _size(photo)))
    return examples


def _size(photo: AnnotatedImage) -> tuple[int, int]:
    return photo.frame.image.shape[1], photo.frame.image.shape[0]


def _framed(photo: AnnotatedImage, own: AnnotatedObject, cuts: Array) -> AnnotatedImage:
    """The object alone in a frame whose border has moved in by (x, y) `cuts` of its sides, signed as in `CUTS`."""
    box = np.array(own.box)
    sides = box[2:] - box[:2]
    frame = inside(box + np.r_[-sides, sides] / 4, photo.frame.image)
    for axis in np.flatnonzero(cuts):
        edge = axis + 2 * (cuts[axis] < 0)
        frame[edge] = box[edge] + cuts[axis] * sides[axis]
    x0, y0, x1, y1 = np.r_[np.floor(frame[:2]), np.ceil(frame[2:])].astype(int).tolist()
    depth = {name: channel for name, channel in own.channels.items() if name == DEPTH}
    alone = AnnotatedImage(frame=photo.frame, objects=(replace(own, id=_SUBJECT, channels=depth),))
    return warp(alone, np.array([[1.0, 0, -x0], [0, 1, -y0]]), (x1 - x0, y1 - y0))


def _close_up(
    inspector: Inspector, photo: AnnotatedImage, own: AnnotatedObject, mirrored: bool, rng: np.random.Generator
) -> CloseUp:
    def disturb(pixels: Array) -> Array:
        return relit(pixels, rng)

    box = inside(jittered(own.box, rng, BOX_ERROR), photo.frame.image)
    return inspector.close_up(photo.frame.image, box, Method(), mirrored, disturb)
