"""How near an object's centre is placed with a depth sensor, and what that costs.

    python benchmarks/measured_depth.py MODEL... [--split test]

MODEL is trained on `table/train`. Reads ISM_DATA and prints JSON. The set's exact depth is made like a sensor's: a
background behind the objects, 4 mm of noise, holes over a third of it, and a shift of 3 px. Errors are medians, in
millimetres from the centre in `truth.csv`, over the objects that are found at the default score.
"""

import csv
import json
import math
import time
from collections import defaultdict
from pathlib import Path

import click
import cv2
import numpy as np
from options import data_option

from ism_perception import Model, Pipeline
from ism_perception.core.arrays import Array, bounding_box, box_ious
from ism_perception.data.calibration import read_camera
from ism_perception.data.depth import read_depth_file

NOISE, HOLES, SHIFT = 0.004, 1 / 3, 3
BACKGROUND = 0.1
"""Metres by which the background lies behind the nearest object's edge. One that is close is harder to reject."""


def like_a_sensor(exact: Array, rng: np.random.Generator) -> Array:
    """(H, W) float32 metres from depth that is known on the objects only."""
    known = np.isfinite(exact)
    _, nearest = cv2.distanceTransformWithLabels(
        (~known).view(np.uint8), cv2.DIST_L2, 5, labelType=cv2.DIST_LABEL_PIXEL
    )
    depth = np.where(known, exact, exact[known][nearest - 1] + BACKGROUND) + rng.normal(0, NOISE, exact.shape)
    blobs = cv2.GaussianBlur(rng.normal(size=exact.shape), (0, 0), 5)
    depth[blobs < np.quantile(blobs, HOLES)] = np.nan
    angle = rng.uniform(0, 2 * math.pi)
    return np.roll(depth, (round(SHIFT * math.sin(angle)), round(SHIFT * math.cos(angle))), (0, 1)).astype(np.float32)


def near_halves(exact: Array, instances: Array) -> Array:
    """(H, W) booleans: each object's pixels that are nearer than its median."""
    near = np.zeros(exact.shape, bool)
    for id in np.unique(instances[(instances > 0) & np.isfinite(exact)]):
        near |= (instances == id) & (exact < np.nanmedian(exact[instances == id]))
    return near


@click.command(help=__doc__)
@click.argument("models", metavar="MODEL...", nargs=-1, required=True)
@click.option("--split", default="test", show_default=True)
@click.option("--first", default="", help="Skip the frames whose names come before this one.")
@data_option
def main(models: tuple[str, ...], split: str, first: str, data: Path) -> None:
    folder, rng = data / "table" / split, np.random.default_rng(0)
    pipeline, camera = Pipeline([Model.load(name) for name in models]), read_camera(folder / "camera_info.yaml")
    with (folder / "truth.csv").open() as file:
        centres = {(row["frame"], row["class"]): [float(row[axis]) for axis in "xyz"] for row in csv.DictReader(file)}
    errors: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    seconds, sources = defaultdict(list), defaultdict(list)
    for path in sorted(path for path in (folder / "images").iterdir() if path.stem >= first):
        image, exact = cv2.imread(str(path)), read_depth_file(folder / "depth" / f"{path.stem}.png")
        instances = cv2.imread(str(folder / "instances" / f"{path.stem}.png"), cv2.IMREAD_UNCHANGED)
        objects = json.loads((folder / "objects" / f"{path.stem}.json").read_text())["objects"]
        boxes = {each["class"]: bounding_box(instances == each["id"]) for each in objects}
        sensed = like_a_sensor(exact, rng)
        conditions = {
            "no_near_half": np.where(near_halves(exact, instances), np.float32(np.nan), sensed),
            "appearance": None,
            "depth": sensed,
            "half_resolution": sensed[::2, ::2].copy(),
        }
        for condition, depth in conditions.items():
            start = time.thread_time()
            scene = pipeline(image, camera, depth=depth)
            seconds[condition].append(time.thread_time() - start)
            for found in scene.detections:
                box = boxes.get(found.class_name)
                if box is not None and box_ious(np.array([box]), np.array([found.box])).item() >= 0.5:
                    miss = 1000 * math.dist(found.position, centres[path.stem, found.class_name])
                    errors[condition]["all"].append(miss)
                    errors[condition][found.class_name].append(miss)
                    sources[condition].append(found.position_source == "depth")
    figures = {
        condition: {"objects": len(sources[condition]), "measured": sum(sources[condition])}
        | {"centre_error_mm": {name: round(float(np.median(each)), 1) for name, each in sorted(by_class.items())}}
        | {"centre_error_p90_mm": round(float(np.percentile(by_class["all"], 90)), 1)}
        for condition, by_class in errors.items()
    }
    ratio = np.median(np.divide(seconds["depth"], seconds["appearance"]))
    click.echo(json.dumps(figures | {"time_with_depth_over_without": round(float(ratio), 3)}, indent=2))


if __name__ == "__main__":
    main()
