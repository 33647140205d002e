"""A few dozen photos become thousands of views: moved, mirrored, relit, cut off and partly hidden."""

import copy
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np

from ism_perception.annotation import DEPTH, AnnotatedImage, AnnotatedObject
from ism_perception.core.arrays import Array, bounding_box, region
from ism_perception.core.frame import Frame
from ism_perception.errors import InputError
from ism_perception.training.photometric import degraded, relit
from ism_perception.training.warping import (
    affine,
    area,
    boxes_of,
    cover,
    footprint,
    size_of,
    trimmed,
    warp,
    warp_object,
    warp_pixels,
)

CUTS = (1, 0), (-1, 0), (0, -1), (1, -1), (-1, -1)
"""The ways in which a frame commonly cuts an object off: the direction in which its border moves in."""

_MIN_SIZE = 20  # A smaller object is seldom the subject of a view.
_MAX_ENLARGEMENT = 1.7
_DEGRADED_SHARE = 0.25
_IN_FRONT = (1, 0.35, 0), (1.5, 1.3, 0.45)  # The range of a neighbour's size, and of its place across and down.
_BEHIND = (0.65, 0.3, -0.3), (1.05, 0.9, 0)
_ATTEMPTS = 200
_TILT = np.radians(4)


class Augmenter:
    """Draws random views of training photos and of photos that show no object."""

    def __init__(
        self,
        sets: Sequence[Sequence[AnnotatedImage]],
        backgrounds: Sequence[AnnotatedImage],
        weights: Sequence[float] | None = None,
        *,
        balance_classes: bool = False,
    ) -> None:
        """A data set is drawn from by its weight times the root of its size, so that a large one drowns no other."""
        self.photos, self.backgrounds = [photo for dataset in sets for photo in dataset], backgrounds
        self.subjects = [(k, obj) for k, photo in enumerate(self.photos) for obj in photo.objects]
        self._scenery = [background.frame.image for background in backgrounds] + [
            strip for photo in self.photos for strip in _empty_strips(photo)
        ][:: 1 + len(self.photos) // 100]
        photo_sets = np.repeat(np.arange(len(sets)), list(map(len, sets)))
        subject_sets = photo_sets[[k for k, _ in self.subjects]]

        def balanced(chances: Array, among: Array) -> Array:
            shares = np.array(weights or 1.0) / np.sqrt(np.bincount(among, chances, len(sets)) + 1e-9)
            return chances * shares[among] / (chances @ shares[among])

        sizes = np.array([size_of(obj) for _, obj in self.subjects])
        large = np.minimum(sizes / 48, 1) ** 2 * np.where(sizes >= _MIN_SIZE, 1, 0.01)
        counts = Counter(obj.class_name for _, obj in self.subjects)
        large /= np.sqrt([counts[obj.class_name] for _, obj in self.subjects]) if balance_classes else 1
        masked = np.array([0 if obj.mask is None else 0.5 if obj.rough else 1 for _, obj in self.subjects])
        self.chances = balanced(large, subject_sets)
        self._mask_chances = balanced(large * np.minimum(sizes / 72, 1) * masked, subject_sets)
        self._occluder_chances = self._mask_chances
        self._photo_chances = balanced(np.array([1 if photo.exhaustive else 0.1 for photo in self.photos]), photo_sets)

    def focused_on(self, objects: Sequence[AnnotatedObject]) -> "Augmenter":
        """A copy whose views have only these subjects. The others still stand around them."""
        ids, focused = set(map(id, objects)), copy.copy(self)
        chosen = np.array([id(obj) in ids for _, obj in self.subjects])
        focused.chances, focused._mask_chances = (p * chosen / (p @ chosen) for p in (self.chances, self._mask_chances))
        focused._occluder_chances = (self._mask_chances + focused._mask_chances) / 2
        return focused

    def of_object(
        self, rng: np.random.Generator, sizes: tuple[float, float], extent: tuple[int, int] | None = None
    ) -> tuple[int, AnnotatedImage, AnnotatedObject]:
        """A photo's index, a view of one of its objects at a size within `sizes`, and that object in the view.

        The view is at most `extent` large. Without one it is for an ROI crop: little but the object, which has a mask.
        """
        chances = self._mask_chances if extent is None else self.chances
        for _ in range(_ATTEMPTS):
            index, obj = self.subjects[rng.choice(len(chances), p=chances)]
            largest = np.clip(size_of(obj) * _MAX_ENLARGEMENT, 1.3 * sizes[0], sizes[1])
            size = sizes[0] * (largest / sizes[0]) ** (rng.random() ** (0.5 if extent is None else 1))
            if (found := self._around(self.photos[index], obj, size, extent, rng)) is not None:
                return index, *found
        raise InputError("expected masks that cover their objects, got only scattered pixels; look with `ism check`")

    def of_anything(self, rng: np.random.Generator, extent: tuple[int, int]) -> AnnotatedImage:
        """A view of any part of any photo, or of a background, or a collage of scenery."""
        if self._scenery and rng.random() < 0.25:
            collage = relit(self._some_scenery(extent[::-1], rng), rng)
            return AnnotatedImage(frame=Frame(image=collage, name="collage"), objects=())
        if self.backgrounds and rng.random() < 0.35:
            photo = self.backgrounds[int(rng.integers(len(self.backgrounds)))]
        else:
            photo = self.photos[rng.choice(len(self.photos), p=self._photo_chances)]
        whole = np.array(photo.frame.image.shape[1::-1])
        linear = _linear(np.exp(rng.uniform(np.log(min(0.5, 250 / whole.max())), np.log(1.3))), rng)
        matrix, size = _framed(linear, whole, rng.random(2) * whole, np.array(extent))
        return _relit(warp(photo, matrix, size, detailed=0), rng)

    def _around(
        self,
        photo: AnnotatedImage,
        obj: AnnotatedObject,
        size: float,
        extent: tuple[int, int] | None,
        rng: np.random.Generator,
    ) -> tuple[AnnotatedImage, AnnotatedObject] | None:
        box, linear = np.array(obj.box), _linear(size / size_of(obj), rng)
        sides = abs(linear) @ (box[2:] - box[:2])
        room = sides * 1.45 if extent is None else np.maximum(extent, sides * 1.3)
        shift = np.zeros(2) if extent is None else rng.uniform(-0.5, 0.5, 2) * (room - sides)
        if cut := rng.random() < 0.15:  # Cut it off at a side, the bottom or both.
            cuts = CUTS[rng.integers(len(CUTS))]
            shift = np.where(cuts, cuts * ((room - sides) / 2 + sides * rng.uniform(0.05, (0.6, 0.4))), shift)
        centre = (box[:2] + box[2:]) / 2 + np.linalg.solve(linear, shift)
        # An object that fills its photo must also be seen with a scene around it, or the border would give it away.
        extended = bool(self._scenery) and not cut and rng.random() < 0.7
        whole = np.array(photo.frame.image.shape[1::-1])
        matrix, shape = _framed(linear, None if extended else whole, centre, room)
        # An id of -1 lets the subject be found again in the view, and only its channels matter.
        subject = replace(obj, id=-1, channels={name: part for name, part in obj.channels.items() if name != DEPTH})
        others = (other for other in photo.objects if other is not obj)
        view = warp(replace(photo, objects=(subject, *others)), matrix, shape, detailed=1)
        ground = np.ones(shape[::-1], np.uint8)
        cut_out = rng.random() < (0.2 if extent is None else 0.35) and not any(map(_vague, view.objects))
        if cut_out:
            for other in view.objects:
                ground[region(other.box)] &= ~footprint(other)
        else:
            corners = matrix @ np.array([[0, whole[0], whole[0], 0], [0, 0, whole[1], whole[1]], [1] * 4])
            cv2.fillConvexPoly(ground, corners.T.round().astype(np.int32), (0,))
        if self._scenery and ground.any():
            view = cover(view, self._some_scenery(ground.shape, rng), ground.view(bool))
            view = replace(view, exhaustive=view.exhaustive or cut_out)
        if view.objects and rng.random() < 0.15:
            view = self._pasted(view, view.objects[0], rng, behind=True)
        if view.objects and rng.random() < (0.22 if extent is None else 0.4):
            view = self.hidden(view, view.objects[0], rng)
        if not view.objects or view.objects[0].id != -1:
            return None
        return _relit(view, rng, _DEGRADED_SHARE / (3 if extent is None else 1)), view.objects[0]

    def _some_scenery(self, shape: tuple[int, ...], rng: np.random.Generator) -> Array:
        """A collage: scenery that is far busier than any one photo of it."""
        height, width = shape[:2]
        if min(height, width) > 48 and rng.random() < 0.5:
            axis = int(rng.random() < width / (width + height))
            first = int(shape[axis] * rng.uniform(0.3, 0.7)) + 1
            halves = [(height, side) if axis else (side, width) for side in (first, shape[axis] - first)]
            return np.concatenate([self._some_scenery(half, rng) for half in halves], axis)
        image = self._scenery[rng.integers(len(self._scenery))]
        scale = np.exp(rng.uniform(np.log(0.2), np.log(1.1)))
        corner = rng.random(2) * (np.array(image.shape[1::-1]) * scale - (width, height))
        return warp_pixels(image, affine(np.eye(2) * scale, -corner), (width, height))

    def hidden(self, view: AnnotatedImage, obj: AnnotatedObject, rng: np.random.Generator) -> AnnotatedImage:
        """Put another training object, or obstacles of scenery, in front of `own`."""
        height, width = view.frame.image.shape[:2]
        box, where = np.array(obj.box), np.zeros((height, width), np.uint8)
        centre, sides = (box[:2] + box[2:]) / 2, box[2:] - box[:2]
        if self._scenery and rng.random() < 0.4:
            for _ in range(rng.integers(1, 3)):
                place, bar = _obstacle(rng)
                corners = cv2.boxPoints(((centre + sides * place).tolist(), (sides * bar).tolist(), rng.normal(0, 5)))
                cv2.fillConvexPoly(where, corners.round().astype(np.int32), (1,))
            pixels = self._some_scenery(where.shape, rng)
            if rng.random() < 0.5:  # Poles and signs are plain.
                pixels = pixels // 4 + np.uint8(rng.integers(192))
            return cover(view, pixels, where.view(bool))
        return self._pasted(view, obj, rng, behind=False)

    def _pasted(
        self, view: AnnotatedImage, obj: AnnotatedObject, rng: np.random.Generator, *, behind: bool
    ) -> AnnotatedImage:
        """Put another training object next to `obj` as in a row: nearer and larger, or `behind` it and smaller."""
        height, width = view.frame.image.shape[:2]
        index, other = self.subjects[rng.choice(len(self.subjects), p=self._occluder_chances)]
        low, high = _BEHIND if behind else _IN_FRONT
        growth, across, down = rng.uniform(low, high, 3)
        box, other_box = np.array(obj.box), np.array(other.box)
        linear = _linear(size_of(obj) / size_of(other) * growth, rng)
        place = (box[:2] + box[2:]) / 2 + (box[2:] - box[:2]) * (rng.choice((-1, 1)) * across, down)
        matrix = affine(linear, place - linear @ (other_box[:2] + other_box[2:]) / 2)
        pasted = warp_object(other, matrix, (width, height), channels=False)
        if pasted is None or _vague(pasted) or (behind and _vague(obj)):
            return view
        where = np.zeros((height, width), bool)
        where[region(pasted.box)] = footprint(pasted)
        if behind:
            where[region(obj.box)] &= ~footprint(obj)
        view = cover(view, warp_pixels(self.photos[index].frame.image, matrix, (width, height)), where)
        visible = trimmed(pasted, where[region(pasted.box)])
        if visible is None or size_of(visible) < 0.6 * size_of(obj) or area(visible) < 0.25 * area(pasted):
            return replace(view, ignore=view.ignore | where)
        return replace(view, objects=(*view.objects, visible))


def jittered(boxes: Sequence[float] | Array, rng: np.random.Generator, spread: float) -> Array:
    """(..., 4) boxes whose sides have moved as a hypothesis's do, by about `spread` of their width or height."""
    boxes = np.array(boxes, np.float32)
    sides = boxes[..., [2, 3, 2, 3]] - boxes[..., [0, 1, 0, 1]]
    return (boxes + (rng.standard_t(5, boxes.shape) * spread).clip(-0.35, 0.35) * sides).astype(np.float32)


def _obstacle(rng: np.random.Generator) -> tuple[tuple[float, float], tuple[float, float]]:
    """The centre and the sides of a pole, a wall or a sign, as shares of the box that it stands before."""
    if (kind := rng.random()) < 0.55:
        return (rng.uniform(-0.45, 0.45), 0), (rng.uniform(0.04, 0.22), 3)
    if kind < 0.75:
        return (0, 0.5), (3, rng.uniform(0.2, 0.7))
    return (rng.uniform(-0.4, 0.4), rng.uniform(-0.5, 0.4)), (rng.uniform(0.2, 0.5), rng.uniform(0.3, 0.8))


def _empty_strips(photo: AnnotatedImage) -> list[Array]:
    """What lies above, below and beside all of a photo's objects, where that is large enough to be scenery."""
    image, taken = photo.frame.image, boxes_of(photo).astype(int)
    if photo.ignore is not None and photo.ignore.any():
        taken = np.vstack([taken, bounding_box(photo.ignore)])
    if not len(taken):
        return [image]
    (x0, y0), (x1, y1) = taken[:, :2].min(0), taken[:, 2:].max(0)
    return [strip for strip in (image[:y0], image[y1:], image[:, :x0], image[:, x1:]) if min(strip.shape[:2]) >= 48]


def _vague(obj: AnnotatedObject) -> bool:
    return obj.mask is None or obj.rough


def _linear(scale: float, rng: np.random.Generator) -> Array:
    angle, stretch = rng.normal(0, _TILT), np.exp(rng.normal(0, 0.08))
    turn = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    return turn * (scale * stretch * rng.choice((-1, 1)), scale / stretch)


def _framed(linear: Array, whole: Array | None, centre: Array, room: Array) -> tuple[Array, tuple[int, int]]:
    """The map and the size of a view of `room` around a point of the photo. With its size `whole`, it ends there."""
    first, last = linear @ centre - room / 2, linear @ centre + room / 2
    if whole is not None:
        reach, middle = abs(np.diag(linear)) * whole / 2, linear @ (whole / 2)
        first, last = np.maximum(first, middle - reach), np.minimum(last, middle + reach)
    width, height = np.maximum(last - first, 16).astype(int).tolist()
    return affine(linear, -first), (width, height)


def _relit(view: AnnotatedImage, rng: np.random.Generator, degraded_share: float = _DEGRADED_SHARE) -> AnnotatedImage:
    image = relit(view.frame.image, rng)
    image = degraded(image, rng) if rng.random() < degraded_share else image
    return replace(view, frame=replace(view.frame, image=image))
