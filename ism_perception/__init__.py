"""Implicit Shape Model perception: detections, parts, depth and outlines from one camera."""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ism_perception.core.camera import Camera, Mounting
    from ism_perception.core.scene import Detection, Scene
    from ism_perception.data.datasets import open_dataset
    from ism_perception.errors import InputError
    from ism_perception.evaluation.figures import Evaluation
    from ism_perception.model import Model
    from ism_perception.pipeline import Pipeline
    from ism_perception.segmentation.method import Method
    from ism_perception.tracking import Tracker
    from ism_perception.training import train

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # ONNX Runtime would report on its use over the network.

__version__ = "0.1.0"
__all__ = [
    "Camera",
    "Detection",
    "Evaluation",
    "InputError",
    "Method",
    "Model",
    "Mounting",
    "Pipeline",
    "Scene",
    "Tracker",
    "open_dataset",
    "train",
]

_MODULES = {
    "Camera": "core.camera",
    "Mounting": "core.camera",
    "Detection": "core.scene",
    "Scene": "core.scene",
    "Evaluation": "evaluation.figures",
    "InputError": "errors",
    "Method": "segmentation.method",
    "Model": "model",
    "Pipeline": "pipeline",
    "Tracker": "tracking",
    "open_dataset": "data.datasets",
    "train": "training",
}


def __getattr__(name: str) -> Any:
    """Import on first use, so that `ism --help` is quick and a node handles signals before it loads Numba."""
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
