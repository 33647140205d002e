"""Implicit Shape Model perception: detections, parts, depth and outlines from one camera."""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ism_perception.camera import Camera, Mounting
    from ism_perception.errors import InputError
    from ism_perception.inspection import Method
    from ism_perception.model import Model
    from ism_perception.pipeline import Pipeline
    from ism_perception.scene import Detection, Scene
    from ism_perception.tracking import Tracker

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # ONNX Runtime would report on its use over the network.

__all__ = ["Camera", "Detection", "InputError", "Method", "Model", "Mounting", "Pipeline", "Scene", "Tracker"]

_MODULES = "errors", "camera", "scene", "tracking", "inspection", "model", "pipeline"


def __getattr__(name: str) -> Any:
    """Import on first use, so that `ism --help` is quick and a node handles signals before it loads Numba."""
    for module in _MODULES if name in __all__ else ():
        if value := getattr(import_module(f"{__name__}.{module}"), name, None):
            return value
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
