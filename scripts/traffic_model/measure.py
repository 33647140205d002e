"""Measure the bundled traffic model on the fifth of the everyday photos that its training left out."""

from pathlib import Path

import click
import numpy as np

from ism_perception import Model, Pipeline
from ism_perception.core.arrays import box_ious
from ism_perception.model.model import TRAFFIC_CLASSES
from scripts.backbone.photos import everyday_photos

VEHICLES = "car", "truck", "bus"


@click.command(help=__doc__)
@click.argument("labels", type=Path)
@click.argument("photos", type=Path)
def main(labels: Path, photos: Path) -> None:
    pipeline, right, false_vehicles = Pipeline(Model.load("traffic")), [], []
    vehicles = set(TRAFFIC_CLASSES) - {"person"}
    for photo in everyday_photos(photos, labels, "test", vehicles):
        found = [each for each in pipeline(photo.frame.image).detections if each.class_name in vehicles]
        if not photo.objects and not np.any(photo.ignore):
            false_vehicles.append(len(found))
        for obj in (obj for obj in photo.objects if obj.class_name in VEHICLES):
            near = [each for each in found if box_ious(np.array([each.box]), np.array([obj.box])) >= 0.5]
            right += [each.class_name == obj.class_name for each in near if each.class_name in VEHICLES][:1]
    click.echo(f"The right class among {', '.join(VEHICLES)}: {np.mean(right):.1%} of {len(right)}")
    click.echo(f"False vehicles: {sum(false_vehicles)} in {len(false_vehicles)} photos that show none")


if __name__ == "__main__":
    main()
