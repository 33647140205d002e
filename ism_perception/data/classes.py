"""In a data set with several labels: which are the object to learn, and which are its parts."""

import logging
from collections import defaultdict
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from ism_perception.core.arrays import Array, bounding_box
from ism_perception.data.text import listing
from ism_perception.errors import InputError

logger = logging.getLogger(__name__)

PHOTOS_A_LABEL = 8
_THUMBNAIL_SIDE = 256


class Region(NamedTuple):
    """A labelled shape on a photo, as a `thumbnail` of booleans."""

    label: str
    mask: Array
    is_box: bool = False


def thumbnail(mask: Array) -> Array:
    """A mask with just enough pixels to tell how shapes lie to one another."""
    step = max(max(mask.shape) // _THUMBNAIL_SIDE, 1)
    return mask[::step, ::step].copy()


def named_classes(labels: Collection[str], class_name: str | None) -> set[str]:
    """The labels that `class_name` names, in any letter case. It may join several, as in 'car|van'."""
    wanted = {name.strip().casefold() for name in (class_name or "").split("|")}
    return {label for label in labels if label.casefold() in wanted}


def choose_classes(labels: Collection[str], class_name: str | None, source: Path) -> set[str]:
    """The labels that `class_name` names, or else the only label."""
    chosen = named_classes(labels, class_name)
    if not chosen and len({label.casefold() for label in labels}) > 1:
        missing = f", and none is {class_name!r}" if class_name else ""
        raise InputError(
            f"{source}: it has the classes {listing(sorted(labels), 30)}{missing}; choose one with --class"
        )
    return chosen or set(labels)


def choose_roles(
    photos: list[list[Region]], labels: set[str], class_name: str | None, source: Path
) -> tuple[set[str], set[str]]:
    """The labels of objects and of their parts, judged by some photos. No object label means that all are parts."""
    objects = named_classes(labels, class_name)
    if not objects:
        outer = labels - _lying_inside(photos, labels)
        assemblies = [_is_one_assembly(photo) for photo in photos if photo]
        if len(outer) > 1 and assemblies and np.mean(assemblies) >= 2 / 3:
            logger.warning(
                "%s: no label outlines a whole object, so all are read as parts of one object a photo", source
            )
            return set(), labels
        objects = choose_classes(outer or labels, class_name, source)
    parts = _lying_inside(photos, objects) - objects
    if others := labels - objects - parts:
        logger.warning("%s: other labels count as background: %s", source, listing(sorted(others)))
    return objects, parts


def leave_gaps(photos: list[list[Region]]) -> bool:
    """Whether the parts often fall into pieces or enclose holes, so that together they are not the whole object."""
    whole = []
    for photo in filter(None, photos):
        union = np.array([region.mask for region in photo]).any(axis=0).view(np.uint8)
        union = cv2.morphologyEx(union, cv2.MORPH_CLOSE, np.ones((3, 3), np.uint8))
        *others, largest = sorted(
            map(cv2.contourArea, cv2.findContours(union, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0])
        ) or [0.0]
        whole.append(sum(others) <= 0.005 * largest)
    return bool(np.mean(whole) < 0.8)


def _lying_inside(photos: list[list[Region]], containers: set[str]) -> set[str]:
    """The labels of which most shapes lie mostly inside a shape, no mere box, that is labelled one of `containers`."""
    votes = defaultdict(list)
    for photo in photos:
        outer = [(r.label, r.mask, np.count_nonzero(r.mask)) for r in photo if r.label in containers and not r.is_box]
        for label, mask, _ in photo:
            if area := np.count_nonzero(mask):
                larger = (other for name, other, size in outer if name != label and size >= area)
                votes[label].append(any(np.count_nonzero(other & mask) >= 0.7 * area for other in larger))
    return {label for label, inside in votes.items() if np.mean(inside) > 0.6}


def _is_one_assembly(photo: list[Region]) -> bool:
    """Whether three or more labels adjoin in one clump that holds most of what is drawn."""
    union = np.array([region.mask for region in photo]).any(axis=0)
    x0, y0, x1, y1 = bounding_box(union)
    gap = max(max(x1 - x0, y1 - y0) // 16, 5)
    clumps = cv2.connectedComponents(cv2.dilate(union.view(np.uint8), np.ones((gap, gap), np.uint8)))[1]
    largest = clumps == np.bincount(clumps[union], minlength=1).argmax()
    joined = {region.label for region in photo if not region.is_box and largest[region.mask].any()}
    return len(joined) >= 3 and bool(largest[union].mean() >= 0.8)
