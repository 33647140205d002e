"""The car model's training sets. Only the sources' ``train/`` splits are read."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path

from tqdm import tqdm

from ism_perception.annotation import AnnotatedImage
from ism_perception.data.datasets import open_backgrounds, open_dataset
from ism_perception.data.native_writer import write_dataset
from ism_perception.render import traffic
from scripts.search_network.photos import FIRST_SEED
from scripts.traffic_model.car.boxes import boxed_cars
from scripts.traffic_model.car.fitted import side_views, street_cars
from scripts.traffic_model.car.parts_photos import parts_photos

ON_PHOTOS = range(130, 210)
"""The numbers of the rendered pictures whose background is a real photo."""


def training_sets(data: Path, cache: Path) -> dict[str, Sequence[AnnotatedImage]]:
    """The sets by name. Each is kept in `cache` as a data set folder; delete one to have it assembled again."""
    sources: dict[str, Callable[[], Iterator[AnnotatedImage]]] = {
        "street": partial(street_cars, data),
        "cars_side": partial(side_views, data),
        "cars_parts_coco": partial(parts_photos, data),
        "street_boxes_3d": partial(boxed_cars, data),
        "rendered": partial(_rendered, data),
    }
    for name, assemble in sources.items():
        if not (cache / name).exists():
            write_dataset(cache / name, tqdm(assemble(), desc=name, unit="photo"))
    return {name: open_dataset(cache / name) for name in sources}


def _rendered(data: Path) -> Iterator[AnnotatedImage]:
    images = chain(
        traffic.stills(ON_PHOTOS.start, seed=FIRST_SEED),
        traffic.stills(len(ON_PHOTOS), seed=FIRST_SEED + 100, backgrounds=open_backgrounds(data / "backgrounds/train")),
        traffic.street(20, seed=FIRST_SEED + 200, fps=0.3),
        traffic.pole(20, seed=FIRST_SEED + 201, fps=0.3),
    )
    for number, annotated in enumerate(images):
        yield replace(annotated, frame=replace(annotated.frame, name=f"{number:06d}"))
