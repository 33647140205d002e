"""Detection, masks and parts on real photos, and what each step of the method adds. Prints Markdown.

    python benchmarks/accuracy.py MODELS [sets] [car] [steps]

Reads ISM_DATA. Each model is trained with the defaults on its set's train/ and kept in the folder MODELS, from which
later runs and the other benchmarks take it. Figures are those of `ism evaluate` on test/.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import click
import cv2
from options import data_option

from ism_perception import Method, Model, Pipeline
from ism_perception.annotation import AnnotatedImage
from ism_perception.data.datasets import open_backgrounds, open_dataset
from ism_perception.evaluation.figures import RANKING_SCORE, Evaluation
from ism_perception.training import train

Row = tuple[str, ...]
PAPER = Method(sharpen=False)
STEPS = {
    "The default": Method(),
    "without MDL": Method(mdl=False),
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

    def model(self, name: str, variant: str = "", photos: int | None = None, **options: Any) -> Model:
        path = self.models / f"{name}{variant}.ism"
        if not path.exists():
            dataset, backgrounds = (
                open_dataset(self.data / name / "train"),
                open_backgrounds(self.data / "backgrounds/train"),
            )
            some = dataset[:: len(dataset) // photos][:photos] if photos else dataset
            train([some], name=name, backgrounds=backgrounds, progress=True, **options).save(path)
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
            photos = open_dataset(self.data / folder, class_name=model.name)
        for photo in photos:
            evaluation.add(photo, pipeline(photo.frame.image, photo.frame.camera))
        return evaluation.figures()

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
    for name in names:
        yield label, name.replace("_", " "), f"{figures[name]:.3g}"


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
        yield from rows(name, bench.figures(bench.model(name), f"{name}/test"), "mask_iou", "outline_rms")


def car(bench: Bench) -> Iterator[Row]:
    yield "Set", "Figure", "Measured"
    model, metres = Model.load("car"), ("distance_error", "distance_error_cut_off", "depth_shape_error_m")
    for folder in ("street/test", "drive"):
        yield from rows(folder, bench.figures(model, folder, 40), "box_ap50", "matched_mask_iou", *metres)
    parts = "recall_bumper", "recall_light", "recall_wheel"
    yield from rows("cars_parts_coco/test", bench.figures(model, "cars_parts_coco/test"), *parts)
    yield from rows("backgrounds/test", bench.figures(model, "backgrounds/test"), "false_alarms")


def steps(bench: Bench) -> Iterator[Row]:
    yield "", "Coverage", "Leakage", "Part error", "Street AP50", "Street false alarms", "Street depth error (m)"
    side, bundled = bench.model("cars_side"), Model.load("car")
    for label, method in STEPS.items():
        first, second = (
            bench.figures(side, "cars_side/test", 0, method),
            bench.figures(bundled, "street/test", 40, method),
        )
        values = [first[name] for name in ("coverage", "leakage", "part_error")]
        values += [second[name] for name in ("box_ap50", "false_alarms", "depth_shape_error_m")]
        yield label.strip(), *(f"{value:.3g}" for value in values)


TABLES = {table.__name__: table for table in (sets, car, steps)}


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
