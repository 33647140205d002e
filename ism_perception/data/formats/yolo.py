"""YOLO: one text file for each photo, with a class number and a polygon or a box a line, in fractions of its size."""

from functools import partial
from pathlib import Path

import numpy as np

from ism_perception.core.arrays import Array
from ism_perception.data.folders import by_name, choose_split, list_files, list_folders, name_of, single
from ism_perception.data.images import Photo, list_images
from ism_perception.data.layers import Sample
from ism_perception.data.shapes import Drawing, Shape, deferred, fill_box, fill_polygons, to_samples
from ism_perception.data.text import expecting, label_text, listing, read_lines, read_names, read_yaml
from ism_perception.errors import InputError

_NAME_LISTS = ("classes.txt", "obj.names", "labels.txt")


def find(folder: Path, class_name: str | None, split: str) -> list[Sample] | None:
    """Labels in ``labels/`` beside ``images/``, in a split of each, or beside the photos.

    As in YOLO's own training, a photo without a label file shows no object.
    """
    folder = folder.resolve()
    images, labels = folder, folder
    if folder.parent.name == "images":
        labels = folder.parent.parent / "labels" / folder.name
    elif (folder / "labels").is_dir():
        images, labels = folder / "images", folder / "labels"
        if not list_images(images) and (splits := list_folders(images)):
            chosen = splits[0] if len(splits) == 1 else choose_split(splits, split)
            if chosen is None:
                raise InputError(f"{images}: it has the splits {listing(s.name for s in splits)}; give the path of one")
            images, labels = chosen, labels / chosen.name
    photos, files = by_name(list_images(images)), by_name(list_files(labels, {".txt"}))
    if not photos.keys() & files.keys():
        return None
    names = _class_names(labels)
    drawings, broken = [], []
    for name, paths in photos.items():
        try:
            source = single(files[name]) if name in files else paths[0]
            shapes = _shapes(source, names) if name in files else []
            drawings.append(Drawing(source, partial(Photo, single(paths)), shapes))
        except InputError as error:
            broken.append(deferred(error))
    return to_samples(drawings, class_name, folder) + broken


def _class_names(labels: Path) -> dict[int, str] | None:
    """From the nearest YAML file with `names`, or class list, between the labels and the top of the export."""
    for folder in (labels, *labels.parents):
        for path in list_files(folder, {".yaml", ".yml"}):
            content = read_yaml(path) if "data" in name_of(path) or b"names" in path.read_bytes() else None
            if isinstance(content, dict) and (names := content.get("names")):
                with expecting(path, "`names` as a list, or as a mapping from numbers"):
                    pairs = enumerate(names) if isinstance(names, list) else names.items()
                    return {int(number): label_text(name) for number, name in pairs}
        for name in _NAME_LISTS:
            if (folder / name).is_file():
                return dict(enumerate(read_names(folder / name)))
        if folder.name != "labels" and not any(choose_split([folder], split) for split in ("train", "test")):
            break
    return None


def _shapes(path: Path, names: dict[int, str] | None) -> list[Shape]:
    shapes = []
    for number, line in enumerate(read_lines(path), 1):
        with expecting(f"{path}, line {number}", "a class number, then x y pairs or a box"):
            first, *fields = line.split()
            index, values = int(float(first)), np.array(fields, np.float64)
            if names is not None and index not in names:
                raise InputError(f"expected one of the {len(names)} named classes, counted from 0, got {index}")
            # A prediction ends with its confidence.
            points = values[: len(values) // 2 * 2].reshape(-1, 2)
            if len(points) < 2 or not (np.abs(points - 0.5) <= 1).all():
                raise InputError(f"expected four or more fractions of the photo's size, got {' '.join(fields)[:40]!r}")
            label = names[index] if names else str(index)
            shapes.append(Shape(label, partial(_draw, points), is_box=len(points) == 2))
    return shapes


def _draw(points: Array, canvas: tuple[int, int]) -> Array:
    points = points * canvas[::-1]
    if len(points) == 2:
        centre, size = points
        return fill_box([*(centre - size / 2), *(centre + size / 2)], canvas)
    return fill_polygons([points], canvas)
