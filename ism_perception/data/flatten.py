"""Annotated objects back to whole images, for writing a data set as a folder or a bag."""

from typing import Any

import numpy as np

from ism_perception.annotation import BACKGROUND, AnnotatedImage, AnnotatedObject, LabelSets
from ism_perception.core.arrays import Array, region
from ism_perception.data.label_images import IGNORE_16_BIT, UNKNOWN
from ism_perception.data.records import cuboid_record
from ism_perception.errors import InputError


class Flattener:
    """Flattens the photos of one data set, and keeps the values of their discrete channels consistent."""

    def __init__(self) -> None:
        self.labels: dict[str, list[str]] = {}
        """For each discrete channel, the lines of its class list so far."""

    def __call__(self, annotated: AnnotatedImage) -> tuple[Array, dict[str, Array], dict[str, Any]]:
        """The uint16 instance image, with `IGNORE_16_BIT`; an image of each channel; and the rest, as JSON values."""
        shape = annotated.frame.image.shape[:2]
        instances = np.zeros(shape, np.uint16)
        if annotated.ignore is not None:
            instances[annotated.ignore] = IGNORE_16_BIT
        numbers = [int(found.id) for found in annotated.objects]
        if len(set(numbers)) < len(numbers) or not all(0 < number < IGNORE_16_BIT for number in numbers):
            numbers = list(range(1, len(numbers) + 1))
        channels: dict[str, Array] = {}
        for number, found in zip(numbers, annotated.objects, strict=True):
            if found.mask is None:
                continue
            instances[region(found.box)][found.mask] = number
            for name, channel in found.channels.items():
                values = self._values(name, channel) if isinstance(channel, LabelSets) else channel
                if name not in channels:
                    blank = np.uint8(0) if isinstance(channel, LabelSets) else np.float32(np.nan)
                    channels[name] = np.full((*shape, *values.shape[2:]), blank)
                channels[name][region(found.box)][found.mask] = values[found.mask]
        records = [_record(number, found) for number, found in zip(numbers, annotated.objects, strict=True)]
        return instances, channels, {"exhaustive": bool(annotated.exhaustive), "objects": records}

    def _values(self, name: str, channel: LabelSets) -> Array:
        lines = self.labels.setdefault(name, [BACKGROUND])
        table = np.full(256, UNKNOWN, np.uint8)
        for value, possibilities in enumerate(channel.sets):
            line = "|".join(sorted(possibilities))
            if line not in ("", BACKGROUND):
                if line not in lines:
                    lines.append(line)
                if len(lines) > UNKNOWN:
                    raise InputError(f"expected at most {UNKNOWN} labels in the channel {name!r}, got more")
                table[value] = lines.index(line)
        return table[channel.values]


def _record(number: int, found: AnnotatedObject) -> dict[str, Any]:
    record: dict[str, Any] = {"id": number, "class": found.class_name, "rough": bool(found.rough)}
    if found.model_labelled:
        record["model_labelled"] = True
    if found.mask is None:
        record["box"] = [int(edge) for edge in found.box]
    return record | cuboid_record(found.cuboid)
