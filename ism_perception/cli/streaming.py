"""What `ism detect` and `ism evaluate` do with each frame."""

from collections.abc import Iterable
from dataclasses import replace
from typing import TypeVar

from tqdm import tqdm

from ism_perception.core.camera import Mounting
from ism_perception.core.frame import Frame
from ism_perception.core.scene import Scene
from ism_perception.errors import InputError
from ism_perception.pipeline import Pipeline
from ism_perception.tracking import Tracker

Item = TypeVar("Item")


class Stream:
    """Finds the scenes of one input's frames, in order, and tracks those that have a stamp."""

    def __init__(self, pipeline: Pipeline, mounting: Mounting | None) -> None:
        self._pipeline, self._mounting, self._tracker = pipeline, mounting, Tracker()

    def __call__(self, frame: Frame) -> Scene:
        camera = frame.camera
        if camera and self._mounting:
            camera = replace(camera, mounting=self._mounting)
        scene = self._pipeline(frame.image, camera)
        return scene if frame.stamp is None else self._tracker.update(scene, frame.stamp, camera)


def mounting_of(height: float | None, pitch: float | None) -> Mounting | None:
    """The mounting that the two options give."""
    if height is None and pitch is None:
        return None
    if height is None or pitch is None:
        raise InputError("expected --mounting-height and --mounting-pitch together; a level camera has pitch 0")
    return Mounting(height=height, pitch=pitch)


def progress(frames: Iterable[Item], total: int | None) -> "tqdm[Item]":
    """A bar that shows only on a terminal, and is gone afterwards."""
    return tqdm(frames, total=total, unit=" frames", disable=None, leave=False)
