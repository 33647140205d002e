"""Views turned by any angle, and training photos turned upright, for objects that may lie or hang in any way."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np

from ism_perception.annotation import AnnotatedImage, AnnotatedObject
from ism_perception.core.arrays import Array, region
from ism_perception.core.roi import Window, rotation
from ism_perception.features.cutout import cut_out
from ism_perception.features.describer import Describer
from ism_perception.features.extractors import STRIDE, Extractor
from ism_perception.features.sampling import summarise
from ism_perception.training.warping import affine, footprint, warp

_STEPS = 24  # angles tried when an object is matched with the others
_SIDE = 96
_ALREADY_UPRIGHT = 0.6  # Objects stay as they are if they then agree this share as well as they can.


@dataclass(frozen=True, eq=False)
class TurnedView:
    """An annotated `view` of upright objects, and the `image` that the detector is shown of it."""

    view: AnnotatedImage
    image: Array
    window: Window | None = None
    """In the view, with the image as its grid; None if the image is the view's own."""

    @classmethod
    def of(cls, view: AnnotatedImage, rng: np.random.Generator, *, any_angle: bool) -> "TurnedView":
        if not any_angle:
            return cls(view, view.frame.image)
        angle, whole = rng.uniform(-math.pi, math.pi), np.array(view.frame.image.shape[1::-1])
        size = np.ceil(abs(rotation(angle)) @ whole).astype(int)
        (x0, y0), (x1, y1) = (whole - size) / 2, (whole + size) / 2
        window = Window(x0, y0, x1, y1, int(size[0]), int(size[1]), -angle)
        fill = tuple((rng.random() * rng.uniform(150, 255, 3) * (rng.random() < 0.7)).tolist())
        return cls(view, window.sample(view.frame.image, smooth=True, fill=fill), window)

    @property
    def angle(self) -> float:
        """Of the objects in the image."""
        return 0.0 if self.window is None else -self.window.angle

    def points_in_view(self, points: Array) -> Array:
        return points if self.window is None else self.window.to_image(points)

    def boxes_in_view(self, boxes: Array) -> Array:
        """(N, 4) boxes of the image with their centres moved to the view, and their sides as they are."""
        centres = (boxes[:, :2] + boxes[:, 2:] - 1) / 2
        return (boxes + np.tile(self.points_in_view(centres) - centres, 2)).astype(np.float32)

    def boxes_in_image(self, boxes: Array) -> Array:
        """The inverse of `boxes_in_view`."""
        centres = (boxes[:, :2] + boxes[:, 2:] - 1) / 2
        moved = centres if self.window is None else self.window.from_image(centres)
        return (boxes + np.tile(moved - centres, 2)).astype(np.float32)

    def angle_errors(self, angles: Array) -> Array:
        """What turns each of `angles` into the objects' own, from -pi to pi."""
        return np.angle(np.exp(1j * (self.angle - angles)))


def turned_upright(photos: Sequence[AnnotatedImage], extractor: Extractor) -> list[list[AnnotatedImage]]:
    """For each photo, copies that show its objects upright: at the angle at which most of their class lie.

    A photo whose objects are all upright stays as it is. In a copy, the objects at other angles are ignored.
    """
    subjects = [(photo, obj) for photo in photos for obj in photo.objects]
    angles: dict[int, float] = {}
    for name in {obj.class_name for _, obj in subjects}:
        members = [pair for pair in subjects if pair[1].class_name == name]
        angles |= dict(zip((id(obj) for _, obj in members), _congealed(members, extractor), strict=True))
    return [
        [_turned(photo, angle, [angles[id(obj)] == angle for obj in photo.objects]) for angle in sorted(found)]
        for photo in photos
        for found in [{angles[id(obj)] for obj in photo.objects} or {0.0}]
    ]


def _congealed(members: Sequence[tuple[AnnotatedImage, AnnotatedObject]], extractor: Extractor) -> list[float]:
    """Each object's angle, at which its crop is most like the others' at theirs."""
    describer = Describer(extractor, strides=[STRIDE])
    steps = 2 * math.pi * np.fft.fftfreq(_STEPS)
    features = np.array([_at_each_angle(describer, photo, obj, steps) for photo, obj in members])
    features -= features.mean(1, keepdims=True)
    features /= np.linalg.norm(features, axis=2, keepdims=True) + 1e-6
    rows, as_they_are = np.arange(len(members)), np.zeros(len(members), int)

    def settled(chosen: Array) -> tuple[float, Array]:
        for _ in range(6):
            others = features[rows, chosen].sum(0) - features[rows, chosen]
            matches = np.einsum("naf,nf->na", features, others)
            chosen = matches.argmax(1)
        return float(matches.max(1).sum()), chosen

    seeds = features[:: 1 + len(members) // 4, 0]
    quality, chosen = max((settled((features @ seed).argmax(1)) for seed in seeds), key=lambda pair: pair[0])
    total = features[rows, 0].sum(0)
    if total @ total - len(members) > _ALREADY_UPRIGHT * quality:  # They agree nearly as well as they are.
        chosen = as_they_are
    votes = np.bincount(chosen, minlength=_STEPS)
    chosen = (chosen - (2 * votes + np.roll(votes, 1) + np.roll(votes, -1)).argmax()) % _STEPS
    return steps[chosen].tolist()


def _at_each_angle(describer: Describer, photo: AnnotatedImage, obj: AnnotatedObject, angles: Array) -> Array:
    """(angles, F) pooled features of the object alone, turned back by each angle about its centroid."""
    mask = footprint(obj)
    pixels = np.where(mask[..., None], photo.frame.image[region(obj.box)], np.uint8(114))
    centre, radius = np.argwhere(mask)[:, ::-1].mean(0), cv2.minEnclosingCircle(np.argwhere(mask))[1] + 1
    (x0, y0), (x1, y1) = centre - radius, centre + radius
    windows = [Window(x0, y0, x1, y1, _SIDE, _SIDE, angle or 1e-9) for angle in angles.tolist()]
    return np.array([summarise(maps[0], 1024) for maps in describer.many([cut_out(pixels, each) for each in windows])])


def _turned(photo: AnnotatedImage, angle: float, kept: Sequence[bool]) -> AnnotatedImage:
    if not all(kept):
        ignore = np.zeros(photo.frame.image.shape[:2], bool) if photo.ignore is None else photo.ignore.copy()
        for obj, keep in zip(photo.objects, kept, strict=True):
            ignore[region(obj.box)] |= footprint(obj) & (not keep)
        photo = replace(
            photo, objects=tuple(obj for obj, keep in zip(photo.objects, kept, strict=True) if keep), ignore=ignore
        )
    # The corners of a turned copy are filled with mirror images, which may show objects.
    return replace(turned_photo(photo, -angle, mirror_corners=True), exhaustive=False) if angle else photo


def turned_photo(photo: AnnotatedImage, angle: float, *, mirror_corners: bool) -> AnnotatedImage:
    """The whole photo turned anticlockwise by `angle` radians, as by rolling its camera. Corners are else black."""
    linear, whole = rotation(angle), np.array(photo.frame.image.shape[1::-1])
    width, height = np.ceil(abs(linear) @ whole - 1e-6).astype(int).tolist()
    matrix = affine(linear, ((width, height) - linear @ whole) / 2)
    turned, camera = warp(photo, matrix, (width, height)), photo.frame.camera
    if camera is not None:
        cx, cy = matrix @ (camera.cx + 0.5, camera.cy + 0.5, 1) - 0.5
        camera = replace(camera, cx=cx, cy=cy, size=(width, height), mounting=None)
    image = turned.frame.image
    if not mirror_corners:
        image = image * cv2.warpAffine(np.ones(whole[::-1], np.uint8), matrix, (width, height))[..., None]
    return replace(turned, frame=replace(turned.frame, image=image, camera=camera))
