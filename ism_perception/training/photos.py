"""Reads the training photos into memory, no larger than training needs them, and splits off some for validation."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ism_perception.annotation import AnnotatedImage
from ism_perception.errors import InputError
from ism_perception.pose.surface import relative_depth
from ism_perception.training.warping import size_of, warp
from ism_perception.transfer.channels import FIGURE, RELATIVE_DEPTH

MAX_PHOTOS = 5000
VALIDATION_SHARE = 0.1

_ENOUGH_SIZE = 260  # No view shows an object larger.
_LONGEST_SIDE = 1400


def prepared(photo: AnnotatedImage) -> AnnotatedImage:
    """The photo shrunk as far as its objects allow, with their depth in the form that is transferred."""
    height, width = photo.frame.image.shape[:2]
    scale = min(_ENOUGH_SIZE / min(map(size_of, photo.objects), default=1), _LONGEST_SIDE / max(height, width))
    if photo.objects:  # Small objects in a large photo keep their pixels.
        scale = max(scale, min(96 / float(np.median([size_of(obj) for obj in photo.objects])), 1))
    if scale < 0.8:
        size = max(round(width * scale), 1), max(round(height * scale), 1)
        photo = warp(photo, np.array([[size[0] / width, 0, 0], [0, size[1] / height, 0]]), size)
    objects = []
    for obj in photo.objects:
        if reserved := obj.channels.keys() & {FIGURE, RELATIVE_DEPTH}:
            raise InputError(f"{photo.frame.name}: the channel name {min(reserved)!r} is taken; choose another")
        relative = relative_depth(obj, photo.frame.camera)
        objects.append(obj if relative is None else replace(obj, channels=obj.channels | {RELATIVE_DEPTH: relative}))
    return replace(photo, objects=tuple(objects))


def validation_split(count: int, share: float, rng: np.random.Generator) -> set[int]:
    """Indices to keep from training; none of fewer than five. They come in runs, as neighbours may be near copies."""
    wanted = max(int(count * share), 1) if count >= 5 else 0
    runs: Sequence[np.ndarray] = np.array_split(np.arange(count), count // max(wanted // 4, 1)) if wanted else []
    return set(np.concatenate([runs[k] for k in rng.permutation(len(runs))] or [[]])[:wanted].tolist())
