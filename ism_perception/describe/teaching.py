"""Teaching a model descriptive classes from a file of labelled frames."""

import logging
from dataclasses import replace
from pathlib import Path

from ism_perception.data.text import expecting, listing
from ism_perception.describe.collection import open_collection
from ism_perception.describe.description import Description
from ism_perception.describe.tables import match_frames, read_labels
from ism_perception.errors import InputError
from ism_perception.model import Model

logger = logging.getLogger(__name__)

PRESUMED_SCORE = 0.01
"""To label a frame, or to ask for its label, presumes that it shows an object, so a weak best detection will do."""
SURE_SCORE = 0.5


def teach(model: Model, examples: Path | str, labels: Path | str, *, progress: bool = False) -> Model:
    """A copy of the model that classifies its detections like the frames of `examples` that the CSV file labels."""
    typed = read_labels(labels)
    collection = open_collection(model, examples, min_score=PRESUMED_SCORE, progress=progress)
    best = collection.best()
    with expecting(labels, "labels"):
        labelled: dict[str, str] = {}
        for name, frame in match_frames(typed, collection.frames).items():
            if labelled.setdefault(frame, typed[name]) != typed[name]:
                raise InputError(f"{frame} is both {labelled[frame]!r} and {typed[name]!r}; keep one")
        found = [frame for frame in collection.frames if frame in labelled and frame in best]
        if lost := set(labelled.values()) - {labelled[frame] for frame in found}:
            raise InputError(f"no {model.name} is found in any example of {listing(sorted(lost))}; label other frames")
        description = Description.of(model).with_classifier(
            [best[frame].landmarks for frame in found],
            [labelled[frame] for frame in found],
            [
                instance.landmarks
                for instance in collection.instances
                if instance.frame not in labelled and instance.score >= SURE_SCORE
            ],
        )
    if missed := [frame for frame in labelled if frame not in best]:
        logger.warning("%s: no %s is found in %s, so these are left out", labels, model.name, listing(missed))
    if views := [view for view, classifier in enumerate(description.classifiers) if classifier is None]:
        logger.warning("%s: no example is in view %s, so objects seen that way get no label", labels, listing(views))
    return replace(model, description=description)
