"""A photo's annotations as whole images. Every format is read into this form, so that all give the same objects."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy import ndimage

from ism_perception.annotation import BACKGROUND, PARTS, AnnotatedImage, AnnotatedObject, LabelSets
from ism_perception.core.arrays import Array, region
from ism_perception.core.camera import Camera
from ism_perception.core.frame import Frame
from ism_perception.data.classes import ClassChoice
from ism_perception.data.images import Photo
from ism_perception.data.label_images import UNKNOWN
from ism_perception.data.rasterise import CroppedMask
from ism_perception.errors import InputError

BODY = "body"
"""The part that the rest of an object is, where only some parts are drawn."""
_MIN_BODY_SHARE = 0.1


@dataclass(kw_only=True, eq=False)
class Layers:
    """Arrays the size of the upright photo."""

    instances: Array
    """uint16: 0 for background, else an object's id."""
    ignore: Array | None = None
    channels: dict[str, LabelSets | Array] = field(default_factory=dict)
    details: dict[int, dict[str, Any]] = field(default_factory=dict)
    """By id, further fields of `AnnotatedObject`. An entry with a `box` is an object without a mask."""
    camera: Camera | None = None
    exhaustive: bool | None = None
    """None where the format does not say."""

    def masks(self) -> dict[int, CroppedMask]:
        """The objects of the instance image, by id."""
        masks = {}
        for number, place in enumerate(ndimage.find_objects(self.instances), 1):
            if place:
                rows, columns = place
                box = columns.start, rows.start, columns.stop, rows.stop
                masks[number] = CroppedMask(box, self.instances[place] == number)
        return masks

    def object_count(self) -> int:
        """With and without a mask."""
        return len(self.masks()) + sum("box" in details for details in self.details.values())


Sample = Callable[[], tuple[str, Photo, Layers]]
"""Reads one photo's name and annotations. Whatever is wrong with them is raised by that call, and no earlier."""


@dataclass(frozen=True)
class Samples:
    """What a reader finds: the photos, and the classes to take from them."""

    photos: list[Sample]
    classes: ClassChoice

    def has_objects(self) -> bool:
        """Whether some photo has an object, or a fault that may hide one."""
        try:
            return any(layers.object_count() for _, _, layers in (sample() for sample in self.photos))
        except InputError:
            return True


class Unlabelled(InputError):
    """A data set, or a split of one, marks no object."""


class NoAnnotations(Unlabelled):
    """A folder or a bag holds no annotations of any format, though it may hold frames."""


class Problems(InputError):
    """Several things that are wrong with one photo."""

    def __init__(self, messages: list[str]) -> None:
        super().__init__(messages[0] + (f" (`ism check` lists {len(messages) - 1} more)" if messages[1:] else ""))
        self.messages = messages


def label_sets(names: list[str]) -> tuple[frozenset[str], ...]:
    """The possibilities of each line of a class list, such as 'body|bumper|plate'."""
    return tuple(frozenset(filter(None, map(str.strip, name.split("|")))) for name in names)


def is_background(name: str) -> bool:
    """Whether this is what an annotation tool calls the background."""
    return name.strip("_ ").casefold() in (BACKGROUND, "bg")


def annotated_image(frame: Frame, layers: Layers) -> AnnotatedImage:
    """A frame with the objects in its layers."""
    ignore = layers.ignore if layers.ignore is not None and layers.ignore.any() else None
    return AnnotatedImage(frame=frame, objects=cut_objects(layers), ignore=ignore, exhaustive=bool(layers.exhaustive))


def cut_objects(layers: Layers) -> tuple[AnnotatedObject, ...]:
    """The objects, in the order of their boxes, so that their numbering makes no difference to training."""
    objects = [
        AnnotatedObject(mask=None, id=number, **details)
        for number, details in layers.details.items()
        if "box" in details
    ]
    for number, (box, mask) in layers.masks().items():
        channels: dict[str, LabelSets | Array] = {}
        for name, layer in layers.channels.items():
            if isinstance(layer, LabelSets):
                channel = _cut_labels(layer.values[region(box)], layer.sets, mask, name == PARTS)
                if (channel.values[mask] != UNKNOWN).any():
                    channels[name] = channel
            else:
                values = layer[region(box)].copy()
                values[~mask] = np.nan
                if not np.isnan(values).all():
                    channels[name] = values
        details = {**layers.details.get(number, {}), "box": box}
        objects.append(AnnotatedObject(mask=mask, channels=channels, id=number, **details))
    return tuple(sorted(objects, key=lambda found: found.box))


def _cut_labels(values: Array, sets: tuple[frozenset[str], ...], mask: Array, are_parts: bool) -> LabelSets:
    if sets[0] != {BACKGROUND}:
        return LabelSets(np.where(mask, values, np.uint8(UNKNOWN)), sets)
    values = values * mask
    rest = mask & (values == 0)
    # A sliver between a part and the outline is sloppy drawing, and an object without any part was not labelled.
    if are_parts and _MIN_BODY_SHARE < rest.sum() / mask.sum() < 1:
        body = frozenset({BODY})
        sets = sets if body in sets else (*sets, body)
        values[rest] = sets.index(body)
    else:
        values[rest] = UNKNOWN
    return LabelSets(values, sets)
