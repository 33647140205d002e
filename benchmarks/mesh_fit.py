"""`ism annotate depth` against the measured depth of `street/train`, and its yield on `cars_side/train`.

    python benchmarks/mesh_fit.py

Reads ISM_DATA and prints JSON. The fit sees masks and intrinsics only. Depth errors are those of `ism evaluate`.
The fit's settings were chosen on these same photos.
"""

import json
import math
import time
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import click
import numpy as np
from options import data_option

from ism_perception.annotation import DEPTH, AnnotatedImage, AnnotatedObject
from ism_perception.core.arrays import region
from ism_perception.core.scene import Scene
from ism_perception.data.datasets import open_dataset
from ism_perception.data.records import record_detection
from ism_perception.evaluation.metres import depth_errors
from ism_perception.render.fitting import Fit, fit_meshes
from ism_perception.render.meshes import Mesh, read_meshes

FACING = Path(__file__).parents[1] / "scripts/traffic_model/car/model_labelled_street.json"


def measure(photos: Sequence[AnnotatedImage], meshes: Sequence[Mesh], labels: dict[str, dict]) -> dict[str, object]:
    """The mean of each figure over the objects that have it, with their number."""
    outcomes: Counter[str] = Counter()
    figures, seconds, tried = defaultdict(list), 0.0, 0
    for annotated in photos:
        start = time.process_time()
        _, fits = fit_meshes(
            replace(annotated, objects=tuple(replace(o, channels={}) for o in annotated.objects)), meshes
        )
        seconds += time.process_time() - start
        for car, fit in zip(annotated.objects, fits, strict=True):
            outcomes[fit.problem or "fitted"] += 1
            tried += fit.mesh is not None
            if (cuboid := fit.object.cuboid) is None:
                continue
            figures["score"].append(fit.score)
            figures["heading_given"].append(cuboid.rotation is not None)
            facing = labels.get(f"{annotated.frame.name}/{car.id}", {}).get("facing")
            if cuboid.rotation is not None and facing is not None:
                figures["front_or_back_right"].append((cuboid.rotation[:, 0] @ cuboid.centre < 0) == facing)
            for name, error in _errors(car, fit, annotated.frame.image.shape[:2]).items():
                figures[name].append(error)
    means = {
        name: {"mean": round(float(np.mean(values)), 3), "objects": len(values)} for name, values in figures.items()
    }
    return {"objects": dict(outcomes), "cpu_seconds_an_object": round(seconds / tried, 2), **means}


def _errors(car: AnnotatedObject, fit: Fit, shape: tuple[int, ...]) -> dict[str, float]:
    depth = np.full(shape, math.nan, np.float32)
    depth[region(car.box)] = fit.object.channels[DEPTH]
    found = record_detection({"id": 1, "class": "car", "score": fit.score, "box": car.box})
    figure = np.isfinite(depth).view(np.uint8)
    scene = Scene(detections=(found,), instances=figure, parts=figure, part_names=(), depth=depth, relative_depth=depth)
    return depth_errors(found, car, scene)


@click.command(help=__doc__)
@data_option
def main(data: Path) -> None:
    meshes = read_meshes(data / "car_meshes", length=4.4, up="-y")
    street = [a for a in open_dataset(data / "street/train") if any(DEPTH in car.channels for car in a.objects)]
    figures = {
        "street": measure(street, meshes, json.loads(FACING.read_text(encoding="utf-8"))),
        "cars_side": measure(open_dataset(data / "cars_side/train"), meshes, {}),
    }
    click.echo(json.dumps(figures, indent=2))


if __name__ == "__main__":
    main()
