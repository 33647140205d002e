"""In a data set with several labels: which are objects to learn, and which are their parts."""

import logging
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from ism_perception.annotation import AnnotatedImage
from ism_perception.core.arrays import Array, bounding_box, region
from ism_perception.data.rasterise import CroppedMask
from ism_perception.data.text import label_key, listing
from ism_perception.errors import InputError

logger = logging.getLogger(__name__)

PHOTOS_A_LABEL = 8
_THUMBNAIL_SIDE = 256


@dataclass(frozen=True)
class ClassChoice:
    """The labels that are `chosen` as objects, out of a data set's `labels` for whole objects."""

    chosen: Collection[str] = ()
    labels: Collection[str] = ()
    _spellings: dict[str, str] = field(init=False, default_factory=dict)

    def __post_init__(self) -> None:
        # The plainest spelling comes last, and so names the class.
        spellings = sorted(self.chosen, key=lambda label: (label == label_key(label), label))
        self._spellings.update((label_key(label), label) for label in spellings)

    @property
    def names(self) -> tuple[str, ...]:
        """The chosen classes in alphabetical order. Labels with one `label_key` are one class."""
        return tuple(self._spellings[key] for key in sorted(self._spellings))

    def apply(self, annotated: AnnotatedImage) -> AnnotatedImage:
        """The photo with the chosen classes' objects. One of no class is of the only class, or else is ignored."""
        if not self.chosen:
            return annotated
        default = self.names[0] if _count(self.labels) <= 1 else ""
        objects, ignore = [], annotated.ignore
        for found in annotated.objects:
            if not (label := found.class_name or default):
                logger.warning("%s: object %d has no class, so it is ignored", annotated.frame.name, found.id)
                ignore = np.zeros(annotated.frame.image.shape[:2], bool) if ignore is None else ignore.copy()
                ignore[region(found.box)] |= True if found.mask is None else found.mask
            elif name := self._spellings.get(label_key(label)):
                objects.append(replace(found, class_name=name))
        return replace(annotated, objects=tuple(objects), ignore=ignore)


class Region(NamedTuple):
    """A labelled shape on a photo, with just enough pixels to tell how shapes lie to one another."""

    label: str
    cropped: CroppedMask
    is_box: bool = False


def thumbnail_step(shape: tuple[int, ...]) -> int:
    """Every how many pixels of a photo of (H, W) a `Region` takes."""
    return max(max(shape) // _THUMBNAIL_SIDE, 1)


def named_classes(labels: Collection[str], class_name: str | None) -> set[str]:
    """The labels that `class_name` names, in any letter case. It may join several, as in 'car|van'."""
    wanted = {label_key(name) for name in (class_name or "").split("|")}
    return {label for label in labels if label_key(label) in wanted}


def choose_classes(labels: Collection[str], class_name: str | None, source: Path) -> ClassChoice:
    """Every label without a `class_name`; else those that it names, or the only one."""
    chosen = _named_or_only(labels, class_name, source)
    _name_the_rest(set(labels) - chosen, source)
    return ClassChoice(chosen, labels)


def choose_roles(
    photos: list[list[Region]], labels: set[str], class_name: str | None, source: Path
) -> tuple[ClassChoice, set[str]]:
    """The labels of objects and of their parts, judged by some photos. No object label means that all are parts."""
    objects = named_classes(labels, class_name)
    if not objects:
        outer = labels - _lying_inside(photos, labels)
        assemblies = [_is_one_assembly(photo) for photo in photos if photo]
        if len(outer) > 1 and assemblies and np.mean(assemblies) >= 2 / 3:
            logger.warning(
                "%s: no label outlines a whole object, so all are read as parts of one object a photo; "
                "if they are classes, name them as in --class 'cup|plate'",
                source,
            )
            return ClassChoice(), labels
        objects = _named_or_only(outer or labels, class_name, source)
    parts = _lying_inside(photos, objects) - objects
    _name_the_rest(labels - objects - parts, source)
    return ClassChoice(objects, labels - parts), parts


def leave_gaps(photos: list[list[Region]]) -> bool:
    """Whether the parts often fall into pieces or enclose holes, so that together they are not the whole object."""
    whole = []
    for photo in filter(None, photos):
        union = cv2.morphologyEx(_union(photo).view(np.uint8), cv2.MORPH_CLOSE, np.ones((3, 3), np.uint8))
        *others, largest = sorted(
            map(cv2.contourArea, cv2.findContours(union, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0])
        ) or [0.0]
        whole.append(sum(others) <= 0.005 * largest)
    return bool(np.mean(whole) < 0.8)


def _named_or_only(labels: Collection[str], class_name: str | None, source: Path) -> set[str]:
    if not class_name or not labels:
        return set(labels)
    if chosen := named_classes(labels, class_name):
        return chosen
    if _count(labels) > 1:
        raise InputError(
            f"{source}: it has the classes {listing(sorted(labels), 30)}, and none is {class_name!r}; "
            "choose one with --class"
        )
    if not (only := min(labels)).isdecimal():
        logger.warning("%s: its only class, %r, is taken for %r", source, only, class_name)
    return set(labels)


def _name_the_rest(others: set[str], source: Path) -> None:
    if others:
        logger.warning("%s: other labels count as background: %s", source, listing(sorted(others)))


def _count(labels: Collection[str]) -> int:
    return len({label_key(label) for label in labels})


def _union(photo: list[Region]) -> Array:
    width, height = np.max([shape.cropped.box[2:] for shape in photo], axis=0) + 2
    union = np.zeros((height, width), bool)
    for shape in photo:
        shape.cropped.paint(union, True)
    return union


def _lying_inside(photos: list[list[Region]], containers: set[str]) -> set[str]:
    """The labels of which most shapes lie mostly inside a shape, no mere box, that is labelled one of `containers`."""
    votes = defaultdict(list)
    for photo in photos:
        outer = [(r.label, r.cropped, r.cropped.area) for r in photo if r.label in containers and not r.is_box]
        for label, cropped, _ in photo:
            area = cropped.area
            larger = (other for name, other, size in outer if name != label and size >= area)
            votes[label].append(any(cropped.overlap(other) >= 0.7 * area for other in larger))
    return {label for label, inside in votes.items() if np.mean(inside) > 0.6}


def _is_one_assembly(photo: list[Region]) -> bool:
    """Whether three or more labels adjoin in one clump that holds most of what is drawn."""
    union = _union(photo)
    x0, y0, x1, y1 = bounding_box(union)
    gap = max(max(x1 - x0, y1 - y0) // 16, 5)
    clumps = cv2.connectedComponents(cv2.dilate(union.view(np.uint8), np.ones((gap, gap), np.uint8)))[1]
    largest = clumps == np.bincount(clumps[union], minlength=1).argmax()
    joined = {shape.label for shape in photo if not shape.is_box and shape.cropped.pixels(largest).any()}
    return len(joined) >= 3 and bool(largest[union].mean() >= 0.8)
