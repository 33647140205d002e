"""The `evaluator` node: joins the detector's results to a bag's ground truth by stamp, and writes the report."""

import math
from collections import deque
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from rcl_interfaces.srv import GetParameters
from rclpy.node import Node
from rclpy.parameter import parameter_value_to_python

from ism_perception.annotation import BACKGROUND, AnnotatedImage
from ism_perception.core.scene import Scene
from ism_perception.data.classes import named_classes
from ism_perception.data.datasets import open_dataset
from ism_perception.data.output_folder import output_folder
from ism_perception.errors import InputError
from ism_perception.evaluation.classes import evaluation_for
from ism_perception.evaluation.figures import Evaluation
from ism_perception.evaluation.report import PAGE, in_words, write_report
from ism_perception.evaluation.summary import table
from ism_perception.model import Model
from ism_perception.msgs import messages
from ism_perception.ros.observer import Observer
from ism_perception.ros.parameters import Spec, declare, warn_of_misspellings
from ism_perception.ros.process import spin_until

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


def _searched_heights(node: Node) -> dict[str, float]:
    """The shortest object that the detector searches for, by class. It waits for the detector."""
    client = node.create_client(GetParameters, "detector/get_parameters")
    values: list[Any] = []
    while len(values) < 2:  # A detector that is starting may lose a request, or not have declared them yet.
        spin_until(node, client.service_is_ready)
        answer = client.call_async(GetParameters.Request(names=["model", "min_height"]))
        if spin_until(node, answer.done, 2):
            values = [value for value in map(parameter_value_to_python, answer.result().values) if value is not None]
    sources, min_height = values
    models = map(Model.read, [sources] if isinstance(sources, str) else sources)
    return {kind.name: min_height or kind.min_height for model in models for kind in model.classes}


def run() -> None:
    node = Node("evaluator")
    values = declare(node, PARAMETERS)
    warn_of_misspellings(node, PARAMETERS)
    if not values["bag"]:
        raise InputError("parameter bag: expected a bag with ground truth, got nothing; `ism bag` makes one")
    bag, out = (Path(values[key]).expanduser() for key in ("bag", "out"))
    truths, observer = open_dataset(bag), Observer(node, _TOPICS)
    results = (
        (messages.stamp_seconds(frame[messages.DETECTIONS].header), messages.scene_from_messages(frame))
        for frame in observer.frames()
    )
    with output_folder(out, marker=PAGE, overwrite=values["overwrite"], source=bag) as folder:
        heights = _searched_heights(node)
        if named_classes(truths.class_names, "|".join(heights)):
            evaluation = evaluation_for(heights, pictures=12)
        else:  # The bag does not tell the detector's classes apart.
            evaluation = Evaluation(min_height=max(heights.values()), pictures=12)
        for truth, scene in join(truths, results):
            evaluation.add(truth, scene)
        delivery = observer.figures()
        write_report(folder, evaluation, title=f"Replay of {bag.name}", facts={"Bag": str(bag)}, extra=delivery)
    rows = [(name.replace("_", " ").capitalize(), f"{value:g}") for name, value in delivery.items()]
    print(f"{in_words(evaluation)}\n{table(rows)}\nReport: {out / PAGE}", flush=True)
