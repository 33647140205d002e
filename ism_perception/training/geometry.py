"""Trains what describes an accepted object from its ROI crop: its outline and its place in metres."""

from dataclasses import replace

import numpy as np

from ism_perception.annotation import DEPTH, AnnotatedImage, AnnotatedObject
from ism_perception.core.arrays import Array
from ism_perception.core.roi import RoiCrop
from ism_perception.core.scene import Cuboid
from ism_perception.ism.boxes import inside
from ism_perception.loops.model import OutlineModel
from ism_perception.pose.angle import ORDERS, UprightShapes, complex_moments
from ism_perception.pose.model import MetricModel, cut_sides
from ism_perception.pose.surface import rough_centre
from ism_perception.segmentation.method import Method
from ism_perception.segmentation.segmenter import Segmenter
from ism_perception.training.augmentation import CUTS, jittered
from ism_perception.training.context import TrainingContext
from ism_perception.training.metric import Example, StatedSize, train_metric
from ism_perception.training.outlines.examples import mark_hidden
from ism_perception.training.outlines.model import train_outlines
from ism_perception.training.photometric import relit
from ism_perception.training.roi import BOX_ERROR
from ism_perception.training.warping import size_of, warp

_SUBJECT = -1
"""The id by which an object is found again in a view."""
_SILHOUETTES, _SHAPES = 100, 6


def train_outline_model(training: TrainingContext, segmenter: Segmenter) -> OutlineModel:
    rng = training.rng("outlines")
    chosen = zip(training.augmenter.subjects, training.augmenter.chances, strict=True)
    names = {obj.class_name for (_, obj), chance in chosen if chance}
    photos = [photo for photo in training.augmenter.photos if any(obj.class_name in names for obj in photo.objects)]
    subjects = [
        (photo, obj)
        for photo in photos
        for obj in mark_hidden(photo)
        if obj.mask is not None and obj.class_name in names
    ]
    order = sorted(rng.permutation(len(subjects)), key=lambda k: (size_of(subjects[k][1]) < 40, subjects[k][1].rough))
    whole = sum(size_of(obj) >= 40 and not obj.rough for _, obj in subjects)
    subjects = [subjects[k] for k in order[: np.clip(whole, 8, 300)]]
    crops = []
    for turn in training.rounds(500, 4):
        lap, index = divmod(turn, len(subjects))
        crops.append((index, _crop(segmenter, *subjects[index], lap % 2 == 1, rng)))
    return train_outlines([obj for _, obj in subjects], crops, seed=training.seed)


def train_upright_shapes(training: TrainingContext, segmenter: Segmenter) -> UprightShapes:
    """The means of a few clusters of the objects' silhouettes and of their mirror images."""
    from sklearn.cluster import KMeans

    rng, augmenter, rows = training.rng("upright shapes"), training.augmenter, []
    for subject in rng.choice(len(augmenter.subjects), _SILHOUETTES, p=augmenter.chances):
        index, obj = augmenter.subjects[subject]
        crops = (_crop(segmenter, augmenter.photos[index], obj, mirrored, rng) for mirrored in (False, True))
        rows += [complex_moments(crop).view(float) for crop in crops]
    distinct = np.unique(np.reshape(rows, (len(rows), -1)), axis=0)
    means = KMeans(min(_SHAPES, len(distinct)), n_init=4, random_state=training.seed).fit(distinct).cluster_centers_
    return UprightShapes(means.reshape(len(means), len(ORDERS), -1, 2).astype(np.float32))


def train_metric_model(training: TrainingContext, segmenter: Segmenter, size: StatedSize | None) -> MetricModel | None:
    return train_metric(metric_examples(training, segmenter, size), size)


def metric_examples(training: TrainingContext, segmenter: Segmenter, size: StatedSize | None) -> list[Example]:
    """ROI crops of the objects that have a scale: as they are, partly hidden, and cut off by a frame."""
    rng, augmenter = training.rng("metric"), training.augmenter
    subjects = [(augmenter.photos[index], obj) for index, obj in augmenter.subjects]
    if not any(obj.cuboid for _, obj in subjects):
        subjects = [(photo, _with_centre(photo, obj)) for photo, obj in subjects]
    measured = np.array(
        [
            photo.frame.camera is not None and (DEPTH in obj.channels or obj.cuboid is not None)
            for photo, obj in subjects
        ]
    )
    chances = augmenter.chances * (measured | (size is not None))
    if not chances.any():
        return []
    # The objects that a frame cuts off are mostly the near ones, and perspective makes those look different.
    near = chances * [min(size_of(obj), 200) for _, obj in subjects]
    cuts = rng.random(training.scaled(900)) < 0.4
    if_cut, if_not = (rng.choice(len(subjects), len(cuts), p=each / each.sum()) for each in (near, chances))
    picks = np.where(cuts, if_cut, if_not)
    examples = []
    for _, turn in zip(training.rounds(900, 6), picks.argsort(kind="stable"), strict=True):
        photo, obj = subjects[picks[turn]]
        view = None
        if cuts[turn]:
            left, _, right, bottom = cut_sides(obj.box, _size(photo))
            # One that is cut off already is cut further in the same corner, as it will be a moment later.
            way = (left - right, -1) if left or right or bottom else CUTS[rng.integers(len(CUTS))]
            view = _framed(photo, obj, np.multiply(way, rng.uniform(0, (0.85, 0.6))))
        elif measured[picks[turn]] and rng.random() < 0.2 and (view := _framed(photo, obj, np.zeros(2))).objects:
            view = augmenter.hidden(view, view.objects[0], rng)
        if view is not None and view.objects and view.objects[0].id == _SUBJECT:
            photo, obj = view, view.objects[0]
        crop = _crop(segmenter, photo, obj, rng.random() < 0.5, rng)
        examples.append((obj, photo.frame.camera, crop, _size(photo)))
    return examples


def _with_centre(photo: AnnotatedImage, obj: AnnotatedObject) -> AnnotatedObject:
    """The object with the centre that its depth suggests, which views that cut it off then keep."""
    camera = photo.frame.camera
    centre = None if camera is None or any(cut_sides(obj.box, _size(photo))) else rough_centre(obj, camera)
    return obj if centre is None else replace(obj, cuboid=Cuboid(centre=centre))


def _size(photo: AnnotatedImage) -> tuple[int, int]:
    return photo.frame.image.shape[1], photo.frame.image.shape[0]


def _framed(photo: AnnotatedImage, obj: AnnotatedObject, cuts: Array) -> AnnotatedImage:
    """The object alone in a frame whose border has moved in by (x, y) `cuts` of its sides, signed as in `CUTS`."""
    box = np.array(obj.box)
    sides = box[2:] - box[:2]
    frame = inside(box + np.r_[-sides, sides] / 4, photo.frame.image)
    for axis in np.flatnonzero(cuts):
        edge = axis + 2 * (cuts[axis] < 0)
        frame[edge] = box[edge] + cuts[axis] * sides[axis]
    x0, y0, x1, y1 = np.r_[np.floor(frame[:2]), np.ceil(frame[2:])].astype(int).tolist()
    depth = {name: channel for name, channel in obj.channels.items() if name == DEPTH}
    alone = AnnotatedImage(frame=photo.frame, objects=(replace(obj, id=_SUBJECT, channels=depth),))
    return warp(alone, np.array([[1.0, 0, -x0], [0, 1, -y0]]), (x1 - x0, y1 - y0))


def _crop(
    segmenter: Segmenter, photo: AnnotatedImage, obj: AnnotatedObject, mirrored: bool, rng: np.random.Generator
) -> RoiCrop:
    def augment(pixels: Array) -> Array:
        return relit(pixels, rng)

    box = inside(jittered(obj.box, rng, BOX_ERROR), photo.frame.image)
    return segmenter.crop(photo.frame.image, box, Method(), mirrored, augment)
