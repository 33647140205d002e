"""Trains what describes an accepted object from its close-up: its outline and its place in metres."""

import numpy as np

from ism_perception.annotation import DEPTH, AnnotatedImage, AnnotatedObject
from ism_perception.arrays import Array
from ism_perception.closeup import CloseUp
from ism_perception.inspection import Inspector, Method
from ism_perception.loops.examples import mark_hidden
from ism_perception.loops.model import OutlineModel, train_outlines
from ism_perception.training.course import Course
from ism_perception.training.detail import BOX_ERROR
from ism_perception.training.views import CUTS, inside, jittered, relit
from ism_perception.training.warping import size_of, warp
from ism_perception.transfer.metric import MetricModel, train_metric
from ism_perception.transfer.metric.training import Example, StatedSize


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
    """Close-ups of every object that has a scale: whole, and cut off by a frame that is drawn in around it."""
    rng = course.rng("metric")
    subjects = [
        (photo, own)
        for photo in course.views.photos
        for own in photo.objects
        if size is not None or (photo.frame.camera is not None and (DEPTH in own.channels or own.cuboid is not None))
    ]
    subjects = [pair for pair in subjects if size_of(pair[1]) >= 28] or subjects
    examples, total = [], course.scaled(900)
    for turn in course.rounds(900, 6) if subjects else ():
        photo, own = subjects[turn * len(subjects) // total]
        if rng.random() < 0.4:
            photo, own = _cut_off(photo, own, rng)
        close_up = _close_up(inspector, photo, own, rng.random() < 0.5, rng)
        examples.append((own, photo.frame.camera, close_up, (photo.frame.image.shape[1], photo.frame.image.shape[0])))
    return examples


def _cut_off(
    photo: AnnotatedImage, own: AnnotatedObject, rng: np.random.Generator
) -> tuple[AnnotatedImage, AnnotatedObject]:
    box, (across, down) = np.array(own.box), CUTS[rng.integers(len(CUTS))]
    sides = box[2:] - box[:2]
    frame = inside(box + np.r_[-sides, sides] / 4, photo.frame.image)
    if across:
        frame[1 - across] = box[1 - across] + across * sides[0] * rng.uniform(0.05, 0.6)
    if down:
        frame[3] = box[3] - sides[1] * rng.uniform(0.05, 0.4)
    x0, y0, x1, y1 = np.r_[np.floor(frame[:2]), np.ceil(frame[2:])].astype(int).tolist()
    alone = AnnotatedImage(frame=photo.frame, objects=(own,))
    view = warp(alone, np.array([[1.0, 0, -x0], [0, 1, -y0]]), (x1 - x0, y1 - y0))
    return (view, view.objects[0]) if view.objects else (photo, own)


def _close_up(
    inspector: Inspector, photo: AnnotatedImage, own: AnnotatedObject, mirrored: bool, rng: np.random.Generator
) -> CloseUp:
    def disturb(pixels: Array) -> Array:
        return relit(pixels, rng)

    box = inside(jittered(own.box, rng, BOX_ERROR), photo.frame.image)
    return inspector.segment(inspector.look(photo.frame.image, box, mirrored, disturb), [], Method()).close_up
