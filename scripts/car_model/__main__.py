"""Train the bundled car model on the data sets in ISM_DATA."""

from dataclasses import replace
from pathlib import Path

import click

from ism_perception.data.datasets import open_backgrounds
from ism_perception.training import train
from scripts.car_model.sets import training_sets

ROOT = Path(__file__).parents[2]
TERMS = "Research and evaluation only: some of its training data is non-commercial, and some states no terms."
CREDITS = (
    "KITTI 2015 (Menze, Geiger) with masks by Abu Alhaija et al., and KITTI object (Geiger, Lenz, Urtasun): "
    "CC BY-NC-SA 3.0. Car segmentation photos (Intelec AI): free use with citation. Car parts (Pasupa et al. 2021) "
    "and BSDS500 (Arbelaez et al.): no terms stated. Car meshes of GSNet (Ke et al.), from ApolloCar3D: "
    "non-commercial. Plates, and which way the street's cars face, are model-labelled."
)
WEIGHTS = {"street": 2.5, "cars_side": 0.7, "cars_parts_coco": 1.6, "street_boxes_3d": 1, "rendered": 0.6}
EFFORT = 5
FOLDER = click.Path(file_okay=False, path_type=Path)


@click.command(help=__doc__)
@click.option("--data", type=FOLDER, envvar="ISM_DATA", required=True, help="The folder of data sets [ISM_DATA].")
@click.option("--cache", type=FOLDER, default=ROOT / "out/car_sets", help="Keeps the assembled sets between runs.")
@click.option("--out", type=click.Path(path_type=Path), default=ROOT / "ism_perception/models/car.ism")
def main(data: Path, cache: Path, out: Path) -> None:
    sets = training_sets(data, cache)
    backgrounds = open_backgrounds(data / "backgrounds/train")
    weights = [WEIGHTS[name] for name in sets]
    model = train(
        list(sets.values()), name="car", backgrounds=backgrounds, weights=weights, effort=EFFORT, progress=True
    )
    replace(model, info={**model.info, "terms": TERMS, "credits": CREDITS}).save(out, with_backbone=False)
    click.echo(f"{out}: {out.stat().st_size / 1e6:.1f} MB")


if __name__ == "__main__":
    main()
