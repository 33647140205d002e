"""Gets a machine ready to work without a network."""

from pathlib import Path

from ism_perception.features.classic import hessian_laplace, shape_contexts
from ism_perception.model import Model
from ism_perception.pipeline import Pipeline
from ism_perception.render.traffic import street
from ism_perception.tracking import Tracker


def prepare(backbone: Path | None = None) -> None:
    """Fetch the backbone, unless it is in the folder `backbone`, and compile every kernel that a frame needs."""
    frame = street(1)[0].frame
    Tracker().update(Pipeline(Model.load("car", backbone=backbone))(frame.image, frame.camera), 0.0)
    grey = frame.image[..., 1].copy()
    shape_contexts(grey, hessian_laplace(grey))
