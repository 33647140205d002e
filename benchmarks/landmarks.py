"""LOOPS against dlib's shape predictor (Kazemi and Sullivan, 2014), in outline rms and in time.

    python benchmarks/landmarks.py MODELS

MODELS is as for outlines.py. It needs dlib, from conda-forge or PyPI; reads ISM_DATA; and prints JSON.

Both are trained here on the same automatic landmarks of train/, and both are given the box of the best detection in
each photo of test/. dlib has no notion of views or mirror images, so it gets one predictor a view, trained on photos
turned to face one way, and is told the view and side that LOOPS chose. The better of two settings counts for it.
Times are milliseconds of CPU an object. LOOPS reads an ROI crop, which the pipeline makes anyway for the mask; the
time with that ROI crop is given too.
"""

import json
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import click
import cv2
import dlib
import numpy as np
from options import data_option
from outlines import SETS

from ism_perception import Model, Pipeline
from ism_perception.annotation import AnnotatedImage
from ism_perception.core.arrays import Array
from ism_perception.data.datasets import open_dataset
from ism_perception.evaluation.figures import RANKING_SCORE
from ism_perception.evaluation.shapes import outline_rms
from ism_perception.ism.boxes import inside
from ism_perception.loops.boundary import flip_points
from ism_perception.training.augmentation import jittered
from ism_perception.training.outlines.examples import ViewExamples, learn_landmarks, mark_hidden
from ism_perception.training.outlines.model import train_outlines
from ism_perception.training.roi import BOX_ERROR

JITTERS = 6
SETTINGS = ({}, {"nu": 0.05, "tree_depth": 2, "oversampling_amount": 40})
"""dlib's defaults, and the stronger regularisation that its example uses for a small set."""


def facing(image: Array, box: Sequence[float], mirrored: bool) -> tuple[Array, Any]:
    """The grey image and dlib's rectangle, flipped if the object is `mirrored`."""
    x0, y0, x1, y1 = map(round, box)
    grey, width = cv2.cvtColor(image, cv2.COLOR_BGR2GRAY), image.shape[1]
    if mirrored:
        return cv2.flip(grey, 1), dlib.rectangle(width - x1, y0, width - x0 - 1, y1 - 1)
    return grey, dlib.rectangle(x0, y0, x1 - 1, y1 - 1)


def train_dlib(photos: Sequence[AnnotatedImage], view: ViewExamples, setting: dict[str, float]) -> Any:
    options = dlib.shape_predictor_training_options()
    options.num_threads, options.oversampling_translation_jitter = 1, BOX_ERROR
    for name, value in setting.items():
        setattr(options, name, value)
    images, shapes = [], []
    for index, landmarks, mirrored in zip(view.objects, view.landmarks, view.mirrored, strict=True):
        grey, rectangle = facing(photos[index].frame.image, photos[index].objects[0].box, mirrored)
        points = np.rint(flip_points(landmarks, grey.shape[1]) if mirrored else landmarks).astype(int).tolist()
        images.append(grey)
        shapes.append([dlib.full_object_detection(rectangle, dlib.points([dlib.point(*point) for point in points]))])
    return dlib.train_shape_predictor(images, shapes, options)


def timed(calls: Sequence[Callable[[], Any]]) -> tuple[list[Any], float]:
    """The calls' results, and their mean milliseconds in the fastest of three rounds."""
    times = []
    for _ in range(3):
        start = time.process_time()
        results = [call() for call in calls]
        times.append(time.process_time() - start)
    return results, round(1000 * min(times) / len(calls), 2)


def compare(model: Model, folder: Path) -> dict[str, float]:
    pipeline, rng = Pipeline(model, min_score=RANKING_SCORE), np.random.default_rng(0)
    photos = list(open_dataset(folder / "train"))
    objects, crops = [mark_hidden(photo)[0] for photo in photos], []
    for index, image in enumerate(photo.frame.image for photo in photos):
        boxes = (inside(jittered(objects[index].box, rng, BOX_ERROR), image) for _ in range(JITTERS))
        crops += [(index, pipeline.close_up(image, box, k % 2 == 1)) for k, box in enumerate(boxes)]
    loops = train_outlines(objects, crops, seed=0)
    views = learn_landmarks(objects, crops, np.random.default_rng(0))  # as inside `train_outlines`

    cases = [
        (photo.frame.image, found[0].box, photo.objects[0])
        for photo in open_dataset(folder / "test")
        if (found := pipeline(photo.frame.image).detections)
    ]

    def rms(polygons: Sequence[Array]) -> float:
        return round(np.mean([outline_rms(polygon, case[2]) for polygon, case in zip(polygons, cases, strict=True)]), 2)

    shown, close_up_ms = timed([partial(pipeline.close_up, image, box) for image, box, _ in cases])
    sizes = [image.shape[1::-1] for image, _, _ in cases]
    outlines, loops_ms = timed([partial(loops.localize, *pair) for pair in zip(shown, sizes, strict=True)])
    inputs = [facing(image, box, outline.mirrored) for (image, box, _), outline in zip(cases, outlines, strict=True)]
    peers = []
    for setting in SETTINGS:
        predictors = [train_dlib(photos, view, setting) for view in views]
        shapes, ms = timed(
            [partial(predictors[outline.view], *pair) for outline, pair in zip(outlines, inputs, strict=True)]
        )
        polygons = []
        for shape, outline, (width, _) in zip(shapes, outlines, sizes, strict=True):
            points = np.array([(point.x, point.y) for point in shape.parts()], np.float32)
            polygons.append(flip_points(points, width) if outline.mirrored else points)
        peers.append((rms(polygons), ms))
    return {
        "photos": len(cases),
        "loops_rms": rms([outline.points for outline in outlines]),
        "dlib_rms": min(peers)[0],
        "loops_ms": loops_ms,
        "loops_with_close_up_ms": round(loops_ms + close_up_ms, 2),
        "dlib_ms": min(peers)[1],
    }


@click.command(help=__doc__)
@click.argument("models", type=click.Path(path_type=Path, exists=True))
@data_option
def main(models: Path, data: Path) -> None:
    cv2.setNumThreads(1)
    click.echo(json.dumps({name: compare(Model.load(models / f"{name}.ism"), data / name) for name in SETS}, indent=2))


if __name__ == "__main__":
    main()
