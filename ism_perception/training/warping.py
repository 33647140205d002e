"""Moves a photo together with all its annotations."""

import math
from dataclasses import replace

import cv2
import numpy as np

from ism_perception.annotation import NORMALS, AnnotatedImage, AnnotatedObject, LabelSets
from ism_perception.core.arrays import Array, bounding_box, region
from ism_perception.features.pyramid import resized

_MIN_VISIBLE_SHARE = 0.2  # What is left of an object that is cut or hidden further is ignored.


def warp(photo: AnnotatedImage, matrix: Array, size: tuple[int, int], *, detailed: int | None = None) -> AnnotatedImage:
    """The (width, height) `size` view of a photo under a (2, 3) affine map of box coordinates.

    Camera and cuboids stay true, and are kept, only under scaling and shifting. With `detailed`, only so many of
    the first objects keep their channels.
    """
    upright = matrix[0, 1] == matrix[1, 0] == 0 and matrix[0, 0] > 0
    camera = photo.frame.camera if upright else None
    if camera is not None:
        cx, cy = matrix @ (camera.cx + 0.5, camera.cy + 0.5, 1) - 0.5
        camera = replace(camera, fx=camera.fx * matrix[0, 0], fy=camera.fy * matrix[1, 1], cx=cx, cy=cy, size=size)
    ignore = np.zeros(size[::-1], bool) if photo.ignore is None else _sample(photo.ignore, matrix, size, 0)
    objects, growth = [], abs(np.linalg.det(matrix[:, :2]))
    for index, obj in enumerate(photo.objects):
        moved = warp_object(obj, matrix, size, channels=detailed is None or index < detailed)
        if moved is not None and area(moved) >= _MIN_VISIBLE_SHARE * area(obj) * growth:
            objects.append(moved if upright or moved.cuboid is None else replace(moved, cuboid=None))
        elif moved is not None:
            ignore[region(moved.box)] |= footprint(moved)
    frame = replace(photo.frame, image=warp_pixels(photo.frame.image, matrix, size), camera=camera)
    return replace(photo, frame=frame, objects=tuple(objects), ignore=ignore)


def warp_pixels(image: Array, matrix: Array, size: tuple[int, int]) -> Array:
    """A photo's pixels alone, without aliasing."""
    x0, y0, x1, y1 = _bounds(cv2.invertAffineTransform(matrix), (0, 0, *size), (image.shape[1], image.shape[0]))
    x0, y0 = min(x0, image.shape[1] - 1), min(y0, image.shape[0] - 1)
    image, matrix = image[y0 : max(y1, y0 + 1), x0 : max(x1, x0 + 1)], _shifted(matrix, (x0, y0))
    if (scale := np.sqrt(abs(np.linalg.det(matrix[:, :2])))) < 0.7:
        whole = np.array(image.shape[1::-1])
        image = resized(image, *(max(1, round(side * scale / 0.7)) for side in whole))
        matrix = matrix * (*(whole / image.shape[1::-1]), 1)
    return cv2.warpAffine(image, _for_points(matrix), size, borderMode=cv2.BORDER_REFLECT)


def warp_object(
    obj: AnnotatedObject, matrix: Array, size: tuple[int, int], *, channels: bool
) -> AnnotatedObject | None:
    """An object in the view, or None if it is outside."""
    x0, y0, x1, y1 = _bounds(matrix, obj.box, size)
    if x1 <= x0 or y1 <= y0:
        return None
    local, shape = _shifted(matrix, obj.box[:2], (x0, y0)), (x1 - x0, y1 - y0)
    moved: dict[str, LabelSets | Array] = {}
    mirrored = np.linalg.det(matrix[:, :2]) < 0
    for name, channel in obj.channels.items() if channels else ():
        if isinstance(channel, LabelSets):
            sets = _mirror_sides(channel.sets) if mirrored else channel.sets
            moved[name] = LabelSets(_sample(channel.values, local, shape, 255), sets)
        elif not mirrored or channel.ndim == 2:  # What a mirror does to a user's own vectors is not known.
            moved[name] = _sample(channel, local, shape, np.nan)
        elif name == NORMALS:
            moved[name] = _sample(channel, local, shape, np.nan) * np.array([-1, 1, 1], np.float32)
    mask = _sample(footprint(obj), local, shape, 0)
    return trimmed(replace(obj, box=(x0, y0, x1, y1), mask=None if obj.mask is None else mask, channels=moved), mask)


def trimmed(obj: AnnotatedObject, keep: Array) -> AnnotatedObject | None:
    """What remains of an object within the box-sized booleans `keep`, or None."""
    keep = keep & footprint(obj)
    if not keep.any():
        return None
    x0, y0, x1, y1 = inner = bounding_box(keep)
    channels = {
        name: LabelSets(part.values[region(inner)], part.sets) if isinstance(part, LabelSets) else part[region(inner)]
        for name, part in obj.channels.items()
    }
    box = obj.box[0] + x0, obj.box[1] + y0, obj.box[0] + x1, obj.box[1] + y1
    return replace(obj, box=box, mask=None if obj.mask is None else keep[region(inner)], channels=channels)


def cover(photo: AnnotatedImage, pixels: Array, where: Array) -> AnnotatedImage:
    """The photo with other `pixels` in front of it, `where` an image-sized mask says."""
    ignore = np.zeros_like(where) if photo.ignore is None else photo.ignore & ~where
    objects = []
    for obj in photo.objects:
        rest = trimmed(obj, ~where[region(obj.box)])
        if rest is not None and area(rest) >= _MIN_VISIBLE_SHARE * area(obj):
            objects.append(rest)
        elif rest is not None:
            ignore[region(rest.box)] |= footprint(rest)
    opacity = cv2.blur(where.astype(np.float32), (3, 3)) / 2 + where / np.float32(2)
    image = cv2.blendLinear(pixels, photo.frame.image, opacity, 1 - opacity)
    return replace(photo, frame=replace(photo.frame, image=image), objects=tuple(objects), ignore=ignore)


def affine(linear: Array, shift: Array) -> Array:
    """The (2, 3) matrix of a linear map and the shift after it."""
    return np.concatenate([linear, shift[:, None]], axis=1)


def footprint(obj: AnnotatedObject) -> Array:
    """An object's mask, or all of its box."""
    return np.ones((obj.box[3] - obj.box[1], obj.box[2] - obj.box[0]), bool) if obj.mask is None else obj.mask


def area(obj: AnnotatedObject) -> int:
    return int(np.count_nonzero(footprint(obj)))


def boxes_of(photo: AnnotatedImage) -> Array:
    """(N, 4) float32."""
    return np.array([obj.box for obj in photo.objects], np.float32).reshape(-1, 4)


def size_of(obj: AnnotatedObject) -> float:
    """The root of the box's area."""
    return math.sqrt((obj.box[2] - obj.box[0]) * (obj.box[3] - obj.box[1]))


def _bounds(matrix: Array, box: tuple[int, ...], size: tuple[int, int]) -> tuple[int, int, int, int]:
    xs, ys = ([a * x + b * y + c for x in box[::2] for y in box[1::2]] for a, b, c in matrix.tolist())
    return (
        max(int(min(xs)), 0),
        max(int(min(ys)), 0),
        min(math.ceil(max(xs)), size[0]),
        min(math.ceil(max(ys)), size[1]),
    )


def _shifted(matrix: Array, source: tuple[int, ...], target: tuple[int, int] = (0, 0)) -> Array:
    """The same map between arrays whose first pixels are `source` and `target`."""
    return affine(matrix[:, :2], matrix @ (*source, 1) - target)


def _for_points(matrix: Array) -> Array:
    return affine(matrix[:, :2], matrix @ (0.5, 0.5, 1) - 0.5)


def _sample(array: Array, matrix: Array, size: tuple[int, int], fill: float) -> Array:
    source = array.view(np.uint8) if array.dtype == bool else array
    return cv2.warpAffine(source, _for_points(matrix), size, flags=cv2.INTER_NEAREST, borderValue=(fill,) * 4).view(
        array.dtype
    )


def _mirror_sides(sets: tuple[frozenset[str], ...]) -> tuple[frozenset[str], ...]:
    """In a mirror, a left door is a right door."""
    names = frozenset().union(*sets)
    twins = {}
    for left, right in (("left", "right"), ("Left", "Right")):
        for name in names:
            if left in name and (twin := name.replace(left, right)) in names:
                twins.update({name: twin, twin: name})
    return tuple(frozenset(twins.get(name, name) for name in possible) for possible in sets)
