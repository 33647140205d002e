"""One round of teaching, on a thread: train on the data set, then propose masks on the frames that are open."""

import logging
import threading
from dataclasses import dataclass
from typing import Any, Literal

from ism_perception.annotate.teaching.marks import Mark, Marks
from ism_perception.annotate.teaching.session import Session
from ism_perception.annotate.teaching.store import is_complete
from ism_perception.core.arrays import region
from ism_perception.core.scene import Scene
from ism_perception.data.datasets import open_dataset
from ism_perception.data.images import read_image
from ism_perception.errors import InputError
from ism_perception.pipeline import Pipeline
from ism_perception.training import train
from ism_perception.training.metric import StatedSize

logger = logging.getLogger(__name__)

MODEL = "model.ism"
MIN_OBJECTS = 2
MIN_PROPOSAL_SCORE = 0.05

_DOUBTFUL_A_FRAME = 2
"""Of the detections that a user of the model would not get, only the best few are proposed."""


@dataclass(frozen=True)
class Status:
    stage: Literal["idle", "training", "proposing", "failed"] = "idle"
    share: float = 0
    """How much of the stage is done, from 0 to 1."""
    error: str = ""


class _Stopped(Exception):
    """The user has ended the round."""


class Trainer:
    """The options are those of `train`. A round leaves its figures in the store's fact 'model'."""

    def __init__(
        self,
        session: Session,
        *,
        size: StatedSize | None = None,
        effort: float | None = None,
        any_angle: bool = False,
        seed: int = 0,
    ) -> None:
        self._session, self._stop = session, threading.Event()
        self._options: dict[str, Any] = {"size": size, "effort": effort, "any_angle": any_angle, "seed": seed}
        self._thread: threading.Thread | None = None
        self.status = Status()
        self.model_path = session.store.folder.resolve() / MODEL

    @property
    def busy(self) -> bool:
        return self.status.stage in ("training", "proposing")

    def start(self) -> None:
        """Begin a round on the marks as they are now."""
        store = self._session.store
        with self._session.lock:
            if self.busy:
                raise InputError("training is running already")
            if (count := store.counts("object").total()) < MIN_OBJECTS:
                raise InputError(f"expected at least {MIN_OBJECTS} marked objects to train on, got {count}")
            if self._options["size"] and len(store.counts("object")) > 1:
                raise InputError("--size is for a single class; start `ism teach` again without it")
            self._stop.clear()
            self.status = Status("training")
            self._thread = threading.Thread(target=self._run, name="trainer", daemon=True)
            self._thread.start()

    def stop(self) -> None:
        """End the round, and wait for that. A model that was not finished leaves the earlier one in place."""
        self._stop.set()
        if self._thread:
            self._thread.join()

    def _run(self) -> None:
        try:
            self._round()
            self.status = Status()
        except _Stopped:
            self.status = Status()
        except Exception as error:  # The page must not wait for a thread that has died.
            if not isinstance(error, InputError | OSError):
                logger.exception("training failed")
            self.status = Status("failed", error=str(error) or type(error).__name__)

    def _round(self) -> None:
        store, lock = self._session.store, self._session.lock
        with lock:
            photos, action = list(open_dataset(store.folder)), store.next_step(back=True)
            classes = store.counts("object")
            frames = [frame for frame in store.frames.values() if not is_complete(frame, classes)]
        model = train([photos], progress=lambda share: self._report("training", share), **self._options)
        del photos
        model.save(self.model_path)
        facts = {"action": action and action[0], "gives_distance": all(kind.metric for kind in model.classes)}
        with lock:
            store.remember("model", facts | {"figures": model.info.get("held_back", {})})
        pipeline, proposals = Pipeline(model, min_score=MIN_PROPOSAL_SCORE, threads=2), {}
        for index, frame in enumerate(frames):
            self._report("proposing", index / len(frames))
            proposals[frame.id] = _proposals(pipeline(read_image(store.picture(frame))))
        with lock:
            store.set_proposals(proposals)

    def _report(self, stage: Literal["training", "proposing"], share: float) -> None:
        if self._stop.is_set():
            raise _Stopped
        self.status = Status(stage, share)


def _proposals(scene: Scene) -> Marks:
    passed = sum(detection.score >= 0.5 for detection in scene.detections)
    return Marks(
        tuple(
            Mark(
                kind="proposal",
                name=detection.class_name,
                box=detection.box,
                mask=scene.instances[region(detection.box)] == detection.id,
                score=float(detection.score),
            )
            for detection in scene.detections[: passed + _DOUBTFUL_A_FRAME]
        )
    )
