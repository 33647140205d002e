"""Builds a background bank: crops of everyday things and places, at every scale up to the whole photo."""

from collections.abc import Sequence

import numpy as np

from ism_perception.annotation import AnnotatedImage
from ism_perception.core.arrays import Array, box_areas, box_intersections, region
from ism_perception.features.describer import Describer
from ism_perception.features.extractors import Extractor, LearnedFeatures
from ism_perception.features.sampling import summarise
from ism_perception.ism.boxes import inside
from ism_perception.ism.verification import verifier_features
from ism_perception.model.bundled import BackgroundBank, BankScenes
from ism_perception.training.augmentation import jittered
from ism_perception.training.object_class import canonical_size
from ism_perception.training.photometric import degraded, relit
from ism_perception.training.warping import affine, boxes_of, footprint, size_of, warp
from scripts.backbone.photos import COCO_NAMES

DIMENSIONS = 224
_CROPS = {"coco": 22, "inet": 14, "voc": 3, "oi": 3, "manaus": 5, "pole": 2}
"""From each photo of a source. The last four show little but vehicles."""
_SCENES = {(160, 128): 280, (112, 80): 350, (80, 112): 250, (80, 64): 350, (48, 80): 250}
"""How many of each (width, height). The small ones stand for the top of a pyramid, where an object fills the frame."""
_SCENE_STEPS = 0.5, 0.125  # about a fifth of the standard deviation of each map
_WEAKEST = 2.0  # The standard deviation of the weakest component, in steps of a code.


def build_bank(extractor: Extractor, photos: Sequence[AnnotatedImage], share: float = 1) -> BackgroundBank:
    """`photos` have the objects of every COCO class. `share` scales the number of crops."""
    rng, sizes = np.random.default_rng(0), [canonical_size(aspect, 12_000) for aspect in (0.5, 0.8, 1.3, 2.2)]
    describers = [verifier_features(extractor, size) for size in sizes]
    width = len(summarise(np.zeros((4, 4, list(extractor.widths.values())[-1]), np.float32), 1536))
    rows, sources, labels = [], [], []
    for index, photo in enumerate(photos):
        image = relit(photo.frame.image, rng) if rng.random() < 0.4 else photo.frame.image
        image = degraded(image, rng) if rng.random() < 0.1 else image
        boxes = _boxes(photo, rng.poisson(share * _CROPS[photo.frame.name.partition("_")[0]]), rng)
        aspects = np.log((boxes[:, 2] - boxes[:, 0]) / (boxes[:, 3] - boxes[:, 1])) + rng.normal(0, 0.25, len(boxes))
        chosen = np.digitize(aspects, np.log((0.63, 1.0, 1.7)))
        for k in np.unique(chosen):
            rows.append(describers[k](image, boxes[chosen == k], None)[:, -width:])
            labels += _labels(photo, boxes[chosen == k])
        sources += [index] * len(boxes)
    features = np.concatenate(rows)
    mean, (variances, axes) = features.mean(0), np.linalg.eigh(np.cov(features.T))
    variances, axes = variances[::-1][:DIMENSIONS], axes[:, ::-1][:, :DIMENSIONS]
    basis = axes / (variances * variances[-1]) ** 0.25 * _WEAKEST
    return BackgroundBank(
        mean=mean,
        basis=basis.astype(np.float32, order="C"),
        codes=((features - mean) @ basis).round().clip(-127, 127).astype(np.int8),
        photos=np.array(sources, np.uint16),
        labels=np.array(labels, np.uint8),
        label_names=COCO_NAMES,
        scenes=tuple(
            _scenes(extractor, photos, size, rng) for size in _SCENES if isinstance(extractor, LearnedFeatures)
        ),
    )


def _scenes(
    extractor: Extractor, photos: Sequence[AnnotatedImage], size: tuple[int, int], rng: np.random.Generator
) -> BankScenes:
    """Whole photos, and parts of them around a thing, at the scale at which a search meets them."""
    chances = np.array([_CROPS[photo.frame.name.partition("_")[0]] ** 1.5 for photo in photos], float)
    chosen = rng.choice(len(photos), _SCENES[size], replace=False, p=chances / chances.sum())
    describer, maps, labels = Describer(extractor, strides=[8, 16]), [], []
    for photo in (photos[index] for index in chosen):
        whole = np.array(photo.frame.image.shape[1::-1])
        centre, scale = whole / 2, (size / whole).max() * rng.uniform(1, 1.2)
        if photo.objects and rng.random() < 0.5:
            box = np.array(photo.objects[rng.integers(len(photo.objects))].box)
            centre, scale = (
                (box[:2] + box[2:]) / 2,
                np.clip(rng.uniform(45, 80) / box_areas(box) ** 0.5, scale, max(scale, 1.2)),
            )
        view = warp(photo, affine(np.eye(2) * scale, np.divide(size, 2) - centre * scale), size)
        maps.append(describer(relit(view.frame.image, rng) if rng.random() < 0.3 else view.frame.image))
        things = np.zeros(size[::-1], np.uint8)
        for obj in sorted(view.objects, key=size_of, reverse=True):
            things[region(obj.box)][footprint(obj)] = COCO_NAMES.index(obj.class_name or "")
        labels.append(things[4::8, 4::8])
    fine, coarse = (
        np.moveaxis(np.round(np.array(each) / step), 3, 1).astype(np.int8, order="C")
        for each, step in zip(zip(*maps, strict=True), _SCENE_STEPS, strict=True)
    )
    return BankScenes(
        fine=fine, coarse=coarse, steps=_SCENE_STEPS, labels=np.array(labels), photos=chosen.astype(np.uint16)
    )


def _boxes(photo: AnnotatedImage, count: int, rng: np.random.Generator) -> Array:
    """Up to a third are around things. The others are anywhere, and the frame cuts many of them off."""
    whole = np.array(photo.frame.image.shape[1::-1])
    things = rng.permutation([box for box in boxes_of(photo) if min(box[2:] - box[:2]) >= 20])[: 1 + count // 3]
    sizes = np.sqrt(whole.prod()) * np.exp(rng.uniform(np.log(0.08), 0.1, (count, 1)))
    sides = sizes * np.exp(rng.normal(0, 0.3, (count, 1)) * (1, -1))
    centres = whole / 2 + rng.uniform(-0.5, 0.5, (count, 2)) * np.maximum(whole - 0.7 * sides, 0)
    anywhere = np.c_[centres - sides / 2, centres + sides / 2]
    return inside(np.r_[jittered(things.reshape(-1, 4), rng, 0.06), anywhere][:count], photo.frame.image)


def _labels(photo: AnnotatedImage, boxes: Array) -> list[int]:
    """For each box, the thing that it mostly shows, whole or in part."""
    if not photo.objects:
        return [0] * len(boxes)
    shares = box_intersections(boxes, boxes_of(photo)) / box_areas(boxes)[:, None]
    fits = shares * (shares > 0.3) * np.minimum(box_areas(boxes)[:, None] / box_areas(boxes_of(photo)), 1)
    return [COCO_NAMES.index(photo.objects[row.argmax()].class_name or "") if row.max() > 0.08 else 0 for row in fits]
