"""Build the backbone, the background banks and the traffic model that the package ships. Needs torch.

Each stage is kept in the cache folder; delete its file to have it made again.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import click
from safetensors.numpy import load_file, save_file

from ism_perception.features.extractors import ClassicFeatures, LearnedFeatures
from ism_perception.ism.dense_search import DenseSearch
from ism_perception.ism.search import Search
from ism_perception.model import bundled, model_file
from ism_perception.model.model import BUNDLED, TRAFFIC, TRAFFIC_CLASSES, Model
from ism_perception.model.object_class import ObjectClass
from ism_perception.nn.backbone import Backbone
from scripts.backbone.bank import build_bank
from scripts.backbone.layers import weights_of
from scripts.backbone.photos import COCO_NAMES, everyday_photos
from scripts.backbone.quantise import quantised
from scripts.search_network.build import train_dense_search
from scripts.traffic_model import last_stage, terms
from scripts.traffic_model.car.sets import training_sets
from scripts.traffic_model.classes import car_class, favouring_plates, other_class
from scripts.traffic_model.crops import make_crops
from scripts.traffic_model.search import rendered_photos, traffic_context, traffic_search

FOLDER = click.Path(file_okay=False, path_type=Path)


def cached[Value](path: Path, cls: type[Value], make: Callable[[], Value]) -> Value:
    if not path.exists():
        click.echo(f"Making {path.name}", err=True)
        model_file.write(path, make())
    return model_file.read(path, cls)


@click.command(help=__doc__)
@click.argument("tuned", type=FOLDER)
@click.argument("photos", type=FOLDER)
@click.option("--data", type=FOLDER, envvar="ISM_DATA", required=True, help="The folder of data sets [ISM_DATA].")
@click.option("--cache", type=FOLDER, default=Path(__file__).parents[2] / "out/traffic_model")
def main(tuned: Path, photos: Path, data: Path, cache: Path) -> None:
    """TUNED holds distil.py's model.safetensors and heads.safetensors, and labels.npz. PHOTOS is from gather.py."""
    cache.mkdir(parents=True, exist_ok=True)
    split = partial(everyday_photos, photos, tuned / "labels.npz")
    train, car_sets = list(split("train", TRAFFIC_CLASSES)), training_sets(data, cache / "car_sets")
    first = cached(cache / "first_backbone.zst", Backbone, partial(quantised, tuned / "model.safetensors", photos))
    traffic = traffic_context(first, train, 1)
    weights = cache / "model.safetensors"
    if not weights.exists():
        make_first = partial(traffic_search, first, tuned / "heads.safetensors", train)
        search = cached(cache / "search.zst", Search, make_first)
        state = load_file(tuned / "model.safetensors")
        training = traffic_context(first, train + rendered_photos(car_sets["rendered"]), 1)
        network = last_stage.CropVerifier(state, len(TRAFFIC_CLASSES))
        last_stage.tune(network, first, make_crops(training, search, 700_000), 13_000, 1.5e-3)
        last_stage.tune(network, first, make_crops(training, search, 260_000, mining=True), 4000, 6e-4)
        save_file(state | weights_of(network), weights)
    extractor = LearnedFeatures(cached(cache / "backbone.zst", Backbone, partial(quantised, weights, photos)))
    make_search = partial(train_dense_search, weights, extractor.backbone, photos, tuned / "labels.npz", cache)
    dense, classes = cached(cache / "dense_search.zst", DenseSearch, make_search), []
    for name in TRAFFIC_CLASSES:
        make = partial(car_class, traffic, car_sets) if name == "car" else partial(other_class, traffic, name)
        classes.append(replace(cached(cache / f"class_{name}.zst", ObjectClass, make), info=terms.of_class(name)))
    classes[0] = favouring_plates(classes[0])
    info = {"features": "learned", "photos": len(train), "objects": len(traffic.augmenter.subjects)} | terms.OF_ALL
    model = Model(name=TRAFFIC, extractor=extractor, search=dense, verifier=None, classes=tuple(classes), info=info)
    model.save(BUNDLED / f"{TRAFFIC}.ism")
    model_file.write(bundled.BACKBONE_FILE, extractor.backbone)
    everyday = list(split("train", COCO_NAMES))
    for features, share in (extractor, 1.0), (ClassicFeatures(), 0.2):
        model_file.write(bundled.bank_file(features), build_bank(features, everyday, share))


if __name__ == "__main__":
    main()
