"""Detection, masks and parts on real photos, and what each step of the method adds. Prints Markdown.

    python benchmarks/accuracy.py MODELS [sets] [bundled] [steps] [table] [angles]

Reads ISM_DATA. Each model is trained with the defaults on its set's train/ and kept in the folder MODELS, from which
later runs and the other benchmarks take it. Figures are those of `ism evaluate` on test/.
"""

import math
import re
import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import click
import cv2
import numpy as np
from options import data_option

from ism_perception import Method, Model, Pipeline
from ism_perception.annotation import AnnotatedImage
from ism_perception.data.datasets import open_backgrounds, open_dataset
from ism_perception.evaluation.classes import EvaluationByClass
from ism_perception.evaluation.figures import RANKING_SCORE, Evaluation
from ism_perception.evaluation.matching import match
from ism_perception.training import train
from ism_perception.training.turning import turned_photo

Row = tuple[str, ...]
VEHICLES = "car", "truck", "bus"
PAPER = Method(sharpen=False)
STEPS = {
    "The default": Method(),
    "without MDL": Method(mdl=False),
    "without voting": Method(voting=False),
    "without transfer": Method(transfer=False),
    "The paper's method alone": PAPER,
    "without MDL ": replace(PAPER, mdl=False),
    "refined after MDL": replace(PAPER, refinement="after"),
    "without refinement": replace(PAPER, refinement="off"),
    "without refinement, and s_N = 1": replace(PAPER, refinement="off", s_n=1),
    "with s_N = 1": replace(PAPER, s_n=1),
    "without the parabola": replace(PAPER, parabola=False),
}


@dataclass(frozen=True)
class Bench:
    data: Path
    models: Path

    def model(self, folder: str, variant: str = "", photos: int | None = None, **options: Any) -> Model:
        """Trained on the folder's train/, as the one class that is named like the folder unless `options` say more."""
        path, options = self.models / f"{folder}{variant}.ism", {"name": folder} | options
        if not path.exists():
            dataset = open_dataset(
                self.data / folder / "train", class_name=options["name"] if folder == "table" else None
            )
            start = time.process_time()
            model = train(
                [dataset[:: len(dataset) // photos][:photos] if photos else dataset], progress=True, **options
            )
            replace(model, info=model.info | {"processor_seconds": time.process_time() - start}).save(path)
        return Model.load(path)

    def figures(self, model: Model, folder: str, min_height: int = 0, method: Method | None = None) -> dict[str, float]:
        pipeline, evaluation = (
            Pipeline(model, min_score=RANKING_SCORE, method=method),
            Evaluation(min_height=min_height),
        )
        photos: Iterable[AnnotatedImage]
        if folder.startswith("backgrounds"):
            photos = (AnnotatedImage(frame=frame, objects=()) for frame in open_backgrounds(self.data / folder))
        else:
            photos = open_dataset(self.data / folder)
        for photo in photos:
            evaluation.add(photo, pipeline(photo.frame.image, photo.frame.camera))
        return evaluation.figures()

    def boxes(self, model: Model, folder: str, height: int, searched: int | None = None) -> dict[str, float]:
        """With all of the model's classes as one, and how often the detections scored 0.4 to 0.6 are right."""
        pipeline, evaluation = (
            Pipeline(model, min_score=RANKING_SCORE, min_height=searched),
            Evaluation(min_height=height),
        )
        doubtful = []
        for photo in open_dataset(self.data / folder):
            evaluation.add(photo, scene := pipeline(photo.frame.image, photo.frame.camera))
            matching = match(photo, scene, height)
            judged = [(each, True) for each, _ in matching.hits] + [(each, False) for each in matching.false_alarms]
            doubtful += [right for detection, right in judged if 0.4 <= detection.score <= 0.6]
        return evaluation.figures() | {"scored_near_half": len(doubtful), "right_of_those": sum(doubtful)}

    def uiuc(self, model: Model) -> float:
        """Recall at equal error. By the set's rule, a centre must lie within a quarter of a car's 100x40 window."""
        pipeline, ranked, cars = Pipeline(model, min_score=RANKING_SCORE, min_height=24), [], 0
        for number, places in re.findall(r"(\d+):(.*)", (self.data / "uiuc/trueLocations.txt").read_text()):
            centres = [(int(left) + 50, int(top) + 20) for top, left in re.findall(r"(-?\d+),(-?\d+)", places)]
            cars += len(centres)
            for found in pipeline(cv2.imread(str(self.data / f"uiuc/TestImages/test-{number}.pgm"))).detections:
                x, y = (found.box[0] + found.box[2]) / 2, (found.box[1] + found.box[3]) / 2
                hits = [centre for centre in centres if ((x - centre[0]) / 25) ** 2 + ((y - centre[1]) / 10) ** 2 <= 1]
                centres = [centre for centre in centres if centre not in hits[:1]]
                ranked.append((-found.score, bool(hits)))
        return sum(hit for _, hit in sorted(ranked)[:cars]) / cars


def rows(label: str, figures: dict[str, float], *names: str) -> Iterator[Row]:
    """Figures of one object a photo follow the papers, which take the best detection at any score."""
    for name in names:
        yield label, name.replace("_", " "), f"{figures.get(f'any_score_{name}', figures.get(name, math.nan)):.3g}"


def sets(bench: Bench) -> Iterator[Row]:
    yield "Model and set", "Figure", "Measured"
    side = bench.model("cars_side")
    parts = "recall_light", "recall_window", "recall_wheel", "precision_light"
    paper = "coverage", "leakage", "part_error"
    yield from rows("cars_side", bench.figures(side, "cars_side/test"), *paper, *parts, "outline_rms")
    yield from rows("cars_side on backgrounds", bench.figures(side, "backgrounds/test"), "false_alarms")
    yield "cars_side on uiuc", "recall at equal error", f"{bench.uiuc(side):.3g}"
    few, classic = bench.model("cars_side", "_10", photos=10), bench.model("cars_side", "_classic", features="classic")
    yield from rows("cars_side, 10 photos", bench.figures(few, "cars_side/test"), "mask_iou")
    yield from rows("cars_side, classic", bench.figures(classic, "cars_side/test"), *paper)
    for name in ("horses", "airplanes", "flamingos"):
        yield from rows(
            name, bench.figures(bench.model(name), f"{name}/test"), "mask_iou", "outline_rms", "found", "objects"
        )
    yield from rows(
        "flamingos on backgrounds", bench.figures(bench.model("flamingos"), "backgrounds/test"), "false_alarms"
    )


def bundled(bench: Bench) -> Iterator[Row]:
    yield "Model and set", "Figure", "Measured"
    car, vehicles = Model.load("car"), Model.load("traffic").select(VEHICLES)
    counts = "box_ap50", "objects", "found", "false_alarms", "scored_near_half", "right_of_those"
    metres = "matched_mask_iou", "distance_error", "distance_error_cut_off", "depth_shape_error_m"
    for folder in ("street/test", "drive"):
        yield from rows(f"car on {folder}", bench.boxes(car, folder, 40), *counts, *metres)
    for height in 40, 20:
        yield from rows(
            f"vehicles on poles, from {height} px", bench.boxes(vehicles, "poles/test", height, height), *counts
        )
    yield from rows("person on pedestrians", bench.boxes(Model.load("person"), "pedestrians/test", 100), *counts)
    parts = "recall_bumper", "recall_light", "recall_wheel"
    yield from rows("car on cars_parts_coco", bench.figures(car, "cars_parts_coco/test"), *parts)
    yield from rows("vehicles on backgrounds", bench.figures(vehicles, "backgrounds/test"), "false_alarms")


def table(bench: Bench) -> Iterator[Row]:
    yield "Class", "Box AP50", "Distance error"
    model = bench.model("table", name=None)
    pipeline = Pipeline(model, min_score=RANKING_SCORE)
    evaluation = EvaluationByClass({kind.name: 0 for kind in model.classes})
    for photo in open_dataset(bench.data / "table/test"):
        evaluation.add(photo, pipeline(photo.frame.image, photo.frame.camera))
    found = {name: (each["box_ap50"], each["distance_error"]) for name, each in evaluation.figures_by_class().items()}
    for name, values in (found | {"mean": np.mean(list(found.values()), axis=0)}).items():
        yield name, *(f"{value:.3f}" for value in values)
    one = bench.model("table", "_drill", name="drill")
    yield (
        "training time, against one class",
        f"{model.info['processor_seconds'] / one.info['processor_seconds']:.1f}",
        "",
    )


def angles(bench: Bench) -> Iterator[Row]:
    yield (
        "Drill, frames turned by",
        "Box AP50",
        "Distance error",
        "Median change of angle",
        "Time against upright model",
    )
    turning = Pipeline(bench.model("table", "_drill_any_angle", name="drill", any_angle=True), min_score=RANKING_SCORE)
    plain = Pipeline(bench.model("table", "_drill", name="drill"))
    photos, first, timed = (
        list(open_dataset(bench.data / "table/test", class_name="drill")),
        {},
        Pipeline(turning.models),
    )
    for degrees in 0, 45, 90, 180:
        evaluation, changes, seconds = Evaluation(), [], np.zeros(2)
        for index, photo in enumerate(photos):
            turned = turned_photo(photo, math.radians(degrees), mirror_corners=False)
            evaluation.add(turned, scene := turning(turned.frame.image, turned.frame.camera))
            for detection, _ in match(turned, scene, 0).hits:
                angle = math.degrees(detection.angle) - degrees
                changes.append(abs(math.remainder(angle - first.setdefault(index, angle), 360)))
            if not degrees:
                seconds += [
                    sum(each(photo.frame.image, photo.frame.camera).timings.values()) for each in (timed, plain)
                ]
        figures, ratio = evaluation.figures(), "" if degrees else f"{seconds[0] / seconds[1]:.2f}"
        yield (
            f"{degrees}°",
            f"{figures['box_ap50']:.3f}",
            f"{figures['distance_error']:.3f}",
            f"{np.median(changes):.1f}°",
            ratio,
        )


def steps(bench: Bench) -> Iterator[Row]:
    yield "", "Coverage", "Leakage", "Part error", "Street AP50", "Street false alarms", "Street depth error (m)"
    side, car = bench.model("cars_side"), Model.load("car")
    for label, method in STEPS.items():
        first, second = (
            bench.figures(side, "cars_side/test", 0, method),
            bench.figures(car, "street/test", 40, method),
        )
        values = [first[f"any_score_{name}"] for name in ("coverage", "leakage", "part_error")]
        values += [second[name] for name in ("box_ap50", "false_alarms", "depth_shape_error_m")]
        yield label.strip(), *(f"{value:.3g}" for value in values)


TABLES = {rows.__name__: rows for rows in (sets, bundled, steps, table, angles)}


@click.command(help=__doc__)
@data_option
@click.argument("models", type=click.Path(file_okay=False, path_type=Path))
@click.argument("tables", type=click.Choice(list(TABLES)), nargs=-1)
def main(data: Path, models: Path, tables: Sequence[str]) -> None:
    for name in tables or TABLES:
        for index, row in enumerate(TABLES[name](Bench(data, models))):
            click.echo(f"| {' | '.join(row)} |" + ("" if index else "\n" + "|---" * len(row) + "|"))
        click.echo()


if __name__ == "__main__":
    main()
