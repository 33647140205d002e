"""How often the centre of the largest plate region lies on the plate, in `cars_parts_coco/test`.

    python benchmarks/plates.py [--model car]

Reads ISM_DATA and prints JSON. The plates are model-labelled boxes, used for nothing but this measure. Every photo
that shows a plate counts, at whatever angle, and one in which no car or no plate is found is a miss.
"""

import json
from pathlib import Path

import click
import cv2
import numpy as np
from options import data_option

from ism_perception import Model, Pipeline
from ism_perception.data.images import read_image

LABELS = Path(__file__).with_name("model_labelled_test_plates.json")


def measure(pipeline: Pipeline, data: Path) -> dict[str, object]:
    """The share of hits, the photos missed, and the photos without a plate that were given one."""
    labels = json.loads(LABELS.read_text(encoding="utf-8"))
    paths = {path.stem: path for path in (data / "cars_parts_coco/test/JPEGImages").iterdir()}
    missed, invented = [], []
    for name, record in labels.items():
        scene = pipeline(read_image(paths[name]))
        plates = (scene.parts == scene.part_names.index("plate")).view(np.uint8)
        count, _, statistics, centres = cv2.connectedComponentsWithStats(plates)
        centre = centres[1 + statistics[1:, cv2.CC_STAT_AREA].argmax()] + 0.5 if count > 1 else None
        if (box := record["plate"]) is None:
            invented += [name] * (centre is not None)
        elif centre is None or not ((box[:2] <= centre) & (centre <= box[2:])).all():
            missed.append(name)
    shown = sum(record["plate"] is not None for record in labels.values())
    return {
        "plate_hit_rate": round(1 - len(missed) / shown, 3),
        "photos_with_a_plate": shown,
        "missed": missed,
        "photos_without": len(labels) - shown,
        "invented": invented,
    }


@click.command(help=__doc__)
@click.option("--model", default="car", help="A model file, or the name of a bundled model.")
@data_option
def main(model: str, data: Path) -> None:
    click.echo(json.dumps(measure(Pipeline(Model.load(model)), data), indent=2))


if __name__ == "__main__":
    main()
