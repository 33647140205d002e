"""A collection of outlines, found afresh or read from a result folder."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from tqdm import tqdm

from ism_perception.core.address import Source, as_source
from ism_perception.core.arrays import Array
from ism_perception.core.camera import Camera
from ism_perception.core.scene import Landmarks
from ism_perception.data.output_folder import recorded_source
from ism_perception.data.records import DETECTIONS, read_records, record_detection
from ism_perception.data.sources import Frames, open_frames
from ism_perception.data.text import expecting
from ism_perception.describe.description import Description
from ism_perception.errors import InputError

if TYPE_CHECKING:
    from ism_perception.model import Model

NO_PICTURES = "the frames are neither in it nor where they were; run `ism detect` again with --keep-images"


class Instance(NamedTuple):
    """One detection: its frame's name, its id there, and its outline."""

    frame: str
    id: int
    score: float
    landmarks: Landmarks

    def __str__(self) -> str:
        return f"{self.frame}:{self.id}"


@dataclass(frozen=True, kw_only=True, eq=False)
class Collection:
    """The instances in an input, and the way back to their pictures."""

    path: Source
    frames: Sequence[str]
    """The names of all frames, even those with no instance."""
    instances: Sequence[Instance]
    source: Path | Frames | None
    """The photos, video or bag, or their frames; None if they are no longer to be had."""
    topic: str | None = None

    def best(self) -> dict[str, Instance]:
        """The instance with the highest score in each frame that has one."""
        return {instance.frame: instance for instance in sorted(self.instances, key=lambda instance: instance.score)}

    def find(self, text: str) -> Instance:
        """The instance ``FRAME:ID``, or the best one of ``FRAME``."""
        found = self.best().get(text) or next((instance for instance in self.instances if str(instance) == text), None)
        if found is None:
            example = f", such as {self.instances[0]}" if self.instances else ", but it has none"
            raise InputError(f"{self.path}: expected FRAME or FRAME:ID of a detection in it{example}; got {text!r}")
        return found

    def pictures(self, instances: Sequence[Instance]) -> Iterator[tuple[int, Array]]:
        """(index into `instances`, its frame's image), in the order of the frames."""
        if self.source is None:
            raise InputError(f"{self.path}: {NO_PICTURES}")
        waiting: dict[str, list[int]] = {}
        for index, instance in enumerate(instances):
            waiting.setdefault(instance.frame, []).append(index)
        frames = self.source
        for frame in open_frames(frames, topic=self.topic, only=set(waiting)) if isinstance(frames, Path) else frames:
            yield from ((index, frame.image) for index in waiting.pop(frame.name, ()))
            if not waiting:
                break
        if waiting:
            raise InputError(f"{self.path}: frame {min(waiting)!r} is no longer there; run `ism detect` again")


def open_collection(
    model: "Model",
    path: Source | str,
    *,
    min_score: float = 0.5,
    min_height: int | None = None,
    camera: Camera | Path | None = None,
    topic: str | None = None,
    frames: Frames | None = None,
    progress: bool = False,
) -> Collection:
    """The outlines in a result folder of this model, or those that it finds in photos, a video or a bag.

    `frames` are those of `path`, if they are open already. A stream needs them, with a duration.
    """
    path = as_source(path)
    source: Path | Frames | None
    found: Iterable[tuple[str, list[Instance]]]
    if isinstance(path, Path) and (path / DETECTIONS).exists():
        if camera or min_height or frames:
            raise InputError(f"{path}: these results are already made; give such options to `ism detect`")
        found = _read(path, model, min_score)
        pictures, topic = (path, None) if (path / "images").is_dir() else (recorded_source(path), topic)
        source = pictures if pictures and pictures.exists() else None
    else:
        from ism_perception.pipeline import Pipeline

        given, frames = frames, frames or open_frames(path, camera=camera, topic=topic)
        if frames.live and not frames.duration:
            raise InputError(f"{path}: a stream has no end; give its frames, opened with a duration")
        source = None if frames.live else path if given is None and isinstance(path, Path) else frames
        pipeline = Pipeline(model, min_score=min_score, min_height=min_height)
        found = (
            (
                frame.name,
                [
                    Instance(frame.name, d.id, d.score, d.landmarks)
                    for d in pipeline(frame.image, frame.camera).detections
                ],
            )
            for frame in tqdm(
                frames, str(path), frames.total, unit="frame", disable=None if progress else True, leave=False
            )
        )
    names, instances = [], []
    for name, in_frame in found:
        names.append(name)
        instances += in_frame
    return Collection(path=path, frames=names, instances=instances, source=source, topic=topic)


def _read(folder: Path, model: "Model", min_score: float) -> Iterator[tuple[str, list[Instance]]]:
    description, classes = Description.of(model), set()
    for record in read_records(folder):
        name, instances = record["frame"], []
        with expecting(folder / DETECTIONS, f"the detections of frame {name!r}"):
            for detection in record["detections"]:
                classes.add(detection["class"])
                if detection["class"] == model.name and detection["score"] >= min_score:
                    landmarks = record_detection(detection).landmarks
                    description.check(landmarks)
                    if not np.isfinite(landmarks.points).all():
                        raise ValueError("an outline has a point that is no number")
                    instances.append(Instance(name, int(detection["id"]), detection["score"], landmarks))
        yield name, instances
    if classes and model.name not in classes:
        raise InputError(f"{folder}: expected detections of {model.name!r}, got none; use the model that found them")
