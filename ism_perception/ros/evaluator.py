"""The `evaluator` node: joins the detector's results to a bag's ground truth by stamp, and writes the report."""

import math
from collections import deque
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
from rclpy.node import Node

from ism_perception.annotation import BACKGROUND, AnnotatedImage
from ism_perception.core.scene import Scene
from ism_perception.data.datasets import open_dataset
from ism_perception.data.output_folder import output_folder
from ism_perception.errors import InputError
from ism_perception.evaluation.figures import Evaluation
from ism_perception.evaluation.report import PAGE, write_report
from ism_perception.evaluation.summary import summary, table
from ism_perception.msgs import messages
from ism_perception.ros.observer import Observer
from ism_perception.ros.parameters import Spec, declare, warn_of_misspellings

PARAMETERS = {
    "bag": Spec("", "The bag from `ism bag` that the player sends."),
    "out": Spec("out/replay", "The folder for the report."),
    "overwrite": Spec(False, "Replace an earlier report there even if it was changed."),
}
_TOPICS = messages.INSTANCES, messages.PARTS, messages.DEPTH, messages.RELATIVE_DEPTH


def join(
    truths: Iterable[AnnotatedImage], results: Iterable[tuple[float, Scene]]
) -> Iterator[tuple[AnnotatedImage, Scene]]:
    """Each annotated frame with the result of the same stamp or, if it was dropped, with an empty scene.

    Both are in order of their stamps. All of `results` is read.
    """
    answers = iter(results)
    names: tuple[str, ...] = (BACKGROUND,)
    stamp, scene = next(answers, (math.inf, None))
    previous = -math.inf
    for truth in truths:
        if truth.frame.stamp is None or truth.frame.stamp <= previous:
            raise InputError(f"frame {truth.frame.name}: expected rising stamps; make the bag with `ism bag`")
        previous = truth.frame.stamp
        while stamp < previous:
            stamp, scene = next(answers, (math.inf, None))
        names = scene.part_names if scene else names
        yield truth, scene if scene and stamp == previous else _nothing(truth.frame.image.shape[:2], names)
    deque(answers, maxlen=0)


def _nothing(shape: tuple[int, ...], part_names: tuple[str, ...]) -> Scene:
    unknown = np.full(shape, np.nan, np.float32)
    return Scene(
        detections=(),
        instances=np.zeros(shape, np.uint16),
        parts=np.zeros(shape, np.uint8),
        part_names=part_names,
        depth=unknown,
        relative_depth=unknown,
    )


def run() -> None:
    node = Node("evaluator")
    values = declare(node, PARAMETERS)
    warn_of_misspellings(node, PARAMETERS)
    if not values["bag"]:
        raise InputError("parameter bag: expected a bag with ground truth, got nothing; `ism bag` makes one")
    bag, out = (Path(values[key]).expanduser() for key in ("bag", "out"))
    truths, observer, evaluation = open_dataset(bag), Observer(node, _TOPICS), Evaluation(pictures=12)
    results = (
        (messages.stamp_seconds(frame[messages.DETECTIONS].header), messages.scene_from_messages(frame))
        for frame in observer.frames()
    )
    with output_folder(out, marker=PAGE, overwrite=values["overwrite"], source=bag) as folder:
        for truth, scene in join(truths, results):
            evaluation.add(truth, scene)
        delivery = observer.figures()
        write_report(folder, evaluation, title=f"Replay of {bag.name}", facts={"Bag": str(bag)}, extra=delivery)
    rows = [(name.replace("_", " ").capitalize(), f"{value:g}") for name, value in delivery.items()]
    print(f"{summary(evaluation.figures())}\n{table(rows)}\nReport: {out / PAGE}", flush=True)
