"""Trains each bundled class's masks, outline and size."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from ism_perception.annotation import AnnotatedImage
from ism_perception.model.model import TRAFFIC_CLASSES
from ism_perception.model.object_class import ObjectClass
from ism_perception.segmentation.mask_refinement import QUARTERS
from ism_perception.training.augmentation import Augmenter
from ism_perception.training.context import TrainingContext
from ism_perception.training.object_class import DEFAULT_MIN_HEIGHT, roi_sizes, train_class
from ism_perception.training.photos import prepared
from ism_perception.training.warping import size_of

HEIGHTS = {"truck": 2.7, "bus": 3.2, "motorcycle": 1.2, "bicycle": 1.05, "person": 1.7}
"""Metres, of a typical one."""
EFFORTS = {"car": 4, "truck": 1.2, "bus": 1.2, "motorcycle": 1.2, "bicycle": 1, "person": 2}
CAR_WEIGHTS = {"street": 2.5, "cars_side": 0.7, "cars_parts_coco": 1.8, "street_boxes_3d": 1, "rendered": 0.6}

_EVERYDAY_CARS = 0.35
PLATE_BONUS = 0.7
"""Added to the plate's logit, since a plate at a sharp angle otherwise loses to the bumper."""


def other_class(traffic: TrainingContext, name: str) -> ObjectClass:
    """From the everyday photos alone."""
    index = TRAFFIC_CLASSES.index(name)
    return train_class(traffic.at(EFFORTS[name]), index, DEFAULT_MIN_HEIGHT, ("height", HEIGHTS[name]))


def car_class(traffic: TrainingContext, sets: Mapping[str, Sequence[AnnotatedImage]]) -> ObjectClass:
    """From the `sets` with parts and depth, and from the everyday photos for the variety of their masks."""
    photos = [[_as_cars(photo) for photo in dataset] for dataset in sets.values()]
    sizes = roi_sizes([obj for dataset in photos for photo in dataset for obj in photo.objects])
    everyday = [
        replace(photo, objects=cars)
        for photo in traffic.augmenter.photos
        if (cars := tuple(obj for obj in photo.objects if obj.class_name == "car" and size_of(obj) >= 36))
    ]
    weights = [*(CAR_WEIGHTS[name] for name in sets), _EVERYDAY_CARS]
    augmenter = Augmenter([*photos, everyday], traffic.augmenter.backgrounds, weights)
    training = replace(traffic.at(EFFORTS["car"]), class_names=("car",), augmenter=augmenter)
    car = train_class(training, 0, DEFAULT_MIN_HEIGHT, None, sizes=sizes)
    return replace(car, index=TRAFFIC_CLASSES.index("car"))


def favouring_plates(car: ObjectClass) -> ObjectClass:
    channels, head = car.detail.channels, car.detail.sharpener
    bonuses = np.zeros((QUARTERS, channels.label_planes[-1]))
    bonuses[:, channels.label_planes[1] + channels.discrete[1].labels.index("plate")] = PLATE_BONUS
    head = replace(head, decision=head.decision.followed_by(np.eye(bonuses.size), bonuses.ravel()))
    return replace(car, detail=replace(car.detail, sharpener=head))


def _as_cars(photo: AnnotatedImage) -> AnnotatedImage:
    return prepared(replace(photo, objects=tuple(replace(obj, class_name="car") for obj in photo.objects)))
