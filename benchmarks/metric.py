"""Distance, heading, tracking and speed of a car model.

    python benchmarks/metric.py [--model car]

Reads ISM_DATA and prints JSON. Cars count from 40 px, and errors are those of `ism evaluate`, with these added:

* `within_two_deviations`: the share of cars whose true distance lies within two of the stated standard deviations.
* `speed_error`: on a rendered pole camera with its mounting given, the mean relative error of the speed over every
  frame of every found car that has a velocity. `track_speed_error` takes each track's median speed, as a counter would.
* `dashcam`: the number of frames in which each track appears.
"""

import json
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

import click
import numpy as np
from options import data_option

from ism_perception import Model, Pipeline, Tracker
from ism_perception.annotation import AnnotatedImage
from ism_perception.cli.streaming import Stream
from ism_perception.core.scene import Scene
from ism_perception.data.datasets import open_dataset
from ism_perception.data.sources import open_frames
from ism_perception.evaluation.figures import RANKING_SCORE, Evaluation
from ism_perception.evaluation.matching import match
from ism_perception.render import traffic

MIN_HEIGHT = 40
POLE_SEEDS = 1, 2
_SHOWN = "objects", "found", "idf1", "error"


def run(model: Model, truths: Iterable[AnnotatedImage], min_score: float) -> Iterator[tuple[AnnotatedImage, Scene]]:
    stream = Stream(Pipeline(model, min_score=min_score, min_height=MIN_HEIGHT), None)
    return ((truth, stream(truth.frame)) for truth in truths)


def figures(results: Iterable[tuple[AnnotatedImage, Scene]]) -> dict[str, float]:
    evaluation, within = Evaluation(min_height=MIN_HEIGHT), []
    for truth, scene in results:
        evaluation.add(truth, scene)
        for found, car in match(truth, scene, MIN_HEIGHT).hits:
            if found.cuboid is not None and found.cuboid.covariance is not None and car.cuboid is not None:
                ray = car.cuboid.centre / np.linalg.norm(car.cuboid.centre)
                miss = (found.cuboid.centre - car.cuboid.centre) @ ray
                within.append(miss**2 < 4 * ray @ found.cuboid.covariance @ ray)
    shown = {key: value for key, value in evaluation.figures().items() if any(word in key for word in _SHOWN)}
    return shown | ({"within_two_deviations": float(np.mean(within))} if within else {})


def pole_speeds(model: Model) -> dict[str, float]:
    pipeline, ratios, found_count = Pipeline(model, min_height=MIN_HEIGHT), defaultdict(list), 0
    for seed in POLE_SEEDS:
        road, tracker = traffic.pole(100, seed=seed), Tracker()
        for stamp, truth in ((each.frame.stamp or 0.0, each) for each in road):
            scene = tracker.update(pipeline(truth.frame.image, road.camera), stamp, road.camera)
            for found, car in match(truth, scene, MIN_HEIGHT).hits:
                found_count += 1
                if found.velocity is not None:
                    true = np.linalg.norm(road.velocity(car.id))
                    ratios[seed, found.track_id].append(np.linalg.norm(found.velocity) / true)
    errors = abs(np.concatenate(list(ratios.values())) - 1)
    return {
        "tracks": len(ratios),
        "share_with_velocity": len(errors) / found_count,
        "speed_error": float(errors.mean()),
        "track_speed_error": float(np.mean([abs(np.median(values) - 1) for values in ratios.values()])),
    }


def dashcam_tracks(model: Model, video: Path) -> dict[str, float]:
    stream, counts = Stream(Pipeline(model), None), Counter[str]()
    for frame in open_frames(video):
        counts.update(["frames", *(f"track_{found.track_id}" for found in stream(frame).detections)])
    return dict(counts)


@click.command(help=__doc__)
@data_option
@click.option("--model", "name", default="car")
def main(data: Path, name: str) -> None:
    model = Model.load(name)
    drive = [
        replace(truth, frame=replace(truth.frame, stamp=index / 10))
        for index, truth in enumerate(open_dataset(data / "drive"))
    ]
    boxes = open_dataset(data / "street_boxes_3d/test", class_name="car")
    rows = {
        "street": figures(run(model, open_dataset(data / "street/test"), RANKING_SCORE)),
        "street_boxes_3d": figures(run(model, boxes, RANKING_SCORE)),
        "drive_single_frames": figures(run(model, open_dataset(data / "drive"), RANKING_SCORE)),
        "drive_tracked": figures(run(model, drive, 0.5)),
        "pole": pole_speeds(model),
        "dashcam": dashcam_tracks(model, data / "videos/dashcam.mp4"),
    }
    rounded = {row: {key: round(value, 4) for key, value in values.items()} for row, values in rows.items()}
    click.echo(json.dumps(rounded, indent=2))


if __name__ == "__main__":
    main()
