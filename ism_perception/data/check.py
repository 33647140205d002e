"""Everything that is wrong or doubtful in a data set, found in one pass."""

import hashlib
import logging
import sys
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from logging.handlers import BufferingHandler

import cv2
import numpy as np

from ism_perception.annotation import BACKGROUND, DEPTH, PARTS, AnnotatedImage, AnnotatedObject, LabelSets
from ism_perception.core.arrays import Array, bounding_box, box_areas
from ism_perception.core.camera import Camera
from ism_perception.data.layers import Problems
from ism_perception.data.text import listing
from ism_perception.errors import InputError

FEW_OBJECTS = 10
SMALLEST_HEIGHT = 12
_ODD_SIZE_RATIO = 5
_STRAY_SHARE = 0.002


@dataclass
class Findings:
    """`errors` stop training. `warnings` may be intended."""

    errors: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    counts: Counter[str] = field(default_factory=Counter)
    _doubts: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    _classes: Counter[str] = field(default_factory=Counter)
    _channels: Counter[str] = field(default_factory=Counter)
    _kinds: dict[str, dict[str, str]] = field(default_factory=lambda: defaultdict(dict))
    _parts: Counter[str] = field(default_factory=Counter)
    _heights: list[int] = field(default_factory=list)
    _metres: list[tuple[str, float, float]] = field(default_factory=list)
    _digests: dict[bytes, str] = field(default_factory=dict)

    @contextmanager
    def collecting(self) -> Iterator[None]:
        """Keep the readers' warnings, and an `InputError` that ends the block, instead of letting them out."""
        logger = logging.getLogger(__package__)
        keeper, propagate = BufferingHandler(sys.maxsize), logger.propagate
        logger.addHandler(keeper)
        logger.propagate = False
        try:
            yield
        except InputError as error:
            self.errors += error.messages if isinstance(error, Problems) else [str(error)]
        finally:
            logger.removeHandler(keeper)
            logger.propagate = propagate
            self.warnings += [record.getMessage() for record in keeper.buffer]

    def add(self, annotated: AnnotatedImage) -> bool:
        """Look at one photo, and return whether something about it is doubtful."""
        name, camera = annotated.frame.name, annotated.frame.camera
        self.counts.update(photos=1, objects=len(annotated.objects), calibrated=int(camera is not None))
        doubts = set(_doubts(annotated))
        if (twin := self._digests.setdefault(hashlib.sha256(annotated.frame.image.data).digest(), name)) != name:
            self._doubts["the same picture twice"].append(f"{name} = {twin}")
        for doubt in sorted(doubts):
            self._doubts[doubt].append(name)
        for found in annotated.objects:
            self.counts.update(masks=int(found.mask is not None), model_labelled=int(found.model_labelled))
            if found.class_name:
                self._classes[found.class_name] += 1
            self._heights.append(found.box[3] - found.box[1])
            self._channels.update(found.channels.keys())
            for channel, values in found.channels.items():
                self._kinds[channel].setdefault(_kind(values), name)
            if isinstance(parts := found.channels.get(PARTS), LabelSets):
                used = [parts.sets[value] for value in np.unique(parts.values) if value < len(parts.sets)]
                self._parts.update("|".join(sorted(names)) for names in used if names != {BACKGROUND})
        # The tallest object speaks for the photo, because others may be mostly hidden.
        measured = [_distance_and_height(found, camera) for found in annotated.objects] if camera else []
        if tallest := max(filter(None, measured), key=lambda pair: pair[1], default=None):
            self._metres.append((name, *tallest))
        return bool(doubts)

    def finish(self) -> None:
        """Add what shows only across photos, and say each thing once."""
        if self._metres:
            usual = np.median([height for _, _, height in self._metres])
            odd = [
                name for name, _, height in self._metres if not 1 / _ODD_SIZE_RATIO < height / usual < _ODD_SIZE_RATIO
            ]
            self._doubts["depth gives an object a size far from the others'; is it in millimetres?"] = odd
        self.warnings += [f"{doubt}: {listing(dict.fromkeys(names))}" for doubt, names in self._doubts.items() if names]
        for channel, kinds in self._kinds.items():
            if len(kinds) > 1:
                found = listing(f"{kind} in {name}" for kind, name in kinds.items())
                self.errors.append(f"expected the channel {channel!r} to be of one kind, got {found}")
        spellings = Counter(part.casefold() for part in self._parts)
        if twins := sorted(part for part in self._parts if spellings[part.casefold()] > 1):
            self.warnings.append(f"part names that differ only in case count as different parts: {listing(twins)}")
        if self.counts["photos"] and self.counts["objects"] < FEW_OBJECTS:
            self.warnings.append(f"there are only {self.counts['objects']} objects; annotate {FEW_OBJECTS} or more")
        self.errors, self.warnings = list(dict.fromkeys(self.errors)), list(dict.fromkeys(self.warnings))

    def summary(self) -> list[str]:
        """What the usable photos hold."""
        lines = ["{photos} usable photos, {calibrated} with a calibration; {objects} objects".format_map(self.counts)]
        if self._heights:
            lines[0] += f", {min(self._heights)} to {max(self._heights)} px tall"
        if self.counts["model_labelled"]:
            lines.append(f"Model-labelled masks: {self.counts['model_labelled']} of {self.counts['masks']}")
        for title, counts in (("class", self._classes), ("channel", self._channels), ("part", self._parts)):
            if counts:
                lines.append(
                    f"Objects with each {title}: {listing((f'{n} {c}' for n, c in sorted(counts.items())), 40)}"
                )
        if self._metres:
            distance, height = np.median([row[1:] for row in self._metres], axis=0)
            lines.append(
                f"By its depth, a typical object is {height:.2f} m tall and {distance:.2f} m away. "
                "If that is wrong, so is the depth's unit or the calibration."
            )
        return lines


def _doubts(annotated: AnnotatedImage) -> Iterator[str]:
    if not annotated.objects:
        yield "no object is marked, so the whole photo may be taken for background"
    for found in annotated.objects:
        if found.box[3] - found.box[1] < SMALLEST_HEIGHT:
            yield f"an object is under {SMALLEST_HEIGHT} px tall, too small to learn from"
        if DEPTH in found.channels and annotated.frame.camera is None:
            yield "there is depth but no calibration for the photo's size"
        if found.mask is not None and _has_strays(found.mask):
            yield "stray pixels far from an object stretch its box; erase them"
        if (mask := found.mask) is not None and mask.shape == annotated.frame.image.shape[:2]:
            border = np.r_[mask[0], mask[-1], mask[:, 0], mask[:, -1]]
            if border.mean() > 0.75:
                yield "the object covers most of the border; is the mask inverted? Background is 0"


def _has_strays(mask: Array) -> bool:
    _, pieces, stats, _ = cv2.connectedComponentsWithStats(mask.view(np.uint8))
    solid = stats[:, cv2.CC_STAT_AREA] >= _STRAY_SHARE * np.count_nonzero(mask)
    return bool(box_areas(np.array(bounding_box(solid[pieces] & mask))) < 0.8 * mask.size)


def _kind(values: object) -> str:
    if not isinstance(values, np.ndarray):
        return "labels"
    return "real values" if values.ndim == 2 else f"vectors of {values.shape[2]}"


def _distance_and_height(found: AnnotatedObject, camera: Camera) -> tuple[float, float] | None:
    depth = found.channels.get(DEPTH)
    if not isinstance(depth, np.ndarray):
        return None
    distance = float(np.nanmedian(depth))
    return distance, distance * (found.box[3] - found.box[1]) / camera.fy
