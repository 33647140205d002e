"""How close outlines are, whether their landmarks correspond, and how well they tell poses apart.

    python benchmarks/outlines.py MODELS

MODELS is a folder with airplanes.ism, horses.ism, flamingos.ism and cars_side.ism, each trained on its set's train/.
Reads ISM_DATA and prints JSON. Every figure is for the best detection in each photo of test/, and a photo with none
counts as a failure. Distances are in percent of the true box's diagonal. The horses' noses and poses are
model-labelled; the landmark called the nose is the one that lies nearest to the noses in train/.
"""

import csv
import json
from pathlib import Path

import click
import cv2
import numpy as np
from options import data_option

from ism_perception import Model, Pipeline
from ism_perception.annotation import AnnotatedObject
from ism_perception.core.arrays import outer_contour
from ism_perception.core.scene import Landmarks
from ism_perception.data.datasets import open_dataset
from ism_perception.describe.description import Description
from ism_perception.describe.tables import read_labels
from ism_perception.evaluation.figures import RANKING_SCORE
from ism_perception.evaluation.shapes import MAX_OUTLINE_RMS, outline_rms

SETS = ("airplanes", "horses", "flamingos", "cars_side")
NOSES = Path(__file__).with_name("model_labelled_noses.csv")
ON_THE_NOSE = 5.0
"""About the width of a muzzle."""
DRAWS = 20

Found = dict[str, tuple[AnnotatedObject, Landmarks]]


def detect(model: Model, folder: Path) -> tuple[Found, dict[str, float]]:
    """Each photo's object with the best detection's landmarks, and the rms of those and of the mask's contour."""
    pipeline, found, errors = Pipeline(model, min_score=RANKING_SCORE), {}, []
    for photo in open_dataset(folder):
        truth, scene = photo.objects[0], pipeline(photo.frame.image)
        if not scene.detections:
            errors.append([MAX_OUTLINE_RMS] * 2)
            continue
        best = scene.detections[0]
        found[photo.frame.name] = truth, best.landmarks
        errors.append(
            [outline_rms(points, truth) for points in (best.outline, outer_contour(scene.instances == best.id))]
        )
    return found, dict(zip(("outline_rms", "mask_contour_rms"), np.mean(errors, 0).round(2).tolist(), strict=True))


def noses(train: Found, test: Found) -> dict[str, float]:
    """How far the nose landmark is from the labelled tip of the muzzle."""
    with NOSES.open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file))

    def distances(found: Found, split: str) -> np.ndarray:
        """(photos, landmarks); infinite for a photo that has no outline in view 0."""
        count = next(len(outline.points) for _, outline in found.values() if outline.view == 0)
        labelled = [row for row in rows if row["split"] == split]
        table = np.full((len(labelled), count), np.inf)
        for k, row in enumerate(labelled):
            truth, outline = found.get(row["frame"], (None, None))
            if truth and outline and outline.view == 0:
                diagonal = np.hypot(truth.box[2] - truth.box[0], truth.box[3] - truth.box[1])
                table[k] = 100 * np.linalg.norm(outline.points - (float(row["x"]), float(row["y"])), axis=1) / diagonal
        return table

    errors = distances(test, "test")[:, np.median(distances(train, "train"), 0).argmin()]
    return {"nose_median_distance": round(np.median(errors), 2), "on_the_nose": np.mean(errors < ON_THE_NOSE)}


def poses(model: Model, folder: Path, train: Found, test: Found) -> dict[str, float]:
    """The share of test/poses.csv that is right. Photos of train/ without a label serve as unlabelled examples."""
    taught, wanted = (read_labels(folder / split / "poses.csv") for split in ("train", "test"))
    frames = [frame for frame in taught if frame in train]

    def share_right(examples: list[str], *, unlabelled: bool = True) -> float:
        others = [outline for frame, (_, outline) in train.items() if unlabelled and frame not in examples]
        description = Description.of(model).with_classifier(
            [train[frame][1] for frame in examples], [taught[frame] for frame in examples], others
        )
        right = (frame in test and description.apply(test[frame][1])[1] == label for frame, label in wanted.items())
        return sum(right) / len(wanted)

    rng = np.random.default_rng(0)
    classes = [[frame for frame in frames if taught[frame] == label] for label in sorted(set(taught.values()))]
    draws = [[str(rng.choice(kind)) for kind in classes] for _ in range(DRAWS)]
    return {
        "poses": round(share_right(frames), 3),
        "poses_from_one_example": round(np.mean([share_right(draw) for draw in draws]), 3),
        "poses_from_one_example_and_no_other_photo": round(
            np.mean([share_right(draw, unlabelled=False) for draw in draws]), 3
        ),
    }


@click.command(help=__doc__)
@click.argument("models", type=click.Path(path_type=Path, exists=True))
@data_option
def main(models: Path, data: Path) -> None:
    cv2.setNumThreads(1)
    figures = {}
    for name in SETS:
        model = Model.load(models / f"{name}.ism")
        test, figures[name] = detect(model, data / name / "test")
        if name == "horses":
            train = detect(model, data / name / "train")[0]
            figures[name] |= noses(train, test) | poses(model, data / name, train, test)
    click.echo(json.dumps(figures, indent=2))


if __name__ == "__main__":
    main()
