"""The model-labelled files beside this one, and how their plates narrow an object's part labels.

A record's `plate` is a box in the source photo, null if the car shows none, and absent if that was not checked.
Its `facing` says whether the car turns its front to the camera.
"""

import json
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ism_perception.annotation import PARTS, AnnotatedObject, LabelSets
from ism_perception.core.arrays import region
from ism_perception.data.rasterise import box_mask
from ism_perception.render.cars import PART_NAMES

PLATE = frozenset({"plate"})


def read_labels(name: str) -> dict[str, dict[str, Any]]:
    """Records by photo name or, in the street, by 'photo/instance'."""
    return json.loads((Path(__file__).parent / f"model_labelled_{name}.json").read_text(encoding="utf-8"))


def with_plate(car: AnnotatedObject, record: dict[str, Any]) -> AnnotatedObject:
    """The car with its plate labelled, and known to be nowhere else, if the record says where it is."""
    if "plate" not in record:
        return car
    assert car.mask is not None
    parts = car.channels.get(PARTS, LabelSets(np.zeros(car.mask.shape, np.uint8), (frozenset(PART_NAMES[1:]),)))
    assert isinstance(parts, LabelSets)
    values = parts.values.copy()
    if record["plate"]:
        plate = np.zeros((car.box[3], car.box[2]), bool)
        box_mask(record["plate"], (car.box[3], car.box[2])).paint(plate, True)
        values[plate[region(car.box)] & car.mask] = len(parts.sets)
    sets = (*(names - PLATE for names in parts.sets), PLATE)
    return replace(car, channels={**car.channels, PARTS: LabelSets(values, sets)})
