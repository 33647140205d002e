"""Trains a search for the six classes as `ism train` would. Its hypotheses are what the last stage is tuned on."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from threading import Event

import numpy as np
from safetensors.numpy import load_file

from ism_perception.annotation import AnnotatedImage
from ism_perception.features.extractors import LearnedFeatures
from ism_perception.ism.search import Search
from ism_perception.model.model import TRAFFIC_CLASSES
from ism_perception.nn.backbone import UNIT, Backbone
from ism_perception.nn.mlp import MLP
from ism_perception.nn.quantisation import steps_of
from ism_perception.training.annotations import collect_channels
from ism_perception.training.augmentation import Augmenter
from ism_perception.training.context import TrainingContext
from ism_perception.training.search import train_search
from ism_perception.training.search_samples import make_search_samples
from scripts.backbone.photos import COCO_NAMES
from scripts.traffic_model.car.sets import ON_PHOTOS

SOURCES = {"coco": 1.0, "inet": 0.7, "manaus": 1.0, "oi": 1.0, "pole": 1.3, "voc": 1.2, "rendered": 0.5}
"""The weight of each source's photos, by the start of their names."""
EFFORT = 7


def traffic_context(backbone: Backbone, photos: Sequence[AnnotatedImage], effort: float) -> TrainingContext:
    """For the six classes, with the photos that show none of them as backgrounds."""
    empty = [photo for photo in photos if not photo.objects and photo.ignore is not None and not photo.ignore.any()]
    sets = {source: [photo for photo in photos if photo.frame.name.startswith(source)] for source in SOURCES}
    sets = {source: members for source, members in sets.items() if members}
    return TrainingContext(
        extractor=LearnedFeatures(backbone),
        class_names=TRAFFIC_CLASSES,
        channels=collect_channels([]),
        size=(176, 160),
        augmenter=Augmenter(list(sets.values()), empty, [SOURCES[source] for source in sets], balance_classes=True),
        effort=effort,
        seed=0,
        advance=lambda work: None,
        stopped=Event(),
    )


def rendered_photos(rendered: Sequence[AnnotatedImage]) -> list[AnnotatedImage]:
    """The car's rendered pictures as one more source, without those that are set into a real photo."""
    return [
        AnnotatedImage(
            frame=replace(photo.frame, name="rendered"),
            objects=tuple(replace(obj, class_name="car", channels={}) for obj in photo.objects),
            ignore=photo.ignore,
        )
        for number, photo in enumerate(rendered)
        if number not in ON_PHOTOS
    ]


def traffic_search(backbone: Backbone, heads: Path, photos: Sequence[AnnotatedImage]) -> Search:
    training = traffic_context(backbone, photos, EFFORT)
    return train_search(training, make_search_samples(training), class_head(backbone, heads))[0]


def class_head(backbone: Backbone, heads: Path) -> MLP:
    """The head that the backbone was tuned with: from a cell's column to a quarter of each class's log-odds."""
    state = {name[2:]: array.squeeze() for name, array in load_file(heads).items() if name.startswith("1.")}
    steps = np.r_[steps_of(backbone.statistics, "blocks.1.1", True), steps_of(backbone.statistics, "blocks.2.5", False)]
    gain = state["1.weight"] / np.sqrt(state["1.running_var"] + 1e-5)
    first = (state["0.weight"] * gain[:, None] * steps / UNIT).T
    bias = (state["0.bias"] - state["1.running_mean"]) * gain + state["1.bias"]
    rows = [4 + COCO_NAMES.index(name) for name in TRAFFIC_CLASSES]
    second, offsets = ((state[key][rows] - state[key][4]).T / 4 for key in ("3.weight", "3.bias"))
    weights, biases = (
        [array.astype(np.float32, order="C") for array in pair] for pair in ((first, second), (bias, offsets))
    )
    return MLP(tuple(weights), tuple(biases))
